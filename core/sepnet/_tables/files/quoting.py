"""Whether the quotes in delimited text enclose values, or are characters like any other.

Many programs join values with tabs and never quote them. Read as CSV, such a file's `"so I said`
would swallow every row up to the next `27"`.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._errors import InputError
from ..header import is_quantity
from ..source import Source

ONE_COLUMN = "\x1f"
"""Stands for the separator of a file that has none."""

_ENCLOSED = re.compile(r' *"(?:[^"]|"")*+" *')
_BLOCK_LENGTH = 1 << 20
_SAMPLE_LINES = 100

Cells = list[str]


class _Line(NamedTuple):
    number: int
    text: str


def has_plain_quotes(source: Source, separator: str) -> bool:
    """Whether every line is a whole row as it stands, and a quote in it cannot enclose a value."""
    if separator == " ":
        return False
    top = source.opening.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    lines = [line for line in top if line.strip()]
    marks = Counter(line.count(separator) for line in lines if separator in line)
    width = 1 + max(marks, key=lambda count: (marks[count], count), default=0)
    titles = next((at for at, line in enumerate(top) if line.count(separator) + 1 == width), 0)
    try:
        if not (strays := _stray_lines(source, separator, width, titles)):
            return False
        if (span := _first_span(source, separator, strays[0].number)) is None:
            # Commas and semicolons come with CSV's rules, so there only prose may break them.
            return separator in ("\t", ONE_COLUMN) or _holds_prose(strays, separator)
    except InputError:  # The real reading reports a fault of the file's, in its turn.
        return False
    if width == 1:
        return _has_bare_quote(source.opening)
    rows = [line.split(separator) for line in span if line.strip()]
    is_indented = rows[0][0] and not any(row[0] for row in rows[1:])
    if is_indented or any(len(row) != width for row in rows):
        return False
    others = [row for line in lines if len(row := line.split(separator)) == width]
    # A later line closes the quote. It is text on two of these signs: the file has tabs, three
    # lines or more are involved, or they look like records. Otherwise they are one value.
    signs = [separator == "\t", len(rows) > 2, _are_like(rows, others)]
    if signs == [True, False, False]:
        raise InputError(
            f"Line {strays[0].number} of {source.name} opens a quote that the next line closes, so "
            "they may be one row or two. Save the table as CSV with commas, or as JSON.",
            code="unclosed_quote",
        )
    return sum(signs) >= 2


def _stray_lines(source: Source, separator: str, width: int, titles: int) -> list[_Line]:
    """The first lines in which a value starts with a quote, and is not enclosed in a pair.

    There are none if the file shows that it does quote its values: a line with a quote is no whole
    row as it stands, or most lines have an enclosed value.
    """
    strays: list[_Line] = []
    enclosing = 0
    for start, block in _blocks_with_quotes(source):
        for number, line in enumerate(block, start):
            if '"' not in line:
                continue
            cells = line.split(separator)
            quoted = [cell for cell in cells if cell.lstrip(" ").startswith('"')]
            are_enclosed = all(map(_ENCLOSED.fullmatch, quoted))
            if len(cells) != width and not (number <= titles and are_enclosed):
                return []
            if are_enclosed:
                enclosing += bool(quoted)
            elif len(strays) < _SAMPLE_LINES:
                strays.append(_Line(number, line))
        if 2 * enclosing > start + len(block) - 1:
            return []
    return strays


def _blocks_with_quotes(source: Source) -> Iterator[tuple[int, list[str]]]:
    """The number of each block's first line, and its lines."""
    start = 1
    with source.text() as text:
        while block := text.read(_BLOCK_LENGTH) + text.readline():
            if '"' in block:
                yield start, block.removesuffix("\n").split("\n")
            start += block.count("\n")
            source.check_lines(start)


def _first_span(source: Source, separator: str, start: int) -> list[str] | None:
    """The lines of the row that starts at a line, if CSV's rules can read that row."""
    taken: list[str] = []
    with source.text() as text:

        def lines() -> Iterator[str]:
            for number, line in enumerate(text, 1):
                if number >= start:
                    taken.append(line.removesuffix("\n"))
                    yield line

        try:
            next(csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return None
    return taken


def _holds_prose(strays: Sequence[_Line], separator: str) -> bool:
    cells = (cell.strip() for line in strays for cell in line.text.split(separator))
    return any(cell.startswith('"') and " " in cell for cell in cells)


def _has_bare_quote(text: str) -> bool:
    """Whether one column has a quote that any writer of CSV would have doubled and enclosed."""
    return '"' in re.sub(r'(?m)^ *"(?:[^"]|"")*+(?:" *$|\Z)', "", text)


def _are_like(rows: Sequence[Cells], others: Sequence[Cells]) -> bool:
    """Whether in some column each of these rows has a number, or a label that other rows have."""
    for at, cells in enumerate(zip(*rows, strict=True)):
        labels = Counter(row[at] for row in {*map(tuple, rows), *map(tuple, others)})
        if all(is_quantity(cell) or (cell.strip() and labels[cell] > 1) for cell in cells):
            return True
    return False
