"""A run's data as earlier releases prepared them, so that their checkpoints resume.

A checkpoint is found by the checksum of its data, and its weights suit only those very rows. So a
run that resumes offers these versions after its own, and carries on with the one that was saved.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

from sepnet._errors import InputError
from sepnet._inputs import FEATURES, DateColumn, TableEncoder
from ._config import Config, EarlierConfig
from ._modalities import Modality, ModuleModality, TabularModality
from ._run import checksum, reproducibly


def earlier_tables(prepare: Callable[[Config], Modality], config: Config) -> list[Modality]:
    """A table as it was split before rows were clustered, the latest release first."""
    try:
        with reproducibly(config.seed):
            data = prepare(EarlierConfig(**config.model_dump(exclude_unset=True)))
    except InputError:  # then no earlier release trained on it
        return []
    if not isinstance(data, TabularModality):
        return [data]
    data.data_sha256 = _checksum_without_costs(data)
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
