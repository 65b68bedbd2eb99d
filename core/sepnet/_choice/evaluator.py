"""Labelled rows, and what a ray scores on them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from .._arrays import Array
from .._documents import Gain, GroupReport, Notice
from .._onnx import Head, Network, OutputsAt
from .._pareto import PhiValue, RayScores
from .._task import (
    GroupRates,
    LabelledRows,
    Labels,
    Margins,
    Menu,
    Outcome,
    Scorer,
    UndefinedMetricError,
    gains_of,
)
from .lattice import Lattice

_CACHED_RAYS = 2_048
_PARTS = 10
_STUDENT = 2.262  # t at 95%, for the mean of that many


class Evaluator:
    """Scores rays on some labelled rows, one at a time, so that memory stays flat."""

    def __init__(
        self,
        network: Network | Head | Lattice,
        scorer: Scorer,
        rows: LabelledRows,
        warnings: Sequence[Notice] = (),
        *,
        has_held_out_rows: bool = True,
    ) -> None:
        """The rows' tensors are what the `network` reads. `warnings` came from reading them."""
        self.warnings = warnings
        self.has_held_out_rows = has_held_out_rows
        """Whether rays are selected on these rows, or on many of them."""
        self._network = network
        self.lattice = network if isinstance(network, Lattice) else None
        """If there is one, every ray is scored as the nearest of its rays, at its phi."""
        self._scorer = scorer
        self.rows = rows
        self._score = lru_cache(_CACHED_RAYS)(self._score_afresh)
        self._by_part = lru_cache(_CACHED_RAYS)(self._by_part_afresh)

    def sweep(
        self, rays: Iterable[Sequence[float]], phi: PhiValue, menu: Menu = Menu()
    ) -> list[RayScores]:
        asked = map(tuple, rays)
        scored = map(self.lattice.nearest, asked) if self.lattice else asked
        return [self._score(ray, phi, menu) for ray in scored]

    def phi_for(self, asked: PhiValue) -> PhiValue:
        """The phi that scores are of."""
        return self.lattice.phi if self.lattice else asked

    def _score_afresh(self, ray: tuple[float, ...], phi: PhiValue, menu: Menu) -> RayScores:
        outputs = self._scorer.task.only(menu.allow, self.outputs_at(np.array(ray), phi))
        return self._scorer.score(ray, outputs, self.rows.labels, menu=menu)

    def is_chance(
        self, name: str, rays: Sequence[Sequence[float]], phi: PhiValue, menu: Menu
    ) -> bool:
        """Whether two rays' difference in a metric is within its 95% interval of none.

        They share their rows, so their own intervals overstate that noise. It is taken from how
        the difference varies among ten parts of the rows.
        """
        if not all(len(rows) for rows, _ in self._parts):
            return True
        one, other = (self._by_part((*ray,), phi, menu) for ray in rays)
        pairs = zip(one, other, strict=True)
        differences = np.array([a.get(name, np.nan) - b.get(name, np.nan) for a, b in pairs])
        return bool(abs(differences.mean()) < _STUDENT * differences.std(ddof=1) / _PARTS**0.5)

    def _by_part_afresh(
        self, ray: tuple[float, ...], phi: PhiValue, menu: Menu
    ) -> list[Mapping[str, float]]:
        outputs = self._scorer.task.only(menu.allow, self.outputs_at(np.array(ray), phi))
        try:
            return [
                self._scorer.score(ray, [each[rows] for each in outputs], labels, menu=menu).metrics
                for rows, labels in self._parts
            ]
        except UndefinedMetricError:
            return [{}] * _PARTS

    @cached_property
    def _parts(self) -> list[tuple[Array, Labels]]:
        """Rows that depend on one another share a part."""
        labels = self.rows.labels
        draws = np.arange(len(labels)) if labels.clusters is None else labels.clusters
        rows = (np.flatnonzero(draws % _PARTS == part) for part in range(_PARTS))
        return [(each, labels.take(each)) for each in rows]

    def outcome(self, target: str, ray: Sequence[float], phi: PhiValue) -> Outcome:
        """One target's predictions for the rows, beside their labels."""
        task = self._scorer.task
        output = self.outputs_at(np.array(ray), phi)[task.targets.index(task.target(target))]
        return Outcome.of(task.target(target), output, self.rows.labels)

    def gains(self, ray: Sequence[float], phi: PhiValue, menu: Menu, risk: float) -> list[Gain]:
        """Of a choice among options, over each single option and over the logged rule."""
        task = self._scorer.task
        (output,) = task.only(menu.allow, self.outputs_at(np.array(ray), phi))
        outcome = Outcome.of(task.targets[0], output, self.rows.labels)
        return [*gains_of(replace(outcome, menu=menu), risk)]

    def detailed_groups(self, scores: RayScores, phi: PhiValue, risk: float) -> list[GroupReport]:
        """The reports in `scores`, with counts and intervals."""
        rates = (
            GroupRates(self.outcome(each["target"], scores.ray, phi), each["column"])
            for each in scores.groups
        )
        return [each.detailed_report(risk) for each in rates]

    def margins(self, ray: Sequence[float], phi: PhiValue) -> dict[str, Margins]:
        """By each decision that a target with classes can give, how far the rows are from it."""
        outputs = self.outputs_at(np.array(ray), phi)
        counts = self.rows.labels.effective_counts
        return {
            decision: Margins(values, counts)
            for target, output in zip(self._scorer.task.targets, outputs, strict=False)
            for decision, values in target.boundaries(output).items()
        }

    @cached_property
    def outputs_at(self) -> OutputsAt:
        return self._network.over(self.rows.inputs)
