"""Sparse sampling of the conditions that a SEPNet trains on (section 4.2 of the paper)."""

import numpy as np

from sepnet._arrays import Floats
from sepnet._pareto.phi import PhiValue
from sepnet_trainer._method.phi_space import shifted

_RAY_GRID = 10
_OFFSETS = (-1.0, -0.5, 0.0, 0.5, 1.0)


def sample_conditions(
    phi: PhiValue, objectives: int, shape: tuple[int, int], rng: np.random.Generator, *, fixed: bool
) -> tuple[Floats, Floats]:
    """Rays `[steps, per step, objectives]` and the phi `[steps, per step, 2]` of each.

    The rays of one step are stratified: each comes from its own part of the epoch's sample.
    """
    steps, per_step = shape
    phis = shifted(phi, rng.choice([0.0] if fixed else _OFFSETS, size=(steps * per_step, 2)))
    rays = quantise(dirichlet(phis[:, 0], objectives, rng))
    strata = np.argsort(rays[:, 0], kind="stable").reshape(per_step, steps)
    order = rng.permuted(strata, axis=1).T
    return rays[order], phis[order]


def dirichlet(alphas: Floats, objectives: int, rng: np.random.Generator) -> Floats:
    """One symmetric Dirichlet draw for each alpha.

    Gamma(a) is Gamma(a + 1) U^(1/a). In logarithms, that does not underflow for a tiny alpha.
    """
    alpha = np.repeat(alphas[:, None], objectives, axis=1)
    logs = np.log(rng.gamma(alpha + 1)) - rng.exponential(size=alpha.shape) / alpha
    draws = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.asarray(draws / draws.sum(axis=1, keepdims=True))


def quantise(rays: Floats) -> Floats:
    """The nearest rays whose weights are multiples of 0.1, by largest remainder.

    The paper takes the centres of the bins. The grid itself has the corners, which users ask for.
    """
    whole, remainder = np.divmod(rays * _RAY_GRID, 1)
    rank = np.argsort(np.argsort(-remainder, axis=1), axis=1)
    spare = _RAY_GRID - whole.sum(axis=1, keepdims=True)
    return np.asarray((whole + (rank < spare)) / _RAY_GRID)
