"""Data frames as grids. pandas is known by its attributes, so it need not be installed."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

import numpy as np
import polars as pl

from sepnet._errors import InputError, quote
from sepnet._tables.grid import CHUNK_CELLS, Chunk, Grid, check_width, no_rows
from sepnet._tables.values import column_text, value_text


def frame_grid(frame: Any, source: str) -> Grid:
    if isinstance(frame, pl.DataFrame):
        frame = frame.to_dict()
    if not isinstance(frame, Mapping) and not (hasattr(frame, "iloc") and frame.ndim == 2):
        raise InputError(
            "A table must be a polars or pandas data frame, or a mapping of column names to "
            f"values, not {type(frame).__name__}."
        )
    names = [value_text(name) for name in frame]
    check_width(len(names), source)
    columns = [_text(name, values) for name, values in frame.items()]
    if not columns:
        raise no_rows(source)
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(columns[0]):
            raise InputError(
                f"In {source}, column {quote(name)} has length {len(column):,} "
                f"and column {quote(names[0])} has length {len(columns[0]):,}."
            )
    return Grid(names, _chunks(columns), unit="row")


def _text(name: object, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return column_text(values)
    if isinstance(values, str | bytes | Mapping) or not (
        isinstance(values, Iterable)
        and isinstance(values, Sized)
        and getattr(values, "ndim", 1) == 1
    ):
        raise InputError(f"Column {quote(name)} must be a list of values, not {quote(values)}.")
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return column_text(pl.Series(np.asarray(values)))
    return pl.Series([value_text(value) for value in values], dtype=pl.String)


def _chunks(columns: list[pl.Series]) -> Iterator[Chunk]:
    places = np.arange(1, len(columns[0]) + 1)
    rows = CHUNK_CELLS // len(columns)
    for start in range(0, len(places), rows):
        part = slice(start, start + rows)
        yield Chunk([column[part] for column in columns], places[part])
