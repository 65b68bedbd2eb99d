"""`holdout.npz`: encoded, labelled rows, as plain arrays numbered in the manifest's order."""

import io
from collections.abc import Sequence

import numpy as np

from .._task import LabelledRows, Labels, Membership, Task

MAX_HOLDOUT_ROWS = 10_000


def dump_holdout(rows: LabelledRows, task: Task) -> bytes:
    """The file's content. The rows' tensors are in the order of the graph's inputs."""
    arrays = {"weights": rows.labels.weights}
    for index, tensor in enumerate(rows.inputs.values()):
        arrays[f"input_{index}"] = tensor
    for index, target in enumerate(task.targets):
        arrays[f"target_{index}"] = rows.labels.targets[target.name]
    for index, grouping in enumerate(task.groupings):
        membership = rows.labels.groups[grouping.name]
        arrays[f"membership_{index}"] = membership.index
        arrays[f"groups_{index}"] = np.array(membership.groups)
    for index, column in enumerate(task.cost_columns):
        arrays[f"cost_{index}"] = rows.labels.costs[column]
    if rows.labels.clusters is not None:
        arrays["clusters"] = rows.labels.clusters
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def parse_holdout(content: bytes, inputs: Sequence[str], task: Task) -> LabelledRows:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        tensors = {name: arrays[f"input_{i}"] for i, name in enumerate(inputs)}
        targets = {target.name: arrays[f"target_{i}"] for i, target in enumerate(task.targets)}
        groups = {
            grouping.name: Membership(arrays[f"groups_{i}"].tolist(), arrays[f"membership_{i}"])
            for i, grouping in enumerate(task.groupings)
        }
        costs = {column: arrays[f"cost_{i}"] for i, column in enumerate(task.cost_columns)}
        labels = Labels(targets, groups, arrays["weights"], costs, arrays.get("clusters"))
        return LabelledRows(tensors, labels)
