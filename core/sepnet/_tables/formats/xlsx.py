"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

import fastexcel
import polars as pl

from sepnet._cells import fold
from sepnet._errors import InputError, TooLargeError, listing, quote, suggestion
from sepnet._tables.grid import Grid, Row, check_width, no_rows
from sepnet._tables.sheet import Sheet
from sepnet._tables.source import Source
from sepnet._tables.values import column_text

MAX_CELLS = 50_000_000

_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]{0,200}?r="([A-Z]{1,3})(\d{1,10})"[^<>/]{0,200}>')
_DAMAGE = (
    *(fastexcel.FastExcelError, pl.exceptions.PanicException),
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError),
)


def recognises(source: Source) -> bool:
    return source.starts_with(_ZIP, _OLE)


def read(source: Source) -> Grid:
    if source.starts_with(_OLE):
        raise InputError(
            f"Cannot read {source.name}: it is an old .xls file, or has a password. "
            "Save it as xlsx or CSV, without one.",
            code="unknown_format",
        )
    content = source.rewound().read()
    try:
        _check_archive(content, source)
        workbook = fastexcel.read_excel(content)
        name, skipped = _choose_sheet(workbook, source)
        cells = _cells(workbook, name)
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(f"The workbook in {source.name} is cut short or damaged.") from None
    rows: Iterator[Row] = enumerate(map(list, cells.iter_rows()), start=1)
    notes = [f"Skipped sheet {quote(name)} as notes: it has one column." for name in skipped]
    return Sheet(source, "row", notes).grid(rows)


def _check_archive(content: bytes, source: Source) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"Cannot read {source.name}: it is a zip archive, but not an xlsx workbook. "
                "Unpack it, or save the table as xlsx or CSV.",
                code="unknown_format",
            )
        source.check_size(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as xml:
                rows, columns = _extent(xml)
            check_width(columns, source.name)
            source.check_size(rows * columns)
            if rows * columns > MAX_CELLS:
                raise TooLargeError(
                    f"A sheet of {source.name} spans more than {MAX_CELLS:,} cells. "
                    "Clear any stray cells far from the table, or save it as CSV."
                )


def _extent(xml: IO[bytes]) -> tuple[int, int]:
    """The last row and column in use. A sheet is loaded as a full rectangle, stray cells too."""
    last_row, letters, carried = 0, set(), b""
    while block := xml.read(1 << 20):
        cells = _FILLED_CELL.findall(carried + block)
        letters |= {column for column, _ in cells}
        last_row = max([last_row, *map(int, {row for _, row in cells})])
        carried = block[-512:]
    columns = (sum((c - 64) * 26**power for power, c in enumerate(name[::-1])) for name in letters)
    return last_row, max(columns, default=0)


def _choose_sheet(workbook: fastexcel.ExcelReader, source: Source) -> tuple[str, list[str]]:
    """The sheet with the table, and those that were taken for notes beside it."""
    names, skipped = workbook.sheet_names, []
    if (wanted := source.options.sheet) is not None:
        for name in names:
            if fold(name) == fold(wanted):
                return name, []
        raise InputError(
            f"There is no sheet {quote(wanted)} in {source.name}. {suggestion(wanted, names)}"
        )
    if len(names) > 1:
        sheets = (workbook.load_sheet(name, header_row=None, dtypes="string") for name in names)
        widths = {s.name: s.width for s in sheets if s.height and s.visible == "visible"}
        names = [name for name, width in widths.items() if width > 1] or list(widths)
        skipped = [name for name in widths if name not in names]
    if not names:
        raise no_rows(source.name)
    if len(names) > 1:
        raise InputError(
            f"Several sheets of {source.name} hold data: {listing(names)}. "
            "Choose one with --sheet.",
            code="ambiguous_sheet",
        )
    return names[0], skipped


def _cells(workbook: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """The sheet as text. No one way of loading it keeps both the types and the precision."""

    def load(dtype: fastexcel.DType) -> pl.DataFrame:
        return workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    return pl.DataFrame(list(map(_merged, load("string"), load("float"), load("boolean"))))


def _merged(text: pl.Series, number: pl.Series, truth: pl.Series) -> pl.Series:
    # `text` rounds numbers to nine decimals, and `number` also parses text such as "007".
    # `truth` is null except in numeric and Boolean cells.
    numeric = truth.is_not_null() & ~text.is_in(["true", "false"])
    return column_text(number).zip_with(numeric, text).fill_null("").alias(text.name)
