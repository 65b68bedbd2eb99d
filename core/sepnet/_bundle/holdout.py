"""`holdout.npz`: the held-out rows' labels, and what gives a model's outputs for those rows."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._arrays import Array, Floats, Tensors
from .._task import LabelledRows, Labels, Membership, Task

MAX_HOLDOUT_ROWS = 10_000
_SIGNAL = "signal:"
_OUTPUT = "output:"


@dataclass(frozen=True)
class Holdout:
    """The rows' tensors are the network's inputs, unless there is a `head` or a `lattice`."""

    rows: LabelledRows
    hashes: Array | None = None
    """Of each row's inputs, where those are not kept."""
    head: bytes | None = None
    """The part of the graph that the ray acts on. The tensors are then what it reads."""
    lattice: Floats | None = None
    """Some rays. The tensors are then each target's outputs, as `[rows, rays, ...]`."""

    @property
    def has_inputs(self) -> bool:
        return self.head is None and self.lattice is None


def dump_holdout(holdout: Holdout, task: Task) -> bytes:
    """Inputs are numbered in the graph's order, and labels in the task's."""
    tensors = holdout.rows.inputs
    if holdout.has_inputs:
        arrays = {f"input_{index}": each for index, each in enumerate(tensors.values())}
    else:
        prefix = _SIGNAL if holdout.head else _OUTPUT
        arrays = {prefix + name: each for name, each in tensors.items()}
    never_tried = holdout.rows.labels.never_tried
    extras = {
        "hashes": holdout.hashes,
        "head": np.frombuffer(holdout.head, np.uint8) if holdout.head else None,
        "lattice": holdout.lattice,
        "clusters": holdout.rows.labels.clusters,
        "chances": holdout.rows.labels.chances,
        "never_tried": np.array([*never_tried.items()]) if never_tried else None,
    }
    arrays |= {name: each for name, each in extras.items() if each is not None}
    arrays |= _label_arrays(holdout.rows.labels, task)
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def _label_arrays(labels: Labels, task: Task) -> Tensors:
    arrays = {"weights": labels.weights}
    for index, target in enumerate(task.targets):
        arrays[f"target_{index}"] = labels.targets[target.name]
    for index, grouping in enumerate(task.groupings):
        membership = labels.groups[grouping.name]
        arrays[f"membership_{index}"] = membership.index
        arrays[f"groups_{index}"] = np.array(membership.groups)
    for index, column in enumerate(task.extra_columns):
        arrays[f"cost_{index}"] = labels.extras[column]
    return arrays


def parse_holdout(content: bytes, inputs: Sequence[str], task: Task) -> Holdout:
    """`inputs` are the names of the graph's."""
    with np.load(io.BytesIO(content), allow_pickle=False) as stored:
        arrays = dict(stored)
    head = arrays["head"].tobytes() if "head" in arrays else None
    lattice = arrays.get("lattice")
    if head is None and lattice is None:
        tensors = {name: arrays[f"input_{index}"] for index, name in enumerate(inputs)}
    else:
        prefix = _SIGNAL if head else _OUTPUT
        tensors = {n.removeprefix(prefix): arrays[n] for n in arrays if n.startswith(prefix)}
    rows = LabelledRows(tensors, _labels(arrays, task))
    return Holdout(rows, arrays.get("hashes"), head, lattice)


def _labels(arrays: Tensors, task: Task) -> Labels:
    targets = {target.name: arrays[f"target_{i}"] for i, target in enumerate(task.targets)}
    groups = {
        grouping.name: Membership(arrays[f"groups_{i}"].tolist(), arrays[f"membership_{i}"])
        for i, grouping in enumerate(task.groupings)
    }
    extras = {column: arrays[f"cost_{i}"] for i, column in enumerate(task.extra_columns)}
    never_tried = dict(arrays["never_tried"].tolist()) if "never_tried" in arrays else {}
    own = targets, groups, arrays["weights"], extras, arrays.get("clusters")
    return Labels(*own, chances=arrays.get("chances"), never_tried=never_tried)
