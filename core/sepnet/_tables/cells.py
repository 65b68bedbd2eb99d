"""A cell as text, and the differences in text that people do not mean."""

import math
import re
import unicodedata
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import orjson
import polars as pl

from .json_values import whole_characters

PADDING = (
    " \t\n\r\v\f\0\x1a\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
    "\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"
)

MISSING_MARKS = frozenset({"", "?", "n/a", "n.a.", "n.a", "#n/a", "<na>", "\\n"})
"""Folded spellings of "no value" that are nobody's name."""

MISSING = MISSING_MARKS | {"na", "nan", "nat", "null"}
"""With those that may be: NA is also North America."""

MISSING_QUANTITY = MISSING | {
    *("none", "nil", "missing", "unknown", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"),
}
"""The same among numbers and dates. Elsewhere "none" or "unknown" can be a real category."""

TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}

# Not 1,000, whose comma may separate thousands.
_FRACTION = re.compile(r"(-?[0-9]+)(?:\.|,(?![0-9]{3}$))([0-9]+)")
_FULL_STOP = re.compile(r"[a-z0-9]\.")


def text_of(cell: object) -> str:
    """Text without its padding, or a typed value as a file would hold it: 39.0 is "39"."""
    match cell:
        case str():
            return (cell if cell.isascii() else whole_characters(cell)).strip(PADDING)
        case None:
            return ""
        case bool() | np.bool_():
            return "true" if cell else "false"
        case float() | np.floating() | Decimal():
            return "" if cell != cell else str(cell).removesuffix(".0")
        case datetime():
            return str(cell).removesuffix(" 00:00:00")
        case bytes():
            return text_of(cell.decode(errors="backslashreplace"))
        case list() | dict():
            try:
                return orjson.dumps(cell, default=str).decode()
            except orjson.JSONEncodeError:
                return "[…]"
    return str(cell)


def in_seconds(cell: object) -> object:
    """A duration as its seconds, and any other cell as it is."""
    if isinstance(cell, np.timedelta64):
        return float(cell.astype("m8[us]") / np.timedelta64(1, "s"))
    return cell.total_seconds() if isinstance(cell, timedelta) else cell


def as_json(cell: object) -> object:
    """A cell in one of JSON's types, in which it means the same."""
    cell = in_seconds(cell)
    if isinstance(cell, np.number | np.bool_):
        cell = cell.item()
    elif isinstance(cell, Decimal) and "." in str(cell):  # as text, 1.234 might be read as 1234
        cell = float(cell)
    is_plain = isinstance(cell, str | int) or (isinstance(cell, float) and math.isfinite(cell))
    return cell if is_plain else text_of(cell) or None


def occurs_in(cells: pl.Series, pattern: str) -> bool:
    """Whether the cells hold a match, end to end. One search is far quicker than one for each."""
    return bool(cells.cast(pl.String).str.join("").str.contains(pattern).any())


def fold(text: str) -> str:
    """Text without its case, its padding and its Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    return " ".join(text.split()).casefold()


def word_key(text: str) -> str:
    """Folded text without a full stop at its end, where the C4.5 convention puts one."""
    key = fold(text)
    return key[:-1] if key.endswith(".") and _FULL_STOP.fullmatch(key[-2:]) else key


def category_key(text: str) -> str:
    """What the spellings of one category share: their `word_key`, in which `1.0` is `1`."""
    key = word_key(text)
    if parts := _FRACTION.fullmatch(key):
        return f"{parts[1]}.{parts[2]}".rstrip("0").removesuffix(".")
    return key
