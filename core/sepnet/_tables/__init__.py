r"""Files and data frames as tables, and what each cell means.

A module in `files` reads its kind of file into a `Table`, whose cells are as the file holds them.
A `Format` says what one cell means, and never sees another, so a row means the same alone, among
others and in a JSON record. Only for a cell with two readings does it ask for the file's `Dialect`.
Training infers each column's format, and the bundle stores it.

>>> table = read_table(b"Price;Sold\n1.234,5;31.01.2024\n")
>>> table.cells("price").item(), table.read("price", NumberFormat()).values.item()
('1.234,5', 1234.5)
>>> NumberFormat(decimal=",").read("1.234").value
1234.0
"""

from .categories import LOOKS_LIKE_QUANTITY, MAX_WHOLE, OTHER, Categories, CategoryFormat
from .cells import MISSING, MISSING_QUANTITY, PADDING, TRUTH, as_json, category_key, fold, text_of
from .columns import Counts, Reading, assumption, bad_cell, count_categories, texts_of
from .dates import ORDERS, DateFormat, parse_date
from .files import LOG_FORMAT, LOG_KEY
from .format import NO_DIALECT, Assumed, BooleanFormat, Dialect, Format
from .grid import check_width
from .inference import FormatInference, profile, sample
from .json_values import dump_json, parse_json, whole_characters
from .numbers import NumberFormat
from .reader import as_table, read_batches, read_table
from .served import Served, what_was_served
from .source import ReadOptions
from .table import Table, match_names, sole
