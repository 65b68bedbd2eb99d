"""A model's task: its targets, its groups, and the objectives that a ray weighs."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sepnet import _cells
from sepnet._arrays import Floats
from sepnet._errors import InputError, TooLargeError, listing, quote
from sepnet._inputs.categories import convert_column
from sepnet._pareto.rays import RayLike, parse_ray
from sepnet._spec import Spec
from sepnet._task.gaps import gaps_for
from sepnet._task.groups import Grouping
from sepnet._task.labels import Labels
from sepnet._task.metrics import metrics_for
from sepnet._task.targets import Target

if TYPE_CHECKING:
    from sepnet._tables import Table

MAX_OBJECTIVES = 10
OWN_SCORE = "score"
"""The kind of metric that a graph in the bundle computes."""


class Metric(Spec):
    target: str
    kind: str
    grouping: str | None = None

    @property
    def full_name(self) -> str:
        return ".".join(filter(None, (self.target, self.kind, self.grouping)))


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
                for kind in gaps_for(self.target(metric.target)):
                    gap = metric.model_copy(update={"kind": kind})
                    reported[kind if objective.name == metric.kind else gap.full_name] = gap
        return reported

    @cached_property
    def _aliases(self) -> dict[str, int]:
        return {each.metric.full_name: index for index, each in enumerate(self.objectives)}

    def target(self, name: str) -> Target:
        return next(target for target in self.targets if target.name == name)

    def ray(self, ray: RayLike) -> list[float]:
        return parse_ray(ray, self.names, self._aliases)

    def read_labels(self, table: "Table") -> Labels:
        table.require([target.name for target in self.targets])
        targets = {
            target.name: convert_column(table, target.name, target.encode, target.expected)
            for target in self.targets
        }
        groups = {grouping.name: grouping.assign(table) for grouping in self.groupings}
        return Labels(targets, groups, self._read_weights(table))

    def _read_weights(self, table: "Table") -> Floats:
        if self.weight_column is None:
            return np.ones(len(table))
        return convert_column(table, self.weight_column, _weight, "a weight of 0 or more")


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


def _weight(cell: object) -> float:
    weight = _cells.number(cell)
    if not weight >= 0:
        raise ValueError("negative or missing")
    return weight
