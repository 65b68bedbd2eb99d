"""From tables and a configuration to encoded, checked rows. Nothing here needs torch."""

from dataclasses import dataclass

import numpy as np

from sepnet._arrays import Array
from sepnet._bundle.holdout import MAX_HOLDOUT_ROWS
from sepnet._errors import InputError, listing, quote
from sepnet._inputs.table_encoder import TableEncoder
from sepnet._tables import Table
from sepnet._task.groups import NO_GROUP
from sepnet._task.labels import LabelledRows, Labels
from sepnet._task.metrics import UndefinedMetricError
from sepnet._task.targets import ClassTarget, NumericTarget
from sepnet._task.task import Task
from sepnet._task.trivial import trivial_scores
from sepnet_trainer._config import Config
from sepnet_trainer._tabular import splits
from sepnet_trainer._tabular.features import centre_and_scale, choose_features
from sepnet_trainer._tabular.leaks import find_leaks
from sepnet_trainer._tabular.objectives import infer_task
from sepnet_trainer._tabular.roles import assign_roles
from sepnet_trainer._tabular.splits import HOLDOUT, TRAINING, VALIDATION
from sepnet_trainer._tabular.targets import describe_target

MIN_ROWS = 30
_SMALL_GROUP = 30  # held-out rows


@dataclass(frozen=True)
class Dataset:
    task: Task
    encoder: TableEncoder
    training: LabelledRows
    validation: LabelledRows
    holdout: LabelledRows
    entities: Array
    """For each training row, a random number that the rows of one entity share."""
    trivial: dict[str, float]
    verdicts: dict[str, str]
    """What became of each column, in words."""
    notes: list[str]


def prepare(table: Table, config: Config, validation: Table | None, test: Table | None) -> Dataset:
    rng = np.random.default_rng(config.seed)
    roles = assign_roles(table, config)
    _check_size(table, len(table), "row")
    task = infer_task(table, roles, config)
    labels = task.read_labels(table)
    trivial_scores(task, labels)
    notes = [*table.notes, *_unlabelled_notes(labels)]
    labelled = np.flatnonzero(_has_label(labels))
    _check_size(table, len(labelled), "labelled row")
    table, labels = table.take(labelled), labels.take(labelled)

    given = {part: t for part, t in ((VALIDATION, validation), (HOLDOUT, test)) if t is not None}
    drawn = [part for part in (VALIDATION, HOLDOUT) if part not in given]
    shares = splits.shares_of(drawn, len(table))
    entities = rng.permutation(len(table))
    if config.split_entity:
        entities = splits.shuffled_entities(table, config.split_entity, rng)
        places = splits.split_in_order(entities, shares)
    elif config.split_time:
        places = splits.split_in_order(splits.times(table, config.split_time), shares)
    else:
        places = splits.split_stratified(_strata(task, labels), shares, rng)
    tables = {part: table.take(places == i) for i, part in enumerate([TRAINING, *drawn])} | given

    encoder, verdicts = choose_features(table, tables[TRAINING], roles)
    task = _standardised(task, labels.take(places == 0))
    verdicts |= {target.name: describe_target(target) for target in task.targets}
    rows = {part: _encode(part, each, encoder, task, rng) for part, each in tables.items()}
    notes += [note for each in given.values() for note in each.notes]
    notes += find_leaks(rows[TRAINING], encoder, task) + _small_group_notes(rows[HOLDOUT].labels)
    return Dataset(
        task,
        encoder,
        training=rows[TRAINING],
        validation=rows[VALIDATION],
        holdout=rows[HOLDOUT],
        entities=entities[places == 0],
        trivial=trivial_scores(task, rows[TRAINING].labels),
        verdicts=verdicts,
        notes=notes,
    )


def _check_size(table: Table, count: int, unit: str) -> None:
    if count < MIN_ROWS:
        raise InputError(
            f"{table.source} has {count} {unit}{'' if count == 1 else 's'}, too few to train, "
            f"validate and test on. Give at least {MIN_ROWS}."
        )


def _has_label(labels: Labels) -> Array:
    known = [~np.isnan(values) for values in labels.targets.values()]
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
            target = NumericTarget(name=target.name, centre=centre, scale=scale)
        targets.append(target)
    return task.model_copy(update={"targets": targets})


def _encode(
    part: str, table: Table, encoder: TableEncoder, task: Task, rng: np.random.Generator
) -> LabelledRows:
    advice = "Add rows, pool small groups with --min-group, or split another way."
    if len(table) == 0:
        raise InputError(f"The split leaves no {part} rows. {advice}")
    if part != TRAINING and len(table) > 2 * MAX_HOLDOUT_ROWS:
        table = table.take(np.sort(rng.choice(len(table), 2 * MAX_HOLDOUT_ROWS, replace=False)))
    rows = LabelledRows(encoder.encode_table(table).tensors, task.read_labels(table))
    try:
        trivial_scores(task, rows.labels)
    except UndefinedMetricError as fault:
        raise InputError(f"Among the {len(rows):,} {part} rows: {fault} {advice}") from None
    return rows


def _unlabelled_notes(labels: Labels) -> list[str]:
    lacking = [
        *((n, np.isnan(values), "do not train it") for n, values in labels.targets.items()),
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
                f"{listing(small)}, so the gap is mostly noise. --min-group pools small groups."
            )
    return notes
