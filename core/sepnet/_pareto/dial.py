"""How good a dial the ray is: do equal steps in it move steadily along the front?"""

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._documents import Dial


def measure_dial(rays: Floats, values: Floats, beaten: Array) -> Dial:
    """`rays[i]` scores `values[i]` on the objectives, and is dominated if `beaten[i]`."""
    return {
        "spread": _spread(rays, values),
        "dominated_share": float(beaten.mean()),
        "rank_correlation": [_spearman(*pair) for pair in zip(rays.T, values.T, strict=True)],
    }


def _spread(rays: Floats, values: Floats) -> float:
    """Deb's spread, over the steps between neighbouring rays: 0 is even, and 2 is the worst."""
    apart = np.linalg.norm(rays[:, None] - rays, axis=2)
    np.fill_diagonal(apart, np.inf)
    first, second = np.nonzero(apart <= apart.min(axis=1, keepdims=True) * (1 + 1e-6))
    sides = np.ptp(values, axis=0)
    moves = (values[first] - values[second]) / np.where(sides > 0, sides, 1)
    speeds = np.linalg.norm(moves, axis=1) / apart[first, second]
    return float(np.abs(speeds / speeds.mean() - 1).mean()) if speeds.any() else 2.0


def _spearman(weights: Floats, scores: Floats) -> float | None:
    if np.ptp(weights) == 0 or np.ptp(scores) == 0:
        return None
    return float(np.corrcoef(_ranks(weights), _ranks(scores))[0, 1])


def _ranks(values: Floats) -> Floats:
    """Ties share their mean rank."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts - 1) / 2)[inverse])
