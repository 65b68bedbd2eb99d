from itertools import combinations

import moocore
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sepnet import SepnetError
from sepnet._choice.notices import beyond_reference
from sepnet._pareto import dominated, hypervolume, measure_dial, spread_rays
from sepnet._task.scorer import check_finite

point_sets = arrays(
    float, st.tuples(st.integers(1, 7), st.integers(2, 5)), elements=st.integers(0, 5)
)


def test_repeated_points_count_once():
    assert hypervolume(np.tile([[1.0, 2], [2, 1]], (3_000, 1)), (3, 3)) == (3, False)


def test_points_beyond_the_reference_add_nothing():
    assert hypervolume(np.array([[1.0, 2], [0, 4], [3, 0]]), (3, 3)).value == 2


@pytest.mark.parametrize("points", [np.array([[4.0, 1], [1, 4]]), np.empty((0, 2))])
def test_nothing_inside_is_zero_with_a_warning_that_names_the_reference(points):
    assert hypervolume(points, (3, 2.5)).value == 0
    assert "(3,2.5)" in beyond_reference(points, (3, 2.5))[0]["message"]


def test_nan_names_the_ray_and_the_objective():
    with pytest.raises(SepnetError, match=r"ray 0\.3,0\.7, parity_gap is nan"):
        check_finite([0.3, 0.7], {"income.loss": 0.3, "parity_gap": np.nan})


@given(point_sets)
def test_hypervolume_equals_inclusion_and_exclusion(points):
    expected = sum(
        (-1) ** (size + 1) * np.prod((4 - np.max(subset, axis=0)).clip(min=0))
        for size in range(1, len(points) + 1)
        for subset in combinations(points, size)
    )
    assert hypervolume(points, [4] * points.shape[1]).value == pytest.approx(expected)


@given(point_sets)
def test_dominance_follows_its_definition(points):
    expected = [any((q <= p).all() and (q < p).any() for q in points) for p in points]
    assert dominated(points).tolist() == expected


def test_a_large_front_is_estimated_closely_in_any_units_and_marked():
    units = np.array([1e4, 1e-3, 1, 1, 1, 1, 1, 1])
    points = np.sqrt(np.random.default_rng(0).dirichlet(np.ones(8), 65)) * units
    volume = hypervolume(points, 1.1 * units)
    assert volume.estimated
    assert volume.value == pytest.approx(moocore.hypervolume(points, ref=1.1 * units), rel=0.01)


def test_a_straight_front_is_a_perfect_dial():
    rays = spread_rays(5, 2)
    dial = measure_dial(rays, 1 - rays, dominated(1 - rays))
    assert dial["spread"] == pytest.approx(0)
    assert dial["rank_correlation"] == pytest.approx([-1, -1])


def test_a_front_that_stalls_and_turns_back_is_a_poor_dial():
    values = np.array([[0.0, 1], [1, 0], [1, 0], [1, 0], [1, 1]])
    dial = measure_dial(spread_rays(5, 2), values, dominated(values))
    assert dial["spread"] == pytest.approx(1)  # two of four steps do all the moving
    assert dial["dominated_share"] == 0.2
    assert dial["rank_correlation"][1] == pytest.approx(0)
