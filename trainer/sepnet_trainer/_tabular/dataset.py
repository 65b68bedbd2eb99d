"""From tables and a configuration to encoded, checked rows. Nothing here needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sepnet._arrays import Array
from sepnet._bundle.holdout import MAX_HOLDOUT_ROWS
from sepnet._inputs.columns import DateColumn
from sepnet._inputs.table_encoder import FEATURES, TableEncoder
from sepnet._tables import Table
from sepnet._task.labels import LabelledRows
from sepnet._task.task import Task
from sepnet._task.trivial import trivial_scores
from sepnet_trainer._config import Config
from sepnet_trainer._dataset.division import divide, told_of
from sepnet_trainer._dataset.roles import assign_roles
from sepnet_trainer._dataset.splits import HOLDOUT, TRAINING, VALIDATION
from sepnet_trainer._tabular.features import choose_features
from sepnet_trainer._tabular.leaks import find_leaks, find_proxies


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

    @property
    def parts(self) -> list[LabelledRows]:
        return [self.training, self.validation, self.holdout]

    def without_calendar(self) -> "Dataset":
        """As it was for a checkpoint from before dates had an hour, a weekday and a month."""
        columns = [
            each.model_copy(update={"parts": []}) if isinstance(each, DateColumn) else each
            for each in self.encoder.columns
        ]
        training, validation, holdout = (
            LabelledRows({FEATURES: rows.inputs[FEATURES][:, : len(columns)].copy()}, rows.labels)
            for rows in self.parts
        )
        note = "An earlier sepnet began this run, so dates give it no hour, weekday or month."
        return replace(
            self,
            encoder=TableEncoder(columns=columns),
            training=training,
            validation=validation,
            holdout=holdout,
            notes=[*self.notes, note],
        )


def prepare(table: Table, config: Config, given: Mapping[str, Table]) -> Dataset:
    """`given` holds the parts that have tables of their own."""
    roles = assign_roles(table, config)
    caps = dict.fromkeys((VALIDATION, HOLDOUT), MAX_HOLDOUT_ROWS)
    inputs = [name for name in table.names if name not in roles.not_inputs]
    division = divide(table, roles, config, given, caps, inputs)
    task, tables = division.task, division.tables
    encoder, verdicts, notes = choose_features(
        division.schema, division.labelled, division.is_training
    )
    rows = {}
    for part, labels in division.labels.items():
        tensors, warnings = encoder.encode_table(tables[part])
        rows[part] = LabelledRows(tensors, labels)
        if part in given:
            notes += told_of(given[part], [w for w in warnings if w["code"] == "ambiguous_value"])
    notes += find_leaks(rows[TRAINING], encoder, task)
    notes += find_proxies(rows[TRAINING], tables[TRAINING], encoder, task)
    return Dataset(
        task,
        encoder,
        training=rows[TRAINING],
        validation=rows[VALIDATION],
        holdout=rows[HOLDOUT],
        entities=division.entities,
        trivial=trivial_scores(task, rows[TRAINING].labels),
        verdicts=verdicts | division.verdicts,
        notes=division.notes + notes,
    )
