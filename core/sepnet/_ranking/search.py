"""Every ufg set, smallest first.

A subset of a ufg set need not be ufg, but a subset of an irredundant set is irredundant. So the
search extends the irredundant sets, whether they are ufg or not.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._ranking.budget import BATCH, Budget, OverBudgetError
from sepnet._ranking.posets import Posets
from sepnet._ranking.ufg import judge, price

_MOST_KEPT = 30_000_000
"""Sets of one size that are held for extending, so that no budget takes much over a gigabyte."""


@dataclass(frozen=True)
class Tally:
    """Some ufg sets: their number, their weight, and the part of it that holds each query."""

    sets: int = 0
    weight: float = 0.0
    holding: Floats | float = 0.0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.sets + other.sets, self.weight + other.weight, self.holding + other.holding
        )


@dataclass(frozen=True)
class Searched:
    tally: Tally
    stopped_at: int | None
    """The size at which the search gave up. The tally covers every smaller set, and no other."""


def search(
    posets: Posets,
    shares: Floats,
    queries: Posets,
    budget: Budget,
    collect: Callable[[Array], None] | None = None,
) -> Searched:
    """`posets` are distinct, and `shares` are their relative frequencies.

    `collect` is handed each batch of ufg sets, as `[size, sets]` indices of `posets`.
    """
    tally = Tally()
    sets = np.arange(len(shares), dtype=np.min_scalar_type(len(shares)))[None]
    while (partners := _later_siblings(sets)).any():
        size, level, kept, held = len(sets) + 1, Tally(), [], 0
        budget.task = f"Searching the sets of {size} orders"
        try:
            budget.require(price(posets, size, int(partners.sum())))
            for candidates in _joined(sets, partners):
                irredundant, ufg, closures = judge(posets, candidates, budget)
                weights = shares[candidates[:, ufg]].prod(axis=0)
                level += Tally(len(ufg), weights.sum(), closures.weigh(queries, weights, budget))
                if collect:
                    collect(candidates[:, ufg])
                held += len(irredundant)
                if held <= _MOST_KEPT:
                    kept.append(candidates[:, irredundant])
        except OverBudgetError:
            return Searched(tally, stopped_at=size)
        tally += level
        if held > _MOST_KEPT:
            return Searched(tally, stopped_at=size + 1)
        sets = np.concatenate(kept, axis=1)
    return Searched(tally, stopped_at=None)


def _later_siblings(sets: Array) -> Array:
    """For each of these sorted sets, how many later ones differ from it only in the last member."""
    count = sets.shape[1]
    ends = np.append(np.flatnonzero((sets[:-1, 1:] != sets[:-1, :-1]).any(axis=0)) + 1, count)
    return np.repeat(ends, np.diff(ends, prepend=0)) - np.arange(count) - 1


def _joined(sets: Array, partners: Array) -> Iterator[Array]:
    """The union of each set with each later sibling, sorted and in batches."""
    ends = partners.cumsum()
    for start in range(0, ends[-1], BATCH):
        unions = np.arange(start, min(start + BATCH, ends[-1]))
        first = ends.searchsorted(unions, side="right")
        second = first + 1 + unions - (ends[first] - partners[first])
        yield np.vstack([sets[:, first], sets[-1, second]])
