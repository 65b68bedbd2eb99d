"""What every file format produces: names, and cells, a bounded number at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import chain, groupby
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .._documents import Notice
from .._errors import InputError, TooLargeError
from .cells import text_of
from .format import Mark
from .json_values import whole_characters

MAX_COLUMNS = 2_000
CHUNK_CELLS = 750_000

Row = tuple[int, list[Any]]
"""A line or row number, counted from 1, and the cells there."""

_DTYPES = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64, date: pl.Date}
_TICKS_A_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}


class Chunk(NamedTuple):
    """Consecutive rows, by column, and the number that each row has in its source."""

    columns: list[pl.Series]
    places: NDArray[np.int64]

    def part(self, rows: slice) -> "Chunk":
        return Chunk([cells[rows] for cells in self.columns], self.places[rows])

    def where(self, mask: pl.Series) -> "Chunk":
        return Chunk([cells.filter(mask) for cells in self.columns], self.places[mask.to_numpy()])

    def rows(self) -> Iterator[Row]:
        cells = zip(*(column.to_list() for column in self.columns), strict=True)
        return zip(self.places.tolist(), map(list, cells), strict=True)


@dataclass
class Grid:
    """A table as its source holds it. `names` and `notes` may grow until `chunks` runs out."""

    names: list[str]
    chunks: Iterable[Chunk]
    unit: str
    """What `places` counts: "line", "row" or "record"."""
    notes: list[Notice] = field(default_factory=list)
    typed: bool = False
    """Whether the format declares types, so that its text was meant as text."""
    separator: str | None = None
    local_decimal: Mark | None = None
    """The usual decimal mark, if the text is likely to be in a local format."""


def note(message: str) -> Notice:
    return Notice(code="table", message=message)


def check_width(width: int, source: str) -> None:
    if width > MAX_COLUMNS:
        raise TooLargeError(
            f"There are more than {MAX_COLUMNS:,} columns in {source}. Keep the ones you need."
        )


def no_rows(source: str) -> InputError:
    return InputError(
        f"There are no rows of data in {source}. A table needs column names, then a row for each "
        "record. If it is an export, export it again.",
        code="empty_table",
    )


def column_of(values: Sequence[object]) -> pl.Series:
    """Python's values as a column of their one type. Of several types, each keeps its own."""
    types = set(map(type, values)) - {type(None)}
    numbers: Any = values
    if types <= {int, float} and not all(
        abs(each) < 2**53 for each in numbers if type(each) is int
    ):
        return pl.Series(values, dtype=pl.Object)
    if types == {int, float}:
        types = {float}
    if types == {str}:
        texts: Any = values
        values = [each and whole_characters(each) for each in texts]
    if len(types) == 1 and (dtype := _DTYPES.get(types.pop())):
        return pl.Series(values, dtype=dtype, strict=False)
    return pl.Series(values, dtype=pl.Object)


def scalars(column: pl.Series) -> pl.Series:
    """A declared column in a type whose cells a format can read."""
    if isinstance(column.dtype, pl.Duration):
        # polars multiplies by a reciprocal, after which whole seconds are not always whole.
        seconds = column.to_physical().to_numpy() / _TICKS_A_SECOND[column.dtype.time_unit]
        return pl.Series(column.name, seconds, nan_to_null=True)
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        return pl.Series([text_of(value) for value in column.to_list()], dtype=pl.String)
    return column


def joined(pieces: Sequence[pl.Series]) -> pl.Series:
    if len({piece.dtype for piece in pieces}) == 1:
        return pl.concat(pieces)
    return column_of(list(chain.from_iterable(pieces)))


def chunks_of(rows: Iterable[Row]) -> Iterator[Chunk]:
    """Gather rows into chunks, each of rows that have one length."""
    # One flat list spares the garbage collector a list for every row.
    cells: list[Any] = []
    places: list[int] = []

    def chunk() -> Chunk:
        width = len(cells) // len(places)
        return Chunk([column_of(cells[at::width]) for at in range(width)], np.array(places))

    for place, row in rows:
        if len(cells) >= CHUNK_CELLS or len(cells) != len(places) * len(row):
            yield chunk()
            cells.clear()
            places.clear()
        cells += row
        places.append(place)
    if places:
        yield chunk()


def even_chunks(items: Iterable[Row | Chunk]) -> Iterator[Chunk]:
    """The chunks that `chunks_of` would give, from rows of one length, some already in chunks."""
    waiting: list[Chunk] = []
    for piece in _as_chunks(items):
        waiting.append(piece)
        size = math.ceil(CHUNK_CELLS / len(piece.columns))
        while sum(len(each.places) for each in waiting) >= size:
            whole = _stacked(waiting)
            yield whole.part(slice(size))
            waiting = [whole.part(slice(size, None))] if len(whole.places) > size else []
    if waiting:
        yield _stacked(waiting)


def _as_chunks(items: Iterable[Row | Chunk]) -> Iterator[Chunk]:
    for kind, run in groupby(items, type):
        if kind is Chunk:
            yield from cast(Iterable[Chunk], run)
        else:
            yield from chunks_of(cast(Iterable[Row], run))


def _stacked(chunks: Sequence[Chunk]) -> Chunk:
    pieces = zip(*(chunk.columns for chunk in chunks), strict=True)
    return Chunk([*map(joined, pieces)], np.concatenate([chunk.places for chunk in chunks]))
