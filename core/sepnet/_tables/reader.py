"""The ways in: a whole file, a file in batches, or a data frame."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from sepnet._tables.formats import read_grid
from sepnet._tables.frames import frame_grid
from sepnet._tables.grid import Chunk, Grid, no_rows
from sepnet._tables.layout import Layout, lay_out
from sepnet._tables.options import ReadOptions
from sepnet._tables.source import open_source
from sepnet._tables.survey import Survey
from sepnet._tables.table import Table

_DEFAULTS = ReadOptions()


def read_table(source: Path | bytes, options: ReadOptions = _DEFAULTS) -> Table:
    """Read a file or a request body, in whichever format its content shows."""
    with open_source(source, options) as opened:
        return _whole(opened.name, _folder_of(source), read_grid(opened), options)


def read_batches(
    source: Path | bytes, options: ReadOptions = _DEFAULTS, rows: int = 50_000
) -> Iterator[Table]:
    """The rows of `read_table` in bounded memory, at most `rows` at a time.

    The file is read twice, because its last line may be the one that shows what 1,234 means.
    """
    with open_source(source, options) as opened:
        grid = read_grid(opened)
        layout = _survey(opened.name, _folder_of(source), grid, options)
        for chunk in read_grid(opened).chunks:
            columns = _widened(chunk, len(grid.names))
            for start in range(0, len(chunk.places), rows):
                part = slice(start, start + rows)
                yield Table(layout, Chunk([cells[part] for cells in columns], chunk.places[part]))


def table_from_frame(frame: object) -> Table:
    """A table from a polars or pandas data frame, or from a mapping of names to values."""
    name = "the data frame"
    return _whole(name, Path(), frame_grid(frame, name), _DEFAULTS)


def as_table(data: object) -> Table:
    """A table from whatever a caller has: a table, a path, a file's bytes or a data frame."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | PathLike):
        return read_table(Path(data))
    return read_table(data) if isinstance(data, bytes) else table_from_frame(data)


def _folder_of(source: Path | bytes) -> Path | None:
    if isinstance(source, bytes):
        return None
    return source.parent if source.is_file() else Path()  # a pipe is in no folder


def _whole(name: str, folder: Path | None, grid: Grid, options: ReadOptions) -> Table:
    chunks = list(grid.chunks)
    layout = _survey(name, folder, replace(grid, chunks=chunks), options)
    pieces: Iterable[tuple[pl.Series, ...]] = zip(
        *(_widened(chunk, len(grid.names)) for chunk in chunks), strict=True
    )
    places = np.concatenate([chunk.places for chunk in chunks])
    return Table(layout, Chunk([pl.concat(column) for column in pieces], places))


def _survey(name: str, folder: Path | None, grid: Grid, options: ReadOptions) -> Layout:
    survey = Survey(options, grid.separator)
    rows = 0
    for chunk in grid.chunks:
        survey.add(chunk)
        rows += len(chunk.places)
    layout = lay_out(name, folder, grid, survey)
    if not rows or not layout.columns:
        raise no_rows(name)
    return layout


def _widened(chunk: Chunk, width: int) -> list[pl.Series]:
    """A chunk's columns, and empty ones for the names that came to light after it."""
    empty = pl.Series(dtype=pl.String).clear(len(chunk.places))
    return chunk.columns + [empty] * (width - len(chunk.columns))
