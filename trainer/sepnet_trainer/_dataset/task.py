"""From a configuration to a task: its targets, its groups, and the objectives asked for."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from sepnet._errors import InputError, TooLargeError, listing, quote, suggestion
from sepnet._tables import (
    BooleanFormat,
    Categories,
    CategoryFormat,
    DateFormat,
    NumberFormat,
    category_key,
    count_categories,
    fold,
)
from sepnet._task import (
    POOL,
    Bands,
    ClassTarget,
    DecisionTarget,
    GroupFormat,
    Grouping,
    NumericTarget,
    OptionTarget,
    OutcomeFormat,
    Target,
    Task,
    check_objectives,
    find_groups,
    has_classes,
)
from .._config import Config, decision_flags
from .._objectives import SURROGATES
from .costs import costs_of
from .roles import find_columns
from .schema import Schema

MAX_GROUPS = 200
MAX_CLASSES = 500
_MAX_CLASS_CODES = 10
_HOW_TO_ADD = (
    "Add a second --target, a --fair column, or --split-errors.",
    "Add a --fair column, an --objective such as selection_rate, or --defer.",
)


def infer_task(schema: Schema, config: Config) -> Task:
    table = schema.table
    chooser = schema.roles.chooser
    targets = [_with_formats(schema, chooser)] if chooser else _infer_targets(schema, config)
    if decision_flags(config):
        targets = [_decision_target(schema, config, targets)]
    groupings = [_grouping(schema, each, config.min_group) for each in schema.roles.sensitive]
    weight = table.find(config.weight) if config.weight else None
    weight_format = schema.formats.get(weight or "")
    task = Task(
        targets=targets,
        objectives=[],
        groupings=groupings,
        weight_column=weight,
        weight_format=weight_format if isinstance(weight_format, NumberFormat) else None,
    )

    def find_targets(given: Sequence[str], flag: str) -> list[Target]:
        by_name = {target.name: target for target in targets}
        names = find_columns(table, given)
        for name in names:
            if name not in by_name:
                raise InputError(f"{flag} names {quote(name)}; the targets are {listing(by_name)}.")
        return [by_name[name] for name in names]

    objectives = [o for each in SURROGATES for o in each.requested(config, task, find_targets)]
    for metric in (objective.metric for objective in objectives):
        if not metric.kind.suits(target := task.target(metric.target)):
            unsuited = f"{metric.kind.name} does not suit {quote(target.name)}"
            raise InputError(f"{unsuited} ({describe_target(target)}). Name another target.")
    how_to_add = _HOW_TO_ADD[bool(decision_flags(config))]
    check_objectives(objectives, "Add a --maximize or a --minimize." if chooser else how_to_add)
    return Task.model_validate(dict(task) | {"objectives": objectives})


def _with_formats(schema: Schema, chooser: OptionTarget) -> Target:
    formats = {}
    for name in schema.roles.targets:
        inferred = schema.formats.get(name)
        own = dict(inferred) if isinstance(inferred, NumberFormat) else {}
        own |= {"missing": schema.roles.missing[name], "infinite": False}
        formats[name] = OutcomeFormat(**own)
    return chooser.model_copy(update={"formats": formats})


def _decision_target(schema: Schema, config: Config, targets: Sequence[Target]) -> DecisionTarget:
    flag = decision_flags(config)[0]
    target, *others = targets
    if others or not has_classes(target):
        found = f"there are {len(targets)}" if others else f"{quote(target.name)} is numeric"
        raise InputError(f"{flag} needs one target, with classes, and {found}.")
    if config.score and config.base:
        raise InputError("Give your model as --score or as --base, not both.")
    if (config.score or config.base) and not target.binary:
        raise InputError(
            f"{flag} needs two classes, and {quote(target.name)} has {len(target.classes)}."
        )
    if config.threshold:
        raise InputError(
            f"With {flag}, the costs set the threshold. In place of --threshold, give --cost "
            f"false_positive={target.threshold:g} --cost false_negative={1 - target.threshold:g}."
        )
    roles = schema.roles
    formats = {name: schema.number_format(name) for name in roles.cost_columns}
    return DecisionTarget(
        name=target.name,
        classes=target.classes,
        format=target.format,
        costs=costs_of(roles.costs, target, schema.table, formats) if roles.costs else None,
        defers=config.defer,
    )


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


def _infer_targets(schema: Schema, config: Config) -> list[Target]:
    """A numeric target has no centre or scale yet: those come from the training rows."""
    targets = [_infer(schema, name) for name in schema.roles.targets]
    binary = [each.name for each in targets if isinstance(each, ClassTarget) and each.binary]
    positives = _by_target(config.positive, binary, "--positive")
    thresholds = _by_target(config.threshold, binary, "--threshold")
    return [
        _with_choices(each, positives.get(each.name), thresholds.get(each.name))
        if isinstance(each, ClassTarget)
        else each
        for each in targets
    ]


def describe_target(target: Target) -> str:
    if not has_classes(target):
        return "target: numeric"
    if not target.binary:
        return f"target: {len(target.classes)} classes, {listing(target.classes, most=4)}"
    negative, positive = map(quote, target.classes)
    if isinstance(target, DecisionTarget):
        return f"target: {positive} (positive, which is what is selected) or {negative}"
    return f"target: {positive} (positive from probability {target.threshold:g}) or {negative}"


def _infer(schema: Schema, name: str) -> Target:
    format = schema.formats.get(name)
    # Among numbers or true and false, 1.0 is 1 and NA is no label, whatever the file declares.
    missing = schema.roles.missing[name]
    if format is None:
        counts = schema.count(schema.table, name).rows
    else:
        counts = count_categories(schema.table.cells(name), missing=missing).rows
    if len(counts) < 2:
        found = f"only the value {listing(counts)}" if counts else "no value"
        raise InputError(
            f"Target {quote(name)} holds {found}, so there is nothing to learn. "
            "Add rows with another value, or name another column."
        )
    if isinstance(format, DateFormat):
        raise InputError(f"Target {quote(name)} holds dates. Predict a number of days instead.")
    is_chosen = name in schema.roles.kinds
    if isinstance(format, NumberFormat) and (is_chosen or not _are_class_codes(counts)):
        return NumericTarget(name=name, format=format.model_copy(update={"infinite": False}))
    if len(counts) > MAX_CLASSES:
        raise TooLargeError(
            f"Target {quote(name)} has {len(counts):,} classes; the limit is {MAX_CLASSES}. "
            "Merge the rare ones, or use --numeric if these are quantities."
        )
    if isinstance(format, BooleanFormat) and len(counts) > 2:
        raise InputError(
            f"Target {quote(name)} looks like true or false, but holds {listing(counts)}. Use one "
            "spelling for each and leave unknown labels empty, or keep them all with --categorical."
        )
    return ClassTarget(name=name, classes=_ordered(counts), format=CategoryFormat(missing=missing))


def _are_class_codes(counts: Counter[str]) -> bool:
    """Two numbers, or 0, 1, 2, ... or 1, 2, 3, ... up to a few."""
    keys = set(map(category_key, counts))
    runs = ({str(code) for code in range(first, first + len(keys))} for first in (0, 1))
    return len(keys) == 2 or (len(keys) <= _MAX_CLASS_CODES and keys in runs)


def _ordered(counts: Counter[str]) -> list[str]:
    """In their natural order. Of two, the second is true, or the larger, or else the rarer."""
    for format in (BooleanFormat(), NumberFormat()):
        with suppress(ValueError):
            return sorted(counts, key=format.value_of)
    return list(counts) if len(counts) == 2 else sorted(counts, key=fold)


def _by_target(entries: Sequence[str], binary: Sequence[str], flag: str) -> dict[str, str]:
    """`TARGET=VALUE` is for that target. A bare value, which may be `<=50K`, is for all."""
    if entries and not binary:
        raise InputError(f"{flag} needs a target with two classes, and there is none.")
    named = {
        target: entry[len(target) + 1 :]
        for entry in entries
        for target in binary
        if entry.casefold().startswith(target.casefold() + "=")
    }
    prefixes = tuple(target.casefold() + "=" for target in binary)
    bare = [entry for entry in entries if not entry.casefold().startswith(prefixes)]
    if len(bare) > 1:
        raise InputError(f"{flag} is given as {listing(bare)}. Write each as TARGET=VALUE.")
    return {**(dict.fromkeys(binary, bare[0]) if bare else {}), **named}


def _with_choices(target: ClassTarget, positive: str | None, threshold: str | None) -> ClassTarget:
    classes = target.classes
    if positive is not None:
        position = Categories(values=classes, respelt=True).value_of(positive)
        if position not in (0, 1):
            raise InputError(
                f"Target {quote(target.name)} has no class {quote(positive)}. "
                + suggestion(positive, classes)
            )
        classes = classes if position else classes[::-1]
    probability = target.threshold if threshold is None else _probability(threshold)
    return ClassTarget(
        name=target.name, classes=classes, threshold=probability, format=target.format
    )


def _probability(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise InputError(
        f"--threshold is {quote(text)}; it takes P or TARGET=P, with P between 0 and 1."
    )
