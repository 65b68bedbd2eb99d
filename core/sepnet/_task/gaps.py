"""How far apart the groups' rates are: their largest difference, and their smallest ratio.

With more than two classes, each in turn is the positive one and the worst case counts.
A numeric target has parity only, as the gap between the groups' mean predictions.

A pair's limits combine those of its two rates, by Newcombe's method. A gap is small only if every
pair's is, so its upper limit needs no correction for the number of pairs. Its lower limit does.
"""

from collections.abc import Sequence

import numpy as np

from sepnet._arrays import Floats
from sepnet._task.estimates import Estimate, Means
from sepnet._task.targets import ClassTarget, NumericTarget

RATES_OF_GAP = {
    "parity_gap": ("selection_rate",),
    "opportunity_gap": ("true_positive_rate",),
    "odds_gap": ("true_positive_rate", "false_positive_rate"),
}
PARITY_RATIO = "parity_ratio"

_NEARLY_ZERO = 1e-300


def gaps_for(target: ClassTarget | NumericTarget) -> Sequence[str]:
    return tuple(RATES_OF_GAP) if isinstance(target, ClassTarget) else ("parity_gap",)


def widest_gap(rates: Sequence[Means]) -> Estimate:
    """Each of `rates` is `[groups, classes]`."""
    values = np.hstack([each.values for each in rates])

    def limits(risk: float) -> tuple[float, float]:
        def around(risk: float) -> Floats:
            return np.concatenate([each.limits(risk) for each in rates], axis=2)

        lower, _ = _widest_pair(values, *around(risk / _pairs(values)))
        _, upper = _widest_pair(values, *around(risk))
        return max(0.0, lower), upper

    return Estimate(float(np.ptp(values, axis=0).max()), limits)


def lowest_ratio(rates: Means) -> Estimate:
    """The smallest rate over the largest, which is a gap between logarithms. Two 0s are level."""

    def log(values: Floats) -> Floats:
        return np.log(np.maximum(values, _NEARLY_ZERO))

    def limits(risk: float) -> tuple[float, float]:
        logs = log(rates.values)
        lower, _ = _widest_pair(logs, *map(log, rates.limits(risk / _pairs(logs))))
        _, upper = _widest_pair(logs, *map(log, rates.limits(risk)))
        return float(np.exp(-upper)), float(np.exp(-max(0.0, lower)))

    return Estimate(float(np.exp(-np.ptp(log(rates.values), axis=0).max())), limits)


def _pairs(values: Floats) -> int:
    return values.size * (len(values) - 1)


def _widest_pair(values: Floats, low: Floats, high: Floats) -> tuple[float, float]:
    """The largest lower limit and the largest upper limit of one group's value less another's."""
    first, second = np.nonzero(~np.eye(len(values), dtype=bool))
    down, up, difference = values - low, high - values, values[first] - values[second]
    return (
        float((difference - np.hypot(down[first], up[second])).max()),
        float((difference + np.hypot(up[first], down[second])).max()),
    )
