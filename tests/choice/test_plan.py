"""The order in which rays are tested with a confidence, on a pilot small enough to work by hand."""

import numpy as np
import pytest
from tests.samples import EXAMPLE

from sepnet._bundle import TrainingScores, read_bundle
from sepnet._choice.plan import plan_tests
from sepnet._task import parse_bounds

TASK = read_bundle(EXAMPLE).manifest.task
RAYS = [[1, 0], [0.75, 0.25], [0.5, 0.5], [0.25, 0.75], [0, 1]]
BOUNDS = {"max": {"parity_gap": 0.3, "income.error": 0.3}, "minimize": "income.loss"}


def plan(**metrics):
    bounds = parse_bounds(BOUNDS | {"confidence": 0.9}, TASK, {})
    return plan_tests(bounds, TASK, np.array(RAYS), TrainingScores(rays=RAYS, metrics=metrics))


def test_the_safest_rays_come_first_and_have_most_of_the_risk():
    rays, shares = plan(
        **{
            "parity_gap": [0.4, 0.25, 0.1, 0.0, None],
            "income.error": [0.0, 0.1, 0.25, 0.4, 0.5],
            "income.loss": [1, 2, 3, 4, 5],
        }
    )
    # Rays 2 and 3 are no safer than rays 1 and 0, and have higher losses. Ray 4 has no gap.
    assert rays.tolist() == RAYS[1::-1] + RAYS[2:]
    assert shares == pytest.approx([0.47, 0.47, 0.02, 0.02, 0.02])


def test_a_pilot_without_the_metric_leaves_equal_shares():
    rays, shares = plan(parity_gap=[0.4, 0.3, 0.2, 0.1, 0])
    assert rays.tolist() == RAYS
    assert shares == pytest.approx([0.2] * 5)


def test_most_of_the_risk_goes_to_the_ray_that_is_the_most_standard_errors_inside():
    """The corner has the lowest gap, and next to no rows to show it with."""
    metrics = {"parity_gap": [0.4, 0.3, 0.2, 0.1, 0.0]}
    pilot = TrainingScores(rays=RAYS, metrics=metrics, errors={"parity_gap": [0.02] * 4 + [0.2]})
    bounds = parse_bounds({"max": "parity_gap:0.3"}, TASK, {})
    rays, shares = plan_tests(bounds, TASK, np.array(RAYS), pilot)
    assert rays[0].tolist() == [0, 1]
    assert rays[shares.argmax()] == pytest.approx(RAYS[3])
    # Of 0.899, a fifth is divided among the three rays that are inside. Every step has 0.001.
    quarters = shares[np.isin(rays[:, 0], [0, 0.25, 0.5, 0.75])]
    assert quarters == pytest.approx([0.0609, 0.7801, 0.0609, 0.001], abs=1e-4)
    assert shares.sum() == pytest.approx(1)
