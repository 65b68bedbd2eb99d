"""The closure of a set of posets: every poset between their intersection and their union."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._ranking.budget import Budget
from sepnet._ranking.posets import Posets, Relations, any_edge, transitive_closure

_BLOCK_BYTES = 1 << 19
_STEPS_PER_BYTE = 0.1
_STEPS_PER_SUM = 1


class Closures(NamedTuple):
    """The bounds of many sets' closures, each `[methods, sets]`."""

    lower: Array
    upper: Array

    @classmethod
    def of(cls, members: Array) -> "Closures":
        """`members` is `[methods, size, sets]`."""
        return cls(np.bitwise_and.reduce(members, axis=1), np.bitwise_or.reduce(members, axis=1))

    def weigh(self, posets: Posets, weights: Floats, budget: Budget) -> Floats:
        """For each poset, the total weight of the closures that hold it."""
        price = self.lower.nbytes * _STEPS_PER_BYTE + len(weights) * _STEPS_PER_SUM
        budget.spend(price * posets.shape[1])
        lower, agreed = self.lower[:, None], ~(self.lower ^ self.upper)[:, None]
        totals = np.empty(posets.shape[1])
        block = 1 + _BLOCK_BYTES // (1 + lower.nbytes)
        for start in range(0, len(totals), block):
            # A poset is inside unless it differs on an edge that all members have or all lack.
            differences = posets[:, start : start + block, None] ^ lower
            differences &= agreed
            totals[start : start + block] = np.einsum("ps,s->p", ~any_edge(differences), weights)
        return totals


def posets_between(lower: Relations, upper: Relations) -> Iterator[Relations]:
    """Each poset once: a branch adds one edge, and forbids it to the branches after it."""
    waiting = [(lower, upper)]
    while waiting:
        poset, allowed = waiting.pop()
        yield poset
        for above, below in np.argwhere(allowed & ~poset):
            edge = np.zeros_like(poset)
            edge[above, below] = True
            grown = transitive_closure(poset | edge)
            if not (grown & ~allowed).any():
                waiting.append((grown, allowed))
            allowed = allowed & ~edge
