"""Figures measured on a sample, with limits for the population that it was drawn from.

Every limit is one-sided: the population's figure lies beyond it with probability at most `risk`.

A sample that has missed the rare, large values looks both better and steadier than its population,
which is how the normal approximation fails. So each limit counts one row more than the sample has,
on its own side. `Proportions` and `Means` say how bad that unseen row is taken to be.

Rows that depend on one another, such as one customer's or the copies of one text, share a number in
`clusters`. The sample is then one of clusters: errors are summed within each, and the unseen row is
a whole cluster.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Floats
from .._pareto import Scarcest

ConfidenceLimits = Callable[[float], tuple[float, float]]
"""From a risk to the lower and the upper limit."""
_TINY = np.finfo(np.float64).tiny
_GROWTH_EXPONENT = 0.4


class Estimate(NamedTuple):
    value: float
    limits: ConfidenceLimits | None = None
    withheld: str | None = None
    """Why these rows give no sound limits, for a metric that has them on other rows."""
    scarcest: Scarcest | None = None
    """Of a metric that compares groups, the rows that widen its limits most."""
    expected: float | None = None
    """The model's own figure, where that orders rays better than so noisy a value does."""

    @staticmethod
    def exactly(value: float) -> "Estimate":
        """A value that no sample decides, such as the worst for a score of no rows."""
        return Estimate(value, lambda _: (value, value))


def _z_score(risk: float) -> float:
    """The value that a standard normal variable exceeds with probability `risk`."""
    return -NormalDist().inv_cdf(risk)


class Tally(NamedTuple):
    """Sums over some rows: of their weights, and of their weights' squares."""

    total: Floats
    squares: Floats

    @staticmethod
    def of(weights: Floats) -> "Tally":
        return Tally(np.asarray(weights.sum()), np.asarray(weights @ weights))

    def with_row(self, weight: Floats) -> "Tally":
        return Tally(self.total + weight, self.squares + weight**2)


@dataclass(frozen=True, slots=True)
class Proportions:
    """An array of hits over hits and misses. Each kind keeps its own weights, which may differ.

    For equal weights, the limits come close to Clopper and Pearson's.
    """

    hits: Tally
    misses: Tally
    heaviest: Floats
    """The unseen row's weight: the largest among the hits and the misses."""

    @staticmethod
    def of_counts(hits: Floats, rows: Floats) -> "Proportions":
        return Proportions(Tally(hits, hits), Tally(rows - hits, rows - hits), np.ones_like(hits))

    @property
    def values(self) -> Floats:
        """NaN where there is no row."""
        total = self.hits.total + self.misses.total
        return np.asarray(self.hits.total / np.where(total > 0, total, np.nan))

    def clustered(self, hits: Floats, misses: Floats, groups: Array) -> "Proportions":
        """The same shares, from each cluster's `[clusters, classes]` weights, and its group.

        A cluster's hits and misses rise together, which the limits do not model. So the tallies are
        scaled to the variance between clusters, as in Korn and Graubard's effective sample size.
        """
        shape = self.hits.total.shape

        def by_group(terms: Floats) -> Floats:
            found = np.zeros((groups.max() + 1, terms.shape[1]))
            np.add.at(found, groups, terms)
            return found.reshape(shape)

        share = np.nan_to_num(self.values)

        def variance(hit_squares: Floats, miss_squares: Floats) -> Floats:
            return np.asarray((1 - share) ** 2 * hit_squares + share**2 * miss_squares)

        squares = by_group(hits**2), by_group(misses**2)
        apart = variance(*squares)
        together = apart - 2 * share * (1 - share) * by_group(hits * misses)
        least = variance(self.hits.squares, self.misses.squares)
        scale = np.where(apart > 0, np.maximum(together, least) / (apart + _TINY), 1)
        # The unseen cluster weighs as much as that of a row taken at random.
        typical = by_group((hits + misses) ** 2) / (by_group(hits + misses) + _TINY)
        return Proportions(
            Tally(self.hits.total, scale * squares[0]),
            Tally(self.misses.total, scale * squares[1]),
            np.maximum(typical, self.heaviest),
        )

    def limits(self, risk: float) -> tuple[Floats, Floats]:
        z = _z_score(risk)
        low = _lower_limit(self.hits, self.misses.with_row(self.heaviest), z)
        high = 1 - _lower_limit(self.misses, self.hits.with_row(self.heaviest), z)
        return low, high


def share_of(is_hit: Array, weights: Floats, clusters: Array | None) -> Estimate:
    """The weighted share of the rows that are hits."""
    hits = weights * is_hit
    misses = weights - hits
    share = Proportions(Tally.of(hits), Tally.of(misses), weights.max())
    if clusters is not None:
        own = [_sums(clusters, each)[:, None] for each in (hits, misses)]
        share = share.clustered(own[0], own[1], np.zeros(len(own[0]), int))

    def limits(risk: float) -> tuple[float, float]:
        low, high = share.limits(risk)
        return low.item(), high.item()

    found, missed = share.hits.total.item(), share.misses.total.item()
    return Estimate(found / (found + missed) if found or missed else math.nan, limits)


def _sums(keys: Array, values: Floats) -> Floats:
    return np.asarray(np.bincount(keys, values), np.float64)


def overlap_of(parts: Sequence[Floats], clusters: Array | None) -> float:
    """How far the errors on two sets of rows, each given by its weights, can go together."""
    if clusters is None:
        return 0.0
    first, second = (np.bincount(clusters, each) for each in parts)
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second)))


def joint_margins(margins: Sequence[Floats], overlap: float) -> Floats:
    """The margins of a sum of two estimates, from each one's."""
    one, other = np.abs(margins)
    return np.asarray(np.sqrt(one**2 + other**2 + 2 * overlap * one * other))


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


class Tail(NamedTuple):
    """How far past the largest influence an unseen row is put, for values without a bound.

    No limit holds for every such distribution. The constants were fitted by simulation, so that
    limits hold for tails as heavy as that of a lognormal variable with a sigma of 1.
    """

    max_growth: float
    doubling_rows: int
    """A small sample reaches less far into the tail. At this many rows the growth is doubled."""
    min_rows: int
    """Fewer effective rows say too little of the tail to give a limit."""

    def shortage(self, rows: float, whose: str) -> str | None:
        """The reason to withhold limits, if these effective rows are too few."""
        count = math.floor(round(rows, 6))
        if count >= self.min_rows:
            return None
        return f"They need {self.min_rows} effective rows, and {whose} has {count}."

    def growth(self, near_side: Floats, far_side: Floats, rows: Floats) -> Floats:
        """It rises with the share of the variance that is on the unseen row's side of the mean."""
        for_skew = near_side**_GROWTH_EXPONENT / (far_side + _TINY) ** _GROWTH_EXPONENT
        return np.asarray(for_skew.clip(1, self.max_growth) * (1 + self.doubling_rows / rows))


PREDICTION_TAIL = Tail(max_growth=3**0.5, doubling_rows=10, min_rows=10)

LOSS_TAIL = Tail(max_growth=3**0.5, doubling_rows=10, min_rows=50)

SQUARED_ERROR_TAIL = Tail(max_growth=3, doubling_rows=100, min_rows=50)


@dataclass(frozen=True, slots=True)
class Means:
    """Weighted means, with limits that allow for skew and for a tail beyond the sample.

    A row's influence is its share of the weight times its distance from the mean. A limit is a
    quantile of the sum of the influences and the unseen row's, each times its own exponential
    variable. That is the Bayesian bootstrap with one row added (Gaffke's bound). No resampling is
    done: the quantile is that of the gamma distribution with the same first three moments.
    """

    values: Floats
    rows: Floats
    """Kish's effective size `(sum w)^2 / sum w^2`, which for equal weights is the count."""
    squares: Floats
    cubes: Floats
    unseen_below: Floats
    """The size of the unseen row's influence on the lower limit."""
    unseen_above: Floats

    @staticmethod
    def of(
        values: Array,
        weights: Floats,
        clusters: Array | None,
        tail: Tail | None,
        groups: Array | None = None,
    ) -> "Means":
        """One mean for each of the groups, which are numbered from 0, or one for all the rows.

        Values without a `tail` lie from 0 to 1, and their unseen rows are put at those ends.
        """
        if clusters is not None:
            cells, groups = cells_by_group(clusters, groups)
            sums, weights = _sums(cells, weights * values), _sums(cells, weights)
            values = sums / np.where(weights > 0, weights, 1)
        index = np.intp(0) if groups is None else groups

        def total(terms: Floats, factors: Array) -> Floats:
            if groups is None:
                return np.array([terms @ factors])
            return np.asarray(np.bincount(groups, terms * factors))

        def largest(terms: Floats) -> Floats:
            if groups is None:
                return np.asarray(terms.max()[None])
            found = np.zeros(groups.max() + 1)
            np.maximum.at(found, groups, terms)
            return found

        shares = weights / total(weights, np.ones(len(weights)))[index]
        means = total(shares, values)
        rows = 1 / total(shares, shares)
        influence = shares * (values - means[index])
        above = np.maximum(influence, 0)
        below = above - influence
        squares_above = total(above, above)
        squares_below = total(below, below)
        if tail is None:
            unseen_below = means / rows
            unseen_above = (1 - means) / rows
        else:
            unseen_below = largest(below) * tail.growth(squares_below, squares_above, rows)
            unseen_above = largest(above) * tail.growth(squares_above, squares_below, rows)
        squares = squares_above + squares_below
        cubes = total(influence**2, influence)
        return Means(means, rows, squares, cubes, unseen_below, unseen_above)

    def limits(self, risk: float) -> tuple[Floats, Floats]:
        z = _z_score(risk)
        down = _margin(self.squares, -self.cubes, self.unseen_below, z)
        up = _margin(self.squares, self.cubes, self.unseen_above, z)
        return self.values - down, self.values + up


def cells_by_group(clusters: Array, groups: Array | None) -> tuple[Array, Array | None]:
    """Each row's cell, which is its cluster's part in its group, and each cell's group."""
    if groups is None:
        return clusters, None
    count = groups.max() + 1
    keys, cells = np.unique(clusters * count + groups, return_inverse=True)
    return cells, keys % count


def bounded_mean(
    values: Floats,
    weights: Floats,
    clusters: Array | None,
    extremes: tuple[float, float],
    possible: tuple[float, float],
    whose: str,
) -> Estimate:
    """A mean whose unseen rows are at least as far out as the `extremes`, which the rows may lack.

    No limit lies beyond the values that are `possible`.
    """
    mean = Means.of(values, weights, clusters, LOSS_TAIL)
    value = mean.values.item()
    if reason := LOSS_TAIL.shortage(mean.rows.item(), whose):
        return Estimate(value, withheld=reason)
    lowest, highest = extremes
    mean = replace(
        mean,
        unseen_below=np.maximum(mean.unseen_below, (value - lowest) / mean.rows),
        unseen_above=np.maximum(mean.unseen_above, (highest - value) / mean.rows),
    )

    def limits(risk: float) -> tuple[float, float]:
        low, high = mean.limits(risk)
        return max(low.item(), possible[0]), min(high.item(), possible[1])

    return Estimate(value, limits)


def keeping_sign(values: Floats) -> tuple[float, float]:
    """What is possible for a quantity of no known range, such as a spend: it keeps its sign."""
    return (0.0 if values.min() >= 0 else -math.inf), (0.0 if values.max() < 0 else math.inf)


def _margin(squares: Floats, cubes: Floats, unseen: Floats, z: float) -> Floats:
    """Wilson and Hilferty's quantile, multiplied out so that it holds without skew too."""
    deviation = np.sqrt(squares + unseen**2)
    skew = 2 * (cubes + unseen**3) / np.maximum(deviation**3, _TINY)
    shifted = z - skew / 6
    bend = shifted * skew / 6
    return np.asarray(unseen + deviation * shifted * (1 + bend + bend**2 / 3))
