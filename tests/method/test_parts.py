from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sepnet._pareto import PhiValue
from sepnet_trainer import Schedule
from sepnet_trainer._seo.losses import WEIGHT_FLOOR, scalarise
from sepnet_trainer._seo.strategy import DefaultStrategy, dirichlet, quantise


def gradient(losses, ray, lambda_):
    losses = torch.tensor(losses, requires_grad=True)
    scalarise(losses, torch.tensor(ray).float(), torch.tensor(lambda_)).backward()
    return losses.grad


@given(
    st.lists(st.tuples(st.floats(-1, 1e4), st.integers(0, 10)), min_size=2, max_size=10).filter(
        lambda pairs: any(weight for _, weight in pairs)
    ),
    st.floats(0, 100),
)
def test_no_setting_rewards_a_higher_loss(pairs, lambda_):
    losses, weights = np.array(pairs).T
    assert (gradient(losses.tolist(), weights / weights.sum(), lambda_) > 0).all()


def test_the_gradient_is_that_of_the_weighted_sum_less_the_cosine_with_the_inverse_ray():
    ray, losses = torch.tensor([0.3, 0.7]), torch.tensor([0.6, 0.5], requires_grad=True)
    weights = WEIGHT_FLOOR + ray * (1 - 2 * WEIGHT_FLOOR)
    (weights @ losses - 0.2 * torch.cosine_similarity(losses + 0.05, 1 / weights, dim=0)).backward()
    torch.testing.assert_close(
        gradient([0.6, 0.5], [0.3, 0.7], 0.2), losses.grad / losses.grad.sum()
    )


@pytest.mark.parametrize("alpha", [0.2, 1, 5])
def test_rays_follow_the_dirichlet_distribution(alpha):
    rays = dirichlet(np.full(4_000, float(alpha)), 3, np.random.default_rng(0))
    assert stats.kstest(rays[:, 0], stats.beta(alpha, 2 * alpha).cdf).pvalue > 0.01


def test_a_tiny_alpha_gives_corners_and_not_nan_or_the_centre():
    rays = dirichlet(np.full(2_000, 0.001), 2, np.random.default_rng(0))
    assert (rays.max(axis=1) > 0.99).mean() > 0.98
    assert 0.45 < rays[:, 0].mean() < 0.55


def test_quantising_takes_the_nearest_ray_of_the_grid():
    rays = np.array([[0.26, 0.37, 0.37], [0.98, 0.01, 0.01], [0.14, 0.13, 0.73]])
    assert quantise(rays).tolist() == [[0.2, 0.4, 0.4], [1, 0, 0], [0.2, 0.1, 0.7]]


def strategy_at(part, done, rng):
    """In an epoch that moves this part of phi, with this share of training done."""
    run = SimpleNamespace(schedule=Schedule(), seed_epoch=lambda _: (rng, rng))
    strategy = DefaultStrategy(run)
    strategy.begin_epoch(part)
    strategy._done = done
    return strategy


def evolve(phi, part, fitness, rng, done, current=0):
    strategy = strategy_at(part, done, rng)
    noise, population = strategy.perturb(phi)
    return strategy.step(phi, noise, fitness(np.array(population)), current)


def test_conditions_are_sparse_stratified_and_span_the_trained_range():
    phi, strategy = PhiValue(0.5, 0.01), strategy_at(0, 0, np.random.default_rng(0))
    rays, phis = strategy.sample(phi, SimpleNamespace(steps=500, rays_per_step=2, losses="ab"))
    assert len(np.unique(rays[..., 0])) == 11
    assert len(np.unique(phis[..., 0])) == 5
    assert rays[:, 0, 0].max() <= rays[:, 1, 0].min()
    # Alpha goes from a quarter to four times. Lambda + 0.01 goes from a thousandth, and stops at 0.
    assert np.unique(phis[..., 0]) == pytest.approx([0.125, 0.25, 0.5, 1, 2])
    assert np.unique(phis[..., 1]) == pytest.approx([0, 0.01, 0.03, 0.07])
    tuned = strategy.trained_range(phi)
    assert (tuned.low, tuned.found, tuned.high) == ((0.125, 0), phi, (2, 0.07))
    assert strategy.trained_range(PhiValue(50, 19.99)).low == (12.5, 0.01)
    assert strategy.trained_range(PhiValue(50, 19.99)).high == (100, 79.99)


@pytest.mark.parametrize("constant", [0, 3, 1e6])
@pytest.mark.parametrize("start", [PhiValue(0.02, 30), PhiValue(20, 0)])
def test_seo_finds_the_optimum_of_a_fitness_that_rides_on_a_constant(constant, start):
    def fitness(population):
        distances = np.log((population + 0.01) / [1.21, 0.51])
        return constant - 0.0005 * (distances**2).sum(axis=1)

    phi, rng = start, np.random.default_rng(0)
    for epoch in range(24):
        phi = evolve(phi, epoch % 2, fitness, rng, done=epoch / 24)
    assert phi == pytest.approx((1.2, 0.5), rel=0.1)


def test_a_step_moves_one_part_and_stays_within_the_limits():
    phi = PhiValue(0.5, 0.01)
    for _ in range(5):
        phi = evolve(phi, 1, lambda population: -population[:, 1], np.random.default_rng(0), done=0)
    assert phi == (0.5, 0)


def test_phi_does_not_wander_on_negligible_noise():
    phi, rng = PhiValue(0.5, 0.1), np.random.default_rng(0)
    for epoch in range(24):
        phi = evolve(phi, epoch % 2, lambda _: rng.normal(3, 0.001, 10), rng, done=0, current=3)
    assert phi == pytest.approx((0.5, 0.1), rel=0.02)
