"""CSV, TSV and their relatives."""

import csv
import math
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice, takewhile
from statistics import median
from typing import TextIO

import numpy as np

from ..._errors import InputError
from ..grid import Chunk, Grid, Row
from ..header import filled, is_header, is_quantity, labels_above_numbers
from ..sheet import Sheet
from ..source import Source
from .quoting import ONE_COLUMN, has_plain_quotes
from .regular import split_regular

# A tie goes to the earlier one, because values hold commas more often than the others.
_SEPARATORS = ("\t", ";", "|", ",")
_DECLARATION = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_LONE_NUMBER = re.compile(r"[^\w,;|]*\d+(?:[.,\s]\d{3})*(?:[.,]\d+)?[^\w,;|\t]*")
_OPENING_QUOTE = re.compile(r'(?:^|[\t;|,]) *"')
_DOCUMENT = re.compile(r"\s*(?:<!doctype|<html|<table|<\?xml|%pdf-|\{\\rtf)", re.IGNORECASE)
_SAMPLE_ROWS = 100
_BLOCK_LENGTH = 1 << 20
_NAME_WORDS = 3


def recognises(source: Source) -> bool:
    return True


def read(source: Source) -> Grid:
    if _DOCUMENT.match(source.opening):
        raise InputError(
            f"Cannot read {source.name}: it is a web page or a document. Save the table as CSV.",
            code="unknown_format",
        )
    declared = _DECLARATION.match(source.opening)
    separator = declared[1] if declared else _separator(source)
    is_quoted = not has_plain_quotes(source, separator)
    rows = islice(_rows(source, separator, is_quoted), 1 if declared else 0, None)
    grid = Sheet(source, "line").grid(rows)
    return replace(grid, separator=separator, local_decimal="," if separator == ";" else None)


def _rows(source: Source, separator: str, is_quoted: bool) -> Iterator[Row | Chunk]:
    """The csv module defines what the rows are. Polars stands in for it on regular blocks."""
    parsed = partial(_parsed, separator=separator, is_quoted=is_quoted, name=source.name)
    with source.text() as text:
        line = 1
        # The first line comes as a row of its own, since it may only declare the separator.
        while block := _next_block(text, _BLOCK_LENGTH if line > 1 else 1):
            source.check_lines(line + len(block))
            if is_quoted and (columns := split_regular(block, separator)):
                yield Chunk(columns, line + np.arange(len(block)))
                line += len(block)
            else:  # a quoted value may run on past the block
                lines = chain(block, text)
                line += yield from parsed(lines, len(block), line)
    if block is None:
        # Line by line, so that a fault before the undecodable bytes is the one reported.
        with source.text() as text:
            yield from parsed(islice(text, line - 1, None), math.inf, line)


def _next_block(text: TextIO, length: int) -> list[str] | None:
    """Lines of about this length in all, or None if they cannot be decoded."""
    try:
        return text.readlines(length)
    except UnicodeError:
        return None


def _parsed(
    lines: Iterable[str], count: float, first_line: int, separator: str, is_quoted: bool, name: str
) -> Generator[Row, None, int]:
    """The rows that start in the first `count` lines. It returns how many lines they took."""
    reader = csv.reader(
        _unpadded(lines, separator) if is_quoted else lines,
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,  # or an unclosed quote would swallow the rows after it
    )
    taken = 0
    try:
        for cells in reader:
            yield first_line + taken, cells
            taken = reader.line_num
            if taken >= count:
                break
    except csv.Error as error:
        fault = (
            f"a value of more than {csv.field_size_limit():,} characters, or an unclosed quote"
            if "limit" in str(error)
            else "a quote that is not closed at the end of its value"
        )
        raise InputError(
            f"Line {first_line + taken} of {name} has {fault}. "
            'Inside a quoted value, write a quote as "".',
            code="unclosed_quote",
        ) from None
    return taken


def _unpadded(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Drop the spaces between a closing quote and the separator, which the parser refuses."""
    mark = re.escape(separator)
    quoted = re.compile(rf'(?<![^{mark}])( *+"(?:[^"]|"")*+")(?: *(?={mark}|$))?')
    for line in lines:
        yield quoted.sub(r"\1", line) if '" ' in line and separator != " " else line


def _separator(source: Source) -> str:
    """The separator that splits the most rows into the same number of values."""
    lines = source.opening.split("\n")
    first, *rest = filled(lines[:_SAMPLE_ROWS]) or [""]
    given = source.options.columns
    one_name = len(given) == 1 if given else not any(mark in first for mark in _SEPARATORS)
    if one_name and all(map(_LONE_NUMBER.fullmatch, rest)) and rest:
        return ONE_COLUMN
    support = {separator: _support(_sample(lines, separator)) for separator in _SEPARATORS}
    # A quote that is text hides the rows after it, so the lines count as they stand too.
    unquoted = takewhile(lambda line: not _OPENING_QUOTE.search(line), (first, *rest))
    heading = next((line for line in unquoted if any(mark in line for mark in _SEPARATORS)), "")
    for mark in (mark for mark in _SEPARATORS if mark in heading):
        support[mark] = max(support[mark], _support([line.split(mark) for line in (first, *rest)]))
    best = max(support, key=support.__getitem__)
    if support[best]:
        return ONE_COLUMN if one_name and _are_texts(lines, best, bool(given)) else best
    return " " if _is_aligned(_sample(lines, " ")) else ONE_COLUMN


def _are_texts(lines: list[str], mark: str, is_named: bool) -> bool:
    """Whether these are one column of texts that hold the mark, and not a title above a table."""
    if mark == "\t" or not (is_named or (lines[0].strip() and lines[1].strip())):
        return False
    names, *below = (row for row in _sample(lines, mark) if len(row) > 1)
    if labels_above_numbers(names, below):
        return False
    words = [len(name.split()) for name in filled(names)] or [0]
    is_punctuation = f"{mark} " in next(line for line in lines if mark in line)
    if is_punctuation and (max(words) > 1 or not is_header(names, below)):
        return True
    return median(words) >= _NAME_WORDS


def _sample(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # The real reading reports it.
        rows.extend(islice(filter(filled, reader), _SAMPLE_ROWS))
    return rows


def _support(rows: list[list[str]]) -> int:
    """How many rows have the commonest length, or 0 if the separator only occurs here and there."""
    lengths = [len(row) for row in rows]
    split = [length for length in lengths if length > 1]
    if not split:
        return 0
    if lengths[0] == 1 and (
        len(split) == 1 or 2 * len(split) <= len(rows) - lengths.index(split[0])
    ):
        return 0
    return max(Counter(split).values())


def _is_aligned(rows: list[list[str]]) -> bool:
    """Whether spaces separate columns. Words alone are more likely one column of text."""
    lengths = Counter(len(filled(row)) for row in rows)
    numbers = any(is_quantity(cell) for row in rows[1:] for cell in row)
    return numbers and len(filled(rows[0])) > 1 and 2 * max(lengths.values()) > len(rows)
