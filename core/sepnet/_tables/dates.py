"""Dates as people write them: 31.01.2024 or 1/31/24 2:05 PM or 31 Jan 2024."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime

import polars as pl

from .cells import category_key, occurs_in, text_of
from .format import NO_DIALECT, Assumed, Dialect, Format, Order, UnclearError

ORDERS: dict[Order, str] = {"dmy": "day first", "mdy": "month first"}

_FIRST_YEAR = 1930  # of the hundred that two digits stand for, as in spreadsheets
_NEAR_YEARS = 10

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY = "(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? )?"
_YEAR = "(?P<year>[0-9]{4}|[0-9]{2})"
_ALL_DIGITS = rf"([0-3]?[0-9])(?:[-/]|\. ?)([0-3]?[0-9])(?:[-/]|\. ?){_YEAR}"  # in either order
_CLOCK = (
    r"(?:(?:[T:]|,?\s+(?:at )?)(?P<hour>[0-9]{1,2})(?P<rest>:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?)"
    r"\s?(?P<half>am|pm)?\s?(?P<zone>z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)?)?"
)
_LAYOUTS = [
    re.compile(_WEEKDAY + day + _CLOCK, re.IGNORECASE)
    for day in (
        _ALL_DIGITS,
        r"(?P<year>[0-9]{4})[-/.](?P<month>[0-9]{1,2})[-/.](?P<day>[0-9]{1,2})",
        rf"{_DAY}\.?[-/. ]{_MONTH},?[-/. ]{_YEAR}",
        rf"{_DAY}{_MONTH}(?P<year>[0-9]{{4}})",
        rf"{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",
        rf"(?P<year>[0-9]{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
    )
]
_LEADING_DATE = rf"(?i)^\s*{_WEEKDAY}({_ALL_DIGITS})(?:$|[\s,T:])"
_VERSION = re.compile(r"(?:[0-9]\.[0-9]+|[0-9]+\.[0-9])\.[0-9]{2}")


def parse_date(text: str, first_year: int = _FIRST_YEAR) -> dict[Order, datetime]:
    """The moment under each order that can read the text, and none if it is no date."""
    with suppress(ValueError):
        return dict.fromkeys(ORDERS, datetime.fromisoformat(text))
    moments = {}
    if parts := _match(text):
        for order in ORDERS:
            with suppress(ValueError):
                day = _day(parts, order, first_year)
                moments[order] = datetime.fromisoformat(f"{day} {_clock(parts)}")
    return moments


def count_orders(cells: pl.Series) -> Counter[Order | None]:
    """How many cells can be read in only one order, and under None how many in either."""
    if cells.dtype == pl.Object:
        cells = pl.Series([cell for cell in cells if isinstance(cell, str)], dtype=pl.String)
    counts: Counter[Order | None] = Counter()
    if cells.dtype in (pl.String, pl.Categorical) and occurs_in(cells, _ALL_DIGITS):
        dates = cells.cast(pl.String).str.extract(_LEADING_DATE).drop_nulls()
        for text, rows in dates.alias("date").value_counts().iter_rows():
            moments = parse_date(text)
            if len(moments) == 1:
                counts[next(iter(moments))] += rows
            elif len(set(moments.values())) == 2:
                counts[None] += rows
    return counts


def has_short_year(text: str) -> bool:
    parts = _match(text)
    return parts is not None and len(parts["year"]) == 2


def first_year_around(texts: Sequence[str]) -> int:
    """The first of the hundred years that have these dates in their middle."""
    years = sorted(moment.year for text in texts for moment in [*parse_date(text).values()][:1])
    if not years:
        return _FIRST_YEAR
    least, greatest = years[0], years[-1]
    if greatest - least >= 100:  # such as 9999 for "never"
        return _FIRST_YEAR
    # Two-digit years that run on past 29, or back before 30, have wrapped round.
    wrap = least + 100 - greatest
    if wrap <= _NEAR_YEARS and any(map(has_short_year, texts)):
        gap, at = max((years[at] - years[at - 1], at) for at in range(1, len(years)))
        if gap > 3 * wrap:
            is_early_rare = 2 * at < len(years)
            least = years[at] - (0 if is_early_rare else 100)
            greatest = years[at - 1] + (100 if is_early_rare else 0)
        else:
            return _FIRST_YEAR
    return (least + greatest + 1) // 2 - 50


class DateFormat(Format):
    """It reads a date as seconds since 1970. A time without a zone is UTC."""

    order: Order | None = None
    """None if training saw no date that shows it."""
    mixed: bool = False
    """Whether training saw dates in the other order too. If it saw none, none may be."""
    first_year: int = _FIRST_YEAR
    """The first of the hundred years that two digits stand for."""

    @property
    def short_years(self) -> str:
        """How it reads them, in words."""
        years = f"{self.first_year} to {self.first_year + 99}"
        return f"a two-digit year is taken to come last, and to be {years}"

    @property
    def expected(self) -> str:
        return "a date such as 2024-03-31"

    def read(self, cell: object, dialect: Dialect = NO_DIALECT) -> float | Assumed:
        if isinstance(cell, datetime) and cell == cell and not self.missing:  # NaT != NaT
            return _seconds(cell)
        text = text_of(cell)
        if category_key(text) in self.missing_keys:
            return math.nan
        moments = parse_date(text, self.first_year)
        if not moments:
            raise ValueError("not a date")
        order = dialect.date_order or self.order or dialect.shown_order
        if len(set(moments.values())) == 2:
            if order is None:
                raise UnclearError(
                    "which may start with the day or the month. Write it as 2024-03-31, or say "
                    "which with --date-order dmy or --date-order mdy."
                )
            if not dialect.date_order:
                reading = f"a date such as '01/02/2024' is read {ORDERS[order]}; see --date-order"
                return Assumed(_seconds(moments[order]), reading)
        found = order if order in moments else next(iter(moments))
        if self.order == order and order not in (None, found) and not self.mixed:
            # Its neighbours such as 01/02/2024 would be misread without a trace.
            raise UnclearError(
                f"which is {ORDERS[found]}, unlike the dates in training. Write it as "
                f"2024-03-31, or give --date-order {found}."
            )
        seconds = _seconds(moments[found])
        return Assumed(seconds, self.short_years) if has_short_year(text) else seconds


def _match(text: str) -> re.Match[str] | None:
    matches = (layout.fullmatch(text) for layout in _LAYOUTS)
    return None if _VERSION.fullmatch(text) else next(filter(None, matches), None)


def _day(parts: re.Match[str], order: Order, first_year: int) -> date:
    if "day" in parts.re.groupindex:
        day, month = parts.group("day", "month")
    else:
        day, month = parts.group(1, 2) if order == "dmy" else parts.group(2, 1)
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year = first_year + (year - first_year) % 100
    return date(year, int(month) if month.isdigit() else _MONTHS.index(month.lower()) + 1, int(day))


def _clock(parts: re.Match[str]) -> str:
    hour = int(parts["hour"] or 0)
    if parts["half"] and hour <= 12:
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    zone = parts["zone"] or ""
    return f"{hour:02}{parts['rest'] or ''}{'Z' if zone.isalpha() else zone}"


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
