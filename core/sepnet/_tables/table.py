"""Cells under unique names, each of which knows where in its file it came from."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl
from numpy.typing import NDArray

from .._errors import InputError, listing, quote, suggestion
from .cells import MISSING, fold
from .columns import Declared, Reading, bad_cell, read_column, texts_of
from .format import Dialect, Format, Mark, Order
from .grid import Chunk, Grid
from .numbers import shown_mark
from .source import ReadOptions

Choice = TypeVar("Choice")
_WORD_BREAKS = re.compile(r"[\s_.-]+")


def sole(choices: Iterable[Choice | None]) -> Choice | None:
    """The one choice that some evidence shows, if there is just one."""
    shown = set(choices) - {None}
    return shown.pop() if len(shown) == 1 else None


class ColumnInfo(NamedTuple):
    position: int
    heading: str
    """The name in the file, which may be empty, or shared with the column's repeats."""
    date_orders: Counter[Order | None]
    """The `count_orders` of all the file's rows."""


@dataclass(frozen=True)
class Layout:
    """What holds for every batch of a file."""

    source: str
    folder: Path | None
    """What paths in the table are relative to. None for bytes, which may be a stranger's."""
    columns: dict[str, ColumnInfo]
    options: ReadOptions
    grid: Grid
    opening: Sequence[pl.Series] = ()
    """The file's first cells, by position. They show each column's decimal mark."""

    def decimal(self, name: str) -> Mark | None:
        """The decimal mark that a column's numbers show."""
        position = self.columns[name].position
        return shown_mark(self.opening[position]) if position < len(self.opening) else None

    @cached_property
    def date_order(self) -> Order | None:
        """The order of the file's dates, if they all agree."""
        return sole(order for column in self.columns.values() for order in column.date_orders)


class Table:
    """A file, or a batch of one. `notes` says what the reader skipped or assumed."""

    def __init__(self, layout: Layout, rows: Chunk) -> None:
        self.layout = layout
        self.source = layout.source
        self.folder = layout.folder
        self.names = list(layout.columns)
        self.notes = layout.grid.notes
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows.places)

    def find(self, name: str) -> str:
        """The table's own spelling of a name."""
        return name if name in self.layout.columns else self._match([name])[0]

    def require(self, names: Sequence[str], repeated: Collection[str] = ()) -> list[str]:
        """`find` each name, and check that it stands for exactly one set of values.

        Those in `repeated` are known to share their heading, and stand for their place under it.
        """
        found = self._match(names)
        alone = [own for name, own in zip(names, found, strict=True) if name not in repeated]
        for other, column in self.layout.columns.items():
            if other != column.heading and other not in found and column.heading in alone:
                self._check_same(column.heading, other)
        return found

    def is_repeated(self, name: str) -> bool:
        """Whether another column has this one's heading, and other values."""
        heading = self.layout.columns[name].heading
        alike = (other for other, each in self.layout.columns.items() if each.heading == heading)
        others = (self.column(other) for other in alike if heading and other != name)
        return not all(other.equals(self.column(name)) for other in others)

    def with_empty(self, names: Sequence[str]) -> "Table":
        """This table, and an empty column for each of these names that it lacks."""
        absent = [name for name, found in match_names(names, self.names).items() if not found]
        if not absent:
            return self
        places = enumerate(absent, start=len(self._rows.columns))
        added = {name: ColumnInfo(position, name, Counter()) for position, name in places}
        empty = [pl.Series(dtype=pl.String).clear(len(self))] * len(absent)
        layout = replace(self.layout, columns=self.layout.columns | added)
        return Table(layout, Chunk(self._rows.columns + empty, self._rows.places))

    def cells(self, name: str) -> pl.Series:
        """A column as the file holds it."""
        name = self.find(name)
        return self._rows.columns[self.layout.columns[name].position].alias(name)

    def column(self, name: str) -> pl.Series:
        """A column as trimmed text, null where it is missing."""
        texts = texts_of(self.cells(name))
        return texts.set(texts.str.to_lowercase().is_in(list(MISSING)), None)

    def read(self, name: str, format: Format, called: str | None = None) -> Reading:
        """What each cell of a column means in a format. Messages use the name in `called`."""
        cells = self.cells(name)
        dialect = self._dialect(cells.name)
        return read_column(cells.alias(called or name), format, dialect, self.where)

    def check(self, name: str, is_valid: NDArray[Any], expected: str) -> None:
        """Refuse the first cell of a column that is not valid."""
        for row in (~is_valid).nonzero()[0][:1].tolist():
            raise bad_cell(self.where(row), name, self.cells(name)[row], expected, row=row)

    def declared(self, name: str) -> Declared:
        """What the file says that a column's words are."""
        dtype = self.cells(name).dtype
        if dtype in (pl.Categorical, pl.Enum):
            return "categories"
        return "text" if self.layout.grid.typed and dtype in (pl.String, pl.Object) else None

    def where(self, row: int) -> str:
        """Where a row, counted from 0, is in the source: "line 12 of train.csv"."""
        return f"{self.layout.grid.unit} {self._rows.places[row]} of {self.source}"

    def take(self, rows: NDArray[Any]) -> "Table":
        """The rows at these indices, or under this mask."""
        indices = rows.nonzero()[0] if rows.dtype == bool else rows.astype(int)
        columns = [column.gather(indices) for column in self._rows.columns]
        return Table(self.layout, Chunk(columns, self._rows.places[indices]))

    def without_options(self) -> "Table":
        """For formats that were inferred from this table, and so have weighed all that it shows."""
        grid = replace(self.layout.grid, local_decimal=None)
        return Table(replace(self.layout, options=ReadOptions(), grid=grid, opening=()), self._rows)

    def _match(self, names: Sequence[str]) -> list[str]:
        matches = match_names(names, self.names)
        for name, found in matches.items():
            if not found:
                raise InputError(
                    f"There is no column {quote(name)} in {self.source}. "
                    + suggestion(name, self.names),
                    code="missing_column",
                )
            if len(found) > 1:
                raise InputError(
                    f"In {self.source}, {quote(name)} could be any of {listing(found)}. "
                    "Rename all but one.",
                    code="repeated_column",
                )
        return [matches[name][0] for name in names]

    def _dialect(self, name: str) -> Dialect:
        layout = self.layout
        return Dialect(
            decimal=layout.options.decimal,
            date_order=layout.options.date_order,
            local_decimal=layout.grid.local_decimal,
            shown_order=sole(layout.columns[name].date_orders) or layout.date_order,
            shown_decimal=cache(lambda: layout.decimal(name)),
        )

    def _check_same(self, name: str, repeat: str) -> None:
        differences = self.column(name).ne_missing(self.column(repeat)).arg_true()
        if len(differences):
            raise InputError(
                f"Two columns are named {quote(name)}, and they differ at "
                f"{self.where(differences[0])}. Rename or remove one of them.",
                code="repeated_column",
            )


def match_names(wanted: Sequence[str], given: Iterable[str]) -> dict[str, list[str]]:
    """For each wanted name, the given ones that fit it best.

    That is the name itself, or else the name in another case, or else the name with other breaks
    between its words. A given name goes to the wanted one that it fits best, and to no other.
    """
    matches: dict[str, list[str]] = {name: [] for name in wanted}
    spare = list(given)
    numbered = _numbered_as_repeats(set(spare), matches)

    def folded(name: str) -> str:
        return fold(numbered.get(name, name))

    for key in (str, folded, lambda name: _WORD_BREAKS.sub("", folded(name))):
        open_names: dict[str, list[str]] = {}
        for name in (name for name, found in matches.items() if not found):
            open_names.setdefault(key(name), []).append(name)
        if not open_names:
            break
        for candidate in spare:
            if len(fitting := open_names.get(key(candidate), [])) == 1:
                matches[fitting[0]].append(candidate)
        taken = {name for found in matches.values() for name in found}
        spare = [name for name in spare if name not in taken]
    return matches


def _numbered_as_repeats(given: Collection[str], wanted: Collection[str]) -> dict[str, str]:
    """pandas calls the second `age` in a header `age.1`, so its `age.2` is not our `age_2`."""
    numbered = {}
    for heading in (name.removesuffix(".1") for name in given if name.endswith(".1")):
        if heading in given and not any(f"{heading}{mark}1" in wanted for mark in ("", *"_.- ")):
            copy = 1
            while (name := f"{heading}.{copy}") in given:
                copy += 1
                numbered[name] = f"{heading}_{copy}"
    return numbered
