"""Inferring each column's format from all of its cells. Training and ranking do this once.

A doubtful value, such as 1,234 or 01/02/2024, is settled by the first of these that has an answer:
the rest of its column, the user's option, the other columns, and for numbers the separator.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NoReturn

import numpy as np
import polars as pl

from .._arrays import Floats
from .._errors import listing, quote
from .cells import MISSING_QUANTITY, category_key, text_of
from .columns import bad_cell, texts_of
from .dates import ORDERS, DateFormat, first_year_around, has_short_year
from .format import Mark, UnclearError
from .numbers import NumberFormat, Written, parse_number, reading_of, sign_of
from .table import Choice, Table, sole

_SAMPLE_ROWS = 2_000
# By the mark in doubt and the separator. Semicolons are too common with points to rule those out.
_USUAL_DECIMALS: dict[object, Mark | None] = {(",", ","): ".", (",", ";"): ",", (".", ";"): None}


@dataclass
class Profile:
    """What the cells of a column are, read as numbers. Missing ones are not counted."""

    numbers: int = 0
    zero_padded: int = 0
    others: Counter[str] = field(default_factory=Counter)
    marks: Counter[Mark | None] = field(default_factory=Counter)
    """The cells that show each decimal mark, and under None those that are in doubt."""
    doubts: set[Mark] = field(default_factory=set)
    units: Counter[str] = field(default_factory=Counter)


def profile(cells: pl.Series, missing: Sequence[str] = ()) -> Profile:
    found = Profile()
    absent = MISSING_QUANTITY.union(map(category_key, missing))
    for text, rows in _shapes(cells, keep=missing):
        if category_key(text) in absent:
            continue
        if (number := parse_number(text)) is None:
            found.others[text] += rows
            continue
        found.numbers += rows
        found.zero_padded += rows * bool(re.fullmatch("0[0-9]+", text))
        if number.doubt:
            found.doubts.add(number.doubt)
        if number.doubt or len(number.values) == 1:
            found.marks[sole(number.values)] += rows
        if all(number.values.values()):  # zero fits any unit
            found.units[sign_of(number.unit)] += rows
    return found


def sample(cells: pl.Series) -> pl.Series:
    return cells.gather_every(1 + len(cells) // _SAMPLE_ROWS)


class FormatInference:
    """`notes` says what it assumed. The columns in `codes` say nothing of the decimal mark."""

    def __init__(self, table: Table, codes: Collection[str] = ()) -> None:
        self._table = table
        self._codes = codes
        self._layout = table.layout
        self.notes: list[str] = []

    def number_format(self, name: str, missing: Sequence[str] = ()) -> NumberFormat:
        """Every cell of the column must be a number, or missing."""
        found = profile(self._table.cells(name), missing)
        draft = NumberFormat(
            missing=[*missing],
            decimal=self._decimal(name, found),
            unit=self._unit(name, found),
            infinite=True,
        )
        values = self._table.without_options().read(name, draft).values
        finite = np.abs(values[np.isfinite(values)])
        small = finite[finite < 1e12]  # larger ones hold no thousandths
        return NumberFormat(
            **draft.model_dump(include={"missing", "decimal", "unit"}),
            decimal_is_named=bool(draft.decimal) and draft.decimal == self._layout.options.decimal,
            magnitude=10.0 ** min(308, math.ceil(math.log10(finite.max(initial=1)))),
            thousandths=draft.decimal in found.doubts or bool((small.round(2) != small).any()),
            infinite=bool(np.isinf(values).any()),
            sizes=_sizes(finite[finite > 0]),
        )

    def date_format(self, name: str, missing: Sequence[str] = ()) -> DateFormat:
        orders = self._layout.columns[name].date_orders
        order = _proven(orders) or self._layout.options.date_order
        if not order and orders and (order := self._layout.date_order):
            self._note(name, f"dates are read {ORDERS[order]}, as others show; see --date-order")
        absent = set(map(category_key, missing))
        texts = texts_of(sample(self._table.cells(name)))
        dates = [text for text in texts if category_key(text) not in absent]
        mixed = bool(order and orders.keys() - {order, None})
        first_year = first_year_around(dates)
        format = DateFormat(missing=[*missing], order=order, mixed=mixed, first_year=first_year)
        if any(map(has_short_year, dates)):
            self._note(name, format.short_years)
        return format

    def _decimal(self, name: str, found: Profile) -> Mark | None:
        decimal = _proven(found.marks) or self._layout.options.decimal
        if self._table.cells(name).dtype.is_float():
            return "."  # as the same column would have in a CSV file, which gives the same bundle
        if decimal or not found.doubts:
            return decimal
        separator = self._layout.grid.separator
        doubt = sole(found.doubts)
        usual = _USUAL_DECIMALS.get((doubt, separator), "." if doubt == "." else None)
        decimal = sole(self._marks) if self._marks else usual
        if decimal is None:
            advice = "Name the decimal mark with --decimal . or --decimal ,"
            reason = f"whose mark may separate decimals or thousands. {advice}"
            self._refuse(name, lambda number: number.doubt is not None, reason)
        for doubt in sorted(found.doubts):
            # A decimal point in delimited text is what programs write, and is worth no remark.
            if not (doubt == decimal == "." and separator):
                self._note(name, reading_of(doubt, decimal))
        return decimal

    @cached_property
    def _marks(self) -> set[Mark]:
        """The decimal marks that some column of numbers shows."""
        names = (name for name in self._table.names if name not in self._codes)
        profiles = (profile(sample(self._table.cells(name))) for name in names)
        numeric = (each for each in profiles if each.numbers >= each.others.total())
        return {mark for each in numeric for mark in each.marks if mark}

    def _unit(self, name: str, found: Profile) -> str:
        # A bare amount among dollars is in dollars, but 15 among percentages may be 15 or 0.15.
        units = [unit for unit, _ in found.units.most_common() if unit or "%" in found.units]
        if len(units) > 1:
            reason = f"and mixes units ({listing(u or 'none' for u in units)}). Convert it to one."
            self._refuse(
                name, lambda n: sign_of(n.unit) in units[1:] and all(n.values.values()), reason
            )
        if units == ["%"]:
            self._note(name, "percentages are read as fractions: 15% is 0.15")
        return units[0] if units else ""

    def _note(self, name: str, reading: str) -> None:
        self.notes.append(f"In column {quote(name)}, {reading}.")

    def _refuse(self, name: str, is_at_fault: Callable[[Written], bool], reason: str) -> NoReturn:
        cells = self._table.cells(name)
        numbers = enumerate(parse_number(text_of(cell)) for cell in cells)
        row = next(row for row, number in numbers if number and is_at_fault(number))
        raise bad_cell(self._table.where(row), name, cells[row], "", UnclearError(reason))


def _sizes(sizes: Floats) -> tuple[float, float]:
    """Rounded, so that they give away no row's value."""
    if not len(sizes):
        return 0, 0
    return float(f"{sizes.min() / 2:.1e}"), float(f"{min(sizes.max(), 1e308) * 1.5:.1e}")


def _proven(counts: Counter[Choice | None]) -> Choice | None:
    """The one choice that a column shows, unless it is rare enough to be a typing slip."""
    choice = sole(counts)
    return choice if 10 * counts[choice] >= counts[None] else None


def _shapes(cells: pl.Series, keep: Sequence[str]) -> Iterable[tuple[str, int]]:
    """Each distinct text and its rows. Numbers that differ only in their digits count as one."""
    if cells.dtype.is_numeric():
        return [("1", int(cells.cast(pl.Float64).is_not_nan().sum()))]
    if cells.dtype == pl.Object:  # a typed fraction is in no doubt, and shows no mark
        cells = pl.Series([text_of(np.sign(c) if type(c) is float else c) for c in cells])
    texts = texts_of(cells).alias("text")
    is_bare = texts.str.contains(r"^-?[0-9]+(?:[.,][0-9]+)?$") & ~texts.is_in([*keep])
    shapes = texts.str.replace_all(r"[2-9]|\B0", "1").zip_with(is_bare, texts)
    return shapes.value_counts().sort("text").iter_rows()
