"""The distinct values of a column, which become its categories, classes or groups."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import polars as pl

from sepnet._cells.columns import texts_of
from sepnet._cells.text import MISSING, MISSING_MARKS, category_key, word_key

Declared = Literal["categories", "text"] | None

# By what a column is declared to hold: what its spellings are told apart by, and which are missing.
_RULES: dict[Declared, tuple[Callable[[str], str], frozenset[str]]] = {
    None: (category_key, MISSING),
    "text": (word_key, MISSING_MARKS),
    "categories": (str, frozenset({""})),
}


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
