"""Telling from its values what a column holds."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from sepnet import _cells
from sepnet._inputs.categories import convert_column
from sepnet._tables import Table

_FEW = 20  # distinct values: so few are categories, whatever they look like
_MOSTLY = 0.9
_SAMPLE = 20_000
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^index$)|[a-z]I[Dd]$")
_LEADING_ZERO = re.compile(r"0\d+")


def infer_kind(table: Table, name: str, values: Counter[str]) -> str:
    """One of numeric, categorical, boolean and date. `values` counts the column's cells."""
    common = values.most_common(_SAMPLE)
    counts = Counter({c: n for c, n in common if _cells.fold(c) not in _cells.MISSING_QUANTITY})
    if not counts:
        return "categorical"
    if {
        _cells.TRUTH.get(_cells.category_key(cell) or "") for cell, _ in counts.most_common(_FEW)
    } == {False, True}:
        return "boolean"
    if sum(n for c, n in counts.items() if _LEADING_ZERO.fullmatch(c)) > 0.01 * counts.total():
        return "categorical"
    for kind, read, what in (("numeric", _cells.number, "numbers"), ("date", _cells.days, "dates")):
        share = _share(counts, read)
        if share == 1 or (share >= _MOSTLY and len(counts) > _FEW):
            advice = f"{what}, like most of its values. Mend it, or use --categorical or --drop"
            convert_column(table, name, read, advice)
            return kind
    return "categorical"


def why_useless(table: Table, name: str, counts: Counter[str], kind: str) -> str | None:
    """The reason, if there is one, that a model could learn nothing general from the column."""
    if not counts:
        return "empty"
    if len(counts) == 1 and counts.total() == len(table):
        return "constant"
    if len(counts) <= _FEW or kind == "date":
        return None
    if kind == "numeric":
        values = convert_column(table, name, _cells.number, "numbers")
        values = values[~np.isnan(values)]
        if len(values) == 0 or (values % 1).any():
            return None
        is_counter = len(counts) == len(values) and np.ptp(values) < 2 * len(values)
        return "an identifier" if is_counter or _IDENTIFIER_NAME.search(name) else None
    words = np.mean([len(cell.split()) for cell, _ in counts.most_common(_SAMPLE)])
    if len(counts) > counts.total() / 2:
        return "free text" if words > 3 else "an identifier"
    return "free text" if words > 10 else None


def _share(counts: Counter[str], read: Callable[[object], float]) -> float:
    """The share of the rows that `read` accepts."""
    accepted = 0
    for cell, rows in counts.items():
        with suppress(ValueError):
            read(cell)
            accepted += rows
    return accepted / counts.total()
