"""A table's task, and its labelled rows in three checked parts. No input is read yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from sepnet._arrays import Array
from sepnet._dependence import Outcomes
from sepnet._documents import Notice
from sepnet._errors import InputError, listing, quote
from sepnet._tables import Table, texts_of
from sepnet._task import (
    NO_GROUP,
    Labels,
    Task,
    UndefinedMetricError,
    trivial_scores,
    unscored_rows,
)
from .._config import Config, EarlierConfig
from .._dataset import Roles, Schema, infer_schema
from .._targets import infer_task, trainer_of
from . import subsets
from .dependence import Pictures, find_dependence
from .parts import Part, is_unseen, kept_apart
from .subsets import Subset

MIN_ROWS = 30
_SMALL_GROUP = 30  # held-out rows


@dataclass(frozen=True)
class Split:
    """A table's task, and its rows in three parts."""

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
    read_as: dict[str, str]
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
    """Split off the parts that are not `given`, each with no more rows than its cap.

    The schema covers the columns that the task reads, and the `inputs`.
    """
    is_earlier = isinstance(config, EarlierConfig)
    # Every seed holds out the same rows, so models compare, and none can be tried for luckier ones.
    rng = np.random.default_rng(config.seed if is_earlier else 0)
    _check_size(table, len(table), "row")
    schema = _infer_schema(table, roles, config, inputs)
    task = infer_task(schema, config)
    table = table.without_options()
    labels, _ = task.read_labels(table)
    _check_labels(task, labels, "row")
    trivial_scores(task, labels)
    notes = [*(note["message"] for note in table.notes), *roles.notes, *schema.notes]
    for name in (*roles.targets, *dict.fromkeys(chain(*roles.sensitive))):
        notes += schema.spelling_notes(name)
    notes += _unlabelled_notes(task, labels)
    notes += [note for t in task.targets for note in trainer_of(t).notes(t, task, table, labels)]
    counted = _has_label(task, labels)
    _check_size(table, int(counted.sum()), "labelled row")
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

    targets = [trainer_of(each).fitted(each, labels.take(is_training)) for each in task.targets]
    task = task.model_copy(update={"targets": targets})
    tables = {part: each.table for part, each in parts.items()}
    read = {part: _read_labels(part, each, task) for part, each in tables.items()}
    read[Subset.HOLDOUT] = read[Subset.HOLDOUT].in_clusters(parts[Subset.HOLDOUT].clusters)
    for each in given.values():
        own_labels, assumptions = task.read_labels(each)
        notes += notes_on(
            each, [*each.notes, *assumptions, *unscored_rows(task.targets, own_labels)]
        )
    notes += _small_group_notes(read[Subset.HOLDOUT])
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
        read_as={n: how for t in targets for n, how in trainer_of(t).read_as(t).items()},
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
        keeps_model=bool(config.score or config.onnx_base),
        draws=len(np.unique(clusters[has_label])) if may_grow else None,
        has_gap=bool(task.groupings),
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
    is_decided = any(each.is_decided for each in task.targets)
    return bool(task.groupings) or is_decided or task.trades_compute


def _is_readable(unlabelled: Table, schema: Schema) -> bool:
    """Rows without a label may be no cases at all, and then must not stop a run."""
    try:
        for name, format in schema.formats.items():
            unlabelled.read(name, format)
    except InputError:
        return False
    return True


def _outcomes(task: Task, parts: Sequence[Labels]) -> Outcomes:
    """The labels of the tables' rows in turn, as clustering compares them."""
    kinds = zip(*(each.outcomes(task.targets) for each in parts), strict=True)
    return Outcomes(*([*map(np.concatenate, zip(*kind, strict=True))] for kind in kinds))


def _without_input(schema: Schema, entity: str) -> Schema:
    """A new entity's name tells the model nothing, unless the name is the text that it reads."""
    roles = schema.roles
    if entity in (*roles.texts, *roles.not_inputs):
        return schema
    why = "the entity of the split (if the same ones recur, --categorical keeps it)"
    return replace(schema, roles=replace(roles, not_inputs=roles.not_inputs | {entity: why}))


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
    is_whole = has_label.all() or not roles.targets
    return infer_schema(table if is_whole else table.take(has_label), roles, names)


def _check_size(table: Table, count: int, unit: str) -> None:
    if count < MIN_ROWS:
        raise InputError(
            f"{table.source} has {count} {unit}{'' if count == 1 else 's'}, too few to train, "
            f"validate and test on. Give at least {MIN_ROWS}."
        )


def _check_labels(task: Task, labels: Labels, unit: str) -> None:
    for target in task.targets:
        trainer_of(target).check_labels(target, labels, unit)


def _has_label(task: Task, labels: Labels) -> Array:
    known = [labels.is_known(target) for target in task.targets]
    return np.asarray(np.any(known, axis=0) & (labels.weights > 0))


def _strata(task: Task, labels: Labels) -> Array:
    """Groups crossed with the classes that their rates are of, so that every part has each rate."""
    gapped = {each.metric.target for each in task.objectives if each.metric.grouping}
    classes = [target.name for target in task.targets if target.class_names]
    keys = [
        np.zeros(len(labels)),
        *(membership.index for membership in labels.groups.values()),
        *(key for each in task.targets for key in trainer_of(each).strata(each, labels)),
        *(
            np.nan_to_num(labels.targets[name], nan=-1)
            for name in classes
            if name in gapped | {classes[0]}
        ),
    ]
    return np.unique(np.stack(keys, axis=1), axis=0, return_inverse=True)[1].ravel()


def _read_labels(part: str, table: Table, task: Task) -> Labels:
    advice = "Add rows, pool small groups with --min-group, or split another way."
    if len(table) == 0:
        raise InputError(f"The split leaves no {part} rows. {advice}")
    labels, _ = task.read_labels(table)
    _check_labels(task, labels, f"{part} row")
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
