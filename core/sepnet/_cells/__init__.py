"""What one cell means, whether it came from a file, a data frame or a JSON record.

A `Format` reads one cell and never sees another, so a row means the same alone and among others.
Training chooses each column's format, and the bundle stores it.

>>> NumberFormat(decimal=",").read("1.234,5 €")
1234.5
>>> NumberFormat(decimal=",").read("1.234").value
1234.0
>>> Categories(values=["5%", "NA"]).read("NA")
1
"""

from sepnet._cells.categories import OTHER, Categories, CategoryFormat
from sepnet._cells.dates import DateFormat
from sepnet._cells.format import Assumed, BooleanFormat, Dialect, Format
from sepnet._cells.numbers import NumberFormat

__all__ = [
    "OTHER",
    "Assumed",
    "BooleanFormat",
    "Categories",
    "CategoryFormat",
    "DateFormat",
    "Dialect",
    "Format",
    "NumberFormat",
]
