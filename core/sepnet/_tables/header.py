"""Which of the first rows of a sheet names its columns, judged by what the cells look like."""

import re
from collections.abc import Sequence
from itertools import pairwise

from .cells import MISSING_QUANTITY, PADDING, fold
from .grid import Row

_QUANTITY = re.compile(r"\W*\d[\d\W]*(?:[eET][\d\W]+Z?)?")
_YEAR = re.compile(r"(?:19|20)\d\d")
_DASHES = re.compile(r"[-:=]+")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
# A bracket, a symbol, a currency code or a common unit. Any other word is a bad record's.
_UNIT = re.compile(
    r"[^\w\s.,?-]|^[A-Z]{3}$|(?i:\b(?:[kmcµn]?(?:[gmlswvaj]|pa|wh|hz|mol)[23²³]?|h|t|ha|lbs?|ft|in"
    r"|mph|ppm|bar|mmhg|bpm|k|c|deg\w*|pcs|units?|count|percent|euros?|dollars?"
    r"|(?:year|yr|month|week|day|hour|hr|min|minute|sec|second)s?)\b)"
)
_COMMENT = re.compile("# |```")
_MAX_TITLE_ROWS = 40
_MAX_LONE_TITLES = 2  # above one column, where more rows before a gap are records

Cells = Sequence[str]


def filled(row: Cells) -> list[str]:
    return [text for cell in row if (text := cell.strip(PADDING))]


def is_quantity(cell: str) -> bool:
    """Whether a cell looks like a number or a date, in any spelling."""
    return _QUANTITY.fullmatch(cell.strip(PADDING)) is not None


def count_titles(rows: Sequence[Row]) -> int:
    """How many rows come before the table: titles, export details and names of column groups."""
    widest = max(len(filled(cells)) for _, cells in rows)
    candidates = range(min(len(rows) - 1, _MAX_TITLE_ROWS) + 1)
    if widest == 1:
        return next((at for at in candidates if _heads_one_column(rows, at)), 0)
    return next((at for at in candidates if not _is_title(rows[at:], widest)), 0)


def _heads_one_column(rows: Sequence[Row], at: int) -> bool:
    """Whether this row is a name, below nothing or below what is plainly set apart from it."""
    *above, name = ("".join(cells).strip(PADDING) for _, cells in rows[: at + 1])
    if is_quantity(name) or _COMMENT.match(name) or len(name.split()) > 1:
        return False
    if all(map(_COMMENT.match, above)):
        is_set_apart = True
    else:
        gaps = [second[0] > first[0] + 1 for first, second in pairwise(rows[at - 1 : at + 2])]
        is_set_apart = gaps == [True, False] and at <= _MAX_LONE_TITLES
    # Among single words, the first row is as likely the name as any other.
    below = [filled(cells)[0] for _, cells in rows[at + 1 :]]
    unlike = sum(is_quantity(cell) or len(cell.split()) > 1 for cell in below)
    return not above or (is_set_apart and 2 * unlike > len(below))


def _is_title(rows: Sequence[Row], widest: int) -> bool:
    """Whether the first of these rows stands above a table in the rest."""
    first, *below = (cells for _, cells in rows)
    size = len(filled(first))
    # A header may leave its corner blank, above row labels.
    if not below or (size == widest - 1 and not filled(first[:1])):
        return False
    if size == 1 or (first[0].startswith("# ") and not _has_quantity(below[0])):
        return True
    if size > max(2, widest / 2) and size == len(first):
        return False
    # Any other short row is a title only if names follow it, and no data comes before them.
    for at, other in enumerate(below[:_MAX_TITLE_ROWS], start=1):
        fuller = len(filled(other)) > size
        after_gap = rows[at][0] > rows[at - 1][0] + 1
        if fuller or after_gap:
            labels = bool(labels_above_numbers(other, below[at:]))
            return not _has_quantity(other) and fuller + after_gap + labels >= 2
        if len(filled(other)) > 2 and _has_quantity(other):
            break
    return False


def labels_above_numbers(row: Cells, below: Sequence[Cells]) -> list[int]:
    """The columns in which `row` has a word and the rows below have only numbers or dates."""
    others = _unlike(row, below)
    labelled = []
    for index, cell in enumerate(row):
        if _has_value(cell) and not is_quantity(cell):
            values = (other[index] for other in others if index < len(other))
            verdicts = map(is_quantity, filter(_has_value, values))
            if next(verdicts, False) and all(verdicts):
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
    others = _unlike(row, below)
    recurring = sum(
        _has_value(cell) and any(cell in other[index : index + 1] for other in others)
        for index, cell in enumerate(row)
    )
    return 2 * recurring <= len(filled(row))


def is_units(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether the row under a header holds units, such as "kg" or "-", instead of a record."""
    if len(below) < 2 or len(row) < 2:
        return False
    labelled = set(labels_above_numbers(row, below))
    cells = {at: text for at, cell in enumerate(row) if (text := cell.strip(PADDING))}
    words = {at: text for at, text in cells.items() if not _DASHES.fullmatch(text)}
    if not all(at in labelled or _BRACKETED.fullmatch(word) for at, word in words.items()):
        return False
    units = [word for at, word in words.items() if at in labelled and _UNIT.search(word)]
    return 2 * len(units) >= len(labelled) > 0 or not words


def _unlike(row: Cells, below: Sequence[Cells]) -> list[Cells]:
    """The rows below, less those that repeat this one, as a header does in joined files."""
    cells = filled(row)
    return [other for other in below if filled(other) != cells]


def _has_quantity(row: Cells) -> bool:
    return any(map(is_quantity, row))


def _has_value(cell: str) -> bool:
    return fold(cell) not in MISSING_QUANTITY
