"""The figures reported for one target. All but `auc` are better when lower."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._errors import InputError, quote
from sepnet._task.estimates import Estimate, Means
from sepnet._task.labels import Labels
from sepnet._task.targets import ClassTarget, NumericTarget

CALIBRATION_BINS = 10

_SMALLEST_PROBABILITY = 1e-15


class UndefinedMetricError(InputError):
    """The rows lack what a metric is a rate of."""

    code = "undefined_metric"


@dataclass(frozen=True)
class Outcome:
    """One target's predictions beside its labels, on the rows that have a label."""

    target: ClassTarget | NumericTarget
    labelled: Array
    """Which of all the rows these are."""
    predicted: Floats
    truth: Array
    weights: Floats

    @staticmethod
    def of(target: ClassTarget | NumericTarget, output: Array, labels: Labels) -> "Outcome":
        predicted, truth = target.decode(output), labels.targets[target.name]
        is_class = isinstance(target, ClassTarget)
        if truth.size != (len(output) if is_class else predicted.size):
            raise UndefinedMetricError(
                f"The labels of {quote(target.name)} have shape {list(truth.shape[1:])}, which a "
                f"built-in score cannot compare with an output of shape {list(output.shape[1:])}."
            )
        if is_class:
            labelled = truth.ravel() >= 0
            truth = truth.ravel()[labelled].astype(np.int64)
        else:
            labelled = np.isnan(truth.reshape(len(truth), -1)).sum(axis=1) == 0
            truth = truth.reshape(predicted.shape)[labelled]
        if not labelled.all():
            predicted = predicted[labelled]
        return Outcome(target, labelled, predicted, truth, labels.weights[labelled])

    @cached_property
    def decisions(self) -> Array:
        assert isinstance(self.target, ClassTarget)
        return self.target.decide(self.predicted)

    @cached_property
    def calibration(self) -> tuple[Array, Floats]:
        """For each row: the bin of its probability, and that probability less what came true.

        The probability is that of the positive class, or among several of the predicted one.
        """
        claimed = np.ones_like(self.truth) if self.predicted.shape[1] == 2 else self.decisions
        probability = self.predicted[np.arange(len(claimed)), claimed]
        bins = np.nan_to_num(probability * CALIBRATION_BINS).astype(np.int64)
        return bins.clip(max=CALIBRATION_BINS - 1), probability - (self.truth == claimed)

    def mean(self, values: Array, among: Array | bool = True, what: str = "a label") -> Means:
        """The weighted mean of per-row values, over all rows or those in `among`."""
        weights = self.weights * among
        if not weights.any():
            raise UndefinedMetricError(f"No row has {what} in column {quote(self.target.name)}.")
        per_row = values if values.ndim == 1 else values.reshape(len(weights), -1).mean(axis=1)
        total = weights.sum()
        mean = (weights * per_row).sum() / total
        is_rate = per_row.dtype == bool
        variance = None if is_rate else (weights * (per_row - mean) ** 2).sum() / total
        return Means(mean, total**2 / (weights**2).sum(), variance)


def log_loss(outcome: Outcome) -> Estimate:
    of_truth = outcome.predicted[np.arange(len(outcome.truth)), outcome.truth]
    return outcome.mean(-np.log(of_truth.clip(min=_SMALLEST_PROBABILITY))).estimate()


def error(outcome: Outcome) -> Estimate:
    return outcome.mean(outcome.decisions != outcome.truth).estimate()


def false_positive_rate(outcome: Outcome) -> Estimate:
    return outcome.mean(outcome.decisions == 1, outcome.truth == 0, "the negative class").estimate()


def false_negative_rate(outcome: Outcome) -> Estimate:
    return outcome.mean(outcome.decisions == 0, outcome.truth == 1, "the positive class").estimate()


def auc(outcome: Outcome) -> Estimate:
    """The chance that a positive row outranks a negative one, with ties counting half.

    Its variance is DeLong's: the sum of those of the two classes' mean standings.
    """
    _, rank = np.unique(outcome.predicted[:, 1], return_inverse=True)

    def standing(label: int, name: str) -> Means:
        """The share of the other class that a row of this one outranks."""
        others = np.bincount(rank, outcome.weights * (outcome.truth != label))
        outranked = (others.cumsum() - others / 2) / (others.sum() or 1)
        return outcome.mean(outranked[rank], outcome.truth == label, f"the {name} class")

    positives, negatives = standing(1, "positive"), standing(0, "negative")
    value = positives.values.item()

    def limits(risk: float) -> tuple[float, float]:
        margin = math.hypot(
            *(each.limits(risk)[1] - each.values for each in (positives, negatives))
        )
        return max(0.0, value - margin), min(1.0, value + margin)

    return Estimate(value, limits)


def calibration_error(outcome: Outcome) -> Estimate:
    """How far probabilities are from frequencies, on average over bins of equal width."""
    bins, surplus = outcome.calibration
    by_bin = np.bincount(bins, outcome.weights * surplus)
    return Estimate(float(np.abs(by_bin).sum() / (outcome.weights.sum() or 1)))


def rmse(outcome: Outcome) -> Estimate:
    squared = outcome.mean((outcome.predicted - outcome.truth) ** 2)

    def limits(risk: float) -> tuple[float, float]:
        low, high = squared.limits(risk)
        return math.sqrt(max(0.0, low.item())), math.sqrt(high)

    return Estimate(math.sqrt(squared.values), limits)


def mae(outcome: Outcome) -> Estimate:
    return outcome.mean(np.abs(outcome.predicted - outcome.truth)).estimate()


def metrics_for(target: ClassTarget | NumericTarget) -> Mapping[str, Callable[[Outcome], Estimate]]:
    """The metrics that a target has. The first is its objective's, unless another is named."""
    if isinstance(target, NumericTarget):
        return {"rmse": rmse, "mae": mae}
    of_classes = {"loss": log_loss, "error": error, "calibration_error": calibration_error}
    if not target.binary:
        return of_classes
    return {
        **of_classes,
        "auc": auc,
        "false_positive_rate": false_positive_rate,
        "false_negative_rate": false_negative_rate,
    }
