"""Choosing the input columns, and fitting their encoder on the training rows."""

from collections.abc import Callable
from typing import NamedTuple

from sepnet import _cells
from sepnet._errors import InputError
from sepnet._inputs.categories import convert_column, count_categories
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
from sepnet_trainer._dataset.kinds import infer_kind, why_useless
from sepnet_trainer._dataset.roles import Roles

MAX_CATEGORIES = 250


class Features(NamedTuple):
    encoder: TableEncoder
    verdicts: dict[str, str]
    """What became of each of the table's columns, in words."""


def choose_features(table: Table, training: Table, roles: Roles) -> Features:
    """Types are read from all of `table`. What the encoder stores comes from `training` alone."""
    columns: list[Column] = []
    verdicts = {}
    for name in table.names:
        if name in roles.not_inputs:
            verdicts[name] = f"not an input: {roles.not_inputs[name]}"
            continue
        counts = count_categories(table, name)
        kind = roles.kinds.get(name) or infer_kind(table, name, counts)
        why = None if name in roles.kinds else why_useless(table, name, counts, kind)
        if training.column(name).count() == 0:
            why = "empty"
        if why := why or _repeats(table, name):
            verdicts[name] = f"left out: {why}"
            continue
        column, verdicts[name] = _FITTERS[kind](training, name)
        columns.append(column)
    if not columns:
        raise InputError(
            f"No column of {table.source} is left to predict from: each is a target, sensitive, "
            "constant, an identifier or free text. --numeric or --categorical keeps one."
        )
    return Features(TableEncoder(columns=columns), verdicts)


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


def _numeric(training: Table, name: str) -> tuple[Column, str]:
    centre, scale = centre_and_scale(
        convert_column(training, name, _cells.number, NumericColumn.expected)
    )
    return NumericColumn(name=name, centre=centre, scale=scale), "numeric"


def _date(training: Table, name: str) -> tuple[Column, str]:
    centre, scale = centre_and_scale(
        convert_column(training, name, _cells.days, DateColumn.expected)
    )
    return DateColumn(name=name, centre=centre, scale=scale), "date"


def _boolean(_: Table, name: str) -> tuple[Column, str]:
    return BooleanColumn(name=name), "boolean"


def _categorical(training: Table, name: str) -> tuple[Column, str]:
    found = list(count_categories(training, name))
    kept = f"the {MAX_CATEGORIES} most common of " if len(found) > MAX_CATEGORIES else ""
    column = CategoricalColumn(name=name, categories=found[:MAX_CATEGORIES])
    return column, f"categorical, {kept}{len(found):,} values"


_FITTERS: dict[str, Callable[[Table, str], tuple[Column, str]]] = {
    "numeric": _numeric,
    "date": _date,
    "boolean": _boolean,
    "categorical": _categorical,
}
