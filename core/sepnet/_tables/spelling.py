"""How one column writes its values, and how to rewrite them in plain form."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from sepnet._errors import InputError, listing, quote
from sepnet._tables import dates, numbers
from sepnet._tables.values import EXACT

Locate = Callable[[int], str]
"""Says where a row of the column is."""


@dataclass(frozen=True)
class Text:
    def plain(self, cells: pl.Series, where: Locate) -> pl.Series:
        return cells


@dataclass(frozen=True)
class Numbers:
    decimal: str | None
    """None when nothing says which mark is the decimal one."""
    clash: tuple[str, ...]
    """Units that cannot share a column, such as "$" and "€"."""

    def plain(self, cells: pl.Series, where: Locate) -> pl.Series:
        if self.clash:
            odd = numbers.units(cells).is_in(self.clash[1:]) & numbers.kinds(cells).is_not_null()
            units = listing(unit or "none" for unit in self.clash)
            _refuse(cells, odd, where, f"and mixes units ({units}). Convert it to one unit.")
        if self.decimal is None:
            _refuse(
                cells,
                numbers.kinds(cells).is_in(numbers.DOUBTFUL),
                where,
                "whose mark may separate decimals or thousands. "
                "Name the decimal mark with --decimal . or --decimal ,",
            )
        return numbers.plain(cells, self.decimal or ".")


@dataclass(frozen=True)
class Dates:
    order: str | None
    """None when nothing says whether the day or the month comes first."""

    def plain(self, cells: pl.Series, where: Locate) -> pl.Series:
        if self.order is None:
            _refuse(
                cells,
                dates.kinds(cells).is_in(dates.DOUBTFUL),
                where,
                "which may start with the day or the month. "
                "Say which with --date-order dmy or --date-order mdy.",
            )
        return dates.plain(cells, self.order or "dmy")


Spelling = Text | Numbers | Dates


def _refuse(cells: pl.Series, faulty: pl.Series, where: Locate, reason: str) -> None:
    if faulty.any():
        row = faulty.arg_true()[0]
        value = quote(cells[row].removeprefix(EXACT))
        raise InputError(
            f"At {where(row)}, column {quote(cells.name)} has {value}, {reason}",
            code="ambiguous_value",
        )
