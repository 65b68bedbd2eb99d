"""Data frames as grids. pandas is known by its attributes, so it need not be installed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from sepnet._cells.text import text_of
from sepnet._errors import InputError, quote
from sepnet._tables.grid import Chunk, Grid, check_width, column_of, no_rows, scalars


def frame_grid(frame: Any, source: str) -> Grid:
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
    if hasattr(values, "iloc"):
        values = values.astype(object).where(values.notna(), None)
    if getattr(dtype, "name", None) == "category":
        return pl.Series(map(text_of, values), dtype=pl.Categorical)
    return column_of([each.item() if isinstance(each, np.generic) else each for each in values])
