"""Which of the first rows of a sheet names its columns, judged by what the cells look like."""

import re
from collections.abc import Sequence

from sepnet._cells import MISSING_QUANTITY, fold
from sepnet._tables.values import PADDING

_QUANTITY = re.compile(r"\W*\d[\d\W]*(?:[eET][\d\W]+Z?)?")
_YEAR = re.compile(r"(?:19|20)\d\d")
_MOST_TITLE_ROWS = 40

Cells = Sequence[str]


def filled(row: Cells) -> list[str]:
    return [text for cell in row if (text := cell.strip(PADDING))]


def is_quantity(cell: str) -> bool:
    """Whether a cell looks like a number or a date, in any spelling."""
    return _QUANTITY.fullmatch(cell.strip(PADDING)) is not None


def count_titles(rows: Sequence[Cells]) -> int:
    """How many rows come before the table: titles, export details and names of column groups."""
    sizes = [len(filled(row)) for row in rows]
    widest = max(sizes[: _MOST_TITLE_ROWS + 1])
    for index, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        # A header may leave a corner blank, above row labels.
        corner = not filled(row[:1]) and sizes[index] == widest - 1
        if sizes[index] == widest or corner or not _is_title(row, rows[index + 1 :], widest):
            return index
    return 0


def _is_title(row: Cells, below: Sequence[Cells], widest: int) -> bool:
    size = len(filled(row))
    if size == 1 or row[0].startswith("#"):
        return True
    # Anything larger is a title only if a fuller row of names follows before the data does.
    for index, other in enumerate(below[:_MOST_TITLE_ROWS]):
        cells = filled(other)
        if len(cells) > size:
            if any(map(is_quantity, cells)):
                return False
            return size <= max(2, widest / 2) or bool(
                labels_above_numbers(other, below[index + 1 :])
            )
        if len(cells) > 2 and any(map(is_quantity, cells)):
            return False
    return False


def labels_above_numbers(row: Cells, below: Sequence[Cells]) -> list[int]:
    """The columns in which `row` has a word and the rows below have only numbers or dates."""
    labelled = []
    for index, cell in enumerate(row):
        if _has_value(cell) and not is_quantity(cell):
            values = (other[index] for other in below if index < len(other) and other != row)
            kinds = map(is_quantity, filter(_has_value, values))
            if next(kinds, False) and all(kinds):
                labelled.append(index)
    return labelled


def is_header(row: Cells, below: Sequence[Cells]) -> bool:
    if labels_above_numbers(row, below):
        return True
    if quantities := [cell for cell in filled(row) if is_quantity(cell)]:
        years = all(map(_YEAR.fullmatch, quantities)) and quantities == sorted(set(quantities))
        counting = quantities == [str(index) for index in range(len(filled(row)))]
        return (years and len(quantities) > 1) or (counting and len(quantities) > 2)
    # Among words, a name differs from a value in that it does not come again below.
    others = [other for other in below if other != row]
    recurring = sum(
        _has_value(cell) and any(cell in other[index : index + 1] for other in others)
        for index, cell in enumerate(row)
    )
    return 2 * recurring <= len(filled(row))


def is_units(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether the row under a header holds units, such as "kg", instead of a record."""
    cells = [cell for cell in row if _has_value(cell)]
    if len(below) < 2 or any(map(is_quantity, cells)):
        return False
    labelled = len(labels_above_numbers(row, below))
    return labelled > 1 or labelled == len(cells) == 1 < len(row)


def _has_value(cell: str) -> bool:
    return fold(cell) not in MISSING_QUANTITY
