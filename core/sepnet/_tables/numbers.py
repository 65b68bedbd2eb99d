"""Numbers as people write them: 1.234,5 or 1'234.5 or ($12) or 15 %."""

import math
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .._arrays import Floats
from .._errors import quote
from .cells import category_key, in_seconds, occurs_in, text_of
from .format import NO_DIALECT, Assumed, Dialect, Format, Mark, UnclearError

_MARKS: tuple[Mark, ...] = (".", ",")
_CURRENCY = (
    r"[A-Z]{0,2}[$\xa2-\xa5\u058f\u060b\u09f3\u0e3f\u17db\u20a0-\u20c0\ufdfc\uffe0-\uffe6]"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?|zł|Kč"
)
_NEGATIVE = re.compile(r"\((.+)\)|(.*[^.,])-|[\u2212\u2013](.+)")  # 12,- is a price
_WITH_UNIT = re.compile(rf"([-+]?)(?:({_CURRENCY})\s*+)?(.*?\S)\s*+({_CURRENCY}|%)?")
_SEPARATOR = {".": re.compile(r"[,\s'\u2019]"), ",": re.compile(r"[.\s'\u2019]")}  # by decimal mark
# The middle part is for Indian lakhs and crores: 12,34,567.
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:,\d\d)*(?:{gap.pattern}\d{{3}})+(?:[{mark}]\d+)?")
    for mark, gap in _SEPARATOR.items()
}
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # NFKC would make 10² into 102
_PLAIN = r"^-?[0-9]+(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?$"
_MAX_FLOAT = sys.float_info.max
_SIGNS = {
    "USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "PLN": "zł", "kr.": "kr"
}  # fmt: skip
_IN_DOUBT = r"^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9.,]*$"
_LAST_MARK = r"([.,])[0-9]+[^0-9.,]*$"
_ONLY_GROUPS = r"(?:\.[0-9]{3}){2}[^0-9.,]*$|(?:,[0-9]{2,3}),[0-9]{3}[^0-9.,]*$"


class Written(NamedTuple):
    """A number's text, taken apart."""

    values: dict[Mark, float]
    """Its value under each decimal mark that can read it."""
    unit: str
    """A currency, "%" or nothing."""
    doubt: Mark | None
    """The mark in a number that has two values, such as 1,234."""


def parse_number(text: str) -> Written | None:
    if not text.isascii():
        text = text.translate(_FULL_WIDTH)
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + negative[negative.lastindex or 0]
    # Python reads "1_000" as a number; in a table it is a code.
    if "_" in text or not (parts := _WITH_UNIT.fullmatch(text)):
        return None
    digits = parts[1] + parts[3].replace("\N{INFINITY}", "inf")
    unit = parts[4] or parts[2] or ""
    values = {}
    for mark in _MARKS:
        plain = _SEPARATOR[mark].sub("", digits) if _GROUPED[mark].fullmatch(digits) else digits
        if mark == "." or "." not in plain:
            with suppress(ValueError):
                # Dividing by 100 would turn 1.1% into 0.011000000000000001.
                values[mark] = float(plain.replace(mark, ".") + ("e-2" if unit == "%" else ""))
    if not values or any(map(math.isnan, values.values())):
        return None
    mark = "." if "." in digits else ","
    return Written(values, unit, doubt=mark if len(set(values.values())) == 2 else None)


def sign_of(unit: str) -> str:
    """One spelling for each currency: $ for USD."""
    return _SIGNS.get(unit, unit)


def shown_mark(cells: pl.Series) -> Mark | None:
    """The one decimal mark that these texts show, unless it is rare enough to be a typing slip."""
    if cells.dtype != pl.String:
        return None
    in_doubt = cells.str.contains(_IN_DOUBT)
    clear = cells.filter(~in_doubt & ~cells.str.contains(_ONLY_GROUPS))
    marks = clear.str.extract(_LAST_MARK).drop_nulls()
    if marks.n_unique() != 1 or 10 * len(marks) < in_doubt.sum():
        return None
    return "." if marks[0] == "." else ","


class NumberFormat(Format):
    decimal: Mark | None = None
    """None if training saw neither mark."""
    decimal_is_named: bool = False
    """Whether training was told that mark, so that reading a number by it is no guess."""
    unit: str = ""
    magnitude: float = _MAX_FLOAT
    """A size that no value exceeded."""
    thousandths: bool = True
    """Whether a value had three decimals or more."""
    infinite: bool = False
    """Whether a value was infinite. If none was, none may be."""
    sizes: tuple[float, float] | None = None
    """A little below the least size of a value but 0, and a little above the greatest.

    With these, a cell that has two readings which fit, or none, is refused. Bundles before format 4
    lack them, and take one of the readings with a warning.
    """

    @cached_property
    def bare_up_to(self) -> float:
        """The greatest size of a number without a unit. Among percentages, 15 may mean 15%."""
        if self.unit != "%" or self.sizes is None:
            return math.inf
        least, greatest = self.sizes
        # Up to 1, a number is a fraction if it would be too small as a percentage.
        bound = max(greatest, min(1.0, 100 * least))
        return min(bound, 1.0) if self.magnitude <= 1 else bound

    @property
    def expected(self) -> str:
        return "a number" if self.infinite else "a finite number"

    @cached_property
    def sentinels(self) -> list[float]:
        """The numbers, such as -999, that stand for no value."""
        parsed = filter(None, map(parse_number, self.missing))
        return [number.values.get(self.decimal or ".", math.nan) for number in parsed]

    def read(self, cell: object, dialect: Dialect = NO_DIALECT) -> float | Assumed:
        if isinstance(cell, (int, float)) and abs(cell) <= self._plain_up_to:
            return float(cell)
        if isinstance(cell := in_seconds(cell), float):
            return self._checked(cell, unit="")
        text = text_of(int(cell) if isinstance(cell, bool) else cell)
        if category_key(text) in self.missing_keys:
            return math.nan
        number = parse_number(text)
        if number is None:
            raise ValueError("not a number")
        if number.doubt and isinstance(cell, str | bytes):
            return self._choose(number, dialect)
        return self._checked(next(iter(number.values.values())), number.unit)

    def read_all(self, cells: Sequence[Any]) -> Sequence[float] | None:
        are_numbers = {int, float}.issuperset(map(type, cells))
        return cells if are_numbers and max(map(abs, cells)) <= self._plain_up_to else None

    def read_plain(self, cells: pl.Series, dialect: Dialect) -> Floats:
        if cells.dtype == pl.String and not occurs_in(cells, "[^0-9]"):
            cells = cells.cast(pl.Float64, strict=False)  # which makes an empty cell null
        elif cells.dtype == pl.String:
            trusts_points = self.thousandths and self._takes_as_written(".", dialect)
            doubtful = f"^-?[1-9][0-9]{{0,2}}[{',' if trusts_points else '.,'}][0-9]{{3}}$"
            is_plain = cells.str.contains(_PLAIN) & ~cells.str.contains(doubtful)
            cells = cells.set(~is_plain.fill_null(False), None).str.replace(",", ".")
        elif not cells.dtype.is_numeric():
            return super().read_plain(cells, dialect)
        values = cells.cast(pl.Float64).to_numpy()
        return np.where(np.abs(values) <= self._plain_up_to, values, np.nan)

    def _takes_as_written(self, mark: Mark, dialect: Dialect) -> bool:
        """Whether every cell such as 1.234 is read with this as its decimal mark, unremarked."""
        with suppress(UnclearError):
            return self.read(f"1{mark}234", dialect) == 1.234
        return False

    @cached_property
    def _plain_up_to(self) -> float:
        """A bare number up to this size is itself, with nothing to check."""
        if self.sentinels:
            return -1
        if self.unit != "%":
            return _MAX_FLOAT
        return self.bare_up_to if self.sizes else self.magnitude

    def _checked(self, value: float, unit: str) -> float | Assumed:
        if math.isnan(value) or value in self.sentinels:
            return math.nan
        if math.isinf(value) and not self.infinite:
            raise ValueError("not finite")
        if self.sizes and math.isfinite(value):
            return self._in_own_unit(value, unit, *self.sizes)
        if unit == "%" != self.unit and value:
            return Assumed(value, "percentages are read as fractions: 15% is 0.15")
        if unit and self.unit not in ("", unit) and value:
            return Assumed(value, f"amounts in {quote(unit)} are read as {quote(self.unit)}")
        if not unit and self.unit == "%" and abs(value) > self.magnitude:
            return Assumed(value, "a number without % is read as a fraction: 15 is 1500%")
        return value

    def _in_own_unit(
        self, value: float, unit: str, least: float, greatest: float
    ) -> float | Assumed:
        if not value or sign_of(unit) == sign_of(self.unit):
            return value
        if unit and self.unit:
            raise UnclearError(f"but training had {quote(self.unit)}. Convert it to that unit.")
        if not unit and abs(value) > self.bare_up_to:
            raise UnclearError(
                f"but training had percentages, so it may be {value:g}% or {100 * value:g}%. "
                "Write it with its %."
            )
        if unit != "%":
            return value
        readings = {"0.15": value, "15": float(f"{100 * value:.15g}")}
        fitting = [name for name, each in readings.items() if least <= abs(each) <= greatest]
        if len(fitting) != 1:
            raise UnclearError(
                f"but training had no percentages, so it may be {value:g} or {100 * value:g}. "
                "Write it as training did."
            )
        return Assumed(readings[fitting[0]], f"15% is read as {fitting[0]}, as training suggests")

    def _choose(self, number: Written, dialect: Dialect) -> float | Assumed:
        """Choose between 1.234 and 1234, by the first of these that has an answer.

        1. The caller's --decimal.
        2. The mark that the column's other numbers show in the table's first rows.
        3. `1.234` is read as programs write it, unless the file or training suggests commas.
        4. The one reading that resembles training's values: 1234 if none of them had three
           decimals, and 1.234 if none reached the thousands.
        5. The decimal mark that training saw.

        `_is_unclear` says when the cell is refused instead. The last two give an `Assumed`, unless
        training was told the mark, and so does the third if training's values speak against it.
        """
        fitting = [mark for mark in _MARKS if self._fits(number, mark)]
        if self.sizes and not dialect.decimal:
            if shown := dialect.shown_decimal():
                return self._checked(number.values[shown], number.unit)
            if self._is_unclear(number, fitting, dialect):
                raise UnclearError(
                    "whose mark may separate decimals or thousands. Write it as 1234 or 1.2340, or "
                    "name the decimal mark with --decimal . or --decimal ,"
                )
        usual = self.decimal or dialect.local_decimal or "."
        mark = fitting[0] if len(fitting) == 1 else usual
        if dialect.decimal:
            is_clear = dialect.decimal == mark or not self.decimal
            mark = dialect.decimal
        elif number.doubt == usual == "." and not dialect.local_decimal:
            # This is how programs write numbers, so it has to mean what it does in JSON.
            is_clear = mark == "."
            mark = "."
        else:
            is_clear = self.decimal_is_named and mark == self.decimal
        value = self._checked(number.values[mark], number.unit)
        if is_clear or isinstance(value, Assumed):
            return value
        return Assumed(value, reading_of(number.doubt or mark, mark))

    def _is_unclear(self, number: Written, fitting: Sequence[Mark], dialect: Dialect) -> bool:
        """Whether training's values, its mark and the kind of file leave the reading open."""
        if number.doubt == "." and self.decimal != "," and not dialect.local_decimal:
            # A program would mean 1.234, and only whole numbers in the thousands speak against it.
            return fitting == [","] and self.decimal is None
        if len(fitting) == 1:
            return False
        return self.decimal is None or (
            self.decimal == "." and number.doubt == dialect.local_decimal == ","
        )

    def _fits(self, number: Written, mark: Mark) -> bool:
        if mark == number.doubt:
            return self.thousandths
        return abs(number.values[mark]) <= self.magnitude


def reading_of(doubt: Mark, decimal: Mark) -> str:
    taken, other = ("1.234", "1234") if doubt == decimal else ("1234", "1.234")
    return f"a number such as '1{doubt}234' is read as {taken}, not as {other}; see --decimal"
