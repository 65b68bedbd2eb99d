"""Fairness gaps: the largest difference between two groups' rates.

With more than two classes, each in turn is the positive one and the largest gap counts.
A numeric target has parity only, as the gap between the groups' mean predictions.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._errors import listing, quote
from sepnet._task.groups import NO_GROUP, Membership
from sepnet._task.metrics import Outcome, UndefinedMetricError
from sepnet._task.targets import ClassTarget, NumericTarget

RATES_OF_GAP = {
    "parity_gap": ("selection_rate",),
    "opportunity_gap": ("true_positive_rate",),
    "odds_gap": ("true_positive_rate", "false_positive_rate"),
}


def gaps_for(target: ClassTarget | NumericTarget) -> Sequence[str]:
    return tuple(RATES_OF_GAP) if isinstance(target, ClassTarget) else ("parity_gap",)


class GroupRates:
    """One outcome, tallied for each group that has rows."""

    def __init__(self, outcome: Outcome, grouping: str, membership: Membership) -> None:
        self._outcome, self._grouping = outcome, grouping
        index = membership.index[outcome.labelled]
        self._weights = outcome.weights * (index != NO_GROUP)
        self._index = index.clip(min=0)
        self._present = np.bincount(self._index, self._weights, len(membership.groups)) > 0
        self.groups = list(compress(membership.groups, self._present))

    def gap(self, kind: str) -> float:
        if len(self.groups) < 2:
            found = f"only the group {listing(self.groups)}" if self.groups else "no group"
            raise UndefinedMetricError(
                f"Column {quote(self._grouping)} holds {found}; a gap needs two or more."
            )
        return max(float(np.ptp(self.rates(rate), axis=0).max()) for rate in RATES_OF_GAP[kind])

    def rates(self, rate: str) -> Floats:
        """`[groups, classes]`, where a binary target has a column for its positive class only."""
        outcome, target = self._outcome, self._outcome.target
        if isinstance(target, NumericTarget):
            return self._tally(0, 1, outcome.predicted) / self._tally(0, 1)
        actual, selected, correct = self._class_tallies
        everyone = actual.sum(axis=1, keepdims=True) + np.zeros_like(actual)
        hits, out_of, relation = {
            "selection_rate": (selected, everyone, "is or is not"),
            "true_positive_rate": (correct, actual, "is"),
            "false_positive_rate": (selected - correct, everyone - actual, "is not"),
        }[rate]
        first = int(target.binary)
        for group, label in np.argwhere(out_of[:, first:] <= 0)[:1]:
            raise UndefinedMetricError(
                f"Group {quote(self.groups[group])} of column {quote(self._grouping)} has no row "
                f"whose {quote(target.name)} {relation} {quote(target.classes[label + first])}, "
                f"so its {rate.replace('_', ' ')} is undefined."
            )
        return np.asarray(hits[:, first:] / out_of[:, first:])

    @cached_property
    def _class_tallies(self) -> tuple[Floats, Floats, Floats]:
        """By group and class: the rows that are of it, that are given it, and both."""
        truth, decisions = self._outcome.truth, self._outcome.decisions
        classes = self._outcome.predicted.shape[1]
        correct = self._tally(truth, classes, decisions == truth)
        return self._tally(truth, classes), self._tally(decisions, classes), correct

    def _tally(self, column: Array | int, columns: int, values: Array | int = 1) -> Floats:
        cells = len(self._present) * columns
        sums = np.bincount(self._index * columns + column, self._weights * values, cells)
        return np.asarray(sums.reshape(-1, columns)[self._present], dtype=np.float64)
