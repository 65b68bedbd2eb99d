"""Which rungs pay, and how sure a row must be to stop at each.

A price says how many changed labels the full model's work is worth. A row stops where its chance
of being changed is below the price times a stake: about the work that going on would take.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from sepnet._arrays import Array, Floats
from .._heads import Gate, confidence_margins, first_stop

_USUAL_PRICES = np.geomspace(0.01, 1, 9)
_ALL_PRICES = np.geomspace(1e-5, 1e4, 300)
_STAKE_FACTORS = (0.25, 0.5, 0.7, 1.4, 2.0, 4.0)
_ROUNDS = 3
_MIN_GAIN = 0.01  # of the loss. Each rung also costs a call, and space.
_MOST_WORK = 0.95  # beyond which skipping the ladder is better
_KNOTS = 65
_MIN_SLOPE = 0.05


class Trial(NamedTuple):
    """How one rung did on the training rows, out of fold."""

    margins: Floats
    is_changed: Array
    offset: float
    slope: float
    """The log-odds of a change are `offset - slope * margin`."""

    @staticmethod
    def of(logits: Array, full: Array) -> "Trial":
        margins = confidence_margins(logits)
        is_changed = labels_of(logits) != labels_of(full)
        # One made-up change at a margin of 0 keeps the fit finite for a rung that changed nothing.
        x, y = np.append(margins, [0, 0]), np.append(is_changed, [1, 0])

        def loss(line: Floats) -> float:
            odds = line[0] - line[1] * x
            return float(np.sum(np.logaddexp(0, odds) - y * odds) + 0.01 * line[1] ** 2)

        offset, slope = minimize(loss, [0, 1], bounds=[(None, None), (_MIN_SLOPE, None)]).x
        return Trial(margins, is_changed, offset, slope)

    def thresholds(self, risks: Floats) -> Floats:
        """The least margins at which the chance of a change is within these."""
        return np.asarray((self.offset - logit(risks.clip(max=1 - 1e-9))) / self.slope).clip(min=0)


def labels_of(logits: Array) -> Array:
    return logits[:, 0] >= 0 if logits.shape[1] == 1 else np.asarray(logits.argmax(axis=1))


class _Policy(NamedTuple):
    """The rungs below the full model, what a row has taken at each and at the last, and stakes."""

    trials: Sequence[Trial]
    work: Floats
    stakes: Floats

    def thresholds(self, prices: Floats) -> Floats:
        pairs = zip(self.trials, self.stakes, strict=True)
        return np.column_stack([trial.thresholds(prices * stake) for trial, stake in pairs])

    def scores(self, prices: Floats) -> tuple[Floats, Floats]:
        """At each price: the share of labels that change, and the mean work."""
        margins = np.column_stack([each.margins for each in self.trials])
        is_changed = np.column_stack([*(t.is_changed for t in self.trials), np.zeros(len(margins))])
        rungs = np.array([first_stop(margins >= each) for each in self.thresholds(prices)])
        return is_changed[np.arange(len(margins)), rungs].mean(axis=1), self.work[rungs].mean(
            axis=1
        )

    def loss(self) -> float:
        changed, work = self.scores(_USUAL_PRICES)
        return float(np.log(changed + _USUAL_PRICES * work).mean())


def _best_policy(trials: Sequence[Trial], work: Floats) -> _Policy:
    best = _Policy(trials, work, (work[-1] - work[:-1]) / 4)
    lowest = best.loss()
    for rung in [*reversed(range(len(trials)))] * _ROUNDS:
        start = best.stakes
        for factor in _STAKE_FACTORS:
            other = best._replace(
                stakes=start * np.where(np.arange(len(trials)) == rung, factor, 1)
            )
            if (loss := other.loss()) < lowest:
                best, lowest = other, loss
    return best


def rungs_that_pay(
    trials: Sequence[Sequence[Trial]], work_of: Callable[[list[int]], Floats]
) -> list[int]:
    """Drop the least useful rung while that costs next to nothing. One always stays.

    `trials` are by target, and then by rung. `work_of` gives what a row has taken at each of some
    rungs, and then at the full model.
    """

    def loss(kept: list[int]) -> float:
        policies = (_best_policy([own[at] for at in kept], work_of(kept)) for own in trials)
        return float(np.mean([each.loss() for each in policies]))

    kept = [*range(len(trials[0]))]
    lowest = loss(kept)
    while len(kept) > 1:
        fewer = [[each for each in kept if each != dropped] for dropped in kept]
        least, best = min((loss(each), each) for each in fewer)
        if least > lowest + _MIN_GAIN:
            break
        kept, lowest = best, min(least, lowest)
    return kept


def least_work(trials: Sequence[Trial], work: Floats, most_changed: float) -> float:
    changed, spent = _best_policy(trials, work).scores(_ALL_PRICES)
    return float(spent[changed <= most_changed].min(initial=1))


def fit_gate(trials: Sequence[Trial], work: Floats) -> Gate:
    """Thresholds at prices that lie evenly along the front, drawn finest at few changes."""
    policy = _best_policy(trials, work)
    changed, spent = policy.scores(_ALL_PRICES)
    first = min(np.count_nonzero(spent > _MOST_WORK), len(spent) - 2)
    axes = np.sqrt([np.maximum.accumulate(changed), spent])[:, first:]
    steps = np.diff(axes) / np.ptp(axes, axis=1, keepdims=True).clip(min=1e-12)
    places = np.append(0, (np.linalg.norm(steps, axis=0) + 1e-6).cumsum())
    even = np.linspace(0, places[-1], _KNOTS)
    thresholds = policy.thresholds(np.exp(np.interp(even, places, np.log(_ALL_PRICES[first:]))))
    thresholds[-1] = -1e-9  # all the weight on compute stops every row at once, despite rounding
    return Gate(thresholds, work)
