"""Each point's nearest others."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._arrays import Array, in_chunks

_DISTANCES_AT_ONCE = 2**22
_MAX_AT_ONCE = 12_000  # points that are all compared with each other
_MAX_BLOCK = 2_000
_PARTITIONS = 3


class Neighbours(NamedTuple):
    """`[rows, neighbours]`, the nearest first."""

    rows: Array
    others: Array
    distances: Array
    """As a share of the distance between two points at random."""


def nearest(points: Array, rows: Array, count: int, scale: float) -> Neighbours:
    """The `count` points that are nearest to each of the `rows`."""
    count = min(count, len(points) - 1)
    lengths = (points**2).sum(axis=1)
    others, squares = [], []
    for chunk in in_chunks(len(rows), 1 + _DISTANCES_AT_ONCE // len(points)):
        own = rows[chunk]
        apart = points[own] @ points.T
        apart *= -2
        apart += lengths
        apart[np.arange(len(own)), own] = np.inf
        near = np.argpartition(apart, count - 1, axis=1)[:, :count]
        near = np.take_along_axis(near, np.take_along_axis(apart, near, 1).argsort(axis=1), 1)
        others.append(near)
        squares.append(np.take_along_axis(apart, near, 1) + lengths[own, None])
    # Below this, a float32's rounding decides.
    distances = np.sqrt((np.vstack(squares) / scale**2).clip(min=1e-5))
    return Neighbours(rows, np.vstack(others), distances)


def typical_distance(points: Array) -> float:
    return float(np.sqrt(2 * points.var(axis=0, dtype=np.float64).sum()))


def all_nearest(points: Array, count: int, rng: np.random.Generator) -> Iterator[Neighbours]:
    """Of every point. Many points are cut into blocks in several ways, and compared within each."""
    scale = typical_distance(points)
    if len(points) <= _MAX_AT_ONCE:
        yield nearest(points, np.arange(len(points)), count, scale)
        return
    for _ in range(_PARTITIONS):
        for block in _blocks(points, np.arange(len(points)), rng):
            found = nearest(points[block], np.arange(len(block)), count, scale)
            yield Neighbours(block, block[found.others], found.distances)


def _blocks(points: Array, rows: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Halves along a random direction, which seldom parts two points that are near."""
    if len(rows) <= _MAX_BLOCK:
        yield rows
        return
    along = points[rows] @ rng.standard_normal(points.shape[1], np.float32)
    for half in np.array_split(rows[along.argsort()], 2):
        yield from _blocks(points, half, rng)
