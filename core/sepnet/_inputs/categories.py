"""The distinct values of a column, and the one way that a whole column is converted."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from sepnet._arrays import Floats
from sepnet._cells import category_key
from sepnet._errors import InputError, quote

if TYPE_CHECKING:
    from sepnet._tables import Table


def positions(categories: Iterable[str]) -> dict[str | None, int]:
    """Each category's position, by the key that cells are matched under."""
    return {category_key(category): position for position, category in enumerate(categories)}


def count_categories(table: "Table", column: str) -> Counter[str]:
    """Rows per category, most common first, each under its most common spelling."""
    counts = table.column(column).drop_nulls().rename("cell").value_counts()
    spellings: dict[str | None, str] = {}
    rows: Counter[str] = Counter()
    for cell, count in counts.sort("count", "cell", descending=[True, False]).iter_rows():
        rows[spellings.setdefault(category_key(cell), cell)] += count
    ranked = sorted((-rows[cell], str(key), cell) for key, cell in spellings.items())
    return Counter({cell: -count for count, _, cell in ranked})


def convert_column(
    table: "Table", column: str, convert: Callable[[object], float], expected: str
) -> Floats:
    """Apply the function that converts a record's cell to each distinct cell of a column.

    A file and a JSON record therefore cannot be read differently.
    """
    cells = table.column(column).fill_null("")
    distinct = cells.unique(maintain_order=True)
    values = np.empty(len(distinct))
    for index, cell in enumerate(distinct.to_list()):
        try:
            values[index] = convert(cell)
        except ValueError:
            raise bad_cell(table.where(cells.index_of(cell) or 0), column, cell, expected) from None
    return values.take(cells.replace_strict(distinct, np.arange(len(distinct))).to_numpy())


def bad_cell(where: str, column: str, cell: object, expected: str) -> InputError:
    return InputError(
        f"In {where}, column {quote(column)} holds {quote(cell)}; it takes {expected}.",
        code="invalid_value",
    )
