import io
from datetime import date

import pytest
import xlsxwriter

from sepnet._tables import ReadOptions, read_table


@pytest.fixture(scope="session")
def contents():
    """A table as a dictionary of lists."""
    return lambda table: {name: table.column(name).to_list() for name in table.names}


@pytest.fixture(scope="session")
def read(contents):
    """Text or bytes as a dictionary of lists."""

    def read(content, **options):
        content = content.encode() if isinstance(content, str) else content
        return contents(read_table(content, ReadOptions(**options)))

    return read


@pytest.fixture(scope="session")
def workbook():
    """The bytes of an xlsx file. Each sheet is a list of rows, or a dictionary by row index."""

    def workbook(**sheets):
        content = io.BytesIO()
        with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
            as_date = book.add_format({"num_format": "dd/mm/yyyy"})
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for index, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                    for column, value in enumerate(row):
                        sheet.write(
                            index, column, value, as_date if isinstance(value, date) else None
                        )
        return content.getvalue()

    return workbook
