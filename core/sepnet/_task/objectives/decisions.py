"""What decisions come to: their cost, how many are deferred or selected, and how well."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._arrays import Array, Tensors
from ..._errors import quote
from ..estimates import Estimate, bounded_mean, joint_margins, keeping_sign, overlap_of
from ..group_rates import GroupRates, Rate
from ..outcome import Outcome
from ..targets import Target
from ..undefined import NothingDecidedError
from .fit import ERROR, FALSE_NEGATIVE_RATE
from .kind import ObjectiveKind, has_two_classes


def _cost(outcome: Outcome, *, is_final: bool = False) -> Estimate:
    """The mean cost of the rows that the model decides, or of all as they finally end."""
    target = outcome.target
    stakes = target.user_costs
    assert stakes is not None
    incurred = partial(stakes.incurred, columns=outcome.extras)
    classes = [np.full_like(outcome.truth, each) for each in range(len(target.class_names))]
    labels = [each for each, _ in outcome.endings] if is_final else []
    possible = np.array([incurred(c, own) for c in classes for own in (outcome.decisions, *labels)])
    if is_final:
        weights, costs = outcome.weights_among(), outcome.expected(partial(incurred, outcome.truth))
    else:
        weights = outcome.decided_weights(worst=possible.max())
        costs = incurred(outcome.truth, outcome.decisions)
    extremes = possible.min(), possible.max()
    fixed = float(np.min(stakes.fixed)), float(np.max(stakes.fixed))
    allowed = keeping_sign(possible) if stakes.per_unit else fixed
    whose = f"column {quote(target.name)}"
    return bounded_mean(costs, weights, outcome.clusters, extremes, allowed, whose)


def _final_error(outcome: Outcome) -> Estimate:
    is_wrong = outcome.expected(lambda labels: labels != outcome.truth)
    return outcome.share(is_wrong, outcome.weights_among())


def _deferral_rate(outcome: Outcome) -> Estimate:
    return outcome.share(outcome.deferred, outcome.all_weights)


def _selection_rate(outcome: Outcome) -> Estimate:
    return outcome.share(outcome.selected, outcome.ended_weights)


def _selections(target: Target, parts: Tensors, _: str | None) -> Array:
    """A server never learns what a reviewer decides, so such a row counts by its probability."""
    is_selected = parts["label"] == target.positive_class
    if not target.has_reviewer:
        return np.asarray(is_selected)
    return np.where(parts["deferred"], parts["probabilities"][:, 1], is_selected)


def _precision(outcome: Outcome) -> Estimate:
    selected = outcome.weights_among() * outcome.selected
    if not selected.any():
        raise NothingDecidedError("No row is selected, so the precision is 0/0.", worst=0.0)
    return outcome.share(outcome.truth == 1, selected)


def _recall(outcome: Outcome) -> Estimate:
    positives = outcome.class_weights(1)
    return outcome.share(outcome.selected, positives)


def _f1(outcome: Outcome) -> Estimate:
    """It rises with the share of true positives among all rows but the true negatives."""
    is_positive = outcome.truth == 1
    weights = outcome.weights_among(np.maximum(is_positive, outcome.selected), "the positive class")
    share, share_limits, *_ = outcome.share(is_positive * outcome.selected, weights)
    assert share_limits is not None

    def f1(share: float) -> float:
        return 2 * share / (1 + share)

    def limits(risk: float) -> tuple[float, float]:
        low, high = share_limits(risk)
        return f1(low), f1(high)

    return Estimate(f1(share), limits)


def _balanced_error(outcome: Outcome) -> Estimate:
    rates = outcome.false_positives, outcome.false_negatives
    value = (rates[0].value + rates[1].value) / 2
    overlap = overlap_of([outcome.weights * (outcome.truth == c) for c in (0, 1)], outcome.clusters)

    def limits(risk: float) -> tuple[float, float]:
        margins = [np.subtract(each.limits(risk), each.value) for each in rates if each.limits]
        down, up = joint_margins(margins, overlap) / 2
        return value - float(down), value + float(up)

    return Estimate(value, limits)


def _worst_group_recall(groupings: Sequence[GroupRates]) -> Estimate:
    """It is high only if every group's is, so only its upper limit shares the risk among them."""
    for each in groupings:
        each.require_two()
    recalls = [each.rate(Rate.TRUE_POSITIVE) for each in groupings]
    groups = sum(each.values.size for each in recalls)

    def limits(risk: float) -> tuple[float, float]:
        low = min(each.limits(risk)[0].min() for each in recalls)
        high = min(each.limits(risk / groups)[1].min() for each in recalls)
        return float(low), float(high)

    value = float(min(each.values.min() for each in recalls))
    estimates = [each.estimate(value, limits, [Rate.TRUE_POSITIVE]) for each in groupings]
    return min(estimates, key=lambda each: each.scarcest.rows if each.scarcest else 0)


_low = partial(ObjectiveKind, suits=has_two_classes, fixed_reference=1.0, unit="share")
_high = partial(
    ObjectiveKind, suits=has_two_classes, fixed_reference=0.0, unit="share", maximised=True
)

COST = ObjectiveKind(
    "cost",
    "mean cost of a decision",
    _cost,
    lambda target: target.user_costs is not None,
    label="{own}cost per decision",
    title="average cost of a decision{decided}",
    unit="cost",
    family=ERROR.family,
)
FINAL_COST = ObjectiveKind(
    "final_cost",
    "mean cost of a decision, the reviewer's included",
    partial(_cost, is_final=True),
    lambda target: target.has_reviewer and target.user_costs is not None,
    label="cost after review",
    title="average cost of a final decision, by the model or a person",
    unit="cost",
    family=ERROR.family,
)
FINAL_ERROR = ObjectiveKind(
    "final_error",
    "share of wrong labels, the reviewer's included",
    _final_error,
    lambda target: target.has_reviewer,
    label="error rate after review",
    title="share of wrong final decisions on {target}, by the model or a person",
    unit="share",
    family=ERROR.family,
)
DEFERRAL_RATE = _low(
    "deferral_rate",
    "share of rows passed to a person",
    _deferral_rate,
    suits=lambda target: target.can_defer,
    title="share of cases passed to a person",
    stands_alone=True,
    needs_label=False,
    at_corner=lambda outcome: None if outcome.deferred.any() else 0.0,
    spend=lambda _, parts, __: parts["deferred"],
)
SELECTION_RATE = _low(
    "selection_rate",
    "share of rows selected",
    _selection_rate,
    title="share of cases {selected}",
    needs_label=False,
    spend=_selections,
)
PRECISION = _high(
    "precision",
    "share of the selected rows that are positive",
    _precision,
    title="share that are right among the cases {selected}",
)
RECALL = _high(
    "recall",
    "share of positives selected",
    _recall,
    title="share of true {positive} cases that are found",
    family=FALSE_NEGATIVE_RATE.family,
)
F1 = _high("f1", "harmonic mean of precision and recall", _f1, label="F1", unit="ratio")
BALANCED_ERROR = _low(
    "balanced_error",
    "mean of the two classes' error rates",
    _balanced_error,
)
WORST_GROUP_RECALL = _high(
    "worst_group_recall",
    "lowest share of a group's positives selected",
    _worst_group_recall,
    label="worst-served group's recall",
    title="share of true {positive} cases that are found, in the group where it is lowest",
    family=RECALL.family,
    needs_groups=True,
)
KINDS: list[ObjectiveKind[Any]] = [
    COST,
    FINAL_COST,
    FINAL_ERROR,
    DEFERRAL_RATE,
    SELECTION_RATE,
    PRECISION,
    RECALL,
    F1,
    BALANCED_ERROR,
    WORST_GROUP_RECALL,
]
