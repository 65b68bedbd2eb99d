"""Every ufg set, smallest first.

A subset of a ufg set need not be ufg, but a subset of an irredundant set is irredundant. So the
search extends the irredundant sets, whether they are ufg or not.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._ranking.budget import BATCH, Budget, OverBudgetError
from sepnet._ranking.posets import Posets
from sepnet._ranking.ufg import judge, price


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
    """The size at which the budget ran out. The tally covers every smaller set, and no other."""


def search(posets: Posets, shares: Floats, queries: Posets, budget: Budget) -> Searched:
    """`posets` are distinct, and `shares` are their relative frequencies."""
    tally = Tally()
    sets = np.arange(len(shares), dtype=np.min_scalar_type(len(shares)))[None]
    while (partners := _later_siblings(sets)).any():
        size, level, kept = len(sets) + 1, Tally(), []
        budget.task = f"Searching the sets of {size} orders"
        try:
            budget.require(price(posets, size, int(partners.sum())))
            for candidates in _joined(sets, partners):
                irredundant, ufg, closures = judge(posets, candidates, budget)
                weights = shares[candidates[:, ufg]].prod(axis=0)
                level += Tally(len(ufg), weights.sum(), closures.weigh(queries, weights, budget))
                kept.append(candidates[:, irredundant])
        except OverBudgetError:
            return Searched(tally, stopped_at=size)
        tally += level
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
