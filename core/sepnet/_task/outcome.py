"""One target's predictions beside its labels, overall and by group: what scores are taken from."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import compress

import numpy as np

from .._arrays import Array, Floats, Tensors, take_rows
from .._documents import GroupReport
from .._errors import InputError, listing, quote
from .decision import defers
from .estimates import PREDICTION_TAIL, Estimate, Means, Proportions, Tail, Tally
from .labels import NO_GROUP, Labels, Membership
from .options import has_options
from .targets import Target, has_classes

_CALIBRATION_BINS = 10


class UndefinedMetricError(InputError):
    """The rows lack what a metric is a rate of."""

    code = "undefined_metric"


class NothingDecidedError(UndefinedMetricError):
    """The decisions leave a rate without rows. As an objective, it then takes its `worst` value."""

    def __init__(self, message: str, worst: float) -> None:
        super().__init__(message)
        self.worst = worst


@dataclass(frozen=True)
class Outcome:
    """One target's predictions beside its labels, on the rows that have a label."""

    target: Target
    labelled: Array
    """Which of all the rows these are."""
    output: Array
    predicted: Floats
    truth: Array
    weights: Floats
    costs: Tensors
    groups: Mapping[str, Membership]
    """Of all the rows, by grouping."""
    about: str | None = None
    """Of the outcomes that options have, the one to score."""

    @staticmethod
    def of(target: Target, output: Array, labels: Labels) -> "Outcome":
        predicted = target.decode(output)
        truth = labels.targets[target.name]
        is_class = has_classes(target)
        if truth.size != (len(output) if is_class else predicted.size):
            raise UndefinedMetricError(
                f"The labels of {quote(target.name)} have shape {list(truth.shape[1:])}, which a "
                f"built-in score cannot compare with an output of shape {list(output.shape[1:])}."
            )
        labelled = labels.is_known(target)
        if is_class:
            truth = truth.ravel()[labelled].astype(np.int64)
        else:
            truth = truth.reshape(predicted.shape)[labelled]
        if not labelled.all():
            output = output[labelled]
            predicted = predicted[labelled]
        weights = labels.weights[labelled]
        costs = take_rows(labels.costs, labelled)
        return Outcome(target, labelled, output, predicted, truth, weights, costs, labels.groups)

    @cached_property
    def decisions(self) -> Array:
        """The position of each row's class, or of its option."""
        if has_options(self.target):
            return self.target.choose(self.output)
        assert has_classes(self.target)
        return self.target.decide(self.output, self.predicted)

    @cached_property
    def deferred(self) -> Array:
        if defers(self.target):
            return self.target.deferred(self.output)
        return np.zeros(len(self.output), dtype=bool)

    @cached_property
    def by_grouping(self) -> dict[str, "GroupRates"]:
        return {name: GroupRates(self, name, each) for name, each in self.groups.items()}

    @cached_property
    def calibration(self) -> tuple[Array, Floats]:
        """For each row: the bin of its probability, and that probability less what came true.

        The probability is that of the positive class, or among several of the predicted one.
        """
        claimed = np.ones_like(self.truth) if self.predicted.shape[1] == 2 else self.decisions
        probability = self.predicted[np.arange(len(claimed)), claimed]
        bins = np.nan_to_num(probability * _CALIBRATION_BINS).astype(np.int64)
        return bins.clip(max=_CALIBRATION_BINS - 1), probability - (self.truth == claimed)

    @property
    def is_constant(self) -> bool:
        """Whether every row gets the same label, or the same value."""
        answers = self.decisions if has_classes(self.target) else self.predicted
        return len(answers) > 1 and bool((answers == answers[0]).all())

    def shares(self) -> dict[str, float]:
        """Of a choice among options, the share of the rows that each gets."""
        assert has_options(self.target)
        options = self.target.options
        totals = np.bincount(self.decisions, self.weights_among(), len(options))
        return dict(zip(options, (totals / totals.sum()).tolist(), strict=True))

    def weights_among(self, among: Array | bool = True, what: str = "a label") -> Floats:
        """The weights, with 0 for the rows that are not `among` those that have `what`."""
        weights = self.weights * among
        if not weights.any():
            raise UndefinedMetricError(f"No row has {what} in column {quote(self.target.name)}.")
        return weights

    def decided_weights(self, worst: float) -> Floats:
        """The weights, with 0 for the deferred rows. `worst` stands for a score of no rows."""
        weights = self.weights_among() * ~self.deferred
        if not weights.any():
            raise NothingDecidedError("Every row is deferred.", worst)
        return weights

    def mean_loss(
        self, losses: Floats, tail: Tail, finish: Callable[[float], float] = float
    ) -> Estimate:
        """`finish` of the mean of losses that cannot be negative. A row may hold several."""
        weights = self.weights_among()
        per_row = losses if losses.ndim == 1 else losses.reshape(len(weights), -1).mean(axis=1)
        mean = Means.of(per_row, weights, tail)
        value = finish(mean.values.item())
        if reason := tail.shortage(mean.rows.item(), f"column {quote(self.target.name)}"):
            return Estimate(value, withheld=reason)

        def limits(risk: float) -> tuple[float, float]:
            low, high = mean.limits(risk)
            return finish(max(0.0, low.item())), finish(high.item())

        return Estimate(value, limits)


class Rate(Enum):
    """The share of a group's rows that are given a class, among some of those rows."""

    SELECTION = "selection_rate"
    TRUE_POSITIVE = "true_positive_rate"
    FALSE_POSITIVE = "false_positive_rate"


class GroupRates:
    """One target's predictions, tallied for each group that has rows."""

    def __init__(self, outcome: Outcome, grouping: str, membership: Membership) -> None:
        self._outcome = outcome
        self.target = outcome.target
        self._grouping = grouping
        index = membership.index[outcome.labelled]
        self._ungrouped = int(np.count_nonzero(outcome.weights[index == NO_GROUP]))
        self._weights = outcome.weights * (index != NO_GROUP)
        self._index = index.clip(min=0)
        self._present = np.bincount(self._index, self._weights, len(membership.groups)) > 0
        self._groups = list(compress(membership.groups, self._present))

    def require_two(self) -> None:
        if len(self._groups) < 2:
            found = f"only the group {listing(self._groups)}" if self._groups else "no group"
            raise UndefinedMetricError(
                f"Column {quote(self._grouping)} holds {found}; a gap needs two or more."
            )

    def rate(self, rate: Rate) -> Proportions:
        """`[groups, classes]`, for a target with classes. Every group must have the rate."""
        assert has_classes(self.target)
        rates = self._class_rates[rate]
        relation = "is not" if rate is Rate.FALSE_POSITIVE else "is"
        for group, label in np.argwhere(np.isnan(rates.values))[:1]:
            raise UndefinedMetricError(
                f"Group {quote(self._groups[group])} of column {quote(self._grouping)} has no row "
                f"whose {quote(self.target.name)} {relation} "
                f"{quote(self.target.classes[label + self.target.binary])}, "
                f"so its {rate.value.replace('_', ' ')} is undefined."
            )
        return rates

    def mean_predictions(self) -> tuple[Means, str | None]:
        """With the reason to withhold their limits, if a group is too small."""
        counted = self._weights > 0
        groups = (self._present.cumsum() - 1)[self._index[counted]]
        predicted = self._outcome.predicted[counted]
        means = Means.of(predicted, self._weights[counted], PREDICTION_TAIL, groups)
        smallest = int(means.rows.argmin())
        whose = f"the group {quote(self._groups[smallest])} of column {quote(self._grouping)}"
        return means, PREDICTION_TAIL.shortage(means.rows[smallest], whose)

    def report(self) -> GroupReport:
        """Each group's figures. Of several classes, it is about the one with the widest gap."""
        target = self.target
        outcome = self._outcome
        report = GroupReport(target=target.name, column=self._grouping, rates={}, ratios={})
        report["ungrouped_rows"] = self._ungrouped
        figures: dict[str, Array] = {"rows": self._rows_by_group()}
        if not has_classes(target):
            figures["mean_prediction"] = self._mean_by_group(outcome.predicted)
            figures["mean_label"] = self._mean_by_group(outcome.truth)
        else:
            shown = int(np.ptp(self._class_rates[Rate.SELECTION].values, axis=0).argmax())
            report["label"] = target.classes[shown + target.binary]
            for rate, rates in self._class_rates.items():
                figures[rate.value] = values = rates.values[:, shown]
                if values.max() > 0:  # NaN, where a group lacks the rate, is not
                    report["ratios"][rate.value] = float(values.min() / values.max())
            bins, surplus = outcome.calibration
            by_bin = np.abs(self._tally(bins, _CALIBRATION_BINS, surplus))
            figures["calibration_error"] = by_bin.sum(axis=1) / self._tally()[:, 0]
            if defers(target):
                figures["deferral_rate"] = self._mean_by_group(outcome.deferred)
        for position, group in enumerate(self._groups):
            own = ((name, values[position].item()) for name, values in figures.items())
            report["rates"][group] = {name: value for name, value in own if not math.isnan(value)}
        return report

    def detailed_report(self, risk: float) -> GroupReport:
        """With the rows that each rate is of, and its limits at this one-sided risk."""
        report = self.report()
        outcome = self._outcome
        target = self.target
        limits: dict[str, tuple[Floats, Floats]] = {}
        counts: dict[str, Array] = {}
        if has_classes(target):
            label = target.classes.index(report["label"])
            for rate, rates in self._class_rates.items():
                with np.errstate(invalid="ignore"):  # a rate of no rows, which is left out below
                    low, high = (each[:, label - target.binary] for each in rates.limits(risk))
                limits[rate.value] = low, high
            selected = outcome.decisions == label
            positive = outcome.truth == label
            counts = {"selected": selected, "positives": positive, "negatives": ~positive}
            counts |= {
                "true_positives": selected & positive,
                "false_positives": selected & ~positive,
            }
            if defers(target):
                counts["deferred"] = outcome.deferred
                limits["deferral_rate"] = self._share_by_group(outcome.deferred).limits(risk)
        elif not (predictions := self.mean_predictions())[1]:
            limits["mean_prediction"] = predictions[0].limits(risk)
        tallies = {name: self._rows_by_group(among).tolist() for name, among in counts.items()}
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

    def _rows_by_group(self, among: Array | bool = True) -> Array:
        counted = self._index[(self._weights > 0) & among]
        return np.bincount(counted, minlength=len(self._present))[self._present]

    def _share_by_group(self, is_hit: Array) -> Proportions:
        def tally(among: Array) -> Tally:
            return Tally(*(self._tally(values=among * each)[:, 0] for each in (1, self._weights)))

        return Proportions(tally(is_hit), tally(~is_hit), self._weights.max())

    @cached_property
    def _class_rates(self) -> dict[Rate, Proportions]:
        """Each is `[groups, classes]`. Two classes give one column."""
        truth = self._outcome.truth
        decisions = self._outcome.decisions
        classes = self._outcome.predicted.shape[1]

        def cells(column: Array, among: Array) -> Floats:
            """The sums of the weights and of their squares, `[2, groups, classes]`."""
            totals = self._tally(column, classes, among)
            return np.stack([totals, self._tally(column, classes, among * self._weights)])

        def other_classes(sums: Floats) -> Floats:
            return np.asarray(sums.sum(axis=2, keepdims=True) - sums)

        def rate(hits: Floats, misses: Floats, heaviest: Floats) -> Proportions:
            counted = np.s_[..., int(classes == 2) :]
            return Proportions(Tally(*hits[counted]), Tally(*misses[counted]), heaviest[counted])

        is_right = decisions == truth
        true_positives = cells(truth, is_right)
        false_negatives = cells(truth, ~is_right)
        false_positives = cells(decisions, ~is_right)
        selected = true_positives + false_positives
        negatives = other_classes(true_positives + false_negatives)
        true_negatives = (negatives - false_positives).clip(min=0)
        in_class, outside = self._heaviest(truth, classes)
        overall = np.maximum(in_class, outside)
        return {
            Rate.SELECTION: rate(selected, other_classes(selected), overall),
            Rate.TRUE_POSITIVE: rate(true_positives, false_negatives, in_class),
            Rate.FALSE_POSITIVE: rate(false_positives, true_negatives, outside),
        }

    def _heaviest(self, truth: Array, classes: int) -> tuple[Floats, Floats]:
        """The largest weight in each class and outside it, both `[groups, classes]`."""
        cells = np.zeros(len(self._present) * classes)
        np.maximum.at(cells, self._index * classes + truth, self._weights)
        in_class = cells.reshape(-1, classes)[self._present]
        second, first = np.hsplit(np.sort(in_class)[:, -2:], 2)
        return in_class, np.where(in_class == first, second, first)

    def _mean_by_group(self, values: Array) -> Floats:
        return (self._tally(values=values) / self._tally())[:, 0]

    def _tally(self, column: Array | int = 0, columns: int = 1, values: Array | int = 1) -> Floats:
        """Weighted sums, `[groups, columns]`."""
        cells = len(self._present) * columns
        sums = np.bincount(self._index * columns + column, self._weights * values, cells)
        return np.asarray(sums.reshape(-1, columns)[self._present], dtype=np.float64)
