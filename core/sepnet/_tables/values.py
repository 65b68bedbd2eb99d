"""Typed values as text, so that 39.0 is "39" whichever format held it."""

from collections.abc import Callable
from datetime import date, time
from decimal import Decimal

import numpy as np
import orjson
import polars as pl

from sepnet._cells import MISSING

EXACT = "\ufdd0"
"""Starts the text of a typed fraction: its 1.234 is never 1234, and says nothing of other cells.

Unicode reserves this code point for a program's internal use.
"""

PADDING = (
    " \t\n\r\v\f\0\x1a\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
    "\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"
)


def any_of(words: frozenset[str]) -> str:
    """A pattern for a cell that is one of `words`, in any case."""
    return f"(?i)^(?:{'|'.join(pl.escape_regex(word) for word in sorted(words))})$"


_MISSING = any_of(MISSING)


def trimmed(cells: pl.Series) -> pl.Series:
    """Cells without their padding, and null where they are missing."""
    cells = cells.str.strip_chars(PADDING)
    return cells.set(cells.str.contains(_MISSING).fill_null(False), None)


def amended(
    cells: pl.Series, chosen: pl.Series, change: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """Apply `change` to the chosen cells alone. Most cells need none, and then cost little."""
    rows = chosen.arg_true()
    return cells.clone().scatter(rows, change(cells.gather(rows))) if len(rows) else cells


def column_text(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype.is_float() or dtype.is_decimal():
        text = column.cast(pl.String).str.replace(r"\.0+$", "")
        return (EXACT + text).zip_with(text.str.contains(".", literal=True), text)
    if isinstance(dtype, pl.Datetime):
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series([value_text(value) for value in column.to_list()], dtype=pl.String)
    return column.cast(pl.String)


def value_text(value: object) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case bool() | np.bool_():
            return "true" if value else "false"
        case int() | date() | time():
            return str(value)
        case float() | Decimal() | np.floating():
            text = str(value).removesuffix(".0")
            return EXACT + text if "." in text else text
        case bytes():
            return value.decode(errors="backslashreplace")
        case list() | dict():
            try:
                return orjson.dumps(value, default=str).decode()
            except orjson.JSONEncodeError:
                return "[…]"
    return str(value)
