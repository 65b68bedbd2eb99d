"""A run's data as earlier releases prepared them, so that their checkpoints resume.

A checkpoint is found by the checksum of its data, and its weights suit only those very rows. So a
run that resumes offers these versions after its own, and carries on with the one that was saved.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

from sepnet._errors import InputError
from sepnet._inputs import FEATURES, DateColumn, NumericColumn, TableEncoder
from ._base_models import find_inputs
from ._config import Config, EarlierConfig
from ._modalities import Modality, ModuleModality, TabularModality
from ._run import checksum, reproducibly
from ._split import Subset
from ._targets import trainer_of


def earlier_tables(prepare: Callable[[Config], Modality], config: Config) -> list[Modality]:
    """A table as it was split before rows were clustered, the latest release first."""
    try:
        with reproducibly(config.seed):
            data = prepare(EarlierConfig(**config.model_dump(exclude_unset=True)))
    except InputError:  # then no earlier release trained on it
        return []
    if not isinstance(data, TabularModality):
        return [data]
    _without_log_odds(data)
    data.data_sha256 = _checksum_without_costs(data)
    if trainer_of(data.split.task.targets[0]).needs_base_models(data.split.task):
        data.notes.append(
            "An earlier sepnet began this run. Its base models are kept, and the rule on them is "
            "solved afresh."
        )
    return [data] if data.texts else [data, _without_calendar(data)]


def earlier_module(data: ModuleModality) -> Modality:
    """A user's network with the first release's checksum, which left out the training data."""
    earlier = copy(data)
    earlier.data_sha256 = data.scored_sha256
    earlier.notes = [
        "An earlier sepnet wrote this checkpoint, and recorded less about its data. Make sure "
        "that the training data have not changed."
    ]
    return earlier


def _checksum_without_costs(data: TabularModality) -> str:
    parts = (replace(rows, labels=replace(rows.labels, extras={})) for rows in data.rows.values())
    return checksum(parts, data.texts)


def _without_log_odds(data: TabularModality) -> None:
    """Encode a score as the releases did, whether or not that ties its probabilities."""
    columns = data.encoder.columns
    plain = [
        c.model_copy(update={"as_log_odds": False}) if isinstance(c, NumericColumn) else c
        for c in columns
    ]
    if plain != columns:
        data.encoder = TableEncoder(columns=plain)
        for part, rows in data.rows.items():
            data.rows[part] = replace(
                rows, inputs=data.encoder.encode(data.split.tables[part]).tensors
            )
        data.inputs = find_inputs(data.encoder, data.split, data.rows[Subset.TRAINING])


def _without_calendar(data: TabularModality) -> TabularModality:
    """A table as the first release encoded it, when a date had no hour, weekday or month."""
    columns = [
        each.model_copy(update={"parts": []}) if isinstance(each, DateColumn) else each
        for each in data.encoder.columns
    ]
    earlier = copy(data)
    earlier.encoder = TableEncoder(columns=columns)
    earlier.rows = {
        part: replace(rows, inputs={FEATURES: rows.inputs[FEATURES][:, : len(columns)].copy()})
        for part, rows in data.rows.items()
    }
    earlier.data_sha256 = checksum(earlier.rows.values())
    earlier.notes = [
        *data.notes,
        "An earlier sepnet began this run, so dates give it no hour, weekday or month.",
    ]
    return earlier
