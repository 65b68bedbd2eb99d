"""The table among rows laid out for people, with titles above it and totals below."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from statistics import fmean

from .._documents import Notice
from .._errors import InputError, listing, quote
from . import header
from .cells import PADDING, fold
from .grid import MAX_COLUMNS, Chunk, Grid, Row, check_width, even_chunks, no_rows
from .header import filled, is_quantity
from .numbers import parse_number
from .source import Source

_SAMPLE_ROWS = 100
_TAIL_ROWS = 50
_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?total[es]?|totaal|sum|summe|gesamt(?:ergebnis|summe)?|average|mean"
    r"|合计|合計|итого)(?: \(.*\))?:?"
)
_AVERAGES = ("average", "mean")
_PROSE_WORDS = 3
_REMARK = re.compile(r"# |```|\(\d+ rows?\b|(?:source|notes?):|(?:exported|generated|printed)[: ]")


class Sheet:
    """Turns the rows of a delimited file or a worksheet into a grid.

    Rows may come in chunks, for speed. Each step passes a chunk on if it would leave all of its
    rows alone, and otherwise takes it apart.
    """

    def __init__(self, source: Source, unit: str) -> None:
        self._source = source
        self._unit = unit
        self._notes: list[Notice] = []
        self._blanks: list[int] = []

    def grid(self, items: Iterable[Row | Chunk]) -> Grid:
        sample, rest = _sampled(self._without_blanks(items))
        if not sample:
            raise no_rows(self._source.name)
        check_width(max(len(filled(cells)) for _, cells in sample), self._source.name)
        names, start = self._header(sample)
        check_width(_extent(names), self._source.name)
        names = names[:MAX_COLUMNS]  # A spreadsheet may pad its rows to 16,384 cells.
        body = self._without_footer(chain(sample[start:], rest), len(names), sample[start:])
        records = self._records(body, names, after=sample[start - 1][0] if start else 0)
        return Grid(names, even_chunks(records), self._unit, self._notes)

    def _without_blanks(self, items: Iterable[Row | Chunk]) -> Iterator[Row | Chunk]:
        for item in _taken_apart(items, when=_has_blank):
            if isinstance(item, Chunk) or not _is_blank(item[1]):
                yield item
            elif len(item[1]) > 1 or item[1] == [
                ""
            ]:  # an empty line is no row, but ,, or "" may be
                self._blanks.append(item[0])

    def _header(self, sample: Sequence[Row]) -> tuple[list[str], int]:
        """The column names, and the index of the first row of data."""
        rows = [cells for _, cells in sample]
        given = self._source.options.columns
        start = header.count_titles(sample)
        if given:
            known = set(map(fold, given))
            named = (2 * len(known.intersection(map(fold, row))) > len(filled(row)) for row in rows)
            found = next((index for index, hit in enumerate(named) if hit and index <= start), None)
            if found is None:
                return list(given), self._first_record(sample, start, given)
            start = found
        elif not header.is_header(rows[start], rows[start + 1 :]):
            values = listing(filled(rows[start]), most=4)
            raise InputError(
                f"There is no header: {self._where(sample[start])} holds values ({values}). "
                "Add a row of names, or give them with --columns a,b,c.",
                code="missing_header",
            )
        self._skip(sample[:start], "a title")
        names = rows[start]
        below = [row for row in rows[start + 1 :] if row != names]
        if below and below[0] is rows[start + 1] and header.is_units(below[0], below[1:]):
            self._skip([sample[start + 1]], "units")
            start += 1
        return names, start + 1

    def _first_record(self, sample: Sequence[Row], titles: int, names: Sequence[str]) -> int:
        # With no header to end the titles, a sparse row of the right length is a record.
        start = next((at for at in range(titles) if len(sample[at][1]) == len(names)), titles)
        first, *below = (cells for _, cells in sample[start:])
        if header.labels_above_numbers(first, below) and not any(map(is_quantity, first)):
            raise InputError(
                f"The names given with --columns differ from those at {self._where(sample[start])}"
                f": {listing(filled(first), most=4)}. Leave out --columns, or remove that row."
            )
        self._skip(sample[:start], "a title")
        return start

    def _without_footer(
        self, items: Iterable[Row | Chunk], width: int, first: Sequence[Row]
    ) -> Iterator[Row | Chunk]:
        tail: deque[Row] = deque()
        for item in _taken_apart(items, when=lambda chunk: len(chunk.places) <= _TAIL_ROWS):
            if isinstance(item, Chunk):
                yield from tail
                yield item.part(slice(-_TAIL_ROWS))
                tail = deque(item.part(slice(-_TAIL_ROWS, None)).rows())
            else:
                tail.append(item)
                if len(tail) > _TAIL_ROWS:
                    yield tail.popleft()
        while len(tail) > 1 and (role := _footer_role(list(tail), first, width)):
            self._skip([tail.pop()], role)
        yield from tail

    def _records(
        self, items: Iterable[Row | Chunk], names: list[str], after: int
    ) -> Iterator[Row | Chunk]:
        width = len(names)
        needed = _extent(names)
        repeats = []
        for row in _taken_apart(items, when=lambda chunk: _is_irregular(chunk, names)):
            if isinstance(row, Chunk):
                yield row
                continue
            place, cells = row
            if len(cells) != width:
                if len(cells) < needed or filled(cells[width:]):
                    raise self._ragged(row, needed)
                cells = (cells + [""] * width)[:width]
            if _is_repeat(cells, names):
                repeats.append(row)
            else:
                yield place, cells
        self._skip(repeats, "a repeat of the header")
        self._skip([(place, []) for place in self._blanks if place > after], "empty")

    def _ragged(self, row: Row, width: int) -> InputError:
        count = len(row[1])
        advice = (
            "Put quotes around values that contain the separator."
            if count > width
            else "Keep the separators around empty values, and check that the file is complete."
        )
        origin = "--columns" if self._source.options.columns else "the header"
        return InputError(
            f"The number of values at {self._where(row)} is {count:,}, "
            f"but {origin} names {width:,}. {advice}",
            code="ragged_row",
        )

    def _skip(self, rows: Sequence[Row], role: str) -> None:
        if rows:
            lines = [place for place, _ in rows]
            which = f"{self._unit}{'s' if len(lines) > 1 else ''} {listing(lines)}"
            first = "".join(f": {quote(text)}" for text in filled(rows[0][1])[:1])
            message = f"Skipped {which} as {role}{first}."
            self._notes.append(Notice(code="skipped_row", message=message, lines=lines))

    def _where(self, row: Row) -> str:
        return f"{self._unit} {row[0]} of {self._source.name}"


def _taken_apart(
    items: Iterable[Row | Chunk], when: Callable[[Chunk], bool]
) -> Iterator[Row | Chunk]:
    for item in items:
        if isinstance(item, Chunk) and when(item):
            yield from item.rows()
        else:
            yield item


def _sampled(items: Iterator[Row | Chunk]) -> tuple[list[Row], Iterable[Row | Chunk]]:
    """The first rows, and all that follows them."""
    sample: list[Row] = []
    while (room := _SAMPLE_ROWS - len(sample)) and (item := next(items, None)):
        if not isinstance(item, Chunk):
            sample.append(item)
            continue
        sample += item.part(slice(room)).rows()
        if len(item.places) > room:
            return sample, chain([item.part(slice(room, None))], items)
    return sample, items


def _is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip(PADDING)


def _has_blank(chunk: Chunk) -> bool:
    suspects = chunk.where(chunk.columns[0].str.strip_chars(PADDING) == "")
    return any(_is_blank(cells) for _, cells in suspects.rows())


def _is_repeat(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Files joined end to end repeat their header, perhaps after a byte order mark."""
    return len(names) > 1 and cells[-1] == names[-1] and filled(cells) == filled(names)


def _is_irregular(chunk: Chunk, names: Sequence[str]) -> bool:
    """Whether its rows are not as long as the header, or one of them repeats it."""
    if len(chunk.columns) != len(names):
        return True
    suspects = chunk.where(chunk.columns[-1] == names[-1])
    return any(_is_repeat(cells, names) for _, cells in suspects.rows())


def _extent(names: Sequence[str]) -> int:
    """The number of columns up to the last that has a name."""
    return max((at + 1 for at, name in enumerate(names) if name.strip(PADDING)), default=0)


def _footer_role(tail: Sequence[Row], first: Sequence[Row], width: int) -> str | None:
    """What the last row is, if it is not a record. `first` holds the table's first records."""
    last = filled(tail[-1][1])
    label = fold(last[0])
    if width == 1:  # any other row may be a text
        return "a remark" if label == "```" else None
    if len(last) == 1 and _REMARK.match(label):
        return None if _continues_texts(tail, width) else "a remark"
    if len(tail) < 3 or not _TOTAL.fullmatch(label) or not all(map(is_quantity, last[1:])):
        return None
    # "Total" is a category like any other if it comes twice, or with other words.
    above = [cells for place, cells in dict([*first, *tail]).items() if place < tail[-1][0]]
    if any(label == fold(filled(cells)[0]) for cells in above):
        return None
    # So is "Average", in a row that is as full as the others and is not their average.
    is_whole_table = tail[0][0] <= first[-1][0]
    if label in _AVERAGES and is_whole_table and len(last) >= len(filled(above[-1])):
        records = [cells for cells in above if not _TOTAL.fullmatch(fold(filled(cells)[0]))]
        return "totals" if _holds_mean(tail[-1][1], records) else None
    return "totals"


def _continues_texts(tail: Sequence[Row], width: int) -> bool:
    """Whether a last row with one value, such as "Note: it fails", is one more in its column."""
    *above, (place, cells) = tail
    before, previous = above[-1]
    follows_gap = place > before + 1 + "".join(previous).count("\n")
    if len(cells) < width or follows_gap:
        return False
    at = next(at for at, cell in enumerate(cells) if cell.strip(PADDING))
    rows = [
        row for _, row in above if filled(row[at : at + 1]) and not _REMARK.match(fold(row[at]))
    ]
    if not rows:
        return False
    stands_alone = all(len(filled(row)) == 1 for row in rows)
    return stands_alone or fmean(len(row[at].split()) for row in rows) >= _PROSE_WORDS


def _holds_mean(row: Sequence[str], above: Sequence[Sequence[str]]) -> bool:
    """Whether one of the row's numbers is the mean of its column, give or take its rounding."""
    for at, cell in enumerate(row):
        own, *others = (
            parse_number("".join(each[at : at + 1]).strip(PADDING)) for each in (row, *above)
        )
        for mark, value in own.values.items() if own else ():
            column = [each.values[mark] for each in others if each and mark in each.values]
            decimals = len(re.sub(r"\D", "", cell.partition(mark)[2]))
            if column and abs(value - sum(column) / len(column)) <= 0.51 * 0.1**decimals:
                return True
    return False
