"""One target's predictions, tallied for each group of a sensitive column."""

import math
from collections.abc import Sequence
from enum import Enum
from functools import cached_property, partial
from itertools import compress

import numpy as np

from .._arrays import Array, Floats
from .._documents import GroupReport
from .._errors import listing, quote
from .._pareto import Scarcest
from .estimates import (
    PREDICTION_TAIL,
    ConfidenceLimits,
    Estimate,
    Means,
    Proportions,
    Tally,
    cells_by_group,
)
from .labels import NO_GROUP
from .outcome import CALIBRATION_BINS, Outcome
from .undefined import UndefinedMetricError


class Rate(Enum):
    """The share of a group's rows that are given a class, among some of those rows."""

    SELECTION = "selection_rate"
    TRUE_POSITIVE = "true_positive_rate"
    FALSE_POSITIVE = "false_positive_rate"


class _Groups:
    """The groups that have rows, and all that is counted of them whatever the predictions."""

    def __init__(self, outcome: Outcome, grouping: str) -> None:
        membership = outcome.labels.groups[grouping]
        is_grouped = membership.index != NO_GROUP
        self.ungrouped = int(np.count_nonzero(outcome.all_weights[~is_grouped]))
        self.weights = outcome.ended_weights * is_grouped
        self.is_unweighted = bool((self.weights == self.weights**2).all())
        self.is_labelled = outcome.weights > 0
        index = membership.index.clip(min=0)
        is_present = np.bincount(index, self.weights, len(membership.groups)) > 0
        self.names = list(compress(membership.groups, is_present))
        self.absent = list(compress(membership.groups, ~is_present))
        self.index = (is_present.cumsum() - 1).clip(min=0)[index]
        self.rows = self.count(True)
        self.scarcest: dict[Rate, Scarcest] = {}
        self._truth, self._classes = outcome.truth, len(outcome.target.class_names)

    def count(self, among: Array | bool) -> Array:
        """How many rows each group has `among` some, which may be given by their chances."""
        counts = np.bincount(self.index, (self.weights > 0) * among, len(self.names))
        return counts.round().astype(int)

    @cached_property
    def rows_by_class(self) -> Array:
        """`[groups, classes]`, of the rows that have a label."""
        cells = self.index * self._classes + self._truth
        counted = cells[self.is_labelled & (self.weights > 0)]
        counts = np.bincount(counted, minlength=len(self.names) * self._classes)
        return counts.reshape(-1, self._classes)

    @cached_property
    def heaviest(self) -> dict[Rate, Floats]:
        """The largest weight among the rows that each rate is of, `[groups, classes]`."""
        classes = self._classes
        # The rows without a label have a column of their own.
        column = np.where(self.is_labelled, self._truth, classes)
        cells = np.zeros(len(self.names) * (classes + 1))
        np.maximum.at(cells, self.index * (classes + 1) + column, self.weights)
        by_class = cells.reshape(-1, classes + 1)
        in_class = by_class[:, :-1]
        second, first = np.hsplit(np.sort(in_class)[:, -2:], 2)
        heaviest = {
            Rate.SELECTION: np.broadcast_to(by_class.max(axis=1, keepdims=True), in_class.shape),
            Rate.TRUE_POSITIVE: in_class,
            Rate.FALSE_POSITIVE: np.where(in_class == first, second, first),
        }
        return {rate: each[:, int(classes == 2) :] for rate, each in heaviest.items()}


class GroupRates:
    """One target's predictions, tallied for each group that has rows.

    The selection rate and the mean prediction need no label, and count every row.
    """

    def __init__(self, outcome: Outcome, grouping: str) -> None:
        self._outcome = outcome
        self.target = outcome.target
        self._grouping = grouping
        positive = self.target.positive_class
        self._counted = [positive] if positive else self.target.class_names
        """The classes whose rates are compared."""
        if (key := (self.target.name, grouping)) not in outcome.labels.cache:
            outcome.labels.cache[key] = _Groups(outcome, grouping)
        self._groups: _Groups = outcome.labels.cache[key]

    def require_two(self) -> None:
        if len(self._groups.names) < 2:
            found = (
                f"only the group {listing(self._groups.names)}"
                if self._groups.names
                else "no group"
            )
            raise UndefinedMetricError(
                f"Column {quote(self._grouping)} holds {found}; a gap needs two or more."
            )

    def rate(self, rate: Rate) -> Proportions:
        """One rate as `[groups, classes]`, for a target with classes. Every group must have it."""
        if rate is not Rate.SELECTION:
            self._outcome.weights_among()  # which refuses rows without any label
        rates = self._class_rates[rate]
        relation = "is not" if rate is Rate.FALSE_POSITIVE else "is"
        if not (totals := rates.hits.total + rates.misses.total).all():
            group, label = np.argwhere(totals == 0)[0]
            name, column = quote(self._groups.names[group]), quote(self._grouping)
            raise UndefinedMetricError(
                f"Group {name} of column {column} has no row whose {quote(self.target.name)} "
                f"{relation} {quote(self._counted[label])}, so its "
                f"{rate.value.replace('_', ' ')} is undefined."
            )
        return rates

    def mean_predictions(self) -> tuple[Means, str | None]:
        """Each group's mean, with the reason to withhold limits if a group is too small."""
        outcome = self._outcome
        means = Means.of(
            outcome.predicted,
            self._groups.weights,
            outcome.clusters,
            PREDICTION_TAIL,
            self._groups.index,
        )
        smallest = int(means.rows.argmin())
        whose = f"the group {quote(self._groups.names[smallest])} of column {quote(self._grouping)}"
        return means, PREDICTION_TAIL.shortage(means.rows[smallest], whose)

    def estimate(self, value: float, limits: ConfidenceLimits, rates: Sequence[Rate]) -> Estimate:
        """The estimate of a metric that compares these rates. An absent group voids its limits."""
        if self._groups.absent:
            reason = (
                f"No row belongs to {listing(self._groups.absent)} in column "
                f"{quote(self._grouping)}, so nothing is known of that group."
            )
            return Estimate(value, withheld=reason)
        known = self._groups.scarcest
        known.update({rate: self._scarcest(rate) for rate in rates if rate not in known})
        scarcest = min((known[rate] for rate in rates), key=lambda each: each.rows)
        return Estimate(value, limits, scarcest=scarcest)

    def _scarcest(self, rate: Rate) -> Scarcest:
        rows = self._groups.rows
        target = self.target
        if rate is Rate.SELECTION or not target.class_names:
            return Scarcest(self._grouping, self._groups.names[rows.argmin()], int(rows.min()))
        counts = self._groups.rows_by_class
        relation = "is"
        if rate is Rate.FALSE_POSITIVE:
            counts, relation = counts.sum(axis=1, keepdims=True) - counts, "is not"
        counts = counts[:, -len(self._counted) :]
        group, label = divmod(int(counts.argmin()), counts.shape[1])
        name = quote(self._counted[label])
        among = f"whose {quote(target.name)} {relation} {name}"
        return Scarcest(self._grouping, self._groups.names[group], int(counts.min()), among)

    def count(self, among: Array) -> dict[str, int]:
        """How many rows each group has `among` some, which may be given by their chances."""
        return dict(zip(self._groups.names, self._groups.count(among).tolist(), strict=True))

    def shares(self, is_hit: Array, among: Array) -> dict[str, float]:
        """Each group's weighted share of hits `among` some rows, or NaN if it has none of those."""
        shares = self._mean_by_group(is_hit, among).tolist()
        return dict(zip(self._groups.names, shares, strict=True))

    def report(self, label: str | None = None) -> GroupReport:
        """Each group's figures, about one class. By default that is the one with the widest gap."""
        target = self.target
        outcome = self._outcome
        report = GroupReport(target=target.name, column=self._grouping, rates={}, ratios={})
        report["ungrouped_rows"] = self._groups.ungrouped
        figures: dict[str, Array] = {"rows": self._groups.rows}
        if not target.class_names:
            figures["mean_prediction"] = self._mean_by_group(outcome.predicted)
            figures["mean_label"] = self._mean_by_group(outcome.truth, self._groups.is_labelled)
        else:
            widest = int(np.ptp(self._class_rates[Rate.SELECTION].values, axis=0).argmax())
            shown = widest if label is None else self._counted.index(label)
            report["label"] = self._counted[shown]
            for rate, rates in self._class_rates.items():
                figures[rate.value] = values = rates.values[:, shown]
                if values.max() > 0:  # NaN, where a group lacks the rate, is not
                    report["ratios"][rate.value] = float(values.min() / values.max())
            bins, surplus = outcome.calibration
            by_bin = np.abs(self._tally(bins, CALIBRATION_BINS, surplus * self._groups.is_labelled))
            figures["calibration_error"] = by_bin.sum(axis=1) / self._totals(
                self._groups.is_labelled
            )
            if target.can_defer:
                figures["deferral_rate"] = self._mean_by_group(outcome.deferred)
        for position, group in enumerate(self._groups.names):
            own = ((name, values[position].item()) for name, values in figures.items())
            report["rates"][group] = {name: value for name, value in own if not math.isnan(value)}
        return report

    def detailed_report(self, risk: float) -> GroupReport:
        """The report, with the rows that each rate is of and its limits at this one-sided risk."""
        report = self.report()
        outcome = self._outcome
        target = self.target
        limits: dict[str, tuple[Floats, Floats]] = {}
        counts: dict[str, Array] = {}
        if target.class_names:
            label = target.class_names.index(report["label"])
            shown = self._counted.index(report["label"])
            for rate, rates in self._class_rates.items():
                with np.errstate(invalid="ignore"):  # a rate of no rows, which is left out below
                    low, high = (each[:, shown] for each in rates.limits(risk))
                limits[rate.value] = low, high
            selected = outcome.expected(lambda labels: labels == label)
            positive = self._groups.is_labelled & (outcome.truth == label)
            negative = self._groups.is_labelled & ~positive
            counts = {"selected": selected, "positives": positive, "negatives": negative}
            counts |= {
                "true_positives": selected * positive,
                "false_positives": selected * negative,
            }
            if target.can_defer:
                counts["deferred"] = outcome.deferred
                limits["deferral_rate"] = self._deferral_limits(risk)
        elif not (predictions := self.mean_predictions())[1]:
            limits["mean_prediction"] = predictions[0].limits(risk)
        tallies = {name: self._groups.count(among).tolist() for name, among in counts.items()}
        report["counts"] = {}
        report["intervals"] = {}
        for position, (group, own) in enumerate(report["rates"].items()):
            report["counts"][group] = {name: each[position] for name, each in tallies.items()}
            report["intervals"][group] = {
                name: [float(end[position]) for end in ends]
                for name, ends in limits.items()
                if name in own
            }
        return report

    def _deferral_limits(self, risk: float) -> tuple[Floats, Floats]:
        outcome = self._outcome
        shares = (
            outcome.share(outcome.deferred, self._groups.weights * (self._groups.index == group))
            for group in range(len(self._groups.names))
        )
        low, high = np.transpose([each.limits(risk) for each in shares if each.limits])
        return low, high

    @cached_property
    def _class_rates(self) -> dict[Rate, Proportions]:
        """Each is `[groups, classes]`. Two classes give one column."""
        sums = partial(self._hits_and_misses, self._groups.index, len(self._groups.names))
        totals = sums(self._groups.weights)
        squares = totals if self._groups.is_unweighted else sums(self._groups.weights**2)
        rates = {}
        for rate, heaviest in self._groups.heaviest.items():
            hits, misses = map(Tally, totals[rate], squares[rate])
            rates[rate] = Proportions(hits, misses, heaviest)
        if self._outcome.clusters is None:
            return rates
        cells, groups = cells_by_group(self._outcome.clusters, self._groups.index)
        assert groups is not None
        by_cell = self._hits_and_misses(cells, len(groups), self._groups.weights)
        return {rate: each.clustered(*by_cell[rate], groups) for rate, each in rates.items()}

    def _hits_and_misses(
        self, index: Array, count: int, weights: Floats
    ) -> dict[Rate, tuple[Floats, Floats]]:
        """The sums of these weights among the rows that share an index, `[count, classes]`."""
        truth = self._outcome.truth
        classes = self._outcome.predicted.shape[1]

        def cells(column: Array, among: Array | bool = True) -> Floats:
            sums = np.bincount(index * classes + column, weights * among, count * classes)
            return np.asarray(sums.reshape(count, classes), np.float64)

        def other_classes(sums: Floats) -> Floats:
            return np.asarray(sums.sum(axis=1, keepdims=True) - sums)

        selected, true_positives, false_negatives, false_positives = np.zeros((4, count, classes))
        for labels, chance in self._outcome.endings:
            is_right = self._groups.is_labelled & (labels == truth)
            is_wrong = self._groups.is_labelled & ~is_right
            selected += chance * cells(labels)
            true_positives += chance * cells(truth, is_right)
            false_negatives += chance * cells(truth, is_wrong)
            false_positives += chance * cells(labels, is_wrong)
        negatives = other_classes(true_positives + false_negatives)
        pairs = {
            Rate.SELECTION: (selected, other_classes(selected)),
            Rate.TRUE_POSITIVE: (true_positives, false_negatives),
            Rate.FALSE_POSITIVE: (false_positives, (negatives - false_positives).clip(min=0)),
        }
        counted = np.s_[:, int(classes == 2) :]
        return {rate: (hits[counted], misses[counted]) for rate, (hits, misses) in pairs.items()}

    def _mean_by_group(self, values: Array, among: Array | bool = True) -> Floats:
        return self._tally(values=values * among)[:, 0] / self._totals(among)

    def _totals(self, among: Array | bool) -> Floats:
        """Each group's weight among some rows, or NaN if it has none of them."""
        totals = self._tally(values=among)[:, 0]
        return np.where(totals > 0, totals, np.nan)

    def _tally(self, column: Array | int = 0, columns: int = 1, values: Array | int = 1) -> Floats:
        """Weighted sums, `[groups, columns]`."""
        cells = len(self._groups.names) * columns
        sums = np.bincount(
            self._groups.index * columns + column, self._groups.weights * values, cells
        )
        return np.asarray(sums.reshape(-1, columns), dtype=np.float64)
