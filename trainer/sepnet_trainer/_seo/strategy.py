"""How phi is sampled for training, and how it evolves between epochs.

Both parts of phi span orders of magnitude, so an offset from -1 to 1 is the exponent of a factor.
The paper adds its offsets. With factors, one setting suits a lambda of 0.01 and one of 8, and phi
stays valid.
"""

from typing import Protocol

import numpy as np

from sepnet._arrays import Floats
from sepnet._pareto import PhiValue, TunedPhi
from .._config import MAX_PHI, MIN_PHI
from .._run import Run
from .film import PHI_OFFSET
from .problem import Problem

POPULATION = 10
"""The paper's n."""
OFFSETS = (-1.0, -0.5, 0.0, 0.5, 1.0)
"""The only offsets of phi that training uses: the sparse sampling of section 4.2."""

_RAY_GRID = 10
_SIGMA = 0.5
_NEGLIGIBLE_SHARE = 0.01  # of the hypervolume
# The factors of the offsets 1 and -1. Training covers that range, and SEO looks no further.
_REACH_UP = PhiValue(alpha=4.0, lambda_=4.0)
# All large lambdas act alike, so SEO has to see far to find its way down from one.
_REACH_DOWN = PhiValue(alpha=4.0, lambda_=1000.0)


class Strategy(Protocol):
    """The lines of Algorithm 1 that draw random numbers or move phi."""

    def begin_epoch(self, epoch: int) -> None: ...

    def sample(self, phi: PhiValue, problem: Problem) -> tuple[Floats, Floats]:
        """An epoch's rays `[steps, per step, objectives]`, and the phi `[..., 2]` of each."""

    def perturb(self, phi: PhiValue) -> tuple[Floats, list[PhiValue]]:
        """The noise, and the phis that it gives. Only alpha or only lambda varies in an epoch."""

    def step(self, phi: PhiValue, noise: Floats, fitness: Floats, current: float) -> PhiValue:
        """Phi, moved towards higher fitness. `current` is the hypervolume at phi itself."""

    def trained_range(self, phi: PhiValue) -> TunedPhi:
        """The range around phi that `sample` covers."""


class DefaultStrategy(Strategy):
    """What `sepnet train` does. docs/method.md says where this departs from the paper, and why."""

    def __init__(self, run: Run, sparse: bool = True) -> None:
        """Unless it is `sparse`, it keeps neither the rays nor the offsets of phi to a grid."""
        self._run = run
        self._sparse = sparse
        self._offsets = [0.0] if run.schedule.fixed_phi else OFFSETS

    def begin_epoch(self, epoch: int) -> None:
        self._rng, self._shared_rng = self._run.seed_epoch(epoch)
        self._axis = np.eye(2)[epoch % 2]
        self._done = (epoch - 1) / self._run.schedule.epochs

    def sample(self, phi: PhiValue, problem: Problem) -> tuple[Floats, Floats]:
        """Offsets of phi, and a ray for each. A step's rays come from different quantiles."""
        size = problem.steps * problem.rays_per_step, 2
        rng = self._rng
        offsets = rng.choice(self._offsets, size) if self._sparse else rng.uniform(-1, 1, size)
        phis = _shifted(phi, offsets)
        rays = dirichlet(phis[:, 0], len(problem.losses), rng)
        rays = quantise(rays) if self._sparse else rays
        strata = np.argsort(rays[:, 0], kind="stable").reshape(-1, problem.steps)
        order = rng.permuted(strata, axis=1).T
        return rays[order], phis[order]

    def perturb(self, phi: PhiValue) -> tuple[Floats, list[PhiValue]]:
        half = self._shared_rng.normal(0, _SIGMA, POPULATION // 2).clip(-1, 1)
        noise = np.concatenate([half, -half])
        offsets = np.outer(noise, self._axis)
        # Looking further down than up biases the result, so it ends halfway through training.
        shortening = (np.log(_REACH_UP) / np.log(_REACH_DOWN)) ** min(1, 2 * self._done)
        offsets = np.where(offsets > 0, offsets, offsets * shortening)
        return noise, [PhiValue(*each) for each in _shifted(phi, offsets)]

    def step(self, phi: PhiValue, noise: Floats, fitness: Floats, current: float) -> PhiValue:
        """Equation 8, with steps that shrink towards the end of training.

        The paper sums `S_i eps_i`, in which the constant part of S drowns the signal. Mirrored
        samples cancel that constant, and standardising makes the step the correlation of S and
        eps, whatever the units of S. Where S hardly varies the step fades away, or phi would
        wander on noise.
        """
        if fitness.std() == 0:
            return phi
        correlation = np.corrcoef(fitness, noise)[0, 1]
        confidence = fitness.var() / (fitness.var() + (_NEGLIGIBLE_SHARE * current) ** 2)
        return _rounded(_shifted(phi, (1 - self._done) * confidence * correlation * self._axis))

    def trained_range(self, phi: PhiValue) -> TunedPhi:
        if self._run.schedule.fixed_phi:
            return TunedPhi(found=phi, low=phi, high=phi)
        low, high = (_rounded(_shifted(phi, np.full(2, side))) for side in (-1.0, 1.0))
        return TunedPhi(found=phi, low=low, high=high)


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

    The paper takes the centres of the bins, which leave out rays such as (1, 0) that users ask for.
    """
    whole, remainder = np.divmod(rays * _RAY_GRID, 1)
    rank = np.argsort(np.argsort(-remainder, axis=1), axis=1)
    spare = _RAY_GRID - whole.sum(axis=1, keepdims=True)
    return np.asarray((whole + (rank < spare)) / _RAY_GRID)


def _shifted(phi: PhiValue, offsets: Floats) -> Floats:
    """phi moved by `[..., 2]` offsets, and never outside its limits."""
    factors = np.where(offsets > 0, _REACH_UP, _REACH_DOWN) ** offsets
    moved = (np.array(phi) + PHI_OFFSET) * factors - PHI_OFFSET
    return np.asarray(np.where(offsets == 0, phi, moved).clip(MIN_PHI, MAX_PHI))


def _rounded(phi: Floats) -> PhiValue:
    """Four digits, so that a user can type back a value that an answer shows."""
    return PhiValue(*(float(f"{part:.4g}") for part in phi))
