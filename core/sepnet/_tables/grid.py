"""What every format produces: names, and cells as text, a bounded number at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sepnet._errors import InputError, TooLargeError

MAX_COLUMNS = 2_000
CHUNK_CELLS = 750_000

Row = tuple[int, list[str]]
"""A line or row number, counted from 1, and the cells there."""


class Chunk(NamedTuple):
    """Consecutive rows, by column, and the number that each row has in its source."""

    columns: list[pl.Series]
    places: NDArray[np.int64]


@dataclass
class Grid:
    """A table as its source spells it. `names` and `notes` may grow until `chunks` runs out."""

    names: list[str]
    chunks: Iterable[Chunk]
    unit: str
    """What `places` counts: "line", "row" or "record"."""
    notes: list[str] = field(default_factory=list)
    separator: str | None = None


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


def chunks_of(rows: Iterable[Row]) -> Iterator[Chunk]:
    """Gather rows of one length into chunks."""
    # One flat list spares the garbage collector a list for every row.
    cells: list[str] = []
    places: list[int] = []
    for place, row in rows:
        cells += row
        places.append(place)
        if len(cells) >= CHUNK_CELLS:
            yield _chunk(cells, places)
            cells, places = [], []
    if places:
        yield _chunk(cells, places)


def _chunk(cells: Sequence[str], places: Sequence[int]) -> Chunk:
    flat = pl.Series(cells, dtype=pl.String)
    width = len(cells) // len(places)
    columns = [flat.gather_every(width, offset) for offset in range(width)]
    return Chunk(columns, np.array(places, dtype=np.int64))
