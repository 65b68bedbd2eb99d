"""The evolution strategy on phi (equation 8 of the paper)."""

from collections.abc import Callable, Sequence

import numpy as np

from sepnet._pareto.phi import PhiValue
from sepnet_trainer._method.phi_space import evened, rounded, shifted

POPULATION = 10
_SIGMA = 0.5


def evolve(
    phi: PhiValue,
    part: int,
    fitness: Callable[[list[PhiValue]], Sequence[float]],
    rng: np.random.Generator,
    done: float,
    negligible: float = 0.0,
) -> PhiValue:
    """One step of `phi[part]` towards higher fitness. Steps shrink as `done` nears 1.

    The paper sums `S_i eps_i`, in which the constant part of S drowns the signal. Mirrored
    samples cancel that constant, and standardising makes the step the correlation of S and eps,
    whatever the units of S. Where S varies by less than `negligible`, the step fades away, or
    phi would wander on noise.
    """
    half = rng.normal(0, _SIGMA, POPULATION // 2).clip(-1, 1)
    noise = np.concatenate([half, -half])
    axis = np.eye(2)[part]
    # Looking further down than up biases the result, so it ends halfway through training.
    offsets = evened(np.outer(noise, axis), by=min(1, 2 * done))
    scores = np.array(fitness([PhiValue(*each) for each in shifted(phi, offsets)]))
    if scores.std() == 0:
        return phi
    correlation = np.corrcoef(scores, noise)[0, 1]
    confidence = scores.var() / (scores.var() + negligible**2)
    return rounded(shifted(phi, (1 - done) * confidence * correlation * axis))
