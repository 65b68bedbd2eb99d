"""How good a front is: dominance, hypervolume, and how steadily the ray moves along it.

Every coordinate of a point is to be minimised.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import moocore
import numpy as np

from .._arrays import Array, Floats
from .._documents import Dial
from .._errors import InputError

# The most points, by number of objectives, whose exact hypervolume takes under about 0.1 s.
_MAX_POINTS_FOR_EXACT = {6: 300, 7: 120, 8: 60, 9: 40, 10: 30}
_LEVEL_SHARE = 0.01  # of the reference point


class Volume(NamedTuple):
    value: float
    estimated: bool


def dominated(points: Floats) -> Array:
    """For each point, whether another is no worse everywhere and better somewhere."""
    if len(points) == 0:
        return np.zeros(0, dtype=bool)
    return ~np.asarray(moocore.is_nondominated(_checked(points), keep_weakly=True))


def dominating(points: Floats, point: Floats) -> Array:
    """For each of the points, whether it dominates `point`."""
    return np.asarray((points <= point).all(axis=1) & (points < point).any(axis=1))


def are_level(points: Floats, reference: Sequence[float]) -> Array:
    """For each point, whether it is about as good as the best on every axis at once."""
    regret = (points - points.min(axis=0)) / np.abs(reference).clip(min=1e-30)
    return np.asarray(regret.max(axis=1) < _LEVEL_SHARE)


def hypervolume(points: Floats, reference: Sequence[float]) -> Volume:
    """The volume that the points dominate, up to the reference. Points beyond it add nothing.

    The exact value takes time exponential in the number of objectives. Where that is too slow,
    the result is a deterministic quasi-Monte Carlo estimate.
    """
    points = _checked(points).reshape(-1, len(reference))
    inside = points[(points < reference).all(axis=1)]
    if len(inside) == 0:
        return Volume(0.0, estimated=False)
    front = moocore.filter_dominated(inside)
    # In the unit box, so that the estimate is as good for an rmse of 10,000 as for a gap of 0.1.
    best = front.min(axis=0)
    sides = np.asarray(reference) - best
    estimated = len(front) > _MAX_POINTS_FOR_EXACT.get(len(reference), math.inf)
    measure = moocore.hv_approx if estimated else moocore.hypervolume
    share = measure((front - best) / sides, ref=np.ones(len(reference)))
    return Volume(float(share) * math.prod(sides.tolist()), estimated)


def parse_reference(reference: str | Sequence[float], axes: Sequence[str]) -> list[float]:
    """A reference point from `"0.6,0.25"` or a sequence, with one value for each axis."""
    parts = reference.split(",") if isinstance(reference, str) else reference
    try:
        point = [float(part) for part in parts]
    except (TypeError, ValueError):
        point = []
    # The bound keeps the product of ten sides finite.
    if len(point) != len(axes) or not all(abs(value) <= 1e30 for value in point):
        raise InputError(
            f"The reference point needs one finite number, at most 1e30 in size, for each of "
            f"{', '.join(axes)}, in that order.",
            code="invalid_reference",
        )
    return point


def _checked(points: Floats) -> Floats:
    if not np.isfinite(points).all():
        raise ValueError("Dominance is not defined for a point that is not finite.")
    return points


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
