"""The evolution strategy on phi (equation 8 of the paper)."""

from collections.abc import Callable, Sequence

import numpy as np

from sepnet._pareto.phi import PhiValue
from sepnet_trainer._method.phi_space import WINDOW, rounded, shifted

POPULATION = 10
_SIGMA = WINDOW / 2
_LONGEST_STEP = WINDOW


def evolve(
    phi: PhiValue,
    part: int,
    fitness: Callable[[list[PhiValue]], Sequence[float]],
    rng: np.random.Generator,
    negligible: float = 0.0,
) -> PhiValue:
    """One step of `phi[part]` towards higher fitness.

    The paper sums `S_i eps_i`, in which the constant part of S drowns the signal. Mirrored
    samples cancel that constant, and standardising makes the step the correlation of S and eps,
    whatever the units of S. Differences below `negligible` are not blown up to a full step.
    """
    half = rng.normal(0, _SIGMA, POPULATION // 2).clip(-WINDOW, WINDOW)
    noise = np.concatenate([half, -half])
    axis = np.eye(2)[part]
    scores = np.array(fitness([PhiValue(*each) for each in shifted(phi, np.outer(noise, axis))]))
    spread = max(scores.std(), negligible)
    if spread == 0:
        return phi
    correlation = np.mean((scores - scores.mean()) / spread * noise / noise.std())
    return rounded(shifted(phi, _LONGEST_STEP * correlation * axis))
