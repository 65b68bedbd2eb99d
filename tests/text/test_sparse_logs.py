"""The mean outcome of a choice, when each row logged only one option."""

import numpy as np
import pytest

from sepnet._task.labels import Labels
from sepnet._task.objectives.options import MINIMISED_OUTCOME
from sepnet._task.outcome import Outcome
from sepnet._task.targets.options import OptionOutcome, OptionTarget


def mean_cost(costs, chosen, expected=0):
    """`costs` is `[rows, options]`."""
    costs = np.array(costs, float)
    rows, count = costs.shape
    names = [*map(str, range(count))]
    cost = OptionOutcome(name="cost", maximised=False, columns=names)
    target = OptionTarget(name="option", options=names, outcomes=[cost], formats={})
    output = np.hstack([np.eye(count)[chosen], np.zeros((rows, count)) + expected])
    labels = Labels({"option": costs[:, :, None]}, {}, np.ones(rows))
    outcome = Outcome.of(target, output, labels)
    return MINIMISED_OUTCOME.score(Outcome(**vars(outcome) | {"about": "cost"}))


def test_each_option_counts_by_its_share_of_the_rows():
    costs = [[1, None], [3, None], [None, 50], [None, 100], [5, None]]
    # Three rows get the first option, at a mean of 2, and two the second, at 100.
    assert mean_cost(costs, [0, 0, 0, 1, 1]).value == pytest.approx(41.2)
    # The row that gets the second option did not log it, so its mean elsewhere, 75, stands in.
    assert mean_cost(costs, [0, 0, 0, 0, 1]).value == pytest.approx(16.6)


@pytest.mark.parametrize(
    ("logged", "given", "prices"),
    [
        ([0.95, 0.05], [0.97, 0.03], [1, 100]),
        ([0.95, 0.05], [0.7, 0.3], [1, 100]),
        ([0.5, 0.5], [0.5, 0.5], [1, 2]),
        ([0.1] * 10, [0.1] * 10, [*range(1, 11)]),
        ([0.9] + [0.01] * 10, [0.5] + [0.05] * 10, [1] + [30] * 10),
    ],
)
def test_limits_hold_when_a_dear_option_is_seldom_logged(logged, given, prices):
    """The rows that get an option cost twice as much with it as the others would."""
    rng = np.random.default_rng(0)
    options = np.arange(len(prices))
    truth = 2 * np.dot(given, prices)
    limits = []
    for _ in range(300):
        chosen, taken = (rng.choice(options, 1_500, p=shares) for shares in (given, logged))
        costs = prices * rng.uniform(0.5, 1.5, (1_500, 1)) * (1 + (chosen[:, None] == options))
        estimate = mean_cost(np.where(taken[:, None] == options, costs, np.nan), chosen)
        limits.append(estimate.limits(0.05))
    low, high = np.transpose(limits)
    assert max(np.mean(truth < low), np.mean(truth > high)) <= 0.07
    assert np.median(high) < 2 * truth


def test_a_spend_has_no_limit_below_zero():
    costs = np.zeros((60, 2))
    costs[0] = 500, 900
    assert mean_cost(costs, np.zeros(60, int)).limits(0.025)[0] == 0


@pytest.mark.parametrize("leaning", [0, 2])
def test_a_log_that_favoured_some_rows_gives_no_limits(leaning):
    rng = np.random.default_rng(0)
    size = rng.normal(size=(1_000, 1))
    is_first = leaning * size + rng.logistic(size=size.shape) > 0
    costs = np.where(np.hstack([is_first, ~is_first]), 5 + size, np.nan)
    found = mean_cost(costs, np.zeros(1_000, int), expected=5 + size)
    assert (found.limits is None) == bool(leaning)
    assert not leaning or "some kinds of row more than" in found.withheld
