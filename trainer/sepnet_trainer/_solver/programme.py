"""`Programme`: the objectives as functions of a rule, and the best rule for some weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from sepnet._arrays import Array, Floats

TIE_BREAK = 1e-5
# The most weight of the gaps beside all the rest. More would chase the last rows, at any cost.
_MAX_GAP_WEIGHT = 200.0
_MAX_PRESSURE = 1e5
_TEMPERATURE = 0.01  # of the spread of the rows' stakes
_MAX_STEPS = 100


@dataclass(frozen=True)
class Terms:
    """What each row adds to each sum, by the answer that it gets."""

    given: Floats
    """`[answers, sums, rows]`"""
    reviewed: Floats | None
    """The same if the row is deferred, by the answer that the reviewer then gives."""
    weights: Floats
    """Of the rows. They add up to 1."""

    def every(self, step: int) -> "Terms":
        """The terms of every nth row."""
        reviewed = None if self.reviewed is None else self.reviewed[..., ::step].copy()
        weights = self.weights[::step]
        return Terms(self.given[..., ::step].copy(), reviewed, weights / weights.sum())

    def losses(self, multipliers: Floats) -> Floats:
        """`[actions, rows]`: the loss of each answer, and last that of deferring to a reviewer."""
        losses = (multipliers[:, None] @ self.given)[:, 0]
        if self.reviewed is None:
            return np.asarray(losses)
        return np.vstack([losses, np.tensordot(multipliers, self.reviewed, 2)])

    def rule(self, multipliers: Floats) -> Floats:
        """`[actions, rows]`, with 1 for each row's action of the lowest loss."""
        losses = self.losses(multipliers)
        return np.asarray(losses.argmin(axis=0) == np.arange(len(losses))[:, None], float)

    def sums(self, rule: Floats) -> Floats:
        """`[answers, sums]` under a rule, which gives each row's chance of each action."""
        shares = rule * self.weights
        sums = (self.given @ shares[: len(self.given), :, None])[..., 0]
        return np.asarray(sums if self.reviewed is None else sums + self.reviewed @ shares[-1])


class Worst(NamedTuple):
    """An objective that is the largest of some differences of rates, as a gap is.

    Each rate is a position in the flattened sums. The position -1 stands for the number 1.
    """

    plus: Array
    minus: Array
    shifts: Floats | float = 0.0
    """What is added to each expected difference, so that the real one closes."""

    @property
    def is_gap(self) -> bool:
        """Otherwise it is how far some rates fall short of 1."""
        return bool(self.plus.min() >= 0)

    def differences(self, sums: Floats) -> Floats:
        flat = np.append(sums, 1.0)
        return np.asarray(flat[self.plus] - flat[self.minus])

    def multipliers(self, duals: Floats, size: int) -> Floats:
        """The multiplier of each sum, from that of each difference."""
        raised, lowered = (
            np.bincount(each % (size + 1), duals, size + 1) for each in (self.plus, self.minus)
        )
        return np.asarray(raised - lowered)[:size]


class Solution(NamedTuple):
    """A rule, as the multipliers `[answers, sums]` of its two kinds of objective."""

    linear: Floats
    of_rates: Floats
    duals: Floats
    """Where the search for a nearby rule may start."""

    @property
    def multipliers(self) -> Floats:
        return self.linear + self.of_rates


@dataclass(frozen=True)
class Programme:
    """Objectives that are each one sum over the answers, or the `Worst` of some rates."""

    expected: Terms
    """By the base models' probabilities."""
    uses: Floats
    """`[objectives, sums]`, with 1 where an objective is that sum."""
    tie_break: Floats
    """A slight weight on some sums, which decides between answers that are otherwise equal."""
    worst: Mapping[int, Worst]
    """By objective."""
    least_prices: Floats | float = 0.0
    """`[sums]`: the least multipliers while a gap is pursued."""
    slack: Floats | float = 0.0
    """`[answers, sums]`: how far a rate is let off, for each unit of its multiplier."""
    most_let_off: Floats | float = 0.0

    @property
    def gaps(self) -> list[int]:
        return [objective for objective, worst in self.worst.items() if worst.is_gap]

    def values(self, solution: Solution) -> Floats:
        """Each objective under a rule. Lower is better."""
        sums = self.expected.sums(self.expected.rule(solution.multipliers))
        values: Floats = self.uses @ sums.sum(axis=0)
        sums -= self._let_off(solution.of_rates)
        for objective, worst in self.worst.items():
            values[objective] = (worst.differences(sums) + worst.shifts).max()
        return values

    def solve(self, weights: Floats, start: Solution | None = None) -> Solution:
        """The rule with the lowest weighted sum of the objectives, where a `Worst` counts squared.

        It minimises `linear + Σ pressure · worst² / 2`. With a square, a gap closes by degrees, and
        only all of the weight closes it fully.
        """
        is_gap = np.isin(range(len(weights)), self.gaps)
        rest = weights[~is_gap].sum()
        gap_shares = weights * is_gap / (weights @ is_gap + _MAX_GAP_WEIGHT * rest or 1)
        weights = np.where(is_gap, _MAX_GAP_WEIGHT * gap_shares, weights / (rest or 1))
        linear = weights @ self.uses if rest else self.tie_break / self.tie_break.sum()
        # A `Worst`'s pressure is its weight beside that of the linear objectives.
        pressures = weights / (linear.sum() + 1 / _MAX_PRESSURE)
        linear = linear + self.tie_break * (linear.sum() or 1)
        on_gaps = pressures @ is_gap
        linear = np.maximum(linear / linear.sum(), self.least_prices * on_gaps / (1 + on_gaps))
        linear = np.tile(linear, (len(self.expected.given), 1))

        duals = self._best_duals(linear, pressures, start)
        return Solution(linear, self._of_rates(duals, linear), duals)

    def _best_duals(self, linear: Floats, pressures: Floats, start: Solution | None) -> Floats:
        """A dual is the price of one difference of a `Worst`."""
        own = np.repeat(pressures[[*self.worst]], self._dual_counts)
        if not own.any():
            return own
        # In these units the search is as well conditioned under a slight pressure as under any.
        units = np.sqrt(own / (1 + own))
        temperature = self._temperature(linear)

        def objective(scaled: Floats) -> tuple[float, Floats]:
            value, gradient = self._negative_dual(units * scaled, linear, pressures, temperature)
            return value, units * gradient

        first = np.minimum(start.duals, own) if start else np.zeros(len(own))
        found = minimize(
            objective,
            first / np.where(units > 0, units, 1),
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, None)] * len(own),
            options={"maxiter": _MAX_STEPS, "gtol": 1e-4 * units.max(), "ftol": 0},
        )
        return np.asarray(units * found.x)

    def _let_off(self, multipliers: Floats) -> Floats:
        return np.clip(self.slack * multipliers, -self.most_let_off, self.most_let_off)

    def _temperature(self, linear: Floats) -> float:
        losses = self.expected.losses(linear)
        return _TEMPERATURE * float((losses - losses.mean(axis=0)).std(axis=1).mean() or 1)

    @property
    def _dual_counts(self) -> Array:
        return np.array([len(each.plus) for each in self.worst.values()], int)

    def _by_objective(self, duals: Floats) -> list[tuple[int, Worst, Floats]]:
        ends = self._dual_counts.cumsum()
        return [*zip(self.worst, self.worst.values(), np.split(duals, ends), strict=False)]

    def _of_rates(self, duals: Floats, like: Floats) -> Floats:
        parts = (worst.multipliers(own, like.size) for _, worst, own in self._by_objective(duals))
        return np.asarray(sum(parts, np.zeros(like.size)).reshape(like.shape))

    def _negative_dual(
        self, duals: Floats, linear: Floats, pressures: Floats, temperature: float
    ) -> tuple[float, Floats]:
        """The Lagrangian's least value over all rules, negated, and its gradient.

        A soft minimum over each row's actions makes it smooth.
        """
        terms = self.expected
        of_rates = self._of_rates(duals, linear)
        losses = terms.losses(linear + of_rates)
        least = losses.min(axis=0)
        odds = np.exp(np.maximum((least - losses) / temperature, -30))
        total = odds.sum(axis=0)
        let_off = self._let_off(of_rates)
        sums = terms.sums(odds / total) - let_off
        value = (least - temperature * np.log(total)) @ terms.weights
        value -= np.sum(let_off * (of_rates - let_off / np.maximum(2 * self.slack, 1e-300)))
        gradients = []
        for objective, worst, own in self._by_objective(duals):
            # The dual of pressure · worst² / 2 is -(Σ duals)² / (2 · pressure).
            tolerated = own.sum() / pressures[objective] if pressures[objective] else 0.0
            constant = worst.differences(np.zeros_like(sums)) + worst.shifts
            value += own @ (constant - tolerated / 2)
            gradients.append(worst.differences(sums) + worst.shifts - tolerated)
        return -float(value), -np.concatenate(gradients)
