"""The test of a jump at a boundary, on margins whose distributions are known."""

import numpy as np
import pytest

from sepnet._task import Margins, density_jump


def jumps(draw, repeats=100):
    rng = np.random.default_rng(0)
    samples = ([Margins(each, np.ones(len(each))) for each in draw(rng)] for _ in range(repeats))
    return np.array([density_jump(*pair) for pair in samples])


def sure_model(rng, rows, positive_share):
    """Probabilities less a half, which are calibrated at equal shares and seldom near 0."""
    logits = rng.normal(np.where(rng.random(rows) < positive_share, 4.5, -4.5), 3)
    return np.tanh(logits / 2) / 2


def kinds_of_row(rng):
    """Forty distinct margins, whose shares change at random."""
    margins = np.linspace(-1, 1, 40)
    return rng.choice(margins, 4_000), rng.choice(margins, 4_000, p=rng.dirichlet([5] * 40))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: (rng.normal(-0.5, 1, 1_000), rng.normal(-0.5, 1, 3_000)),
        lambda rng: (rng.normal(-0.5, 1, 1_000), rng.normal(1.5, 0.7, 3_000)),
        lambda rng: (sure_model(rng, 2_000, 0.5), sure_model(rng, 3_000, 0.9)),
        kinds_of_row,
    ],
)
def test_without_filtering_the_jump_is_about_a_standard_normal(draw):
    found = jumps(draw)
    assert abs(found.mean()) < 0.5
    assert 0.7 < found.std() < 1.3


def test_keeping_three_tenths_of_one_side_shows_as_a_rise_to_the_other():
    def draw(rng):
        new = rng.normal(-0.5, 1, 4_000)
        return rng.normal(-0.5, 1, 2_000), new[(new >= 0) | (rng.random(len(new)) < 0.3)]

    assert np.quantile(jumps(draw), 0.05) > 4


def test_a_sample_whose_weights_make_up_for_it_shows_no_jump():
    rng = np.random.default_rng(0)
    old = Margins(rng.normal(size=2_000), np.ones(2_000))
    new = rng.normal(size=6_000)
    new = new[(new >= 0) | (rng.random(len(new)) < 0.2)]
    assert density_jump(old, Margins(new, np.ones(len(new)))) > 6
    assert abs(density_jump(old, Margins(new, np.where(new >= 0, 0.2, 1)))) < 2


def test_a_few_distinct_margins_cannot_be_tested():
    margins = Margins(np.resize([-2.0, -1, 1, 2], 1_000), np.ones(1_000))
    assert density_jump(margins, margins) is None
