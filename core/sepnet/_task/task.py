"""A model's task: its targets, its groups, and the objectives that a ray weighs."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, SerializeAsAny

from .._arrays import Array, Floats
from .._documents import Notice
from .._errors import InputError, TooLargeError, listing, quote, suggestion
from .._pareto import RayLike, RayScores, parse_ray, values_of
from .._spec import Spec, by_kind, registered
from .._tables import Format, NumberFormat, Reading, Table
from .labels import Grouping, Labels
from .objectives import CHANGED, COMPUTE, OBJECTIVE_KINDS, SHARE, ObjectiveKind, kinds_for
from .targets import TARGETS, Target

MAX_OBJECTIVES = 10


def _kind(stored: object) -> object:
    return stored if isinstance(stored, ObjectiveKind) else registered(OBJECTIVE_KINDS, stored)


class Metric(Spec):
    """One kind of score, of one target. A gap also names the grouping that it compares."""

    target: str
    kind: Annotated[ObjectiveKind[Any], PlainValidator(_kind), PlainSerializer(lambda k: k.name)]
    grouping: str | None = None
    outcome: str | None = None
    """Of a choice among options, the outcome that is scored."""
    option: str | None = Field(default=None, exclude_if=lambda option: option is None)
    """The option whose share it is."""

    @property
    def full_name(self) -> str:
        parts = self.target, self.outcome or self.kind.name, self.grouping, self.option
        return ".".join(filter(None, parts))

    @property
    def about(self) -> str | None:
        """The outcome or the option, for a kind that has one metric for each."""
        return self.outcome or self.option


class ObjectiveSpec(Spec):
    """A metric that the ray has a weight for."""

    name: str
    metric: Metric

    @property
    def axis(self) -> str:
        """The name that its metric is reported under."""
        kind = self.metric.kind
        return self.name if kind.by_group or kind.stands_alone else self.metric.full_name


class Task(Spec):
    """What a model predicts, which groups it compares, and which metrics the ray weighs."""

    targets: list[Annotated[SerializeAsAny[Target], by_kind(TARGETS)]]
    objectives: list[ObjectiveSpec]
    groupings: list[Grouping] = []
    weight_column: str | None = None
    weight_format: NumberFormat | None = None
    entity_column: str | None = None
    """Labelled rows that share its value are one draw, if they have the column."""
    independent_rows: bool = False
    """Whether the user vouched that rows which are alike are still independent."""

    @cached_property
    def names(self) -> list[str]:
        return [objective.name for objective in self.objectives]

    @cached_property
    def axes(self) -> list[str]:
        return [objective.axis for objective in self.objectives]

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """Everything that is reported at a ray, by name."""
        own = (Metric(target=t.name, kind=kind) for t in self.targets for kind in kinds_for(t))
        reported = {
            metric.full_name: metric
            for metric in own
            if not metric.kind.stands_alone and (self.groupings or not metric.kind.needs_groups)
        }
        for objective in self.objectives:
            metric = objective.metric
            reported[objective.axis] = metric
            if metric.kind is COMPUTE:
                reported[CHANGED.name] = metric.model_copy(update={"kind": CHANGED})
            if metric.grouping:
                is_short = objective.name == metric.kind.name
                for kind in kinds_for(self.target(metric.target), by_group=True):
                    gap = metric.model_copy(update={"kind": kind})
                    reported[kind.name if is_short else gap.full_name] = gap
        for target in self.targets:
            shares = (
                Metric(target=target.name, kind=SHARE, option=each) for each in target.offered
            )
            reported |= {each.full_name: each for each in shares}
        return reported

    @cached_property
    def trades_compute(self) -> bool:
        """Whether the last objective is compute. The network then gives `CascadeOutputs` too."""
        return any(each.metric.kind is COMPUTE for each in self.objectives)

    @property
    def label_columns(self) -> list[str]:
        """What labelled rows hold besides the inputs."""
        sensitive = [column for grouping in self.groupings for column in grouping.columns]
        weights = [self.weight_column] if self.weight_column else []
        targets = [name for target in self.targets for name in target.label_formats]
        return [*dict.fromkeys([*targets, *sensitive, *weights, *self.extra_columns])]

    @property
    def extra_columns(self) -> dict[str, Format]:
        return {name: each for t in self.targets for name, each in t.extra_columns.items()}

    @cached_property
    def options(self) -> Sequence[str]:
        """The options that the model chooses among, if it does. It then has only that target."""
        return self.targets[0].option_names

    def only(self, allow: Sequence[str], outputs: list[Array]) -> list[Array]:
        """The network's outputs with every other option ruled out, unless `allow` is empty."""
        return [outputs[0] + self.targets[0].penalty(allow)] if allow else outputs

    def with_objectives(self, objectives: Sequence[ObjectiveSpec]) -> "Task":
        """A new task, since a copy would keep what was cached of the old objectives."""
        fields = {name: getattr(self, name) for name in Task.model_fields}
        return Task.model_validate(fields | {"objectives": objectives})

    def target(self, name: str) -> Target:
        return next(target for target in self.targets if target.name == name)

    @cached_property
    def aliases(self) -> dict[str, str]:
        """By every name that a metric has: the one that it is reported under."""
        kinds = Counter(metric.kind.name for metric in self.metrics.values())
        short = {m.kind.name: name for name, m in self.metrics.items() if not m.kind.stands_alone}
        return {
            **{kind: name for kind, name in short.items() if kinds[kind] == 1},
            **{objective.name: objective.axis for objective in self.objectives},
            **{metric.full_name: reported for reported, metric in self.metrics.items()},
            **{reported: reported for reported in self.metrics},
        }

    def metric_name(self, name: str) -> str:
        """The name that a metric is reported under, from that, its full name or its objective's."""
        if name.strip() not in self.aliases:
            raise InputError(
                f"There is no metric {quote(name)}. {suggestion(name, self.metrics)}",
                code="unknown_metric",
            )
        return self.aliases[name.strip()]

    def signs(self, names: Sequence[str]) -> Floats:
        """The factors that make these metrics better when lower."""
        return np.array([self.metrics[name].kind.sign for name in names], dtype=np.float64)

    def minimised(self, scores: Sequence[RayScores]) -> Floats:
        """The objectives' scores, `[rays, objectives]`, with the signs that make lower better."""
        return values_of(scores, self.axes) * self.signs(self.axes)

    def is_fairness(self, name: str) -> bool:
        """Whether a metric compares groups."""
        kind = self.metrics[name].kind
        return kind.by_group or kind.needs_groups

    def without_fairness(self, ray: Sequence[float]) -> list[float]:
        """The ray with no weight on fairness. If no other is left, the first objective has all."""
        weights = np.where([*map(self.is_fairness, self.axes)], 0, ray)
        if np.array_equal(weights, ray):
            return [*ray]
        return self.ray(weights if weights.any() else {self.names[0]: 1})

    def owner(self, name: str) -> int | None:
        """The position of the objective whose weight improves a metric, if there is one."""
        metric = self.metrics[name]
        own = [objective.metric for objective in self.objectives]
        if metric in own:
            return own.index(metric)
        families = [(each.target, each.grouping, each.kind.family) for each in own]
        family = (metric.target, metric.grouping, metric.kind.family)
        return families.index(family) if metric.kind.family and family in families else None

    @cached_property
    def ray(self) -> Callable[[RayLike], list[float]]:
        """`parse_ray` for these objectives, which also go by their metrics' full names."""
        aliases = {each.metric.full_name: index for index, each in enumerate(self.objectives)}
        # A model can then gain compute without breaking its callers, who get the full model.
        optional = int(self.trades_compute and len(self.names) > 2)
        return partial(parse_ray, names=self.names, aliases=aliases, optional=optional)

    def read_labels(
        self, table: Table, unlabelled: Sequence[Target] = ()
    ) -> tuple[Labels, list[Notice]]:
        """A table's labels, with the warnings about any that have two readings.

        The table has no columns for the `unlabelled` targets.
        """
        labelled = [each for each in self.targets if each not in unlabelled]
        table.require([name for target in labelled for name in target.label_formats])
        readings = {
            target.name: target.read_labels(table)
            if target in labelled
            else Reading(target.no_labels(len(table)), [])
            for target in self.targets
        }
        weights = self._read_weights(table)
        extras = {
            name: Reading(np.zeros(len(table)), []) if unlabelled else table.read(name, each)
            for name, each in self.extra_columns.items()
        }
        labels = Labels(
            targets={name: reading.values for name, reading in readings.items()},
            groups={grouping.name: grouping.assign(table) for grouping in self.groupings},
            weights=weights.values,
            extras={name: reading.values for name, reading in extras.items()},
            chances=None if unlabelled else self.targets[0].read_chances(table),
        )
        for target in self.targets:
            for name in target.extra_columns:
                is_known = np.isfinite(labels.extras[name]) | ~labels.is_known(target)
                table.check(name, is_known, f"{target.about_extra(name)} in every labelled row")
        read = (*readings.values(), weights, *extras.values())
        return labels, [each for _, own in read for each in own]

    def _read_weights(self, table: Table) -> Reading:
        if self.weight_column is None:
            return Reading(np.ones(len(table)), [])
        weights = table.read(self.weight_column, self.weight_format or NumberFormat())
        table.check(self.weight_column, weights.values >= 0, "a weight of 0 or more")
        return weights


def check_objectives(objectives: Sequence[ObjectiveSpec], how_to_add: str) -> None:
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
