"""A model's own front, and the rays that are selected on it."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from .._bundle import Certificate, TrainingScores
from .._errors import InputError
from .._pareto import DEFAULT_RAYS, PhiValue, RayScores, Sweep, dominated, dominating, spread_rays
from .._task import Bounds, Menu, Task
from .evaluator import Evaluator
from .lattice import search_lattice
from .plan import rays_near_bounds
from .search import nearest_ray, search, search_with_confidence, with_mixtures
from .steps import Step, steered_limits, steps_of

_CACHED_SELECTIONS = 1_024


def front_to_store(evaluator: Evaluator, task: Task, phi: PhiValue) -> Sweep:
    """The default front, as a manifest keeps it."""
    rays = spread_rays(DEFAULT_RAYS, len(task.objectives))
    return Sweep(rows=len(evaluator.rows), scores=evaluator.sweep(rays, phi))


class Selector:
    """Searches rays on the held-out rows, or without those among the stored front's rays."""

    def __init__(
        self,
        task: Task,
        holdout: Evaluator | None,
        stored: Sweep,
        training: TrainingScores | None,
        certificates: Sequence[Certificate] = (),
    ) -> None:
        self._task = task
        self._holdout = holdout
        self._training = training
        self._certificates = certificates
        self.stored = stored
        objectives = len(task.axes)
        self._lattice = search_lattice(objectives)
        # With a default front's rays, so that nothing chosen here is dominated in its plot.
        self._rays = np.vstack([self._lattice, spread_rays(DEFAULT_RAYS, objectives)])
        self.select = lru_cache(_CACHED_SELECTIONS)(self._select)
        self.steps = lru_cache(_CACHED_SELECTIONS)(self._steps)
        self.snap = lru_cache(_CACHED_SELECTIONS)(self._snap)

    def front(self, phi: PhiValue, menu: Menu = Menu()) -> list[RayScores]:
        if self._holdout:
            return self._holdout.sweep(self._rays, phi, menu)
        if menu != Menu():
            raise InputError(
                "Exploring, or scoring only some options, needs held-out rows, and this bundle has "
                "none. Give `allow` with a ray when you predict, or train again without "
                "--no-holdout.",
                code="too_few_rows",
            )
        return self.stored.scores

    def score(self, ray: tuple[float, ...], phi: PhiValue, menu: Menu = Menu()) -> RayScores:
        """The ray's scores, or without held-out rows those of the nearest stored ray."""
        if self._holdout is None:
            return nearest_ray(self.front(phi, menu), ray)
        return self._holdout.sweep([ray], phi, menu)[0]

    def dominating(self, scores: RayScores, phi: PhiValue, menu: Menu = Menu()) -> list[RayScores]:
        """The points of the front that dominate these scores."""
        front = self.front(phi, menu)
        costs = self._task.minimised([each.as_expected() for each in (*front, scores)])
        better = dominating(costs[:-1], costs[-1]) & ~dominated(costs[:-1])
        return [front[index] for index in np.flatnonzero(better)]

    def _select(self, bounds: Bounds, phi: PhiValue) -> RayScores:
        if self._holdout and self._holdout.phi_for(phi) != phi:
            raise InputError(
                "This bundle keeps its held-out rows' outputs only for the alpha and lambda that "
                "training found. Leave those out, or train again with --keep-inputs.",
                code="invalid_phi",
            )
        for each in self._certificates:
            if (each.bounds.stated(), each.phi) == (bounds.stated(), phi):
                scores = self.score(tuple(each.ray), phi, bounds.menu)
                return scores.model_copy(update={"ray": each.ray})
        if bounds.is_certified:
            return self.certify(bounds, phi)
        holdout = self._holdout
        front = self.front(phi, bounds.menu)
        if holdout is None:
            return search(front, bounds, self._task, None)
        score = partial(holdout.sweep, phi=phi, menu=bounds.menu)
        if len(near := rays_near_bounds(bounds, self._task, self._training)):
            front = with_mixtures([*front, *score(near)], bounds, self._task, score)
        return search(front, bounds, self._task, score)

    def _steps(self, bounds: Bounds, phi: PhiValue) -> list[Step]:
        """The rays among which a server moves a live policy, the best first."""
        selected = self.select(bounds, phi)  # which refuses bounds that cannot be met
        if not steered_limits(bounds, self._task):
            return [Step(selected.ray, selected.metrics)]
        holdout = self._holdout
        score = partial(holdout.sweep, phi=phi, menu=bounds.menu) if holdout else None
        front = self.front(phi, bounds.menu)
        return steps_of(bounds, self._task, front, self._lattice, score, self._training)

    def certify(
        self, bounds: Bounds, phi: PhiValue, known: Sequence[Sequence[float]] = ()
    ) -> RayScores:
        """The best ray that holds with the bounds' confidence, as those in `known` do."""
        if self._holdout is None:
            raise InputError(
                "A bound can be shown to hold only on held-out rows, and this bundle has none. "
                "Train it again without --no-holdout. With a confidence of none, only the stored "
                "estimates need meet it, which promises nothing of new rows.",
                code="too_few_rows",
            )
        score = partial(self._holdout.sweep, phi=phi, menu=bounds.menu)
        labels = self._holdout.rows.labels
        return search_with_confidence(
            bounds,
            self._task,
            self._lattice,
            score,
            len(labels),
            self._training,
            score(known),
            labels.draws,
        )

    def _snap(self, ray: tuple[float, ...], phi: PhiValue, menu: Menu) -> list[float]:
        better = self.dominating(self.score(ray, phi, menu), phi, menu)
        return nearest_ray(better, ray).ray if better else [*ray]
