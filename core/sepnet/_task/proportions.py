"""Weighted proportions, with limits that for equal weights come close to Clopper and Pearson's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sepnet._arrays import Floats
from sepnet._task.estimates import Estimate, z_score

_TINY = np.finfo(np.float64).tiny


class Tally(NamedTuple):
    """Sums over some rows: of their weights, and of their weights' squares."""

    total: Floats
    squares: Floats

    def with_row(self, weight: Floats) -> "Tally":
        return Tally(self.total + weight, self.squares + weight**2)


@dataclass(frozen=True, slots=True)
class Proportions:
    """An array of hits over hits and misses. Each kind keeps its own weights, which may differ."""

    hits: Tally
    misses: Tally
    heaviest: Floats
    """The largest weight among the hits and the misses, which the unseen row is given."""

    @property
    def values(self) -> Floats:
        """NaN where there is no row."""
        total = self.hits.total + self.misses.total
        return np.asarray(self.hits.total / np.where(total > 0, total, np.nan))

    def limits(self, risk: float) -> tuple[Floats, Floats]:
        z = z_score(risk)
        low = _lower_limit(self.hits, self.misses.with_row(self.heaviest), z)
        high = 1 - _lower_limit(self.misses, self.hits.with_row(self.heaviest), z)
        return low, high

    def estimate(self) -> Estimate:
        """Of a single proportion."""

        def limits(risk: float) -> tuple[float, float]:
            low, high = self.limits(risk)
            return low.item(), high.item()

        return Estimate(self.values.item(), limits)


def _lower_limit(hits: Tally, misses: Tally, z: float) -> Floats:
    """The lower quantile of H / (H + M), where H weighs the hits and M the misses.

    Each is a gamma variable with its tally's total as mean and its squares as variance (Fay and
    Feuer). Their cube roots are nearly normal, so that of H / M solves a quadratic (Paulson).
    """
    hit_variance = _cube_root_variance(hits)
    miss_variance = _cube_root_variance(misses)
    hit_mean = 1 - hit_variance
    miss_mean = 1 - miss_variance
    room = np.maximum(hit_mean**2 - z**2 * hit_variance, 0)
    spread = np.sqrt(room * miss_variance + miss_mean**2 * hit_variance)
    fewest_hits = hits.total * (room / (hit_mean * miss_mean + z * spread)) ** 3
    return np.asarray(fewest_hits / (fewest_hits + misses.total))


def _cube_root_variance(tally: Tally) -> Floats:
    """One ninth over the effective rows, for the gamma variable scaled to a mean of 1."""
    squared_total = tally.total**2
    # A tally that comes from a subtraction may hold rounding errors alone.
    return np.asarray(np.minimum(tally.squares, squared_total) / (9 * squared_total + _TINY))
