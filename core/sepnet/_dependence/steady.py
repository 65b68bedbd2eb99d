"""The columns that an entity keeps from one of its rows to the next, found without its name."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .._arrays import Array
from .neighbours import Neighbours

_STEADY = 0.04  # the most of a column's variance that may be within pairs
_STRIKING_SHARE = 0.1
_MIN_PAIRS = 30
_FEW_VALUES = 100


def steady_columns(
    columns: Sequence[Array],
    near: Neighbours,
    search: Callable[[Sequence[Array]], Neighbours],
    rng: np.random.Generator,
) -> list[Array]:
    """Those that hardly differ between rows which are strikingly alike in the other columns.

    `near` compares a sample of the rows on all the columns, and `search` does so on some.
    """
    rows = near.rows
    # Rows that share one rare value need not be near in all the others.
    candidates = np.column_stack([near.others, *(_next_in(each)[rows] for each in columns)])
    candidates = rng.permuted(candidates, axis=1)  # so that no column decides a tie
    surprises = [_surprise(each, rows, candidates) for each in columns]
    count = max(_MIN_PAIRS, int(_STRIKING_SHARE * len(rows)))

    def steady_among(positions: Sequence[int]) -> Iterator[Array]:
        total = np.sum([surprises[at] for at in positions], axis=0, dtype=np.float64)
        for at in positions:
            by_others = (total - surprises[at]).round(3)
            striking = np.argsort(-by_others.max(axis=1))[:count]
            partners = candidates[striking, by_others[striking].argmax(axis=1)]
            if _hardly_differs(columns[at], rows[striking], partners):
                yield columns[at]

    steady = [*steady_among(range(len(columns)))]
    if len(steady) < 2:  # chance nearness in fine columns can outweigh agreement in coarse ones
        coarse = [at for at, c in enumerate(columns) if len(np.unique(_values(c))) <= _FEW_VALUES]
        steady = [*steady_among(coarse)]
    if not 1 < len(steady) < len(columns):
        return steady
    # The pairs that those columns give are surer, and may show more.
    near = search(steady)
    closest = np.argsort(near.distances[:, 0], kind="stable")[:count]
    return [
        each for each in columns if _hardly_differs(each, rows[closest], near.others[closest, 0])
    ]


def _surprise(column: Array, rows: Array, candidates: Array) -> Array:
    """Minus the log of the chance that a random row is as near as each candidate (Fisher)."""
    is_category = column.shape[1] > 1
    values = _values(column)
    ordered = np.sort(values)
    first, last = (np.searchsorted(ordered, values, side) for side in ("left", "right"))
    ends = np.maximum(last[candidates], last[rows, None])
    between = ends - np.minimum(first[candidates], first[rows, None])
    if is_category:
        between = np.where(values[candidates] == values[rows, None], between, len(values))
    return np.asarray(np.log(len(values) / between, dtype=np.float32))


def _values(column: Array) -> Array:
    """One number for each row, which differs between categories."""
    return np.asarray((column * np.sqrt(np.arange(1, column.shape[1] + 1))).sum(axis=1))


def _next_in(column: Array) -> Array:
    """For each row, the one that follows it in the column's order."""
    order = np.argsort(_values(column), kind="stable")
    following = np.empty_like(order)
    following[order] = np.roll(order, -1)
    return following


def _hardly_differs(column: Array, rows: Array, partners: Array) -> bool:
    halves = np.sort(((column[rows] - column[partners]) ** 2).sum(axis=1) / 2)
    return bool(halves[: len(halves) * 4 // 5].mean() <= _STEADY)  # some pairs are no true ones
