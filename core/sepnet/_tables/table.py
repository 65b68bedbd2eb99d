"""Rows of text under unique names, each of which knows where in its file it came from."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from numpy.typing import NDArray

from sepnet._cells import fold
from sepnet._errors import InputError, listing, quote, suggestion
from sepnet._tables.grid import Chunk
from sepnet._tables.layout import Layout
from sepnet._tables.values import EXACT, trimmed


class Table:
    """A file, or a batch of one. `notes` says what the reader skipped or assumed."""

    def __init__(self, layout: Layout, rows: Chunk) -> None:
        self.source, self.folder = layout.source, layout.folder
        self.names = list(layout.columns)
        self.notes = layout.notes
        self._layout = layout
        self._rows = rows
        self._plain: dict[str, pl.Series] = {}

    def __len__(self) -> int:
        return len(self._rows.places)

    def find(self, name: str) -> str:
        """The table's own spelling of a name, whatever its case and padding."""
        if name in self._layout.columns:
            return name
        matches = [known for known in self.names if fold(known) == fold(name)]
        if not matches:
            raise InputError(
                f"There is no column {quote(name)} in {self.source}. "
                + suggestion(name, self.names),
                code="missing_column",
            )
        if len(matches) > 1:
            raise InputError(
                f"In {self.source}, {quote(name)} could be any of {listing(matches)}. "
                "Rename all but one.",
                code="repeated_column",
            )
        return matches[0]

    def column(self, name: str) -> pl.Series:
        """Trimmed text, null where missing, with plain numbers and ISO 8601 dates.

        Ambiguous values are refused here and not on reading, so an unused column does no harm.
        """
        name = self.find(name)
        if name not in self._plain:
            cells = self._layout.columns[name].spelling.plain(self._cells(name), self.where)
            self._plain[name] = cells.str.strip_prefix(EXACT).alias(name)
        return self._plain[name]

    def require(self, names: Sequence[str]) -> None:
        """Check that each name stands for exactly one set of values."""
        wanted = dict.fromkeys(self.find(name) for name in names)
        others = {name: one for name, one in self._layout.columns.items() if name not in wanted}
        for name in wanted:
            for repeat, column in others.items():
                if column.heading == name:
                    self._check_same(name, repeat)

    def where(self, row: int) -> str:
        """Where a row, counted from 0, is in the source: "line 12 of train.csv"."""
        return f"{self._layout.unit} {self._rows.places[row]} of {self.source}"

    def take(self, rows: NDArray[Any]) -> "Table":
        """The rows at these indices, or under this mask."""
        indices = (
            pl.Series(rows).arg_true() if rows.dtype == bool else pl.Series(rows, dtype=pl.Int64)
        )
        columns = [column.gather(indices) for column in self._rows.columns]
        return Table(self._layout, Chunk(columns, self._rows.places[indices.to_numpy()]))

    def _cells(self, name: str) -> pl.Series:
        return trimmed(self._rows.columns[self._layout.columns[name].position]).alias(name)

    def _check_same(self, name: str, repeat: str) -> None:
        differences = self.column(name).ne_missing(self.column(repeat)).arg_true()
        if len(differences):
            raise InputError(
                f"Two columns are named {quote(name)}, and they differ at "
                f"{self.where(differences[0])}. Rename or remove one of them.",
                code="repeated_column",
            )
