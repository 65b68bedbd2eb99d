"""Figures measured on a sample, with limits for the population that it was drawn from.

Every limit is one-sided: the population's figure lies beyond it with probability at most `risk`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from sepnet._arrays import Floats

Limits = Callable[[float], tuple[float, float]]
"""From a risk to the lower and the upper limit."""


class Estimate(NamedTuple):
    value: float
    limits: Limits | None = None


@dataclass(frozen=True)
class Means:
    """An array of weighted means. Without a variance they are rates, the means of 0s and 1s."""

    values: Floats
    rows: Floats
    """Kish's effective size `(sum w)^2 / sum w^2`, which for equal weights is the count."""
    variance: Floats | None = None

    def limits(self, risk: float) -> tuple[Floats, Floats]:
        z = -NormalDist().inv_cdf(risk)
        if self.variance is None:
            return _wilson_lower(self.values, self.rows, z), 1 - _wilson_lower(
                1 - self.values, self.rows, z
            )
        margin = z * np.sqrt(self.variance / (self.rows - 1).clip(min=1e-9))
        return self.values - margin, self.values + margin

    def estimate(self) -> Estimate:
        """A single mean of values that cannot be negative."""

        def limits(risk: float) -> tuple[float, float]:
            low, high = self.limits(risk)
            return max(0.0, low.item()), high.item()

        return Estimate(self.values.item(), limits)


def _wilson_lower(rate: Floats, rows: Floats, z: float) -> Floats:
    """Wilson's score limit, with the continuity correction that keeps it safe for small counts."""
    rate = (rate - 0.5 / rows).clip(0, 1)
    margin = z * np.sqrt(rate * (1 - rate) / rows + (z / (2 * rows)) ** 2)
    return np.asarray(((rate + z**2 / (2 * rows) - margin) / (1 + z**2 / rows)).clip(min=0))
