"""What a bundle keeps of its held-out rows in the place of their inputs, and scoring on that."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._arrays import Array, Tensors, row_count
from .._bundle import MAX_HOLDOUT_ROWS, Holdout
from .._onnx import Head, Network
from .._pareto import DEFAULT_RAYS, PhiValue, spread_rays
from .._task import LabelledRows, Scorer, Task
from .evaluator import Evaluator
from .lattice import Lattice, search_lattice
from .selective import with_selective_marked

_MAX_LATTICE_VALUES = 2**23
_MIN_LATTICE_ROWS = 200


def as_signals(rows: LabelledRows, network: Network) -> Holdout:
    """Rows as what the network's head reads of them, with that head."""
    signals = replace(rows, inputs=network.signals(rows.inputs))
    return Holdout(signals, _row_hashes(rows.inputs), head=network.head_graph)


def on_lattice(
    rows: LabelledRows,
    network: Network,
    row_cost: int,
    task: Task,
    phi: PhiValue,
    wanted: Sequence[Sequence[float]],
) -> Holdout:
    """Rows as their outputs on a lattice of rays, which takes in those that are `wanted`."""
    objectives = len(task.axes)
    even = task.ray(None)
    first = rows.take(np.arange(1)).inputs
    width = sum(each.size for each in network.run(first, np.array(even), phi))
    rays = np.vstack([spread_rays(DEFAULT_RAYS, objectives), even, *wanted])
    finer = np.vstack([rays, search_lattice(objectives)])
    is_quick = len(rows) * row_cost <= MAX_HOLDOUT_ROWS
    if is_quick and len(rows) * len(finer) * width <= _MAX_LATTICE_VALUES:
        rays = finer
    rays = rays[np.sort(np.unique(rays.round(9), axis=0, return_index=True)[1])]

    most = max(_MIN_LATTICE_ROWS, _MAX_LATTICE_VALUES // (len(rays) * width))
    if len(rows) > most:
        rows = rows.take(np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False)))
    outputs = Lattice(rays, phi).tabulate(network.over(rows.inputs))
    return Holdout(replace(rows, inputs=outputs), _row_hashes(rows.inputs), lattice=rays)


def evaluator_of(holdout: Holdout, network: Network, scorer: Scorer, phi: PhiValue) -> Evaluator:
    """An evaluator of stored rows. `phi` is the one that training found."""
    source: Network | Head | Lattice = network
    if holdout.head:
        source = Head(holdout.head)
    elif holdout.lattice is not None:
        source = Lattice(holdout.lattice, phi)
    return Evaluator(source, scorer, with_selective_marked(holdout.rows, source, scorer.task, phi))


def share_among(holdout: Holdout, inputs: Tensors) -> float:
    """Of the held-out rows or of these, whichever are fewer, about the share that is in both."""
    stored = _row_hashes(holdout.rows.inputs) if holdout.hashes is None else holdout.hashes
    fewer, more = sorted((stored, _row_hashes(inputs)), key=len)
    # Where held-out rows often match each other, a match shows nothing.
    hashes, counts = np.unique(fewer, return_counts=True)
    return int(np.isin(hashes[counts == 1], more).sum()) / len(fewer)


def _row_hashes(inputs: Tensors) -> Array:
    """A checksum of each row, by which a caller's rows are told to be the held-out ones."""
    parts = (each.reshape(row_count(inputs), -1) for each in inputs.values())
    contents = (b"".join(part.tobytes() for part in row) for row in zip(*parts, strict=True))
    return np.array([*map(zlib.crc32, contents)], np.uint32)
