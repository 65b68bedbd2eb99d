"""How well one target is predicted: the scores of classes, and those of numbers."""

import math
from collections.abc import Mapping
from functools import partial
from operator import attrgetter

import numpy as np

from ..._arrays import Floats
from ..estimates import LOSS_TAIL, SQUARED_ERROR_TAIL, Estimate, Means, joint_margins, overlap_of
from ..outcome import Outcome
from .kind import ObjectiveKind, has_classes, has_quantities, has_two_classes

_MIN_PROBABILITY = 1e-15


def _log_loss(outcome: Outcome) -> Estimate:
    rows = len(outcome.truth)
    of_truth = outcome.predicted.T.take(outcome.truth * rows + np.arange(rows))
    loss = outcome.mean_loss(-np.log(of_truth.clip(min=_MIN_PROBABILITY)), LOSS_TAIL)
    if np.count_nonzero(np.bincount(outcome.truth, outcome.weights)) == 1:
        reason = "Every row has the same class, so the loss on any other is unknown."
        return Estimate(loss.value, withheld=reason)
    return loss


def _error(outcome: Outcome) -> Estimate:
    return outcome.share(outcome.decisions != outcome.truth, outcome.decided_weights(worst=1.0))


def _auc(outcome: Outcome) -> Estimate:
    """The chance that a positive row outranks a negative one, with ties counting half.

    It is the mean placement of either class (DeLong), and its limits combine those of the two.
    """
    positives = outcome.class_weights(1)
    negatives = outcome.class_weights(0)
    _, rank = np.unique(outcome.predicted[:, 1], return_inverse=True)

    def placement(own: Floats, others: Floats, *, is_above: bool) -> Means:
        by_rank, rows = np.bincount(rank, others), np.flatnonzero(own > 0)
        below = (by_rank.cumsum() - by_rank / 2)[rank[rows]] / by_rank.sum()
        clusters = None if outcome.clusters is None else outcome.clusters[rows]
        return Means.of(below if is_above else 1 - below, own[rows], clusters, tail=None)

    placements = (
        placement(positives, negatives, is_above=True),
        placement(negatives, positives, is_above=False),
    )
    value = min(1.0, placements[0].values.item())
    overlap = overlap_of([positives, negatives], outcome.clusters)

    def limits(risk: float) -> tuple[float, float]:
        margins = [np.concatenate(each.limits(risk)) - value for each in placements]
        down, up = joint_margins(margins, overlap)
        return max(0.0, value - float(down)), min(1.0, value + float(up))

    return Estimate(value, limits)


def _calibration(outcome: Outcome) -> Estimate:
    """How far probabilities are from frequencies, on average over bins of equal width."""
    bins, surplus = outcome.calibration
    weights = outcome.weights_among()
    return Estimate(float(np.abs(np.bincount(bins, weights * surplus)).sum() / weights.sum()))


def _rmse(outcome: Outcome) -> Estimate:
    squares = (outcome.predicted - outcome.truth) ** 2
    return outcome.mean_loss(squares, SQUARED_ERROR_TAIL, math.sqrt)


def _one_sided(sign: int, outcome: Outcome) -> Estimate:
    """It has no limits: at its own end of the front, too few rows err that way to give any."""
    squares = (sign * (outcome.predicted - outcome.truth)).clip(min=0) ** 2
    return Estimate(outcome.mean_loss(squares, SQUARED_ERROR_TAIL, math.sqrt).value)


def _one_sided_kind(name: str, sign: int) -> ObjectiveKind[Outcome]:
    meaning = f"root mean square of the {name}s, with the other errors as 0"
    title = f"typical {name} of {{target}}"
    score = partial(_one_sided, sign)
    return ObjectiveKind(name, meaning, score, has_quantities, title=title, stands_alone=True)


def _mae(outcome: Outcome) -> Estimate:
    return outcome.mean_loss(np.abs(outcome.predicted - outcome.truth), LOSS_TAIL)


_fit = partial(ObjectiveKind, family="fit")
_rate = partial(ObjectiveKind, suits=has_two_classes, fixed_reference=1.0, unit="share")

LOG_LOSS = _fit(
    "loss",
    "log loss",
    _log_loss,
    has_classes,
    label="log loss",
    title="penalty on the chances given for {target}, which is highest for a sure mistake",
)
ERROR = _fit(
    "error",
    "share of wrong labels",
    _error,
    has_classes,
    label="{own}error rate",
    title="share of wrong predictions of {target}{decided}",
    unit="share",
    headline=True,
)
AUC = _fit(
    "auc",
    "area under the ROC curve",
    _auc,
    has_two_classes,
    label="AUC",
    title="chance that a true {positive} case is ranked above another case",
    maximised=True,
    fixed_reference=0.5,
)
RMSE = _fit(
    "rmse",
    "root mean squared error",
    _rmse,
    has_quantities,
    label="typical error",
    title="root mean squared error in {target}",
)
FALSE_POSITIVE_RATE = _rate(
    "false_positive_rate",
    "share of negatives selected",
    attrgetter("false_positives"),
    title="share of the other cases that are wrongly {selected}",
)
FALSE_NEGATIVE_RATE = _rate(
    "false_negative_rate",
    "share of positives missed",
    attrgetter("false_negatives"),
    title="share of true {positive} cases that are missed",
    family="recall",
)
OVERESTIMATE = _one_sided_kind("overestimate", 1)
UNDERESTIMATE = _one_sided_kind("underestimate", -1)
KINDS = [
    LOG_LOSS,
    ERROR,
    ObjectiveKind(
        "calibration_error",
        "how far probabilities are off",
        _calibration,
        has_classes,
        title="distance between the chances given for {target} and how often they come true",
    ),
    AUC,
    FALSE_POSITIVE_RATE,
    FALSE_NEGATIVE_RATE,
    RMSE,
    _fit(
        "mae",
        "mean absolute error",
        _mae,
        has_quantities,
        label="average error",
        title="mean absolute error in {target}",
    ),
    OVERESTIMATE,
    UNDERESTIMATE,
]


def has_one_label(target: str, metrics: Mapping[str, float]) -> bool:
    """Whether every row gets the same binary label: one error rate is then 0, and the other 1."""
    kinds = (FALSE_POSITIVE_RATE, FALSE_NEGATIVE_RATE)
    return {metrics.get(f"{target}.{kind.name}") for kind in kinds} == {0, 1}
