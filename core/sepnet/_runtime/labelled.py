"""Reading a caller's own rows, with whatever labels they have."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Floats
from .._dependence import Traits, as_key, entity_keys, entity_names, names_entity, values_in
from .._documents import Notice
from .._errors import listing, nearest, quote
from .._inputs import Encoder, cells_of
from .._tables import Table, as_table, bad_cell, match_names, text_of
from .._task import LabelledRows, Labels, Target, Task


class EncodedRows(NamedTuple):
    """A caller's rows as they were read, before any graph has scored them."""

    rows: LabelledRows
    warnings: list[Notice]
    traits: Traits
    entities: Floats | None = None
    """A key for each row, if a column names its entity."""


def read_labelled(data: Any, encoder: Encoder, task: Task) -> EncodedRows:
    """From a list of records, or whatever `as_table` takes. A target may have no column at all."""
    if isinstance(data, EncodedRows):
        return data
    if not isinstance(data, list | tuple):
        data = as_table(data)
    inputs, warnings = encoder.encode(data)
    traits = encoder.traits(data, inputs)
    if isinstance(data, Table):
        table, names = data, data.names
    elif encoder.has_tensor_labels:
        cells = _columns(data, task.label_columns)
        targets = {each.name: _tensor_labels(each, cells[each.name]) for each in task.targets}
        labels = Labels(targets, {}, np.ones(len(data)))
        return EncodedRows(LabelledRows(inputs, labels), warnings, traits)
    else:
        names = [*{str(key): None for each in data if isinstance(each, Mapping) for key in each}]
        table = _label_table(data, names, task)
    unlabelled = _unlabelled(task, names)
    labels, assumptions = task.read_labels(table, unlabelled)
    warnings += assumptions + [_no_column(each, names) for each in unlabelled]
    traits = replace(traits, names=entity_names(table, task.entity_column))
    return EncodedRows(
        LabelledRows(inputs, labels), warnings, traits, _entities(table, encoder, task)
    )


def _unlabelled(task: Task, names: Sequence[str]) -> list[Target]:
    def has_column(target: Target) -> bool:
        return any(match_names([*target.label_formats], names).values())

    return [each for each in task.targets if each.has_labels and not has_column(each)]


def _no_column(target: Target, names: Sequence[str]) -> Notice:
    close = nearest(next(iter(target.label_formats)), names)
    message = (
        f"The rows have no column {listing(target.label_formats)}, so only the metrics that need "
        "no label are scored."
    )
    advice = f" Did you mean {quote(close)}?" if close else ""
    return Notice(code="no_labels", column=target.name, message=message + advice)


def _label_table(records: Sequence[Any], names: Sequence[str], task: Task) -> Table:
    """The records' labels, and whichever of their keys may name an entity."""
    lacking = {n for t in _unlabelled(task, names) for n in (*t.label_formats, *t.extra_columns)}
    columns = _columns(records, [name for name in task.label_columns if name not in lacking])
    wanted = [name for target in task.targets for name in target.optional_columns]
    optional = {task.entity_column, *chain(*match_names(wanted, names).values())}
    for name in names:
        if name not in columns and (name in optional or names_entity(name)):
            columns[name] = [text_of(each.get(name)) for each in records]
    return as_table(columns or {"row": [*range(len(records))]})


def _columns(records: Sequence[Any], names: Sequence[str]) -> dict[str, Sequence[Any]]:
    rows = [cells_of(record, names, row) for row, record in enumerate(records)] if names else []
    return dict(zip(names, zip(*rows, strict=True), strict=True))


def _entities(table: Table, encoder: Encoder, task: Task) -> Floats | None:
    """By the column that training split on, or else by one whose name and values say so."""
    if (
        task.entity_column
        and not np.isnan(known := values_in([table], task.entity_column)[0]).all()
    ):
        return entity_keys(known)
    if task.independent_rows:
        return None
    read = {*task.label_columns, *(each.name for each in encoder.signature())}
    for name in filter(names_entity, (name for name in table.names if name not in read)):
        key = as_key(values_in([table], name)[0])
        if key and key.is_fine:
            return key.keys
    return None


def _tensor_labels(target: Target, cells: Sequence[Any]) -> Floats:
    """A user's own network may have a tensor for a label, sent as nested lists."""
    labels: list[Floats] = []
    for row, cell in enumerate(cells):
        try:
            is_tensor = target.is_quantity and isinstance(cell, list)
            labels.append(np.array(cell if is_tensor else target.reader.value_of(cell), np.float64))
            if labels[-1].shape != labels[0].shape or not labels[-1].size:
                raise ValueError("another shape")
        except (TypeError, ValueError):
            expected = f"{target.reader.expected}, in the same shape in every row"
            raise bad_cell(f"row {row}", target.name, cell, expected, row=row) from None
    return np.stack(labels)
