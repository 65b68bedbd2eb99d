"""Dates as people write them: 31.01.2024 or 1/31/24 2:05 PM or 31 Jan 2024."""

import re
from datetime import date, time

import polars as pl

ORDERS = ("dmy", "mdy")
DOUBTFUL = ("01/02",)
"""The kind of date whose value depends on the order of day and month."""
KINDS = (*ORDERS, *DOUBTFUL, "date")

CENTURY_START = 1930
"""Two-digit years fall in the hundred years from this one, as in spreadsheets."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY = "(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_YEAR = "(?P<year>[0-9]{4}|[0-9]{2})"
_CLOCK = (
    r"(?:(?:T|,?\s+)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?"
    r"\s?(?P<half>am|pm)?\s?(?P<zone>z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)?)?"
)
_NUMERIC, *_EVIDENT = (
    f"(?i)^{day}{_CLOCK}$"
    for day in (
        rf"(?P<day>[0-3]?[0-9])(?:[-/]|\. ?)(?P<month>[0-3]?[0-9])(?:[-/]|\. ?){_YEAR}",
        r"(?P<year>[0-9]{4})[-/.](?P<month>[0-9]{1,2})[-/.](?P<day>[0-9]{1,2})",
        rf"{_DAY}\.?[- ]{_MONTH},?[- ]{_YEAR}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
    )
)
_LAYOUTS = [re.compile(layout) for layout in (_NUMERIC, *_EVIDENT)]
_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?: [0-9]{2}:[0-9]{2}:[0-9]{2})?$"
_VERSION = r"^(?:[0-9]\.[0-9]+|[0-9]+\.[0-9])\.[0-9]{2}$"
SHORT_YEAR = r"^(?:[0-9]{1,2}|[A-Za-z]+)[-/. ]+[0-9A-Za-z]+[-/., ]+[0-9]{2}(?:$|[ ,])"


def kinds(cells: pl.Series) -> pl.Series:
    """For each cell, the order it proves, its kind of doubt, "date", or null for anything else."""
    shaped = cells.str.contains(_NUMERIC) & ~cells.str.contains(_VERSION)
    numeric = cells.set(~shaped.fill_null(False), None)
    first = numeric.str.extract("^([0-9]+)").cast(pl.Int8)
    second = numeric.str.extract("^[0-9]+[^0-9]+([0-9]+)").cast(pl.Int8)
    evident = pl.any_horizontal(cells.str.contains(layout) for layout in _EVIDENT)
    return pl.select(
        pl.when(evident | (first == second) & (first <= 12))
        .then(pl.lit("date"))
        .when((first <= 12) & (second <= 12))
        .then(pl.lit("01/02"))
        .when(second <= 12)
        .then(pl.lit("dmy"))
        .when(first <= 12)
        .then(pl.lit("mdy"))
    ).to_series()


def plain(cells: pl.Series, order: str) -> pl.Series:
    """Rewrite dates in ISO 8601. `order` decides only the doubtful ones."""
    others = cells.filter(~cells.str.contains(_ISO)).unique().to_list()
    if others:
        cells = cells.replace(others, [_iso(cell, order) for cell in others])
    return cells.str.strip_suffix(" 00:00:00")


def _iso(cell: str, order: str) -> str:
    """An impossible date stays as it was written, for the message that refuses it later."""
    parts = next(filter(None, (layout.match(cell) for layout in _LAYOUTS)), None)
    if parts is None:
        return cell
    try:
        return f"{_day(parts, order)}{_clock(parts) if parts['hour'] else ''}"
    except ValueError:
        return cell


def _day(parts: re.Match[str], order: str) -> date:
    year, day, named = int(parts["year"]), int(parts["day"]), parts["month"].lower()
    month = _MONTHS.index(named) + 1 if named in _MONTHS else int(named)
    if parts.re.pattern == _NUMERIC and (month > 12 or (order == "mdy" and day <= 12)):
        day, month = month, day
    if len(parts["year"]) == 2:
        year = CENTURY_START + (year - CENTURY_START) % 100
    return date(year, month, day)


def _clock(parts: re.Match[str]) -> str:
    hour = int(parts["hour"])
    if parts["half"] and hour <= 12:
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    clock = time(hour, int(parts["minute"]), int(parts["second"] or 0))
    fraction = f".{parts['fraction'] or ''}".rstrip("0").removesuffix(".")
    zone = parts["zone"] or ""
    return f" {clock}{fraction}{'+00:00' if zone.isalpha() else zone}"
