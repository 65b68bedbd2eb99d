"""The one place where a network's outputs become scores, for training and serving alike."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from sepnet._arrays import Array, Floats
from sepnet._pareto.front import Sweep, ray_scores
from sepnet._task.gaps import GroupRates
from sepnet._task.labels import Labels
from sepnet._task.metrics import Outcome, UndefinedMetricError, metrics_for
from sepnet._task.task import OWN_SCORE, Task

Outputs = Sequence[Array]
"""A network's raw output for each target, in order."""
OwnScore = Callable[[Array, Array], float]
"""A user's score of one output against its labels."""


@dataclass(frozen=True)
class Scorer:
    task: Task
    own_scores: Mapping[str, OwnScore] = field(default_factory=dict)
    """By objective."""

    def sweep(
        self, rays: Floats, outputs: Iterable[Outputs], labels: Labels, *, axes_only: bool = False
    ) -> Sweep:
        """Score each ray's outputs, one ray at a time."""
        names = self.task.axes if axes_only else list(self.task.metrics)
        scores = [
            ray_scores(ray, self.score(output, labels, names))
            for ray, output in zip(rays.tolist(), outputs, strict=True)
        ]
        return Sweep(rows=len(labels), scores=scores)

    def score(self, outputs: Outputs, labels: Labels, names: Iterable[str]) -> dict[str, float]:
        """The named metrics. One that the rows leave undefined is left out, or if it scores an
        objective, is an error."""
        output_of = {t.name: output for t, output in zip(self.task.targets, outputs, strict=True)}

        @cache
        def outcome(target: str) -> Outcome:
            return Outcome.of(self.task.target(target), output_of[target], labels)

        @cache
        def group_rates(target: str, grouping: str) -> GroupRates:
            return GroupRates(outcome(target), grouping, labels.groups[grouping])

        def measure(name: str) -> float:
            metric = self.task.metrics[name]
            target, kind, grouping = metric.target, metric.kind, metric.grouping
            if kind == OWN_SCORE:
                return self.own_scores[name](output_of[target], labels.targets[target])
            if grouping:
                return group_rates(target, grouping).gap(kind)
            return metrics_for(self.task.target(target))[kind](outcome(target))

        scores = {}
        for name in names:
            try:
                scores[name] = measure(name)
            except UndefinedMetricError:
                if name in self.task.axes:
                    raise
        return scores
