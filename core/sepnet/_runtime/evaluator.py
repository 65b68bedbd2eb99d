"""Scoring rays on one set of labelled rows."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._pareto.front import RayScores
from sepnet._pareto.phi import PhiValue
from sepnet._runtime.network import Network
from sepnet._task.labels import LabelledRows
from sepnet._task.scorer import Scorer

_REMEMBERED_RAYS = 2_048


class Evaluator:
    """Rays are scored one at a time, so memory does not grow with rays x rows."""

    def __init__(self, network: Network, scorer: Scorer, rows: LabelledRows) -> None:
        self._network, self._scorer, self.rows = network, scorer, rows
        self._score = lru_cache(_REMEMBERED_RAYS)(self._score_afresh)

    def sweep(self, rays: Iterable[Sequence[float]], phi: PhiValue) -> list[RayScores]:
        return [self._score(tuple(ray), phi) for ray in rays]

    def _score_afresh(self, ray: tuple[float, ...], phi: PhiValue) -> RayScores:
        return self._scorer.score(ray, self._outputs_at(np.array(ray), phi), self.rows.labels)

    @cached_property
    def _outputs_at(self) -> Callable[[Floats, PhiValue], list[Array]]:
        return self._network.over(self.rows.inputs)
