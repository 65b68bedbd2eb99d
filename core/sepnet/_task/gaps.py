"""How far apart the groups' rates are: their largest difference, and their smallest ratio.

With more than two classes, each in turn is the positive one and the worst case counts.
A numeric target has parity only, as the gap between the groups' mean predictions.

A pair's limits combine those of its two rates (Newcombe for a difference, Donner and Zou for a
ratio). A gap is small only if every pair's is, so its upper limit needs no correction for the
number of pairs. Its lower limit does.
"""

import math
from collections.abc import Sequence

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._task.estimates import Estimate
from sepnet._task.means import Means
from sepnet._task.proportions import Proportions
from sepnet._task.targets import ClassTarget, NumericTarget

RATES_OF_GAP = {
    "parity_gap": ("selection_rate",),
    "opportunity_gap": ("true_positive_rate",),
    "odds_gap": ("true_positive_rate", "false_positive_rate"),
}
PARITY_RATIO = "parity_ratio"


def gaps_for(target: ClassTarget | NumericTarget) -> Sequence[str]:
    return tuple(RATES_OF_GAP) if isinstance(target, ClassTarget) else ("parity_gap",)


def widest_gap(rates: Sequence[Proportions | Means]) -> Estimate:
    """Each of `rates` has the groups on its first axis, and any classes on its second."""

    def limits(risk: float) -> tuple[float, float]:
        shared_risk = risk / _count_pairs(rates)
        lower = max(_lower_differences(each, shared_risk).max() for each in rates)
        # A difference's upper limit is minus the lower limit of its opposite.
        upper = -min(_lower_differences(each, risk).min() for each in rates)
        return max(0.0, float(lower)), max(0.0, float(upper))

    return Estimate(max(float(np.ptp(each.values, axis=0).max()) for each in rates), limits)


def lowest_ratio(rates: Proportions) -> Estimate:
    """The smallest rate over the largest, among the classes that some row is given."""

    def limits(risk: float) -> tuple[float, float]:
        # A ratio's upper limit is one over the lower limit of its inverse.
        largest_inverse = _lower_ratios(rates, risk / _count_pairs([rates])).max()
        return float(_lower_ratios(rates, risk).min()), 1 / max(1.0, float(largest_inverse))

    values = rates.values[:, rates.values.any(axis=0)]
    return Estimate(float((values.min(axis=0) / values.max(axis=0)).min()), limits)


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
