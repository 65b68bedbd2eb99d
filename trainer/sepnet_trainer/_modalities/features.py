"""Choosing a table's input columns, and fitting their encoder."""

import re
import shlex
from collections import Counter
from typing import NamedTuple

import numpy as np

from sepnet._arrays import Floats
from sepnet._errors import InputError, listing, quote
from sepnet._inputs import (
    PERIODS,
    BooleanColumn,
    CategoricalColumn,
    Column,
    DateColumn,
    NumericColumn,
    TableEncoder,
    calendar_feature,
)
from sepnet._tables import (
    ORDERS,
    BooleanFormat,
    CategoryFormat,
    Counts,
    DateFormat,
    NumberFormat,
    Table,
)
from .._dataset import (
    FEW,
    MAX_CATEGORIES,
    ValueFormat,
    centre_and_scale,
    range_of,
)
from .._split import IDENTIFIER_NAME, Split

_SAMPLE = 20_000
_TOLD_APART = 0.99
_SERIAL_DATES = np.arange(32_874, 51_136)  # 1990 to 2039
_PROSE = "free text"
_UNREADABLE = "numbers or dates in an unknown format"
_MEASUREMENT = re.compile(r"\W?\d+[.,: ].{0,20}|\W?\d+ ?[^\W\d_]{1,3}|\d.{5,10} \d\d?:\d\d.{0,20}")
# In Thai, Japanese and Chinese, which have no spaces, two characters count as a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{2}|\S+")


class Features(NamedTuple):
    """The encoder of a table's useful columns, and what the user is told of the choice."""

    encoder: TableEncoder
    read_as: dict[str, str]
    """What became of each of the table's columns, in words."""
    notes: list[str]


def choose_features(split: Split) -> Features:
    """All rows say which columns are useful. Only the training rows give centres and categories."""
    schema = split.schema
    roles = schema.roles
    table = split.labelled
    training = table.take(split.is_training)
    columns: list[Column] = []
    read_as = {}
    notes = []
    for name in table.names:
        if name in roles.not_inputs:
            read_as[name] = f"not an input: {roles.not_inputs[name]}"
            continue
        if name in (*roles.texts, *roles.base_texts):
            continue
        seen = 0
        if format := schema.formats.get(name):
            values = table.read(name, format).values
            why = _why_values_are_useless(name, format, values)
            column = _fit_values(name, format, _known(values[split.is_training]))
            if name == roles.score and column and _ties_probabilities(column, _known(values)):
                column = column.model_copy(update={"as_log_odds": True})
            notes += _serial_date_notes(name, _known(values))
        else:
            why = _why_categories_are_useless(schema.count(table, name).rows, len(table))
            counts = schema.count(training, name)
            column = _fit_categories(
                name, counts, roles.missing[name], strict=_is_of_one_type(table, name)
            )
            seen = len(counts.rows)
        if why in (None, "constant") or name in roles.kinds:
            notes += schema.spelling_notes(name)
        why = (None if name in roles.kinds else why) or _repeats(table, name)
        if why or column is None:
            read_as[name] = f"left out: {why or 'empty'}"
            if why == _UNREADABLE:
                notes.append(
                    f"Column {quote(name)} is left out, because values such as "
                    f"{quote(table.column(name).drop_nulls()[0])} cannot be read as numbers or "
                    "dates. Write them without a unit, or as 2024-03-31 14:05."
                )
            elif why == _PROSE and not roles.has_base:
                flag = f"--text {shlex.quote(name)}"
                notes.append(
                    f"Column {quote(name)} looks like prose, and is left out. {flag} reads it."
                )
        else:
            columns.append(_in_its_place(column, table))
            read_as[name] = _describe(column, seen)
    if not (columns or roles.texts or roles.has_base):
        raise InputError(
            f"No column of {table.source} is left to predict from: each is a target, sensitive, "
            "constant, an identifier or free text. --text, --numeric or --categorical keeps one."
        )
    return Features(TableEncoder(columns=columns), read_as, notes)


def _why_values_are_useless(name: str, format: ValueFormat, values: Floats) -> str | None:
    """The reason, if there is one, that a model could learn nothing general from the column."""
    known = _known(values)
    distinct = len(np.unique(known))
    if distinct == 1 and len(known) == len(values):
        return "constant"
    if distinct <= FEW or isinstance(format, DateFormat):
        return None
    if not np.isfinite(known).all() or (known % 1).any():
        return None
    is_counter = distinct == len(known) and np.ptp(known) < 2 * len(known)
    return "an identifier" if is_counter or IDENTIFIER_NAME.search(name) else None


def _why_categories_are_useless(counts: Counter[str], rows: int) -> str | None:
    if len(counts) <= FEW:
        return "constant" if [*counts.values()] == [rows] else None
    words = np.mean([len(_WORD.findall(cell)) for cell, _ in counts.most_common(_SAMPLE)])
    if len(counts) > counts.total() / 2:
        if all(_MEASUREMENT.fullmatch(cell) for cell, _ in counts.most_common(FEW)):
            return _UNREADABLE
        return _PROSE if words > 3 else "an identifier"
    return _PROSE if words > 10 else None


def _ties_probabilities(column: Column, values: Floats) -> bool:
    """Whether these are probabilities, but for a few codes, of which a float32 would tie many."""
    distinct = np.unique(values)
    kept = np.unique(np.float32((distinct - column.centre) / column.scale))
    is_probability = np.sum((distinct < 0) | (distinct > 1)) <= FEW
    return bool(is_probability and len(kept) < _TOLD_APART * len(distinct))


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


def _in_its_place(column: Column, table: Table) -> Column:
    """Jira, for one, writes a field of several values as several columns under one heading."""
    if not table.is_repeated(column.name):
        return column
    is_first = table.layout.columns[column.name].heading == column.name
    is_optional = not is_first and table.column(column.name).has_nulls()
    return column.model_copy(update={"is_repeated": True, "is_optional": is_optional})


def _is_of_one_type(table: Table, name: str) -> bool:
    """If not, as in a workbook's 7 beside "007", its own cells may fit several categories."""
    cells = table.cells(name)
    return not cells.dtype.is_object() or len({type(each) for each in cells} - {type(None)}) == 1


def _fit_categories(name: str, counts: Counts, missing: list[str], strict: bool) -> Column | None:
    categories = list(counts.rows)[:MAX_CATEGORIES]
    spellings = [text for text, kept in counts.merged.items() if kept in categories]
    format = CategoryFormat(missing=missing, spellings=spellings[:MAX_CATEGORIES], strict=strict)
    return (
        CategoricalColumn(name=name, categories=categories, format=format) if categories else None
    )


def _fit_values(name: str, format: ValueFormat, values: Floats) -> Column | None:
    if len(values) == 0:
        return None
    if isinstance(format, BooleanFormat):
        return BooleanColumn(name=name, format=format)
    if isinstance(format, NumberFormat):
        centre, scale = centre_and_scale(values)
        seen = range_of(values)
        return NumericColumn(name=name, centre=centre, scale=scale, format=format, seen=seen)
    centre, scale = centre_and_scale(values / DateColumn.unit)
    parts = [part for part in PERIODS if np.ptp(calendar_feature(values, part))]
    return DateColumn(name=name, centre=centre, scale=scale, format=format, parts=parts)


def _describe(column: Column, seen: int) -> str:
    """`seen` counts the categories in the training rows, of which the column may keep fewer."""
    details = []
    if isinstance(column, CategoricalColumn):
        kept = f"the {MAX_CATEGORIES} most common of " if seen > MAX_CATEGORIES else ""
        details = [f"{kept}{seen:,} values"]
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


def _serial_date_notes(name: str, values: Floats) -> list[str]:
    if len(values) == 0 or not np.isin(values, _SERIAL_DATES).all():
        return []
    return [
        f"Column {quote(name)} is read as numbers, though they may be a spreadsheet's "
        "serial numbers for dates. If they are, format the column as dates and save it again."
    ]


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]
