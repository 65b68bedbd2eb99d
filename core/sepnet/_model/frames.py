"""Predictions as a data frame of the caller's own kind."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from .._arrays import Array, Tensors
from .._documents import Explanation, Notice
from .._errors import SepnetWarning, WrongTypeError
from .._tables import text_of


def check_frame(frame: Any) -> None:
    if not (isinstance(frame, pl.DataFrame) or (hasattr(frame, "iloc") and frame.ndim == 2)):
        raise WrongTypeError.of("`frame`", frame, "a pandas or polars data frame")


def frame_like(frame: Any, columns: Tensors, notices: Sequence[Notice]) -> Any:
    """A frame has no place for warnings, so they are raised as Python's."""
    for each in notices:
        # The caller can see its own empty cells, but may not know of a column that is all empty.
        if each["code"] != "missing_value" or len(each["rows"]) == len(frame):
            count = f" ({len(each['rows']):,} of {len(frame):,} rows)" if "rows" in each else ""
            warnings.warn(each["message"] + count, SepnetWarning, stacklevel=3)
    if isinstance(frame, pl.DataFrame):
        return pl.DataFrame([_polars(name, values) for name, values in columns.items()])
    import pandas as pd

    def series(values: Array) -> Any:
        is_text = values.dtype == object
        # Arrow takes a cell of one axis as an array, and one of more only as lists.
        cells = values if values.ndim == 1 else [*values] if values.ndim == 2 else values.tolist()
        return pd.Series(
            cells, frame.index, "string" if is_text else None if values.ndim == 1 else object
        )

    return pd.DataFrame({name: series(values) for name, values in columns.items()}, frame.index)


def _polars(name: str, values: Array) -> pl.Series:
    if values.dtype == object:
        return pl.Series(name, values.tolist(), pl.String)
    return pl.Series(name, values, nan_to_null=values.ndim == 1)


def reason_columns(rows: Sequence[Mapping[str, Explanation]], target: str, count: int) -> Tensors:
    """Three for each rank, which may be empty, and then the shortfall, fairness and text."""
    columns: Tensors = {}
    for rank in range(count):
        found = [own[rank] if rank < len(own := row[target]["reasons"]) else None for row in rows]
        prefix = f"{target}.reason.{rank + 1}"
        columns[f"{prefix}.column"] = np.array([e and e["column"] for e in found], object)
        columns[f"{prefix}.value"] = np.array([e and text_of(e["value"]) for e in found], object)
        columns[f"{prefix}.effect"] = np.array([e["effect"] if e else np.nan for e in found], float)
    if count:
        explained = [row[target]["explained"] for row in rows]
        for part in ("shortfall", "fairness"):
            columns[f"{target}.{part}"] = np.array([e.get(part, np.nan) for e in explained], float)
        lines = [e["text"].replace("\n- ", " ").replace("\n", " ") for e in explained]
        columns[f"{target}.explanation"] = np.array(lines, object)
    return columns
