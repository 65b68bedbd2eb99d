"""The figures reported for one target. All but `auc` are to be minimised."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._errors import InputError, quote
from sepnet._task.labels import Labels
from sepnet._task.targets import ClassTarget, NumericTarget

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

    def mean(self, values: Array, among: Array | bool = True, what: str = "a label") -> float:
        """The weighted mean of per-row values, over all rows or those in `among`."""
        weights = self.weights * among
        if not weights.any():
            raise UndefinedMetricError(f"No row has {what} in column {quote(self.target.name)}.")
        per_row = values if values.ndim == 1 else values.reshape(len(weights), -1).mean(axis=1)
        return float((weights * per_row).sum() / weights.sum())


def log_loss(outcome: Outcome) -> float:
    of_truth = outcome.predicted[np.arange(len(outcome.truth)), outcome.truth]
    return outcome.mean(-np.log(of_truth.clip(min=_SMALLEST_PROBABILITY)))


def error(outcome: Outcome) -> float:
    return outcome.mean(outcome.decisions != outcome.truth)


def false_positive_rate(outcome: Outcome) -> float:
    return outcome.mean(outcome.decisions == 1, outcome.truth == 0, "the negative class")


def false_negative_rate(outcome: Outcome) -> float:
    return outcome.mean(outcome.decisions == 0, outcome.truth == 1, "the positive class")


def auc(outcome: Outcome) -> float:
    """The chance that a positive row outranks a negative one, with ties counting half."""
    _, rank = np.unique(outcome.predicted[:, 1], return_inverse=True)
    negatives = np.bincount(rank, outcome.weights * (outcome.truth == 0))
    if not negatives.any():
        raise UndefinedMetricError(f"No row has the negative class of {outcome.target.name}.")
    share_below = (negatives.cumsum() - negatives / 2) / negatives.sum()
    return outcome.mean(share_below[rank], outcome.truth == 1, "the positive class")


def rmse(outcome: Outcome) -> float:
    return float(np.sqrt(outcome.mean((outcome.predicted - outcome.truth) ** 2)))


def mae(outcome: Outcome) -> float:
    return outcome.mean(np.abs(outcome.predicted - outcome.truth))


def metrics_for(target: ClassTarget | NumericTarget) -> dict[str, Callable[[Outcome], float]]:
    """The metrics that a target has. The first is its objective's, unless another is named."""
    if isinstance(target, NumericTarget):
        return {"rmse": rmse, "mae": mae}
    if not target.binary:
        return {"loss": log_loss, "error": error}
    return {
        "loss": log_loss,
        "error": error,
        "auc": auc,
        "false_positive_rate": false_positive_rate,
        "false_negative_rate": false_negative_rate,
    }
