"""A table as training prepares it, with what the tests look at in one place."""

from types import SimpleNamespace

from sepnet_trainer._modalities.table import TabularModality
from sepnet_trainer._run import Reporter


def prepare(table, config, given):
    data = TabularModality(table, config, given, Reporter(quiet=True))
    training, validation, holdout = data.rows.values()
    return SimpleNamespace(
        task=data.split.task,
        encoder=data.encoder,
        training=training,
        validation=validation,
        holdout=holdout,
        parts=[training, validation, holdout],
        is_training=data.split.is_training,
        entities=data.split.entities,
        verdicts=data.read_as | data.split.read_as,
        notes=data.split.notes + data.notes,
    )
