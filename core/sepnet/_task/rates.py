"""One target's predictions, tallied for each group."""

import math
from functools import cached_property
from itertools import compress

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._documents import GroupReport
from sepnet._errors import listing, quote
from sepnet._task.estimates import Estimate, Means
from sepnet._task.gaps import PARITY_RATIO, RATES_OF_GAP, lowest_ratio, widest_gap
from sepnet._task.groups import NO_GROUP, Membership
from sepnet._task.metrics import CALIBRATION_BINS, Outcome, UndefinedMetricError
from sepnet._task.targets import ClassTarget, NumericTarget

# What a row's label must be, relative to a class, for the row to count in that class's rate.
_RATES = {
    "selection_rate": "is or is not",
    "true_positive_rate": "is",
    "false_positive_rate": "is not",
}


class GroupRates:
    """Only the groups that have rows take part."""

    def __init__(self, outcome: Outcome, grouping: str, membership: Membership) -> None:
        self._outcome, self._target, self._grouping = outcome, outcome.target, grouping
        index = membership.index[outcome.labelled]
        self._weights = outcome.weights * (index != NO_GROUP)
        self._index = index.clip(min=0)
        self._present = np.bincount(self._index, self._weights, len(membership.groups)) > 0
        self._groups = list(compress(membership.groups, self._present))

    def measure(self, kind: str) -> Estimate:
        """A gap, or the parity ratio."""
        if len(self._groups) < 2:
            found = f"only the group {listing(self._groups)}" if self._groups else "no group"
            raise UndefinedMetricError(
                f"Column {quote(self._grouping)} holds {found}; a gap needs two or more."
            )
        if isinstance(self._target, NumericTarget):
            return widest_gap([self._means(self._outcome.predicted)])
        if kind == PARITY_RATIO:
            return lowest_ratio(self._class_rates["selection_rate"])
        return widest_gap([self._defined(rate, self._target) for rate in RATES_OF_GAP[kind]])

    def report(self) -> GroupReport:
        """Each group's figures. Of several classes, it is about the one with the widest gap."""
        target, outcome = self._target, self._outcome
        report = GroupReport(target=target.name, column=self._grouping, rates={}, ratios={})
        rows = np.bincount(self._index[self._weights > 0], minlength=len(self._present))
        figures: dict[str, Array] = {"rows": rows[self._present]}
        if isinstance(target, NumericTarget):
            figures["mean_prediction"] = self._means(outcome.predicted).values[:, 0]
            figures["mean_label"] = self._means(outcome.truth).values[:, 0]
        else:
            shown = int(np.ptp(self._class_rates["selection_rate"].values, axis=0).argmax())
            report["label"] = target.classes[shown + target.binary]
            for name, rates in self._class_rates.items():
                figures[name] = values = rates.values[:, shown]
                if values.max() > 0:  # NaN, where a group lacks the rate, is not
                    report["ratios"][name] = float(values.min() / values.max())
            bins, surplus = outcome.calibration
            by_bin = np.abs(self._tally(bins, CALIBRATION_BINS, surplus))
            figures["calibration_error"] = by_bin.sum(axis=1) / self._tally()[:, 0]
        for position, group in enumerate(self._groups):
            own = ((name, values[position].item()) for name, values in figures.items())
            report["rates"][group] = {name: value for name, value in own if not math.isnan(value)}
        return report

    def _defined(self, rate: str, target: ClassTarget) -> Means:
        rates = self._class_rates[rate]
        for group, label in np.argwhere(np.isnan(rates.values))[:1]:
            raise UndefinedMetricError(
                f"Group {quote(self._groups[group])} of column {quote(self._grouping)} has no row "
                f"whose {quote(target.name)} {_RATES[rate]} "
                f"{quote(target.classes[label + target.binary])}, "
                f"so its {rate.replace('_', ' ')} is undefined."
            )
        return rates

    @cached_property
    def _class_rates(self) -> dict[str, Means]:
        """Each is `[groups, classes]`, NaN where undefined. Two classes give one column."""
        truth, decisions = self._outcome.truth, self._outcome.decisions
        classes = self._outcome.predicted.shape[1]
        selected = self._tally(decisions, classes)
        correct = self._tally(truth, classes, decisions == truth)
        # The sums of the weights and of their squares, by group and true class.
        actual = np.stack([self._tally(truth, classes), self._tally(truth, classes, self._weights)])
        everyone = actual.sum(axis=2, keepdims=True) + np.zeros_like(actual)
        counted = np.s_[:, int(classes == 2) :]

        def rate(hits: Floats, out_of: Floats) -> Means:
            total, squares = np.where(out_of > 0, out_of, np.nan)
            return Means((hits / total).clip(0, 1)[counted], (total**2 / squares)[counted])

        return {
            "selection_rate": rate(selected, everyone),
            "true_positive_rate": rate(correct, actual),
            "false_positive_rate": rate(selected - correct, everyone - actual),
        }

    def _means(self, values: Array) -> Means:
        total = self._tally()
        centre = values.mean()  # taken off, so that the squares keep their digits
        means = self._tally(values=values - centre) / total
        variance = (self._tally(values=(values - centre) ** 2) / total - means**2).clip(min=0)
        return Means(means + centre, total**2 / self._tally(values=self._weights), variance)

    def _tally(self, column: Array | int = 0, columns: int = 1, values: Array | int = 1) -> Floats:
        """Weighted sums, `[groups, columns]`."""
        cells = len(self._present) * columns
        sums = np.bincount(self._index * columns + column, self._weights * values, cells)
        return np.asarray(sums.reshape(-1, columns)[self._present], dtype=np.float64)
