"""A whole column at once, through the function that reads one cell of a record.

A file and a JSON record therefore cannot be read differently.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from .._arrays import Array, Floats
from .._documents import Notice
from .._errors import InputError, quote
from .cells import MISSING, MISSING_MARKS, PADDING, category_key, text_of, word_key
from .format import Assumed, Dialect, Format, UnclearError

Declared = Literal["categories", "text"] | None
# By what a column is declared to hold: what its spellings are told apart by, and which are missing.
_RULES: dict[Declared, tuple[Callable[[str], str], frozenset[str]]] = {
    None: (category_key, MISSING),
    "text": (word_key, MISSING_MARKS),
    "categories": (str, frozenset({""})),
}


class Reading(NamedTuple):
    values: Floats
    warnings: list[Notice]


def read_column(
    cells: pl.Series, format: Format, dialect: Dialect, where: Callable[[int], str]
) -> Reading:
    values = format.read_plain(cells, dialect)
    rows = np.flatnonzero(np.isnan(values))
    firsts, codes = _distinct(cells.gather(rows))
    meanings = np.empty(len(firsts))
    assumed: dict[str, list[int]] = {}
    for code, cell in enumerate(cells.gather(rows[firsts]).to_list()):
        try:
            meaning = format.read(cell, dialect)
        except ValueError as fault:
            row = int(rows[firsts[code]])
            raise bad_cell(where(row), cells.name, cell, format.expected, fault, row=row) from None
        if isinstance(meaning, Assumed):
            assumed.setdefault(meaning.reading, []).append(code)
            meaning = meaning.value
        meanings[code] = meaning
    values[rows] = meanings[codes]
    warnings = [
        assumption(cells.name, reading, rows[np.isin(codes, its_codes)].tolist())
        for reading, its_codes in assumed.items()
    ]
    return Reading(values, warnings)


def texts_of(cells: pl.Series) -> pl.Series:
    """`text_of` each cell."""
    if cells.dtype == pl.String or cells.dtype.is_integer():
        return cells.cast(pl.String).str.strip_chars(PADDING).fill_null("")
    firsts, codes = _distinct(cells)
    values = cells.gather(firsts).to_list()
    if cells.dtype == pl.Float32:  # as a double, its 0.1 would be spelt 0.10000000149011612
        values = [np.float32(each) if each and each % 1 else each for each in values]
    return pl.Series(cells.name, [*map(text_of, values)], pl.String).gather(codes)


def assumption(column: str, reading: str, rows: list[int]) -> Notice:
    message = f"In column {quote(column)}, {reading}."
    return Notice(code="ambiguous_value", column=column, rows=rows, message=message)


def bad_cell(
    where: str,
    column: str,
    cell: object,
    expected: str,
    fault: Exception | None = None,
    **details: int,
) -> InputError:
    """The error for a cell that cannot be read. `details` holds the position of its `row`."""
    shown = cell if isinstance(cell, int | float | list | dict) else text_of(cell)
    holds = f"In {where}, column {quote(column)} holds {quote(shown)}"
    if isinstance(fault, UnclearError):
        return InputError(f"{holds}, {fault}", code="ambiguous_value", **details)
    return InputError(f"{holds}; it takes {expected}.", code="invalid_value", **details)


def _distinct(cells: pl.Series) -> tuple[Array, Array]:
    """The first row of each distinct cell, and for each row which of those it repeats."""
    if cells.dtype == pl.Object:
        cells = pl.Series([repr(cell) for cell in cells], dtype=pl.String)
    rows = cells.to_frame("cell").with_row_index("row")
    firsts = rows.select(pl.min("row").over("cell")).to_series().to_numpy()
    is_first = firsts == np.arange(len(firsts))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[firsts]


class Counts(NamedTuple):
    rows: Counter[str]
    """By category, most common first, each under its most common spelling."""
    merged: dict[str, str]
    """The category of each other spelling."""
    missing: Counter[str]
    """By spelling of "no value"."""


def count_categories(
    cells: pl.Series, declared: Declared = None, missing: Sequence[str] = ()
) -> Counts:
    """The distinct values of a column, which become its categories, classes or groups."""
    key_of, usually_missing = _RULES[declared]
    absent = usually_missing.union(map(category_key, missing))
    texts = texts_of(cells).alias("text").value_counts()
    spellings: dict[str, str] = {}
    counts = Counts(Counter(), {}, Counter())
    for text, rows in texts.sort("count", "text", descending=[True, False]).iter_rows():
        if category_key(text) in absent:
            counts.missing[text] = rows
            continue
        category = spellings.setdefault(key_of(text), text)
        counts.rows[category] += rows
        if category != text:
            counts.merged[text] = category
    ranked = sorted(spellings, key=lambda key: (-counts.rows[spellings[key]], key))
    return counts._replace(rows=Counter({spellings[k]: counts.rows[spellings[k]] for k in ranked}))
