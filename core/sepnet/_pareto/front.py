"""From the scores of each ray to a front: points, dominance and hypervolume."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from sepnet._arrays import Floats
from sepnet._documents import Notice, Point
from sepnet._errors import SepnetError
from sepnet._pareto.hypervolume import dominated
from sepnet._spec import Spec


class RayScores(Spec):
    """Every metric at one ray."""

    ray: list[float]
    metrics: dict[str, float]


class Sweep(Spec):
    """What a set of rays scored on the same labelled rows."""

    rows: int
    scores: list[RayScores]

    def rays(self) -> Floats:
        return np.array([score.ray for score in self.scores])

    def values(self, axes: Sequence[str]) -> Floats:
        """The named metrics as an array `[rays, axes]`."""
        return np.array([[score.metrics[axis] for axis in axes] for score in self.scores])

    def points(self, axes: Sequence[str]) -> list[Point]:
        values = self.values(axes)
        return [
            {"ray": [*score.ray], "values": row, "metrics": {**score.metrics}, "dominated": beaten}
            for score, row, beaten in zip(
                self.scores, values.tolist(), dominated(values).tolist(), strict=True
            )
        ]


def ray_scores(ray: Sequence[float], metrics: Mapping[str, float]) -> RayScores:
    """The scores of one ray. NaN compares as neither better nor worse, so it is refused."""
    for name, value in metrics.items():
        if not math.isfinite(value):
            raise SepnetError(
                f"At ray {format_numbers(ray)}, {name} is {value}, so there is no front.",
                code="non_finite_score",
            )
    return RayScores(ray=list(ray), metrics=dict(metrics))


def beyond_reference(values: Floats, reference: Sequence[float]) -> list[Notice]:
    """A warning when points lie beyond the reference, where they add no volume."""
    beyond = int((values >= reference).any(axis=1).sum())
    if beyond == 0 and len(values) > 0:
        return []
    message = (
        f"{beyond} of {len(values)} points are not below the reference point "
        f"({format_numbers(reference)}), and add nothing to the hypervolume."
    )
    return [{"code": "beyond_reference", "message": message}]


def format_numbers(numbers: Sequence[float]) -> str:
    """A ray or a reference point as it would be typed."""
    return ",".join(f"{number:.4g}" for number in numbers)
