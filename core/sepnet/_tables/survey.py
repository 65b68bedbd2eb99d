"""Evidence from every cell of a file on how its columns write numbers and dates.

A doubtful value, such as 1,234 or 01/02/2024, is settled by the first of these that has an answer:
the rest of its column, the user's option, the other columns, and for numbers the separator.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sepnet._cells import MISSING_QUANTITY
from sepnet._errors import quote
from sepnet._tables import dates, numbers
from sepnet._tables.grid import Chunk
from sepnet._tables.options import ReadOptions
from sepnet._tables.spelling import Dates, Numbers, Spelling, Text
from sepnet._tables.values import any_of, trimmed

_NO_QUANTITY = any_of(MISSING_QUANTITY)


@dataclass
class Tally:
    """How many cells of a column are of each kind."""

    kinds: Counter[str] = field(default_factory=Counter)
    units: Counter[str] = field(default_factory=Counter)
    short_years: bool = False

    def seen(self, kinds: Iterable[str]) -> set[str]:
        return self.kinds.keys() & kinds

    def mostly(self, kinds: Iterable[str]) -> bool:
        count = sum(self.kinds[kind] for kind in kinds)
        return count > 0 and 2 * count >= self.kinds.total() - self.kinds["none"]

    def proof(self, choices: Sequence[str], doubts: Sequence[str]) -> str | None:
        """The one choice that the column shows, unless it is rare enough to be a typing slip."""
        choice = _only(self.seen(choices))
        doubtful = sum(self.kinds[doubt] for doubt in doubts)
        return choice if choice and 10 * self.kinds[choice] >= doubtful else None


class Survey:
    def __init__(self, options: ReadOptions, separator: str | None) -> None:
        self._options = options
        self._separator = separator
        self._tallies: defaultdict[int, Tally] = defaultdict(Tally)
        self.notes: list[str] = []

    def add(self, chunk: Chunk) -> None:
        for column, kind, unit, short_year, count in _classify(chunk).iter_rows():
            tally = self._tallies[column]
            tally.kinds[kind] += count
            if kind in numbers.KINDS and unit is not None:
                tally.units[unit] += count
            tally.short_years |= kind in dates.KINDS and short_year

    def is_empty(self, column: int) -> bool:
        return column not in self._tallies

    def spellings(self, names: dict[int, str]) -> list[Spelling]:
        """The verdict on each of these columns. What it assumes goes into `notes`."""
        mark, order = (
            self._shown(numbers.MARKS, numbers.KINDS),
            self._shown(dates.ORDERS, dates.KINDS),
        )
        spellings: list[Spelling] = []
        for column, name in names.items():
            tally = self._tallies.get(column, Tally())
            if tally.mostly(numbers.KINDS):
                spellings.append(self._numbers(tally, name, mark))
            elif tally.mostly(dates.KINDS):
                spellings.append(self._dates(tally, name, order))
            else:
                spellings.append(Text())
        return spellings

    def _shown(self, choices: Sequence[str], kinds: Sequence[str]) -> set[str]:
        """The choices that some column of these kinds proves."""
        tallies = [tally for tally in self._tallies.values() if tally.mostly(kinds)]
        return {choice for tally in tallies for choice in tally.seen(choices)}

    def _numbers(self, tally: Tally, name: str, in_file: set[str]) -> Numbers:
        decimal = tally.proof(numbers.MARKS, numbers.DOUBTFUL) or self._options.decimal
        if not decimal and (doubts := tally.seen(numbers.DOUBTFUL)):
            decimal = _only(in_file) if in_file else self._usual_decimal(doubts)
            if decimal and (decimal, doubts) != (".", {"1.234"}):
                self.notes.append(
                    f"The decimal mark in {quote(name)} is taken to be {quote(decimal)}; "
                    "see --decimal."
                )
        if "%" in tally.units:
            self.notes.append(f"Percentages in {quote(name)} are fractions: 15% is 0.15.")
        # A bare amount among dollars is in dollars, but 15 among percentages may be 15 or 0.15.
        units = tuple(unit for unit, _ in tally.units.most_common() if unit or "%" in tally.units)
        return Numbers(decimal, clash=units if len(units) > 1 else ())

    def _usual_decimal(self, doubts: set[str]) -> str | None:
        """What the separator suggests. Semicolons are too common with points to rule them out."""
        if doubts == {"1.234"}:
            return None if self._separator == ";" else "."
        if doubts == {"1,234"}:
            return {",": ".", ";": ","}.get(self._separator or "")
        return None

    def _dates(self, tally: Tally, name: str, in_file: set[str]) -> Dates:
        if tally.short_years:
            start = dates.CENTURY_START
            self.notes.append(f"Two-digit years in {quote(name)} are {start} to {start + 99}.")
        order = tally.proof(dates.ORDERS, dates.DOUBTFUL) or self._options.date_order
        return Dates(order or _only(in_file))


def _only(choices: set[str]) -> str | None:
    return next(iter(choices)) if len(choices) == 1 else None


def _classify(chunk: Chunk) -> pl.DataFrame:
    """Count the cells of each column by kind. All columns go at once: there may be thousands."""
    column = np.repeat(np.arange(len(chunk.columns), dtype=np.int16), len(chunk.places))
    stacked = pl.DataFrame({"column": column, "cell": pl.concat(chunk.columns)})
    distinct = stacked.group_by("column", "cell").len()
    distinct = distinct.with_columns(cell=numbers.stand_ins(distinct["cell"]))
    distinct = distinct.group_by("column", "cell").sum()
    distinct = distinct.with_columns(trimmed(distinct["cell"])).drop_nulls()
    cells = distinct["cell"]
    traits = distinct.with_columns(
        kind=pl.when(cells.str.contains(_NO_QUANTITY))
        .then(pl.lit("none"))
        .otherwise(pl.coalesce(numbers.kinds(cells), dates.kinds(cells), pl.lit("text"))),
        unit=numbers.units(cells),
        short_year=cells.str.contains(dates.SHORT_YEAR),
    )
    keys = ["column", "kind", "unit", "short_year"]
    return traits.group_by(keys).agg(pl.sum("len")).sort(keys)
