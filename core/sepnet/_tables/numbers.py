"""Numbers as people write them: 1.234,5 or 1'234.5 or ($12) or 15 %."""

import polars as pl

from sepnet._tables.values import EXACT, amended

MARKS = (".", ",")
DOUBTFUL = ("1.234", "1,234")
"""The two kinds of number whose value depends on the decimal mark."""
KINDS = (*MARKS, *DOUBTFUL, "number")

_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?|zł|Kč)"
_GAP = r"\s'\x{2019}"
_ADORNED = r"[^0-9.,\-]|.-"


def _number(point: str, thousands: str) -> str:
    # The middle group is for Indian lakhs and crores: 12,34,567.
    grouped = rf"[1-9][0-9]{{0,2}}(?:,[0-9]{{2}})*(?:[{thousands}{_GAP}][0-9]{{3}})+"
    fraction = rf"[{point}][0-9]+"
    ungrouped = rf"(?:[0-9]+(?:{fraction})?|{fraction})(?:[eE][-+]?[0-9]+)?"
    return rf"^[-+]?(?:{ungrouped}|{grouped}(?:{fraction})?)$"


_WITH_POINT, _WITH_COMMA = _number(".", ","), _number(",", ".")


def kinds(cells: pl.Series) -> pl.Series:
    """For each cell, the decimal mark it proves, its kind of doubt, "number", or null for text."""
    bare = _bare(cells)
    point, comma = bare.str.contains(_WITH_POINT), bare.str.contains(_WITH_COMMA)
    return pl.select(
        pl.when(cells.str.starts_with(EXACT))
        .then(pl.lit("number"))
        .when(point & ~comma)
        .then(pl.lit("."))
        .when(comma & ~point)
        .then(pl.lit(","))
        .when(point & bare.str.contains(".", literal=True))
        .then(pl.lit("1.234"))
        .when(point & bare.str.contains(",", literal=True))
        .then(pl.lit("1,234"))
        .when(point)
        .then(pl.lit("number"))
    ).to_series()


def stand_ins(cells: pl.Series) -> pl.Series:
    """One number in place of all the ordinary ones of its kind, so that they are judged once."""
    cell = pl.lit(cells)
    return pl.select(
        pl.when(~cell.str.contains("[1-9]") | cell.str.contains(r"^-?[0-9]{1,3}[.,][0-9]{3}$"))
        .then(cell)
        .when(cell.str.contains(rf"^{EXACT}|^-?[0-9]+$"))
        .then(pl.lit("1"))
        .when(cell.str.contains(r"^-?[0-9]+\.[0-9]+$"))
        .then(pl.lit("1.5"))
        .when(cell.str.contains(r"^-?[0-9]+,[0-9]+$"))
        .then(pl.lit("1,5"))
        .otherwise(cell)
    ).to_series()


def units(cells: pl.Series) -> pl.Series:
    """Each number's currency or percent sign, or "" for none. Zero is null: it fits any unit."""
    signs = cells.str.extract(f"({_CURRENCY}|%)").fill_null("")
    return signs.set(~cells.str.contains("[1-9]").fill_null(False), None)


def plain(cells: pl.Series, decimal: str) -> pl.Series:
    """Rewrite numbers as Python reads them. `decimal` decides only the doubtful ones."""

    def rewrite(written: pl.Series) -> pl.Series:
        bare = _bare(written)
        point, comma = bare.str.contains(_WITH_POINT), bare.str.contains(_WITH_COMMA)
        by_point = bare.str.replace_all(f"[,{_GAP}]", "")
        by_comma = bare.str.replace_all(f"[.{_GAP}]", "").str.replace(",", ".", literal=True)
        number = by_point.zip_with(point if decimal == "." else ~comma, by_comma)
        number = amended(number, written.str.contains("%"), _hundredths)
        return number.zip_with((point | comma) & number.is_not_null(), written)

    # With a decimal point, digits and one point are plain already. Typed fractions always are.
    unplain = r"[^0-9.\-]|.-|\..*\." if decimal == "." else "[^0-9]"
    return amended(cells, cells.str.contains(unplain) & ~cells.str.starts_with(EXACT), rewrite)


def _bare(cells: pl.Series) -> pl.Series:
    """Cells without currency and percent signs, and with any minus in front and in ASCII."""
    return amended(
        cells,
        cells.str.contains(_ADORNED),
        lambda adorned: (
            adorned.str.replace(r"^\((.+)\)$|^(.+)-$|^[\x{2212}\x{2013}]", "-${1}${2}")
            .str.replace(rf"^([-+]?){_CURRENCY}\s*", "$1")
            .str.replace(rf"\s*(?:{_CURRENCY}|%)$", "")
        ),
    )


def _hundredths(numbers: pl.Series) -> pl.Series:
    # Dividing by 100 would turn 1.1% into 0.011000000000000001.
    shifted = (numbers + "e-2").cast(pl.Float64, strict=False)
    return shifted.cast(pl.String).str.strip_suffix(".0")
