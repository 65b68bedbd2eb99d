"""The figures reported for one target. All but `auc` are better when lower."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._errors import InputError, quote
from sepnet._task.estimates import Estimate
from sepnet._task.labels import Labels
from sepnet._task.means import LOSS_TAIL, SQUARED_ERROR_TAIL, Means, Tail
from sepnet._task.proportions import Proportions, Tally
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
        labelled = labels.is_known(target)
        if is_class:
            truth = truth.ravel()[labelled].astype(np.int64)
        else:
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

    @property
    def is_constant(self) -> bool:
        """Whether every row gets the same label, or the same value."""
        answers = self.decisions if isinstance(self.target, ClassTarget) else self.predicted
        return len(answers) > 1 and bool((answers == answers[0]).all())

    def weights_among(self, among: Array | bool = True, what: str = "a label") -> Floats:
        """The weights, with 0 for the rows that are not `among` those that have `what`."""
        weights = self.weights * among
        if not weights.any():
            raise UndefinedMetricError(f"No row has {what} in column {quote(self.target.name)}.")
        return weights


def log_loss(outcome: Outcome) -> Estimate:
    of_truth = outcome.predicted[np.arange(len(outcome.truth)), outcome.truth]
    loss = _mean_loss(outcome, -np.log(of_truth.clip(min=_SMALLEST_PROBABILITY)), LOSS_TAIL)
    if np.ptp(outcome.truth) == 0:
        reason = "Every row has the same class, so the loss on any other is unknown."
        return Estimate(loss.value, withheld=reason)
    return loss


def error(outcome: Outcome) -> Estimate:
    return _rate(outcome.decisions != outcome.truth, outcome.weights_among())


def false_positive_rate(outcome: Outcome) -> Estimate:
    negatives = outcome.weights_among(outcome.truth == 0, "the negative class")
    return _rate(outcome.decisions == 1, negatives)


def false_negative_rate(outcome: Outcome) -> Estimate:
    positives = outcome.weights_among(outcome.truth == 1, "the positive class")
    return _rate(outcome.decisions == 0, positives)


def auc(outcome: Outcome) -> Estimate:
    """The chance that a positive row outranks a negative one, with ties counting half.

    It is the mean placement of either class (DeLong), and its limits combine those of the two.
    """
    positives = outcome.weights_among(outcome.truth == 1, "the positive class")
    negatives = outcome.weights_among(outcome.truth == 0, "the negative class")
    _, rank = np.unique(outcome.predicted[:, 1], return_inverse=True)

    def share_outranked(weights: Floats) -> Floats:
        by_rank = np.bincount(rank, weights)
        return np.asarray((by_rank.cumsum() - by_rank / 2)[rank] / by_rank.sum())

    placements = (
        Means.of(share_outranked(negatives), positives, tail=None),
        Means.of(1 - share_outranked(positives), negatives, tail=None),
    )
    value = min(1.0, placements[0].values.item())

    def limits(risk: float) -> tuple[float, float]:
        down, up = np.hypot(*(np.concatenate(each.limits(risk)) - value for each in placements))
        return max(0.0, value - float(down)), min(1.0, value + float(up))

    return Estimate(value, limits)


def calibration_error(outcome: Outcome) -> Estimate:
    """How far probabilities are from frequencies, on average over bins of equal width."""
    bins, surplus = outcome.calibration
    by_bin = np.bincount(bins, outcome.weights * surplus)
    return Estimate(float(np.abs(by_bin).sum() / (outcome.weights.sum() or 1)))


def rmse(outcome: Outcome) -> Estimate:
    squares = (outcome.predicted - outcome.truth) ** 2
    return _mean_loss(outcome, squares, SQUARED_ERROR_TAIL, math.sqrt)


def mae(outcome: Outcome) -> Estimate:
    return _mean_loss(outcome, np.abs(outcome.predicted - outcome.truth), LOSS_TAIL)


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


def _rate(is_hit: Array, weights: Floats) -> Estimate:
    hits = weights * is_hit
    misses = weights - hits
    return Proportions(_tally(hits), _tally(misses), weights.max()).estimate()


def _tally(weights: Floats) -> Tally:
    return Tally(np.asarray(weights.sum()), np.asarray((weights**2).sum()))


def _mean_loss(
    outcome: Outcome, losses: Floats, tail: Tail, finish: Callable[[float], float] = float
) -> Estimate:
    """`finish` of the mean of losses that cannot be negative. A row may hold a tensor of them."""
    weights = outcome.weights_among()
    per_row = losses if losses.ndim == 1 else losses.reshape(len(weights), -1).mean(axis=1)
    mean = Means.of(per_row, weights, tail)
    value = finish(mean.values.item())
    if reason := tail.shortage(mean.rows.item(), f"column {quote(outcome.target.name)}"):
        return Estimate(value, withheld=reason)

    def limits(risk: float) -> tuple[float, float]:
        low, high = mean.limits(risk)
        return finish(max(0.0, low.item())), finish(high.item())

    return Estimate(value, limits)
