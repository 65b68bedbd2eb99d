"""Scaling the weights of the linear objectives, so that evenly spread rays cover their front."""

from dataclasses import replace

import moocore
import numpy as np

from sepnet._arrays import Floats
from sepnet._pareto import spread_rays
from .programme import Programme

_RAYS = 56
_ROWS = 1_500
_MAX_OBJECTIVES = 5  # beyond, so few rays say little of a front
_STEPS = 1.0, 0.5, 0.25  # of a logarithm
_MAX_MOVES = 3  # by one step, of one factor


def spread_factors(programme: Programme, factors: Floats, power: float) -> Floats:
    """The factors near these whose rays have the largest hypervolume.

    A factor that suits an edge does not suit the inside, where the other weights add to the stakes.
    """
    linear = np.flatnonzero(programme.uses.any(axis=1))
    if not 2 <= len(linear) <= _MAX_OBJECTIVES:
        return factors
    terms = programme.expected
    sample = replace(programme, expected=terms.every(1 + len(terms.weights) // _ROWS), worst={})
    rays = np.zeros((_RAYS, len(factors)))
    rays[:, linear] = spread_rays(_RAYS, len(linear)) ** power

    def front(factors: Floats) -> Floats:
        return np.array([sample.values(sample.solve(factors * ray))[linear] for ray in rays])

    first = front(factors)
    low, spans = first.min(axis=0), np.ptp(first, axis=0).clip(min=1e-12)

    def volume(values: Floats) -> float:
        return float(moocore.hypervolume((values - low) / spans, ref=np.ones(len(linear))))

    best = volume(first)
    for step in _STEPS:
        for objective in linear:
            for sign in (1, -1):
                for _ in range(_MAX_MOVES):
                    moved = factors * np.exp(sign * step * (np.arange(len(factors)) == objective))
                    if (found := volume(front(moved))) <= best:
                        break
                    factors, best = moved, found
    return np.asarray(factors / factors[0])
