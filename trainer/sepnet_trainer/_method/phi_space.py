"""How phi moves. Both parts span orders of magnitude, so an offset multiplies them."""

import numpy as np

from sepnet._arrays import Floats
from sepnet._pareto.phi import PhiValue, TunedPhi
from sepnet_trainer._config import HIGHEST_PHI, LOWEST_PHI

KNEES = PhiValue(alpha=0.0, lambda_=0.01)
"""Added before multiplying, so that lambda can reach 0 and leave it again."""

# Training covers offsets from -1 to 1, and SEO looks no further. These are their factors.
_REACH_UP = PhiValue(alpha=4.0, lambda_=4.0)
# All large lambdas act alike, so SEO has to see far to find its way down from one.
_REACH_DOWN = PhiValue(alpha=4.0, lambda_=1000.0)


def shifted(phi: PhiValue, offsets: Floats) -> Floats:
    """phi moved by `[..., 2]` offsets, and never outside its limits."""
    moved = (np.array(phi) + KNEES) * np.where(
        offsets > 0, _REACH_UP, _REACH_DOWN
    ) ** offsets - KNEES
    return np.asarray(np.where(offsets == 0, phi, moved).clip(LOWEST_PHI, HIGHEST_PHI))


def evened(offsets: Floats, by: float) -> Floats:
    """Offsets with the downward ones shortened: at `by` = 1, to the same factors as upward."""
    return np.where(offsets > 0, offsets, offsets * (np.log(_REACH_UP) / np.log(_REACH_DOWN)) ** by)


def rounded(phi: Floats) -> PhiValue:
    """Four digits, so that a user can type back a value that an answer shows."""
    return PhiValue(*(float(f"{part:.4g}") for part in phi))


def trained_range(phi: PhiValue, *, fixed: bool) -> TunedPhi:
    low, high = (phi if fixed else rounded(shifted(phi, np.full(2, side))) for side in (-1.0, 1.0))
    return TunedPhi(found=phi, low=low, high=high)
