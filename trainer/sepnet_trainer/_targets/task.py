"""From a configuration to a task: its targets, its groups, and the objectives asked for."""

from collections.abc import Sequence

from sepnet._errors import InputError, TooLargeError, listing, quote
from sepnet._tables import Categories, NumberFormat
from sepnet._task import (
    COMPUTE,
    POOL,
    Bands,
    GroupFormat,
    Grouping,
    Labels,
    Metric,
    Target,
    Task,
    check_objectives,
    find_groups,
)
from .._config import Config
from .._dataset import Schema, find_columns
from .._objectives import SURROGATES, LabelColumn, group_columns, named_objectives
from .answer import answering
from .registry import TARGET_TRAINERS, trainer_of

MAX_GROUPS = 200


def infer_task(schema: Schema, config: Config) -> Task:
    table = schema.table
    inferred = (_infer_target(schema, config, column) for column in schema.roles.targets)
    distinct = {target.name: target for target in inferred}  # several columns may be one target's
    targets = {
        each.name: each for each in answering([*distinct.values()], schema.roles.base_classes)
    }
    for flag in ("positive", "threshold"):
        if getattr(config, flag) and not any(each.positive_class for each in targets.values()):
            raise InputError(f"--{flag} needs a target with two classes, and there is none.")
    if flag := config.ladder_flag:
        for name in (each.name for each in targets.values() if not each.class_names):
            raise InputError(f"{flag} needs a target with classes, and {quote(name)} is numeric.")
    groupings = [_grouping(schema, each, config.min_group) for each in schema.roles.sensitive]
    weight = table.find(config.weight) if config.weight else None
    weight_format = schema.formats.get(weight or "")
    task = Task(
        targets=[*targets.values()],
        objectives=[],
        groupings=groupings,
        weight_column=weight,
        weight_format=weight_format if isinstance(weight_format, NumberFormat) else None,
    )

    def find_targets(given: Sequence[str], flag: str) -> list[Target]:
        names = find_columns(table, given)
        for name in names:
            if name not in targets:
                raise InputError(f"{flag} names {quote(name)}; the targets are {listing(targets)}.")
        return [targets[name] for name in names]

    split = find_targets(config.split_errors, "--split-errors")
    objectives = []
    for target in task.targets:
        trainer = trainer_of(target)
        if target in split:
            objectives += trainer.split_objectives(target, short=len(split) == 1)
        else:
            objectives += trainer.objectives(target, task)
    objectives += [o for each in SURROGATES for o in each.requested(config, task, find_targets)]
    objectives += [
        o for t in task.targets for o in trainer_of(t).further_objectives(t, task, config)
    ]
    for metric in (objective.metric for objective in objectives):
        if not metric.kind.suits(target := task.target(metric.target)):
            unsuited = f"{metric.kind.name} does not suit {quote(target.name)}"
            what = ", ".join(trainer_of(target).read_as(target).values())
            raise InputError(f"{unsuited} ({what}). Name another target.")
    first = task.targets[0]
    compute = [Metric(target=first.name, kind=COMPUTE)] if config.trades_compute else []
    last = named_objectives(compute, short=True)
    check_objectives(objectives + last, trainer_of(first).how_to_add_objective)
    task = trainer_of(first).settled(task.with_objectives(objectives))
    return task.with_objectives([*task.objectives, *last])


def label_columns_of(task: Task, labels: Labels) -> list[LabelColumn]:
    """What base models learn: the columns of each target, and then one for each grouping."""
    own = (trainer_of(target).label_columns(target, labels) for target in task.targets)
    return [column for each in own for column in each] + group_columns(labels)


def _infer_target(schema: Schema, config: Config, column: str) -> Target:
    offered = (trainer.infer(schema, config, column) for trainer in TARGET_TRAINERS.values())
    target: Target = next(filter(None, offered))
    return target


def _group_format(schema: Schema, column: str) -> GroupFormat:
    if edges := schema.roles.bands.get(column):
        return Bands(edges=edges, format=schema.number_format(column))
    values = sorted(schema.count(schema.table, column).rows, key=str.casefold)
    return Categories(values=values, missing=schema.roles.missing[column])


def _grouping(schema: Schema, columns: list[str], min_group: int) -> Grouping:
    formats = [_group_format(schema, column) for column in columns]
    name = "+".join(columns)
    found = find_groups(schema.table, columns, formats)
    groups = [g for g, rows in zip(found.groups, found.sizes(), strict=True) if rows >= min_group]
    if len(groups) < len(found.groups):
        groups.append(POOL)
    if len(groups) > MAX_GROUPS:
        raise TooLargeError(
            f"Column {quote(name)} has {len(groups):,} groups; the limit is {MAX_GROUPS}. "
            f"Cut a number into bands, as {columns[0]}:25,60 does, or pool the small groups with "
            "--min-group."
        )
    return Grouping(name=name, columns=columns, groups=groups, formats=formats)
