"""From a configuration to a task: the targets as given, then their fairness gaps."""

from collections.abc import Sequence

from sepnet._cells import Categories, NumberFormat
from sepnet._errors import InputError, TooLargeError, listing, quote
from sepnet._task.gaps import gaps_for
from sepnet._task.groups import POOL, Grouping, find_groups
from sepnet._task.targets import ClassTarget, Target
from sepnet._task.task import Metric, Objective, Task, check_objectives
from sepnet_trainer._config import Config
from sepnet_trainer._dataset.roles import find_columns
from sepnet_trainer._dataset.schema import Schema
from sepnet_trainer._dataset.targets import infer_targets

MAX_GROUPS = 200


def infer_task(schema: Schema, config: Config) -> Task:
    table = schema.table
    targets = infer_targets(schema, config)
    groupings = [_grouping(schema, each, config.min_group) for each in schema.roles.sensitive]
    split = _among(targets, find_columns(table, config.split_errors), "--split-errors")
    gapped = (
        _among(targets, find_columns(table, config.fair_target), "--fair-target")
        or [target for target in targets if isinstance(target, ClassTarget)]
        or targets
    )
    if not groupings and {"fairness", "fair_target"} & config.model_fields_set:
        raise InputError("A fairness gap needs a sensitive column. Name one with --fair.")
    objectives = [
        *objectives_of(targets, split),
        *_gaps(gapped, groupings, config.fairness),
    ]
    check_objectives(objectives, "Add a second --target, a --fair column, or --split-errors.")
    weight = table.find(config.weight) if config.weight else None
    weight_format = schema.formats.get(weight or "")
    return Task(
        targets=targets,
        objectives=objectives,
        groupings=groupings,
        weight_column=weight,
        weight_format=weight_format if isinstance(weight_format, NumberFormat) else None,
    )


def objectives_of(targets: Sequence[Target], split: Sequence[Target] = ()) -> list[Objective]:
    """One for each target, or two for one whose kinds of error are `split`."""
    return [each for target in targets for each in _of_target(target, split)]


def _among(targets: Sequence[Target], names: Sequence[str], flag: str) -> list[Target]:
    by_name = {target.name: target for target in targets}
    for name in names:
        if name not in by_name:
            raise InputError(f"{flag} names {quote(name)}; the targets are {listing(by_name)}.")
    return [by_name[name] for name in names]


def _of_target(target: Target, split: Sequence[Target]) -> list[Objective]:
    if target not in split:
        kind = "loss" if isinstance(target, ClassTarget) else "rmse"
        return [Objective(name=target.name, metric=Metric(target=target.name, kind=kind))]
    if not (isinstance(target, ClassTarget) and target.binary):
        raise InputError(f"--split-errors needs two classes, and {quote(target.name)} has not.")
    kinds = ("false_positive_rate", "false_negative_rate")
    return _named([Metric(target=target.name, kind=kind) for kind in kinds], short=len(split) == 1)


def _gaps(
    targets: Sequence[Target], groupings: Sequence[Grouping], fairness: Sequence[str]
) -> list[Objective]:
    gaps = [
        (target, Metric(target=target.name, kind=f"{kind}_gap", grouping=grouping.name))
        for target in targets
        for grouping in groupings
        for kind in dict.fromkeys(fairness)
    ]
    for target, gap in gaps:
        if gap.kind not in gaps_for(target):
            raise InputError(
                f"{gap.kind} needs a target with classes, and {quote(target.name)} is numeric. "
                "Use --fairness parity, which compares the groups' mean predictions."
            )
    return _named([gap for _, gap in gaps], short=len(targets) * len(groupings) == 1)


def _named(metrics: Sequence[Metric], *, short: bool) -> list[Objective]:
    return [Objective(name=each.kind if short else each.full_name, metric=each) for each in metrics]


def _grouping(schema: Schema, columns: list[str], min_group: int) -> Grouping:
    formats = [
        Categories(
            values=sorted(schema.count(schema.table, column).rows, key=str.casefold),
            missing=schema.roles.missing[column],
        )
        for column in columns
    ]
    name = "+".join(columns)
    found = find_groups(schema.table, columns, formats)
    groups = [g for g, rows in zip(found.groups, found.sizes(), strict=True) if rows >= min_group]
    if len(groups) < len(found.groups):
        groups.append(POOL)
    if len(groups) > MAX_GROUPS:
        raise TooLargeError(
            f"Column {quote(name)} has {len(groups):,} groups; the limit is {MAX_GROUPS}. "
            "Put its values into bands, or pool the small groups with --min-group."
        )
    return Grouping(name=name, columns=columns, groups=groups, formats=formats)
