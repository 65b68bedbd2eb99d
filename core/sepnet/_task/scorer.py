"""The one place where a network's outputs become scores, for training and serving alike."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from sepnet._arrays import Array
from sepnet._pareto.front import RayScores, check_finite
from sepnet._task.estimates import Estimate
from sepnet._task.labels import Labels
from sepnet._task.metrics import Outcome, UndefinedMetricError, metrics_for
from sepnet._task.rates import GroupRates
from sepnet._task.task import OWN_SCORE, Task

OwnScore = Callable[[Array, Array], float]
"""A user's score of one output against its labels."""


@dataclass(frozen=True)
class Scorer:
    task: Task
    own_scores: Mapping[str, OwnScore] = field(default_factory=dict)
    """By objective."""

    def score(
        self,
        ray: Iterable[float],
        outputs: Sequence[Array],
        labels: Labels,
        only: Sequence[str] | None = None,
    ) -> RayScores:
        """Every metric and each group's rates, or `only` some metrics, from each target's output.

        A metric that the rows leave undefined is left out, or if it scores an objective, an error.
        """
        task = self.task
        output_of = {t.name: output for t, output in zip(task.targets, outputs, strict=True)}

        @cache
        def outcome(target: str) -> Outcome:
            return Outcome.of(task.target(target), output_of[target], labels)

        @cache
        def group_rates(target: str, grouping: str) -> GroupRates:
            return GroupRates(outcome(target), grouping, labels.groups[grouping])

        def measure(name: str) -> Estimate:
            metric = task.metrics[name]
            target, kind, grouping = metric.target, metric.kind, metric.grouping
            if kind == OWN_SCORE:
                return Estimate(self.own_scores[name](output_of[target], labels.targets[target]))
            if grouping:
                return group_rates(target, grouping).measure(kind)
            return metrics_for(task.target(target))[kind](outcome(target))

        found = {}
        reasons = {}
        for name in task.metrics if only is None else only:
            try:
                found[name] = measure(name)
            except UndefinedMetricError as undefined:
                if name in task.axes:
                    raise
                reasons[name] = str(undefined)
        reasons |= {name: each.withheld for name, each in found.items() if each.withheld}
        weights = [*map(float, ray)]
        metrics = {name: each.value for name, each in found.items()}
        check_finite(weights, metrics)
        reported = [task.metrics[name] for name in found if only is None]
        compared = {(m.target, m.grouping): None for m in reported if m.grouping}
        predicted = {m.target: None for m in reported if m.kind != OWN_SCORE}
        return RayScores(
            ray=weights,
            metrics=metrics,
            groups=[group_rates(*pair).report() for pair in compared],
            constant=[target for target in predicted if outcome(target).is_constant],
            limits={name: each.limits for name, each in found.items() if each.limits},
            reasons=reasons,
        )
