"""What one cell means, whether it came from a file or from a JSON record.

The table reader rewrites local spellings (decimal commas, day-first dates) into the plain
forms read here. Nothing in this module needs a data frame.
"""

import math
import sys
import unicodedata
from datetime import UTC, date, datetime

MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "#n/a", "<na>", "\\n"})
"""Folded spellings of "no value" in any column."""

MISSING_QUANTITY = MISSING | {
    *("none", "nil", "missing", "unknown", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"),
}
"""The same among numbers and dates. Elsewhere "none" or "unknown" can be a real category."""

TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}

_SECONDS_PER_DAY = 86_400
_LARGEST_FLOAT = sys.float_info.max


def fold(text: str) -> str:
    """Text without the differences people do not mean: case, padding and Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    return " ".join(text.split()).casefold()


def category_key(cell: object) -> str | None:
    """The key under which a cell matches a category, so `1.0` is `1`. None when it is missing."""
    if isinstance(cell, list | dict):
        raise ValueError("not a single value")
    key = "" if cell is None else fold(str(cell))
    if key in MISSING:
        return None
    whole, point, fraction = key.partition(".")
    if point and whole.removeprefix("-").isdecimal() and fraction.isdecimal():
        return key.rstrip("0").removesuffix(".")
    return key


def number(cell: object) -> float:
    """A cell as a finite number, or NaN when it is missing. Raises ValueError otherwise."""
    if (type(cell) is int or type(cell) is float) and abs(cell) <= _LARGEST_FLOAT:
        return float(cell)
    if _lacks_quantity(cell):
        return math.nan
    try:
        value = float(cell)  # type: ignore[arg-type]
    except (TypeError, OverflowError):
        raise ValueError("not a number") from None
    # Python reads "1_000" as a number; in a table it is a code.
    if math.isinf(value) or (isinstance(cell, str) and "_" in cell):
        raise ValueError("not a finite number")
    return value


def truth(cell: object) -> float:
    """A cell as 1 or 0, or NaN when it is missing. Raises ValueError otherwise."""
    key = category_key(cell)
    if key is None or key in MISSING_QUANTITY:
        return math.nan
    if key not in TRUTH:
        raise ValueError("neither true nor false")
    return float(TRUTH[key])


def days(cell: object) -> float:
    """An ISO 8601 date or time as days since 1970, or NaN when it is missing.

    A time without a zone is UTC. Raises ValueError for anything else.
    """
    if _lacks_quantity(cell):
        return math.nan
    if not isinstance(cell, str | date):
        raise ValueError("not a date")
    moment = datetime.fromisoformat(str(cell).strip())
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _SECONDS_PER_DAY


def _lacks_quantity(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip().casefold() in MISSING_QUANTITY)
