"""What decisions come to: their cost, how many are deferred or selected, and how well."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._errors import quote
from ..estimates import Estimate, bounded_mean, joint_margins, keeping_sign, overlap_of
from ..group_rates import GroupRates, Rate
from ..outcome import Outcome
from ..undefined import NothingDecidedError
from .fit import ERROR, FALSE_NEGATIVE_RATE, FALSE_POSITIVE_RATE
from .kind import ObjectiveKind, has_two_classes


def _cost(outcome: Outcome) -> Estimate:
    target = outcome.target
    stakes = target.user_costs
    assert stakes is not None
    incurred = partial(stakes.incurred, columns=outcome.extras)
    classes = range(len(target.class_names))
    possible = np.array(
        [incurred(np.full_like(outcome.truth, c), outcome.decisions) for c in classes]
    )
    weights = outcome.decided_weights(worst=possible.max())
    costs = incurred(outcome.truth, outcome.decisions)
    extremes = possible.min(), possible.max()
    fixed = float(np.min(stakes.fixed)), float(np.max(stakes.fixed))
    allowed = keeping_sign(possible) if stakes.per_unit else fixed
    whose = f"column {quote(target.name)}"
    return bounded_mean(costs, weights, outcome.clusters, extremes, allowed, whose)


def _deferral_rate(outcome: Outcome) -> Estimate:
    return outcome.share(outcome.deferred, outcome.all_weights)


def _selection_rate(outcome: Outcome) -> Estimate:
    return outcome.share(outcome.decisions == 1, outcome.all_weights)


def _precision(outcome: Outcome) -> Estimate:
    selected = outcome.weights_among() * (outcome.decisions == 1)
    if not selected.any():
        raise NothingDecidedError("No row is selected, so the precision is 0/0.", worst=0.0)
    return outcome.share(outcome.truth == 1, selected)


def _recall(outcome: Outcome) -> Estimate:
    positives = outcome.weights_among(outcome.truth == 1, "the positive class")
    return outcome.share(outcome.decisions == 1, positives)


def _f1(outcome: Outcome) -> Estimate:
    """It rises with the share of true positives among all rows but the true negatives."""
    counted = (outcome.truth == 1) | (outcome.decisions == 1)
    weights = outcome.weights_among(counted, "the positive class")
    share, share_limits, *_ = outcome.share(outcome.truth == outcome.decisions, weights)
    assert share_limits is not None

    def f1(share: float) -> float:
        return 2 * share / (1 + share)

    def limits(risk: float) -> tuple[float, float]:
        low, high = share_limits(risk)
        return f1(low), f1(high)

    return Estimate(f1(share), limits)


def _balanced_error(outcome: Outcome) -> Estimate:
    kinds = (FALSE_POSITIVE_RATE, FALSE_NEGATIVE_RATE)
    rates = [kind.score(outcome) for kind in kinds if kind.score]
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
    title="average cost of a decision{decided}",
    unit="cost",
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
    is_zero_at_corner=True,
)
SELECTION_RATE = _low(
    "selection_rate",
    "share of rows selected",
    _selection_rate,
    title="share of cases {selected}",
    needs_label=False,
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
F1 = _high("f1", "harmonic mean of precision and recall", _f1, title="F1 of {target}", unit="ratio")
BALANCED_ERROR = _low(
    "balanced_error",
    "mean of the two classes' error rates",
    _balanced_error,
    title="balanced error of {target}",
)
WORST_GROUP_RECALL = _high(
    "worst_group_recall",
    "lowest share of a group's positives selected",
    _worst_group_recall,
    title="share of true {positive} cases that are found, in the group where it is lowest",
    family=RECALL.family,
    needs_groups=True,
)
KINDS: list[ObjectiveKind[Any]] = [
    COST,
    DEFERRAL_RATE,
    SELECTION_RATE,
    PRECISION,
    RECALL,
    F1,
    BALANCED_ERROR,
    WORST_GROUP_RECALL,
]
