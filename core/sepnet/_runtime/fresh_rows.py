"""Labelled rows that a caller brings, as a table or as records."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sepnet._arrays import Floats
from sepnet._cells.columns import bad_cell
from sepnet._documents import Notice
from sepnet._inputs.records import cells_of
from sepnet._inputs.tensor_encoder import TensorEncoder
from sepnet._runtime.engine import Engine
from sepnet._tables import Table, as_table
from sepnet._task.labels import LabelledRows, Labels
from sepnet._task.targets import NumericTarget, Target


def read_labelled(data: Any, engine: Engine) -> tuple[LabelledRows, list[Notice]]:
    task = engine.task
    if not isinstance(data, list | tuple):
        data = as_table(data)
    inputs, warnings = engine.encode(data)
    if not isinstance(data, Table):
        columns = _columns(data, task.label_columns)
        if isinstance(engine.manifest.encoder, TensorEncoder):
            targets = {each.name: _labels(each, columns[each.name]) for each in task.targets}
            return LabelledRows(inputs, Labels(targets, {}, np.ones(len(data)))), warnings
        data = as_table(columns)
    labels, assumptions = task.read_labels(data)
    return LabelledRows(inputs, labels), warnings + assumptions


def _columns(records: Sequence[object], names: Sequence[str]) -> Mapping[str, Sequence[Any]]:
    rows = [cells_of(record, names, row) for row, record in enumerate(records)]
    return dict(zip(names, zip(*rows, strict=True), strict=True))


def _labels(target: Target, cells: Sequence[Any]) -> Floats:
    """A user's own network may have a tensor for a label, sent as nested lists."""
    labels: list[Floats] = []
    for row, cell in enumerate(cells):
        try:
            is_tensor = isinstance(target, NumericTarget) and isinstance(cell, list)
            labels.append(np.array(cell if is_tensor else target.reader.value_of(cell), np.float64))
            if labels[-1].shape != labels[0].shape or not labels[-1].size:
                raise ValueError("another shape")
        except (TypeError, ValueError):
            expected = f"{target.reader.expected}, in the same shape in every row"
            raise bad_cell(f"row {row}", target.name, cell, expected) from None
    return np.stack(labels)
