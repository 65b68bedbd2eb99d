"""Fairness gaps: the largest difference between the groups' rates, and their smallest ratio.

With more than two classes, each in turn is the positive one and the worst case counts.
A numeric target has parity only, as the gap between the groups' mean predictions.

A pair's limits combine those of its two rates (Newcombe for a difference, Donner and Zou for a
ratio). A gap is small only if every pair's is, so its upper limit needs no correction for the
number of pairs. It is large if any pair's is, so its lower limit shares the risk among them.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._arrays import Array, Floats
from ..estimates import ConfidenceLimits, Estimate, Means, Proportions
from ..group_rates import GroupRates, Rate
from ..targets import Target
from ..undefined import UndefinedMetricError
from .kind import ObjectiveKind, has_classes

NOBODY_SELECTED = "No row is selected in any group, so the ratio of their rates is 0/0."
_MIN_REFERENCE = 0.25


@dataclass(frozen=True, eq=False)
class GapKind(ObjectiveKind[GroupRates]):
    rates: Sequence[Rate]
    """The rates that it compares between the groups."""

    by_group = True

    def reference(self, target: Target, seen: Iterable[float]) -> float:
        """At least 0.25 for a gap in rates, since a trivial predictor's gap of 0 is no guide."""
        reference = super().reference(target, seen)
        is_gap_in_rates = has_classes(target) and not self.maximised
        return max(reference, _MIN_REFERENCE) if is_gap_in_rates else reference


def _score_gap(rates: Sequence[Rate], groups: GroupRates) -> Estimate:
    groups.require_two()
    if has_classes(groups.target):
        return groups.estimate(*_widest_gap([groups.rate(each) for each in rates]), rates)
    means, shortage = groups.mean_predictions()
    gap, limits = _widest_gap([means])
    return Estimate(gap, withheld=shortage) if shortage else groups.estimate(gap, limits, rates)


def _score_parity_ratio(groups: GroupRates) -> Estimate:
    groups.require_two()
    selected = groups.rate(Rate.SELECTION)
    if not selected.values.any():
        raise UndefinedMetricError(NOBODY_SELECTED)
    return groups.estimate(*_lowest_ratio(selected), [Rate.SELECTION])


def _gap(
    name: str,
    meaning: str,
    label: str,
    subject: str,
    rates: Sequence[Rate],
    suits: Callable[[Target], bool],
) -> GapKind:
    score = partial(_score_gap, rates)
    return GapKind(
        name,
        meaning,
        score,
        suits,
        rates,
        label=f"gap in {label} by {{column}}",
        title=f"widest difference between two {{column}} groups in {subject}",
        unit="gap",
        family=name,
        needs_label=rates != [Rate.SELECTION],
    )


PARITY_GAP = _gap(
    "parity_gap",
    "widest gap between groups in selection rate, or in mean prediction",
    "{rate}",
    "the {selection}",
    [Rate.SELECTION],
    lambda target: has_classes(target) or target.is_quantity,
)
OPPORTUNITY_GAP = _gap(
    "opportunity_gap",
    "widest gap in true positive rate",
    "recall",
    "the share of true {positive} cases that are found",
    [Rate.TRUE_POSITIVE],
    has_classes,
)
ODDS_GAP = _gap(
    "odds_gap",
    "widest gap in true or false positive rate",
    "error rates",
    "either kind of mistake about {target}",
    [Rate.TRUE_POSITIVE, Rate.FALSE_POSITIVE],
    has_classes,
)
PARITY_RATIO = GapKind(
    "parity_ratio",
    "lowest group's selection rate over the highest's",
    _score_parity_ratio,
    has_classes,
    [Rate.SELECTION],
    label="ratio of selection rates by {column}",
    title="lowest {column} group's {selection}, divided by the highest's",
    unit="ratio",
    maximised=True,
    fixed_reference=0.0,
    family=PARITY_GAP.family,
    headline=True,
    needs_label=False,
)
KINDS = [PARITY_GAP, OPPORTUNITY_GAP, ODDS_GAP, PARITY_RATIO]


def _widest_gap(rates: Sequence[Proportions | Means]) -> tuple[float, ConfidenceLimits]:
    """Each of `rates` has the groups on its first axis, and any classes on its second."""

    def limits(risk: float) -> tuple[float, float]:
        shared_risk = risk / _count_pairs(rates)
        lower = max(_lower_differences(each, shared_risk).max() for each in rates)
        # A difference's upper limit is minus the lower limit of its opposite.
        upper = -min(_lower_differences(each, risk).min() for each in rates)
        return max(0.0, float(lower)), max(0.0, float(upper))

    return max(float(np.ptp(each.values, axis=0).max()) for each in rates), limits


def _lowest_ratio(rates: Proportions) -> tuple[float, ConfidenceLimits]:
    """The smallest rate over the largest, for the classes that are predicted at all."""

    def limits(risk: float) -> tuple[float, float]:
        # A ratio's upper limit is one over the lower limit of its inverse.
        largest_inverse = _lower_ratios(rates, risk / _count_pairs([rates])).max()
        return float(_lower_ratios(rates, risk).min()), 1 / max(1.0, float(largest_inverse))

    values = rates.values[:, rates.values.any(axis=0)]
    return float((values.min(axis=0) / values.max(axis=0)).min()), limits


def _count_pairs(rates: Sequence[Proportions | Means]) -> int:
    shapes = [each.values.shape for each in rates]
    return sum(math.prod(shape) * (shape[0] - 1) for shape in shapes)


def _ordered_pairs(groups: int) -> tuple[Array, ...]:
    return np.nonzero(~np.eye(groups, dtype=bool))


def _lower_differences(rates: Proportions | Means, risk: float) -> Floats:
    """The lower limit of one group's value less another's, for every pair."""
    values = rates.values
    low, high = rates.limits(risk)
    first, second = _ordered_pairs(len(values))
    margin = np.hypot((values - low)[first], (high - values)[second])
    return np.asarray(values[first] - values[second] - margin)


def _lower_ratios(rates: Proportions, risk: float) -> Floats:
    """The lower limit of one group's rate over another's, for every pair.

    It is the r at which the lower limit of `first - r * second` is 0, the root of a quadratic.
    """
    values = rates.values
    low, high = rates.limits(risk)
    first, second = _ordered_pairs(len(values))
    constant = (low * (2 * values - low))[first]
    leading = (high * (2 * values - high))[second]
    product = values[first] * values[second]
    divisor = product + np.sqrt(np.maximum(product**2 - constant * leading, 0))
    return np.asarray(constant / np.where(divisor > 0, divisor, 1))
