"""The sets that the search did not reach, drawn at random in proportion to their weight."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._ranking.budget import Budget, OverBudgetError
from sepnet._ranking.posets import Posets
from sepnet._ranking.search import Tally
from sepnet._ranking.ufg import judge

MOST_DRAWS = 250_000
_ROUND = 10_000
_SIZES = 20
"""Sets this much larger than the smallest have under 1/20! of its weight, and are left out."""


@dataclass(frozen=True)
class Sampled:
    hits: Tally
    """The draws that were ufg, each with a weight of 1."""
    draws: int
    population: float
    """The weight of all the sets drawn from, ufg or not."""


class WeightedSets:
    """Sets of distinct items, each weighing the product of its members' shares."""

    def __init__(self, shares: Floats, largest: int) -> None:
        # [size, n]: the weight of all the sets of that size among the first n items.
        self._within = np.zeros((largest + 1, len(shares) + 1))
        self._within[0] = 1
        for size in range(1, largest + 1):
            self._within[size, 1:] = np.cumsum(shares * self._within[size - 1, :-1])
        self.weight_by_size = self._within[:, -1]

    def draw(self, size: int, count: int, rng: np.random.Generator) -> Array:
        """`[size, count]`. The last member is drawn first, then the last of those before it."""
        sets = np.empty((size, count), np.intp)
        before = np.full(count, -1)
        for left in range(size, 0, -1):
            within = self._within[left]
            before = within.searchsorted(rng.random(count) * within[before], side="right") - 1
            sets[left - 1] = before
        return sets


def sample(
    posets: Posets, shares: Floats, queries: Posets, smallest: int, seed: int, budget: Budget
) -> Sampled:
    """Draw among the sets of `smallest` or more posets, in rounds, while the budget lasts."""
    sets, rng = WeightedSets(shares, smallest + _SIZES), np.random.default_rng(seed)
    weights = sets.weight_by_size[smallest:]
    hits, draws = Tally(), 0
    budget.task = f"Sampling the sets of {smallest} or more orders"
    with suppress(OverBudgetError):
        while draws < MOST_DRAWS:
            counts, found = rng.multinomial(_ROUND, weights / weights.sum()), Tally()
            for extra in np.flatnonzero(counts):
                drawn = sets.draw(smallest + int(extra), counts[extra], rng)
                _, ufg, closures = judge(posets, drawn, budget)
                ones = np.ones(len(ufg))
                found += Tally(len(ufg), len(ufg), closures.weigh(queries, ones, budget))
            hits, draws = hits + found, draws + _ROUND
    return Sampled(hits, draws, float(weights.sum()))
