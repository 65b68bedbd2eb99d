r"""One reader for every table, however it was saved.

A format turns a `Source` into a `Grid` of raw text. A `Survey` of the whole grid settles how each
column writes its numbers and dates, and a `Table` hands out columns in plain form.

>>> table = read_table(b"Price;Sold\n1.234,5;31.01.2024\n")
>>> table.column("price").item(), table.column("sold").item()
('1234.5', '2024-01-31')
"""

from sepnet._tables.options import ReadOptions
from sepnet._tables.reader import as_table, read_batches, read_table, table_from_frame
from sepnet._tables.table import Table

__all__ = ["ReadOptions", "Table", "as_table", "read_batches", "read_table", "table_from_frame"]
