"""The ways in: a whole file, a file in batches, or a data frame."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .._errors import InputError, quote
from .cells import fold, in_seconds, text_of
from .dates import count_orders
from .files import read_grid
from .format import Order
from .grid import Chunk, Grid, check_width, column_of, joined, no_rows, note, scalars
from .source import ReadOptions, open_source
from .table import ColumnInfo, Layout, Table

_DEFAULTS = ReadOptions()
_OPENING_ROWS = 1_000


def read_table(source: Path | bytes, options: ReadOptions = _DEFAULTS) -> Table:
    """Read a file or a request body, in whichever format its content shows."""
    with open_source(source, options) as opened:
        return _whole(opened.name, opened.folder, read_grid(opened), options)


def read_batches(source: Path | bytes, options: ReadOptions, rows: int) -> Iterator[Table]:
    """The rows of `read_table` in bounded memory, at most `rows` at a time.

    The file is read twice, so that a malformed row or a late column is known before any output.
    """
    with open_source(source, options) as opened:
        grid = read_grid(opened)
        layout = _lay_out(opened.name, opened.folder, grid, options)
        for chunk in read_grid(opened).chunks:
            widened = Chunk(_widened(chunk, len(grid.names)), chunk.places)
            for start in range(0, len(chunk.places), rows):
                yield Table(layout, widened.part(slice(start, start + rows)))


def as_table(data: object) -> Table:
    """From a table, a path, a file's bytes, a polars or pandas data frame, or columns by name."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | PathLike | bytes):
        return read_table(data if isinstance(data, bytes) else Path(data))
    name = "the data frame"
    return _whole(name, Path(), _frame_grid(data, name), _DEFAULTS)


def _whole(name: str, folder: Path | None, grid: Grid, options: ReadOptions) -> Table:
    chunks = list(grid.chunks)
    layout = _lay_out(name, folder, replace(grid, chunks=chunks), options)
    pieces = zip(*(_widened(chunk, len(grid.names)) for chunk in chunks), strict=True)
    places = np.concatenate([chunk.places for chunk in chunks])
    return Table(layout, Chunk(list(map(joined, pieces)), places))


def _lay_out(source: str, folder: Path | None, grid: Grid, options: ReadOptions) -> Layout:
    """Read a grid to its end, and name its columns. One without a name or a value is dropped."""
    rows = 0
    filled: set[int] = set()
    orders: defaultdict[int, Counter[Order | None]] = defaultdict(Counter)
    opening: list[pl.Series] = []
    for chunk in grid.chunks:
        opening = opening or chunk.part(slice(_OPENING_ROWS)).columns
        rows += len(chunk.places)
        for position, cells in enumerate(chunk.columns):
            if text_of(grid.names[position]) or any(map(text_of, cells)):
                filled.add(position)
            orders[position] += count_orders(cells)
    headings = {position: text_of(grid.names[position]) for position in sorted(filled)}
    if not rows or not headings:
        raise no_rows(source)

    columns = {}
    notes = [*grid.notes]
    for position, name in _unique(headings).items():
        columns[name] = ColumnInfo(position, headings[position], orders[position])
        if headings[position] not in (name, ""):
            notes.append(
                note(f"A repeat of column {quote(headings[position])} is named {quote(name)}.")
            )
    return Layout(source, folder, columns, options, replace(grid, chunks=(), notes=notes), opening)


def _unique(headings: dict[int, str]) -> dict[int, str]:
    names = {position: name or f"column_{position + 1}" for position, name in headings.items()}
    taken = set(map(fold, names.values()))
    copies: dict[str, int] = {}
    for position, first in names.items():
        while first in copies and fold(names[position]) in taken:
            copies[first] += 1
            names[position] = f"{first}_{copies[first]}"
        copies.setdefault(first, 1)
        taken.add(fold(names[position]))
    return names


def _widened(chunk: Chunk, width: int) -> list[pl.Series]:
    """A chunk's columns, and empty ones for the names that came to light after it."""
    empty = pl.Series(dtype=pl.String).clear(len(chunk.places))
    return chunk.columns + [empty] * (width - len(chunk.columns))


def _frame_grid(frame: Any, source: str) -> Grid:
    if isinstance(frame, pl.DataFrame):
        frame = frame.to_dict()
    if not isinstance(frame, Mapping) and not (hasattr(frame, "iloc") and frame.ndim == 2):
        raise InputError(
            "A table must be a polars or pandas data frame, or a mapping of column names to "
            f"values, not {type(frame).__name__}."
        )
    names = [text_of(name) for name in frame]
    check_width(len(names), source)
    columns = [scalars(_column(name, values)) for name, values in frame.items()]
    if not columns:
        raise no_rows(source)
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(columns[0]):
            raise InputError(
                f"In {source}, column {quote(name)} has length {len(column):,} "
                f"and column {quote(names[0])} has length {len(columns[0]):,}."
            )
    return Grid(names, [Chunk(columns, 1 + np.arange(len(columns[0])))], "row", typed=True)


def _column(name: object, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    is_list = all(hasattr(values, method) for method in ("__len__", "__iter__"))
    if not is_list or isinstance(values, str | bytes | Mapping) or getattr(values, "ndim", 1) != 1:
        raise InputError(f"Column {quote(name)} must be a list of values, not {quote(values)}.")
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufmM":
        unit = f"{dtype.kind}8[us]" if dtype.kind in "mM" else None
        return pl.Series(np.asarray(values, unit))
    if getattr(dtype, "numpy_dtype", None) == np.float32:  # as objects, they would be doubles
        return pl.Series(values.to_numpy(np.float32, na_value=np.nan))
    if hasattr(values, "iloc"):
        values = values.astype(object).where(values.notna(), None)
    if getattr(dtype, "name", None) == "category":
        return pl.Series(map(text_of, values), dtype=pl.Categorical)
    return column_of([each if type(each) is str else _native(each) for each in values])


def _native(cell: object) -> object:
    if isinstance(cell, np.datetime64):
        cell = cell.astype("M8[us]")  # or nanoseconds would become an integer
    cell = in_seconds(cell)
    return cell.item() if isinstance(cell, np.generic) else cell
