"""A model's own front, and the choices that are made on it."""

from functools import lru_cache

import numpy as np

from sepnet._arrays import Floats
from sepnet._choice.bounds import Bounds
from sepnet._choice.confidence import search_with_confidence
from sepnet._choice.notices import constant_predictor
from sepnet._choice.search import nearest_ray, search
from sepnet._documents import Notice
from sepnet._errors import InputError
from sepnet._pareto.front import RayScores, Sweep, values_of
from sepnet._pareto.hypervolume import dominated, dominating
from sepnet._pareto.phi import PhiValue
from sepnet._pareto.rays import DEFAULT_RAYS, spread_rays
from sepnet._runtime.evaluator import Evaluator
from sepnet._task.stored import corrected
from sepnet._task.task import Task

_REMEMBERED_CHOICES = 1_024


class Chooser:
    """It scores rays on the held-out rows. Without those it has only the stored front's rays."""

    def __init__(self, task: Task, holdout: Evaluator | None, stored: Sweep) -> None:
        self._task = task
        self._holdout = holdout
        self.stored = corrected(stored, task)
        objectives = len(task.axes)
        self._lattice = spread_rays(101 if objectives == 2 else 210, objectives)
        # With a default front's rays, so that nothing chosen here is dominated in its plot.
        self._rays = np.vstack([self._lattice, spread_rays(DEFAULT_RAYS, objectives)])
        self.select = lru_cache(_REMEMBERED_CHOICES)(self._select)
        self.snap = lru_cache(_REMEMBERED_CHOICES)(self._snap)

    def score(self, ray: tuple[float, ...], phi: PhiValue) -> RayScores:
        """The ray's scores, or without held-out rows those of the nearest stored ray."""
        if self._holdout is None:
            return nearest_ray(self.stored.scores, ray)
        return self._holdout.sweep([ray], phi)[0]

    def warnings(self, bounds: Bounds | None, phi: PhiValue) -> list[Notice]:
        """What to tell whoever uses the ray that any bounds select."""
        return constant_predictor(self.select(bounds, phi)) if bounds else []

    def dominating(self, scores: RayScores, phi: PhiValue) -> list[RayScores]:
        """The points of the front that dominate these scores."""
        front, axes = self._front(phi), self._task.axes
        values = values_of(front, axes)
        better = dominating(values, values_of([scores], axes)[0]) & ~dominated(values)
        return [front[index] for index in np.flatnonzero(better)]

    def _select(self, bounds: Bounds, phi: PhiValue) -> RayScores:
        holdout, promised = self._holdout, bounds.confidence and bounds.limits
        if holdout is None:
            if promised:
                raise InputError(
                    "A confidence needs held-out rows, and this bundle has none. Train it again "
                    "without --no-holdout.",
                    code="too_few_rows",
                )
            return search(self._front(phi), bounds, self._task.axes, score=None)

        def score(rays: Floats) -> list[RayScores]:
            return holdout.sweep(rays, phi)

        if promised:
            rows = len(holdout.rows)
            return search_with_confidence(bounds, self._task, self._lattice, score, rows)
        return search(self._front(phi), bounds, self._task.axes, score)

    def _snap(self, ray: tuple[float, ...], phi: PhiValue) -> list[float]:
        better = self.dominating(self.score(ray, phi), phi)
        return nearest_ray(better, ray).ray if better else [*ray]

    def _front(self, phi: PhiValue) -> list[RayScores]:
        return self._holdout.sweep(self._rays, phi) if self._holdout else self.stored.scores
