"""Figures measured on a sample, with limits for the population that it was drawn from.

Every limit is one-sided: the population's figure lies beyond it with probability at most `risk`.

A sample that has missed the rare, large values looks both better and steadier than its population,
which is how the normal approximation fails. So each limit counts one row more than the sample has,
on its own side. `proportions.py` and `means.py` say how bad that unseen row is taken to be.
"""

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

Limits = Callable[[float], tuple[float, float]]
"""From a risk to the lower and the upper limit."""


class Estimate(NamedTuple):
    value: float
    limits: Limits | None = None
    withheld: str | None = None
    """Why these rows give no sound limits, for a metric that has them on other rows."""


def z_score(risk: float) -> float:
    """The value that a standard normal variable exceeds with probability `risk`."""
    return -NormalDist().inv_cdf(risk)
