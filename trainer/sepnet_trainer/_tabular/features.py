"""Choosing the input columns, and fitting their encoder on the training rows."""

import re
from typing import NamedTuple

import numpy as np

from sepnet._arrays import Floats
from sepnet._cells import BooleanFormat, CategoryFormat, DateFormat, NumberFormat
from sepnet._cells.dates import ORDERS
from sepnet._errors import InputError, listing, quote
from sepnet._inputs.calendar import PERIODS, calendar_feature
from sepnet._inputs.columns import (
    BooleanColumn,
    CategoricalColumn,
    Column,
    DateColumn,
    NumericColumn,
)
from sepnet._inputs.table_encoder import TableEncoder
from sepnet._tables import Table
from sepnet_trainer._dataset.division import centre_and_scale
from sepnet_trainer._dataset.schema import FEW, MAX_CATEGORIES, Schema

_SAMPLE = 20_000
_SERIAL_DATES = np.arange(32_874, 51_136)  # 1990 to 2039
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^index$)|[a-z]I[Dd]$")


class Features(NamedTuple):
    encoder: TableEncoder
    verdicts: dict[str, str]
    """What became of each of the table's columns, in words."""
    notes: list[str]


def choose_features(schema: Schema, table: Table, training: Table) -> Features:
    """All of `table` says which columns are useful. Centres and categories are `training`'s."""
    roles = schema.roles
    columns: list[Column] = []
    verdicts = {}
    notes = []
    for name in table.names:
        if name in roles.not_inputs:
            verdicts[name] = f"not an input: {roles.not_inputs[name]}"
            continue
        why = None if name in roles.kinds else _why_useless(schema, table, name)
        if why in (None, "constant"):
            notes += schema.spelling_notes(name)
        if why := why or _repeats(table, name):
            verdicts[name] = f"left out: {why}"
        elif column := _fit(schema, training, name):
            columns.append(column)
            verdicts[name] = _describe(column, schema, training)
            notes += _serial_date_notes(column, training)
        else:
            verdicts[name] = "left out: empty"
    if not columns:
        raise InputError(
            f"No column of {table.source} is left to predict from: each is a target, sensitive, "
            "constant, an identifier or free text. --numeric or --categorical keeps one."
        )
    return Features(TableEncoder(columns=columns), verdicts, notes)


def _why_useless(schema: Schema, table: Table, name: str) -> str | None:
    """The reason, if there is one, that a model could learn nothing general from the column."""
    format = schema.formats.get(name)
    if format is None:
        counts = schema.count(table, name).rows
        distinct, rows = len(counts), counts.total()
    else:
        values = _known(table.read(name, format).values)
        distinct, rows = len(np.unique(values)), len(values)
    if distinct == 1 and rows == len(table):
        return "constant"
    if distinct <= FEW or isinstance(format, DateFormat):
        return None
    if format is not None:
        if not np.isfinite(values).all() or (values % 1).any():
            return None
        is_counter = distinct == rows and np.ptp(values) < 2 * rows
        return "an identifier" if is_counter or _IDENTIFIER_NAME.search(name) else None
    words = np.mean([len(cell.split()) for cell, _ in counts.most_common(_SAMPLE)])
    if distinct > rows / 2:
        return "free text" if words > 3 else "an identifier"
    return "free text" if words > 10 else None


def _repeats(table: Table, name: str) -> str | None:
    """The reader calls the second `age` in a header `age_2`."""
    first, _, number = name.rpartition("_")
    if (
        number.isdecimal()
        and first in table.names
        and table.column(first).equals(table.column(name))
    ):
        return f"the same as {first}"
    return None


def _fit(schema: Schema, training: Table, name: str) -> Column | None:
    """None if the training rows hold no value."""
    format = schema.formats.get(name)
    if format is None:
        counts = schema.count(training, name)
        categories = list(counts.rows)[:MAX_CATEGORIES]
        spellings = [text for text, kept in counts.merged.items() if kept in categories]
        stored = CategoryFormat(
            missing=schema.roles.missing[name], spellings=spellings[:MAX_CATEGORIES]
        )
        column = CategoricalColumn(name=name, categories=categories, format=stored)
        return column if categories else None
    values = _known(training.read(name, format).values)
    if len(values) == 0:
        return None
    if isinstance(format, BooleanFormat):
        return BooleanColumn(name=name, format=format)
    if isinstance(format, NumberFormat):
        centre, scale = centre_and_scale(values)
        return NumericColumn(name=name, centre=centre, scale=scale, format=format)
    centre, scale = centre_and_scale(values / DateColumn.unit)
    parts = [part for part in PERIODS if np.ptp(calendar_feature(values, part))]
    return DateColumn(name=name, centre=centre, scale=scale, format=format, parts=parts)


def _describe(column: Column, schema: Schema, training: Table) -> str:
    details = []
    if isinstance(column, CategoricalColumn):
        found = len(schema.count(training, column.name).rows)
        kept = f"the {MAX_CATEGORIES} most common of " if found > MAX_CATEGORIES else ""
        details = [f"{kept}{found:,} values"]
    elif isinstance(column, NumericColumn):
        format = column.reader
        details = [
            "decimal comma" if format.decimal == "," else "",
            f"in {format.unit}" if format.unit else "",
            "with infinities" if format.infinite else "",
        ]
    elif isinstance(column, DateColumn):
        order = column.reader.order
        parts = f"with its {', '.join(column.parts)}" if column.parts else ""
        details = [ORDERS[order] if order else "", parts]
    if missing := column.reader.missing:
        details.append(f"{listing(missing)} missing")
    return ", ".join([column.kind, *filter(None, details)])


def _serial_date_notes(column: Column, training: Table) -> list[str]:
    if not isinstance(column, NumericColumn):
        return []
    values = _known(training.read(column.name, column.reader).values)
    if not np.isin(values, _SERIAL_DATES).all():
        return []
    return [
        f"Column {quote(column.name)} is read as numbers, though they may be a spreadsheet's "
        "serial numbers for dates. If they are, format the column as dates and save it again."
    ]


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]
