"""A model's task: its targets, its groups, and the objectives that a ray weighs."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sepnet._arrays import Floats
from sepnet._cells import NumberFormat
from sepnet._cells.columns import Reading
from sepnet._documents import Notice
from sepnet._errors import InputError, TooLargeError, listing, quote, suggestion
from sepnet._pareto.rays import RayLike, parse_ray
from sepnet._spec import Spec, since_format_2
from sepnet._tables import Table
from sepnet._task.gaps import PARITY_RATIO, gaps_for
from sepnet._task.groups import Grouping
from sepnet._task.labels import Labels
from sepnet._task.metrics import metrics_for
from sepnet._task.targets import ClassTarget, Target

MAX_OBJECTIVES = 10
OWN_SCORE = "score"
"""The kind of metric that a graph in the bundle computes."""
MAXIMISED = ("auc", PARITY_RATIO)
"""The kinds of metric that are better when higher. No objective is scored by one."""


class Metric(Spec):
    target: str
    kind: str
    grouping: str | None = None

    @property
    def full_name(self) -> str:
        return ".".join(filter(None, (self.target, self.kind, self.grouping)))

    @property
    def sign(self) -> int:
        """The factor that makes it better when lower."""
        return -1 if self.kind in MAXIMISED else 1


class Objective(Spec):
    name: str
    metric: Metric

    @property
    def axis(self) -> str:
        """The name of the metric that scores it."""
        named_alike = self.metric.grouping or self.metric.kind == OWN_SCORE
        return self.name if named_alike else self.metric.full_name


class Task(Spec):
    targets: list[Target]
    objectives: list[Objective]
    groupings: list[Grouping] = []
    weight_column: str | None = None
    weight_format: NumberFormat | None = since_format_2(None)

    @cached_property
    def names(self) -> list[str]:
        return [objective.name for objective in self.objectives]

    @cached_property
    def axes(self) -> list[str]:
        return [objective.axis for objective in self.objectives]

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """Everything that is reported at a ray, by name."""
        reported = {}
        for target in self.targets:
            for kind in metrics_for(target):
                reported[f"{target.name}.{kind}"] = Metric(target=target.name, kind=kind)
        for objective in self.objectives:
            metric = objective.metric
            reported[objective.axis] = metric
            if metric.grouping:
                target = self.target(metric.target)
                ratio = [PARITY_RATIO] if isinstance(target, ClassTarget) else []
                for kind in (*gaps_for(target), *ratio):
                    gap = metric.model_copy(update={"kind": kind})
                    reported[kind if objective.name == metric.kind else gap.full_name] = gap
        return reported

    @property
    def label_columns(self) -> list[str]:
        """What labelled rows hold besides the inputs."""
        sensitive = [column for grouping in self.groupings for column in grouping.columns]
        weights = [self.weight_column] if self.weight_column else []
        return [*dict.fromkeys([*(each.name for each in self.targets), *sensitive, *weights])]

    @cached_property
    def _aliases(self) -> dict[str, int]:
        return {each.metric.full_name: index for index, each in enumerate(self.objectives)}

    def target(self, name: str) -> Target:
        return next(target for target in self.targets if target.name == name)

    def metric_name(self, name: str) -> str:
        """The name that a metric is reported under, from that, its full name or its objective's."""
        known = {
            **{objective.name: objective.axis for objective in self.objectives},
            **{metric.full_name: reported for reported, metric in self.metrics.items()},
            **{reported: reported for reported in self.metrics},
        }
        if name.strip() not in known:
            raise InputError(
                f"There is no metric {quote(name)}. {suggestion(name, self.metrics)}",
                code="unknown_metric",
            )
        return known[name.strip()]

    def signs(self, names: Sequence[str]) -> Floats:
        return np.array([self.metrics[name].sign for name in names], dtype=np.float64)

    def ray(self, ray: RayLike) -> list[float]:
        return parse_ray(ray, self.names, self._aliases)

    def read_labels(self, table: Table) -> tuple[Labels, list[Notice]]:
        """With the warnings about labels and weights that have two readings."""
        names = table.require([target.name for target in self.targets])
        readings = {
            target.name: table.read(name, target.reader)
            for target, name in zip(self.targets, names, strict=True)
        }
        weights = self._read_weights(table)
        labels = Labels(
            targets={name: reading.values for name, reading in readings.items()},
            groups={grouping.name: grouping.assign(table) for grouping in self.groupings},
            weights=weights.values,
        )
        return labels, [each for _, own in (*readings.values(), weights) for each in own]

    def _read_weights(self, table: Table) -> Reading:
        if self.weight_column is None:
            return Reading(np.ones(len(table)), [])
        weights = table.read(self.weight_column, self.weight_format or NumberFormat())
        table.check(self.weight_column, weights.values >= 0, "a weight of 0 or more")
        return weights


def check_objectives(objectives: Sequence[Objective], how_to_add: str) -> None:
    names = [objective.name for objective in objectives]
    if len(names) < 2:
        raise InputError(
            f"A trade-off needs two objectives or more, not {len(names)}. {how_to_add}"
        )
    if len(names) > MAX_OBJECTIVES:
        raise TooLargeError(
            f"There are {len(names)} objectives ({listing(names)}); the limit is {MAX_OBJECTIVES}. "
            "Leave some out."
        )
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two objectives are called {quote(name)}. Rename one.")
