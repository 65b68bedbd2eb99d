"""A table's task, and its labelled rows in three checked parts. No input is read yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._dependence import Outcomes
from sepnet._documents import Notice
from sepnet._errors import InputError, listing, quote
from sepnet._reports import print_table
from sepnet._tables import Table, texts_of
from sepnet._task import (
    NO_GROUP,
    ClassTarget,
    Labels,
    NumericTarget,
    Task,
    UndefinedMetricError,
    is_decision,
    trivial_scores,
    unscored_rows,
)
from .._config import Config, EarlierConfig
from .._run import Run
from . import subsets
from .dependence import Pictures, find_dependence
from .parts import Part, is_unseen, kept_apart
from .roles import Roles
from .schema import Schema, infer_schema
from .subsets import Subset
from .task import describe_target, infer_task

MIN_ROWS = 30
_SMALL_GROUP = 30  # held-out rows


@dataclass(frozen=True)
class Split:
    schema: Schema
    task: Task
    labelled: Table
    """All of the table's rows that have a label."""
    is_training: Array
    """Which of those rows train."""
    unused: Table
    """The rows without a label that are not held out, where some are."""
    tables: dict[Subset, Table]
    labels: dict[Subset, Labels]
    entities: Array
    """For each training row, a random number that the rows of one cluster share."""
    is_unseen: Array
    """Which held-out rows have no row of their cluster in another part. All, but in a run that an
    earlier sepnet split."""
    dependence: str | None
    """What was found of rows that belong together, in words."""
    verdicts: dict[str, str]
    """What became of each target, in words."""
    notes: list[str]


def split_table(
    table: Table,
    roles: Roles,
    config: Config,
    given: Mapping[Subset, Table],
    caps: Mapping[Subset, int],
    inputs: Sequence[str] = (),
    pictures: Pictures | None = None,
) -> Split:
    """`caps` is the most rows to set aside for each part. Those not `given` are split off.

    The schema covers the columns that the task reads, and the `inputs`.
    """
    rng = np.random.default_rng(config.seed)
    _check_size(table, len(table), "row")
    schema = _infer_schema(table, roles, config, inputs)
    task = infer_task(schema, config)
    table = table.without_options()
    labels, _ = task.read_labels(table)
    _check_logged(task, labels, "row")
    trivial_scores(task, labels)
    notes = [*(note["message"] for note in table.notes), *roles.notes, *schema.notes]
    for name in (*roles.targets, *dict.fromkeys(chain(*roles.sensitive))):
        notes += schema.spelling_notes(name)
    notes += _unlabelled_notes(task, labels) + _sum_notes(table, task, labels)
    counted = _has_label(task, labels)
    _check_size(table, int(counted.sum()), "labelled row")
    is_earlier = isinstance(config, EarlierConfig)
    is_drawn = not (is_earlier or pictures or config.split_time or Subset.HOLDOUT in given)
    # A gap or a selection rate is of all the cases, and only the accepted may have a label.
    if is_drawn and _is_bounded(task) and _is_readable(table.take(~counted), schema):
        counted = labels.weights > 0
    table = table.take(counted)
    labels = labels.take(np.flatnonzero(counted))
    has_label = _has_label(task, labels)

    sources = [table, *given.values()]
    outcomes = _outcomes(task, [labels, *(task.read_labels(each)[0] for each in given.values())])
    dependence = find_dependence(sources, schema, config, outcomes, pictures)
    clusters = np.split(dependence.clusters, np.cumsum([*map(len, sources)])[:-1])
    if dependence.entity and not is_earlier:
        schema = _without_input(schema, dependence.entity)
    task = task.model_copy(
        update={"entity_column": dependence.entity, "independent_rows": config.independent_rows}
    )

    drawn = {part: cap for part, cap in caps.items() if part not in given}
    places, entities = _draw(table, schema, task, labels, config, drawn, clusters[0], rng)
    is_unused = ~has_label & (places < len(drawn))  # the held-out part is the last
    places[is_unused] = -1
    is_training = places == 0
    parts = {
        part: Part(table, clusters[0]).take(np.flatnonzero(places == at))
        for at, part in enumerate([Subset.TRAINING, *drawn])
    }
    parts |= zip(given, map(Part, given.values(), clusters[1:]), strict=True)
    for part in [*parts][1:]:
        parts[part] = parts[part].at_most(2 * caps[part], rng)
    if not is_earlier:
        parts, left_out = kept_apart(parts, dependence.entity)
        notes += left_out

    task = _standardised(task, labels.take(is_training))
    tables = {part: each.table for part, each in parts.items()}
    read = {part: _read_labels(part, each, task) for part, each in tables.items()}
    read[Subset.HOLDOUT] = read[Subset.HOLDOUT].in_clusters(parts[Subset.HOLDOUT].clusters)
    for each in given.values():
        own_labels, assumptions = task.read_labels(each)
        notes += notes_on(
            each, [*each.notes, *assumptions, *unscored_rows(task.targets, own_labels)]
        )
    notes += _small_group_notes(read[Subset.HOLDOUT])
    verdicts = {} if task.chooser else {each.name: describe_target(each) for each in task.targets}
    return Split(
        schema=schema,
        task=task,
        labelled=table.take(has_label),
        is_training=is_training[has_label],
        unused=table.take(is_unused),
        tables=tables,
        labels=read,
        entities=entities[is_training],
        is_unseen=is_unseen(parts, Subset.HOLDOUT),
        dependence=dependence.described(),
        verdicts=verdicts,
        notes=notes,
    )


def _draw(
    table: Table,
    schema: Schema,
    task: Task,
    labels: Labels,
    config: Config,
    caps: Mapping[Subset, int],
    clusters: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Each row's part, and a random number that the rows of one cluster share."""
    is_earlier = isinstance(config, EarlierConfig)
    clusters = np.arange(len(table)) if is_earlier else clusters
    has_label = _has_label(task, labels)
    # By time, every row that is held out makes the model staler.
    may_grow = _is_bounded(task) and not (is_earlier or config.split_time)
    shares = subsets.shares_of(
        caps,
        int(has_label.sum()),
        keeps_model=bool(config.score or config.base),
        draws=len(np.unique(clusters[has_label])) if may_grow else None,
    )
    entities = rng.permutation(len(table))[clusters]
    if config.split_time:
        times = subsets.times(schema, table, config.split_time)
        return subsets.split_in_order(times, shares), entities
    if config.split_entity and is_earlier:
        entities = subsets.shuffled_entities(schema, table, config.split_entity, rng)
        return subsets.split_in_order(entities, shares), entities
    return subsets.split_clusters(clusters, _strata(task, labels), shares, rng), entities


def _is_bounded(task: Task) -> bool:
    """Whether it is the kind of model that people put a bound on."""
    return bool(task.groupings) or any(map(is_decision, task.targets))


def _is_readable(unlabelled: Table, schema: Schema) -> bool:
    """Rows without a label may be no cases at all, and then must not stop a run."""
    try:
        for name, format in schema.formats.items():
            unlabelled.read(name, format)
    except InputError:
        return False
    return True


def _outcomes(task: Task, parts: Sequence[Labels]) -> Outcomes:
    """Of the tables' rows in turn."""
    kinds = zip(*(each.outcomes(task.targets) for each in parts), strict=True)
    return Outcomes(*([*map(np.concatenate, zip(*kind, strict=True))] for kind in kinds))


def _without_input(schema: Schema, entity: str) -> Schema:
    """A new entity's name tells the model nothing, unless the name is the text that it reads."""
    roles = schema.roles
    if entity in (*roles.texts, *roles.not_inputs):
        return schema
    why = "the entity of the split (if the same ones recur, --categorical keeps it)"
    return replace(schema, roles=replace(roles, not_inputs=roles.not_inputs | {entity: why}))


def introduce(run: Run, split: Split, verdicts: Mapping[str, str], notes: Sequence[str]) -> None:
    """Tell the user how the table was read. `verdicts` and `notes` are about the inputs."""
    print_table(run.console, ["column", "read as"], {**verdicts, **split.verdicts}.items())
    training, validation, holdout = (len(split.labels[part]) for part in Subset)
    run.say(
        f"\n{training:,} rows to train on, {validation:,} to validate on, {holdout:,} held out. "
        f"Objectives: {', '.join(split.task.names)}."
    )
    if split.dependence:
        run.say(split.dependence)
    for note in (*split.notes, *notes):
        run.say(f"Warning: {note}")
    run.say()


def centre_and_scale(values: Floats) -> tuple[float, float]:
    """The median, which one wild value cannot move, and the standard deviation."""
    known = values[np.isfinite(values)].clip(-1e150, 1e150)  # so that their squares are finite
    return (float(np.median(known)), float(known.std()) or 1.0) if len(known) else (0.0, 1.0)


def range_of(values: Floats) -> tuple[float, float] | None:
    known = values[np.isfinite(values)]
    return (float(known.min()), float(known.max())) if len(known) else None


def notes_on(table: Table, warnings: Sequence[Notice]) -> list[str]:
    """The notes on a table that was given beside the training one."""
    return [f"{table.source}: {each['message']}" for each in warnings]


def _infer_schema(table: Table, roles: Roles, config: Config, inputs: Sequence[str]) -> Schema:
    """Rows without any label are never trained on, so their cells decide nothing."""
    extras = [table.find(name) for name in (config.weight, config.split_time) if name]
    names = list(
        dict.fromkeys([*roles.targets, *extras, *roles.bands, *roles.cost_columns, *inputs])
    )
    has_label = np.any([texts_of(table.cells(name)) != "" for name in roles.targets], axis=0)
    return infer_schema(table if has_label.all() else table.take(has_label), roles, names)


def _check_size(table: Table, count: int, unit: str) -> None:
    if count < MIN_ROWS:
        raise InputError(
            f"{table.source} has {count} {unit}{'' if count == 1 else 's'}, too few to train, "
            f"validate and test on. Give at least {MIN_ROWS}."
        )


def _check_logged(task: Task, labels: Labels, unit: str) -> None:
    """An option cannot be chosen, or a choice be scored, by an outcome that is never known."""
    if chooser := task.chooser:
        is_empty = np.isnan(labels.targets[chooser.name][labels.weights > 0]).all(axis=0)
        for option, outcome in np.argwhere(is_empty):
            raise InputError(
                f"Column {quote(chooser.outcomes[outcome].columns[option])} is empty in every "
                f"{unit}. Log more of the option {quote(chooser.options[option])}, or leave it out."
            )


def _has_label(task: Task, labels: Labels) -> Array:
    known = [labels.is_known(target) for target in task.targets]
    return np.asarray(np.any(known, axis=0) & (labels.weights > 0))


def _strata(task: Task, labels: Labels) -> Array:
    """Groups crossed with the classes that their rates are of, so that every part has each rate."""
    gapped = {each.metric.target for each in task.objectives if each.metric.grouping}
    classes = [target.name for target in task.targets if isinstance(target, ClassTarget)]
    keys = [
        np.zeros(len(labels)),
        *(membership.index for membership in labels.groups.values()),
        *(
            np.nan_to_num(labels.targets[name], nan=-1)
            for name in classes
            if name in gapped | {classes[0]}
        ),
    ]
    return np.unique(np.stack(keys, axis=1), axis=0, return_inverse=True)[1].ravel()


def _standardised(task: Task, training: Labels) -> Task:
    targets = []
    for target in task.targets:
        if isinstance(target, NumericTarget):
            centre, scale = centre_and_scale(training.targets[target.name])
            target = target.model_copy(update={"centre": centre, "scale": scale})
        targets.append(target)
    return task.model_copy(update={"targets": targets})


def _read_labels(part: str, table: Table, task: Task) -> Labels:
    advice = "Add rows, pool small groups with --min-group, or split another way."
    if len(table) == 0:
        raise InputError(f"The split leaves no {part} rows. {advice}")
    labels, _ = task.read_labels(table)
    _check_logged(task, labels, f"{part} row")
    try:
        trivial_scores(task, labels)
    except UndefinedMetricError as fault:
        raise InputError(f"Among the {len(labels):,} {part} rows: {fault} {advice}") from None
    return labels


def _unlabelled_notes(task: Task, labels: Labels) -> list[str]:
    lacking = [
        *((each.name, ~labels.is_known(each), "do not train it") for each in task.targets),
        *((n, m.index == NO_GROUP, "count in no group") for n, m in labels.groups.items()),
    ]
    return [
        f"{rows.sum():,} of {len(labels):,} rows have no value for {quote(name)}, and {effect}."
        for name, rows, effect in lacking
        if rows.any()
    ]


def _sum_notes(table: Table, task: Task, labels: Labels) -> list[str]:
    """The reader knows a row of totals by its label, and this finds one that has none."""
    numeric = (each.name for each in task.targets if isinstance(each, NumericTarget))
    return [
        f"In {table.where(len(table) - 1)}, {quote(name)} is the sum of the rows above. If that "
        "is a row of totals, remove it."
        for name in numeric
        if np.isclose(labels.targets[name][-1], np.nansum(labels.targets[name][:-1]), 1e-4, 0)
    ]


def _small_group_notes(holdout: Labels) -> list[str]:
    notes = []
    for name, membership in holdout.groups.items():
        sizes = zip(membership.groups, membership.sizes(), strict=True)
        if small := [group for group, rows in sizes if rows < _SMALL_GROUP]:
            notes.append(
                f"In {quote(name)}, fewer than {_SMALL_GROUP} held-out rows belong to "
                f"{listing(small)}, so the gap is mostly noise. --min-group pools small groups, "
                "and --fair COLUMN:25,60 cuts a number into bands."
            )
    return notes
