"""Scoring rays on rows that are not held out, so that a plan knows where to look."""

from collections.abc import Callable

import numpy as np

from .._arrays import Array, Floats
from .._bundle import TrainingScores
from .._pareto import RayScores, dominated, rays_of
from .._task import Task
from .lattice import search_lattice
from .mixtures import rounded

_ONE_ERROR = 0.16  # the risk whose limits lie one standard error out
_ROUNDS = {3: 4, 4: 14, 5: 8}  # by the objectives. With more, a few hundred rays fill no holes.
_RAYS_IN_ROUND = 30
_NEIGHBOURS = 15


def training_scores_of(score: Callable[[Floats], RayScores], task: Task) -> TrainingScores:
    """Every metric along the lattice, and with many objectives where that leaves the front bare."""
    scores = [*map(score, search_lattice(len(task.axes)))]
    halved: set[tuple[int, int]] = set()
    for _ in range(_ROUNDS.get(len(task.axes), 0)):
        pairs = _around_holes(task.minimised(scores), halved)
        halved.update(map(tuple, pairs.tolist()))
        scores += map(score, rounded(rays_of(scores)[pairs].mean(axis=1)))

    def value(each: RayScores, name: str) -> float | None:
        return float(f"{each.metrics[name]:.4g}") if name in each.metrics else None

    def error(each: RayScores, name: str) -> float | None:
        if name not in each.limits:
            return None
        low, high = each.limits[name](_ONE_ERROR)
        return float(f"{abs(high - low) / 2:.3g}")

    metrics = {name: [value(each, name) for each in scores] for name in task.metrics}
    errors = {name: [error(each, name) for each in scores] for name in task.metrics}
    return TrainingScores(rays=rays_of(scores).tolist(), metrics=metrics, errors=errors)


def _around_holes(values: Floats, halved: set[tuple[int, int]]) -> Array:
    """`[pairs, 2]`: neighbours on the front, whose midpoints are the farthest from any point."""
    # The arcsine stretches the ends of each range, where a rate's standard error is small.
    shares = (values - values.min(axis=0)) / np.ptp(values, axis=0).clip(min=1e-300)
    points = np.arcsin(np.sqrt(shares))
    # Of the rays that score alike the latest counts, so that halving closes in on a change.
    kept = len(points) - 1 - np.unique(points[::-1], axis=0, return_index=True)[1]
    kept = kept[~dominated(points[kept])]
    nearest = kept[_distances(points[kept], points[kept]).argsort(axis=1)[:, 1 : 1 + _NEIGHBOURS]]
    neighbours = zip(kept.repeat(nearest.shape[1]).tolist(), nearest.ravel().tolist(), strict=True)
    pairs = np.array(sorted({(min(each), max(each)) for each in neighbours} - halved), int)
    midpoints = points[pairs.reshape(-1, 2)].mean(axis=1)
    holes = _distances(midpoints, points[kept]).min(axis=1)
    chosen: list[int] = []
    while holes.any() and len(chosen) < _RAYS_IN_ROUND:
        chosen.append(int(holes.argmax()))
        holes = np.minimum(holes, _distances(midpoints, midpoints[chosen[-1:]])[:, 0])
    return np.asarray(pairs.reshape(-1, 2)[chosen])


def _distances(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.linalg.norm(first[:, None] - second, axis=2))
