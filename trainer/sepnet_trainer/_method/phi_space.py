"""How phi moves. Both parts span orders of magnitude, so offsets are in octaves (doublings)."""

import numpy as np

from sepnet._arrays import Floats
from sepnet._pareto.phi import PhiValue, TunedPhi
from sepnet_trainer._config import HIGHEST_PHI, LOWEST_PHI

KNEES = PhiValue(alpha=0.0, lambda_=0.01)
"""Added before taking a logarithm, so that lambda can reach 0 and leave it again."""

WINDOW = 2.0
"""Training covers this many octaves on each side of phi, and SEO looks no further."""


def shifted(phi: PhiValue, octaves: Floats) -> Floats:
    """phi moved by `[..., 2]` offsets, and never outside its limits."""
    moved = (np.array(phi) + KNEES) * 2.0**octaves - KNEES
    return np.asarray(np.where(octaves == 0, phi, moved).clip(LOWEST_PHI, HIGHEST_PHI))


def rounded(phi: Floats) -> PhiValue:
    """Four digits, so that a user can type back a value that an answer shows."""
    return PhiValue(*(float(f"{part:.4g}") for part in phi))


def trained_range(phi: PhiValue, window: float) -> TunedPhi:
    low, high = (rounded(shifted(phi, np.full(2, side * window))) for side in (-1, 1))
    return (
        TunedPhi(found=phi, low=low, high=high)
        if window
        else TunedPhi(found=phi, low=phi, high=phi)
    )
