"""Rows that are nearly the same, in all their columns or in those that an entity keeps.

Such rows form islands: a few points that are far nearer to each other than to any other. Some
islands arise by chance, so they count only on the evidence of a sample of the rows. They must be
much commoner than with the columns shuffled, and either agree in their labels, or be so common that
nothing but copying explains them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .agreement import Outcomes, agreement
from .graph import components
from .neighbours import Neighbours, all_nearest, nearest, typical_distance
from .phrases import repeat_by_chance
from .points import column_points, picture_points, text_points
from .steady import steady_columns
from .traits import Traits

_MIN_ROWS = 100
_DISTANCES_IN_SAMPLE = 15_000_000
_SAMPLE = 400, 2_500  # the fewest rows, and the most
_NEIGHBOURS = 10, 200

# An island's width is at most one of these, as a share of the distance between random rows.
_WIDTHS = 0.6, 0.35, 0.15, 0.07, 0.03, 0.01
_MANY_ROWS = 0.4  # Fewer on the widest islands are paraphrases, which new rows bring too.
_FEW_ROWS = 0.05  # So few on islands say nothing of how near the other rows may be.
_MAX_RATIO = 0.7  # of an island's width to the distance of the next point
_MIN_GAP_SHARE = 0.25
_MIN_SURPRISE = 6.0  # the log of the odds against such a gap, among points that lie evenly

_MIN_AGREEMENT = 0.35  # of labels within islands, beyond that with the points around them
_TIMES_CHANCE = 2.5
_MOST_ROWS = 0.6  # on islands, which then need no such agreement if chance makes next to none
_TIMES_CHANCE_FOR_MOST = 30
_MIN_AGREEMENT_FOR_MOST = 0.1  # beyond that of random rows, where some columns are left out
_AROUND = 8  # points

_LARGE_CLUSTER_SHARE = 0.03
_MAX_CLUSTER_SHARE = 0.3


class _View(NamedTuple):
    """One way to compare the rows."""

    columns: Sequence[Array]
    is_whole: bool = True
    """False if it leaves out columns, in which the rows of an island may differ."""


class _Islands(NamedTuple):
    """What the islands in a sample are like."""

    dimension: float
    width: float
    reach: float
    """Rows that are this near belong together, even where no gap surrounds them."""
    size: int
    """Few islands have more rows."""


def near_copies(traits: Traits, outcomes: Outcomes) -> Iterator[Array]:
    """For each view in which rows cluster, a key for each row that it shares with its cluster."""
    rows = traits.rows
    if rows < _MIN_ROWS:
        return
    rng = np.random.default_rng(0)
    sample = rng.permutation(rows)[: np.clip(_DISTANCES_IN_SAMPLE // rows, *_SAMPLE)]
    count = int(np.clip(rows // 30, *_NEIGHBOURS))

    def search(columns: Sequence[Array]) -> Neighbours:
        points = np.hstack(columns)
        return nearest(points, sample, count, typical_distance(points))

    def in_view(view: _View, near: Neighbours) -> Iterator[Array]:
        shuffled = None
        if len(view.columns) > 1:
            shuffled = cache(lambda: search([*map(rng.permutation, view.columns)]))
        if islands := _islands_in(near, shuffled, outcomes, view.is_whole, rng):
            points = np.hstack(view.columns)
            # Equal points need no search, and most of a large table may be such.
            _, firsts, equal = np.unique(points, axis=0, return_index=True, return_inverse=True)
            enough = min(count, 2 * islands.size + _NEIGHBOURS[0])
            yield _linked(points[firsts], np.bincount(equal), islands, enough, rng)[equal]

    prose = filterfalse(repeat_by_chance, traits.texts)
    wholes = (*map(text_points, prose), *map(picture_points, traits.pictures))
    for points in filter(typical_distance, wholes):
        yield from in_view(_View([points]), search([points]))
    columns = column_points(traits, rng)
    if len(columns) > 1:
        near = search(columns)
        steady = steady_columns(columns, near, search, rng)
        if 1 < len(steady) < len(columns):
            is_most = 3 * len(steady) >= 2 * len(columns) and not traits.texts
            yield from in_view(_View(steady, is_most), search(steady))
        # Beside a text, a few columns say too little of a row to call it a copy unaided.
        yield from in_view(_View(columns, not traits.texts), near)


def _dimension(near: Neighbours) -> float:
    """How fast the number of points grows with their distance (Hill's estimator)."""
    outer = near.distances[:, near.distances.shape[1] // 2 :]
    return 1 / max(float(np.median(np.log(outer[:, -1:] / outer).mean(axis=1))) * 3.3, 0.05)


def _island_sizes(near: Neighbours, dimension: float, width: float) -> Array:
    """For each row, how many others are on its island."""
    distances = near.distances
    ratios = distances[:, :-1] / distances[:, 1:]
    sizes = np.arange(1, distances.shape[1])
    gaps = -np.log(ratios)
    surprise = sizes * dimension * gaps
    is_edge = (ratios <= _MAX_RATIO) & (surprise >= _MIN_SURPRISE) & (distances[:, :-1] <= width)
    # Beyond a wide gap, a narrow one only shows that two islands happen to be near.
    is_edge &= gaps >= _MIN_GAP_SHARE * (gaps * is_edge).max(axis=1, keepdims=True)
    return np.asarray((sizes * is_edge).max(axis=1))


def _islands_in(
    near: Neighbours,
    shuffled: Callable[[], Neighbours] | None,
    outcomes: Outcomes,
    is_whole: bool,
    rng: np.random.Generator,
) -> _Islands | None:
    """The widest islands that chance does not explain."""
    dimension = _dimension(near)
    for width in _WIDTHS:
        sizes = _island_sizes(near, dimension, width)
        (found,) = sizes.nonzero()
        if not len(found):
            break
        share = len(found) / len(sizes)
        if width == _WIDTHS[0] and share < _MANY_ROWS:
            continue
        rows, sizes = near.rows[found], sizes[found]
        partners = near.others[found, rng.integers(sizes)]
        beyond = partial(agreement, outcomes, rows, partners)
        around = (sizes + rng.integers(_AROUND, size=len(sizes))).clip(max=near.others.shape[1] - 1)
        if beyond(near.others[found, around]) >= _MIN_AGREEMENT:
            times_chance = _TIMES_CHANCE
        elif share >= _MOST_ROWS and (
            is_whole or beyond(rng.permutation(rows)) >= _MIN_AGREEMENT_FOR_MOST
        ):
            times_chance = _TIMES_CHANCE_FOR_MOST
        else:
            continue
        by_chance = (
            _island_sizes(shuffled(), dimension, width).astype(bool).mean() if shuffled else 0
        )
        if share >= times_chance * by_chance:
            closest = np.quantile(near.distances[found, 0], 0.75)
            next_island = np.median(near.distances[found, sizes])
            usual_width = np.quantile(near.distances[found, sizes - 1], 0.75)
            reach = min(1.5 * closest, 0.75 * next_island, width) if share >= _FEW_ROWS else 0
            return _Islands(
                dimension,
                min(width, 2.5 * usual_width),
                float(reach),
                int(np.quantile(sizes, 0.95)),
            )
    return None


def _linked(
    points: Array, weights: Array, islands: _Islands, count: int, rng: np.random.Generator
) -> Array:
    """The clusters that links within islands make, less any links that would join most rows.

    Each point stands for as many rows as its weight.
    """
    if len(points) <= _NEIGHBOURS[0]:
        return np.arange(len(points))
    links = []
    for near in all_nearest(points, count, rng):
        sizes = _island_sizes(near, islands.dimension, islands.width)
        is_linked = np.arange(near.others.shape[1]) < sizes[:, None]
        at = np.nonzero(is_linked | (near.distances <= islands.reach))
        # In 32 bits, since a large table has tens of millions.
        ends = np.array([near.rows[at[0]], near.others[at]], np.int32)
        links.append((*ends, near.distances[at].astype(np.float32)))
    rows, others, distances = map(np.concatenate, zip(*links, strict=True))
    links.clear()
    # Where islands touch, a cluster crumbles once its longest links go. A large entity does not.
    keys = components(len(points), rows, others)
    while (largest := np.bincount(keys, weights).max()) > _LARGE_CLUSTER_SHARE * weights.sum():
        if not len(distances):
            break
        kept = distances < 0.9 * distances.max()
        rows, others, distances = rows[kept], others[kept], distances[kept]
        fewer = components(len(points), rows, others)
        is_whole = not kept.any() or np.bincount(fewer, weights).max() > 0.7 * largest
        if is_whole and largest <= _MAX_CLUSTER_SHARE * weights.sum():
            break
        keys = fewer
    return keys
