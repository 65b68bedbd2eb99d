"""Schema inference: each column's kind and format, decided once from all of its cells."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from sepnet._arrays import Floats
from sepnet._errors import InputError, listing, quote
from sepnet._tables import (
    MAX_WHOLE,
    MISSING,
    MISSING_QUANTITY,
    TRUTH,
    BooleanFormat,
    Counts,
    DateFormat,
    FormatInference,
    NumberFormat,
    Table,
    category_key,
    count_categories,
    parse_date,
    profile,
    sample,
    texts_of,
)
from .roles import Roles

ValueFormat = NumberFormat | DateFormat | BooleanFormat

FEW = 20  # distinct values: so few are categories, whatever they look like
MAX_CATEGORIES = 250

_NEARLY_ALL = 0.9
_CODE = r"^(?:[0-9]+(?:\.[0-9]{1,2})?|NA|)$"
_MAX_MARKERS = 3  # more distinct words among numbers are codes, not ways to say "no value"


class _Strays(NamedTuple):
    """The cells that keep a column from being numbers or dates."""

    name: str
    among: str
    cells: Counter[str]

    @property
    def flags(self) -> list[str]:
        if len(self.cells) > _MAX_MARKERS:
            return ["--categorical", self.name]
        return [word for cell in self.cells for word in ("--missing", f"{self.name}={cell}")]


@dataclass(frozen=True)
class Schema:
    """A table with the role of each column, and the format in which its cells are read."""

    table: Table
    roles: Roles
    formats: dict[str, ValueFormat]
    """A column that has none is categorical."""
    notes: list[str]

    def count(self, table: Table, name: str) -> Counts:
        """A column's categories among some of the rows."""
        is_chosen = self.roles.kinds.get(name) == "categorical"
        declared = "categories" if is_chosen else table.declared(name)
        return count_categories(table.cells(name), declared, self.roles.missing[name])

    def number_format(self, name: str) -> NumberFormat:
        """Of a column whose role makes it numeric."""
        format = self.formats[name]
        assert isinstance(format, NumberFormat)
        return format

    def spelling_notes(self, name: str) -> list[str]:
        """Say when values were merged, or when a word such as NA could be meant otherwise."""
        if name in self.formats:
            # A few numbers may be codes, such as the versions 3.1 and 3.10.
            is_few = _distinct(self.table, name) <= FEW
            if not (is_few and isinstance(self.formats[name], NumberFormat)):
                return []
            merged = count_categories(self.table.cells(name)).merged
            counts = Counts(Counter(), merged, Counter())
        else:
            counts = self.count(self.table, name)
        keep = f"--categorical {shlex.quote(name)}"
        notes = []
        if pairs := [f"{quote(text)} as {quote(kept)}" for text, kept in counts.merged.items()]:
            more = f" and {len(pairs) - 3:,} more" if len(pairs) > 3 else ""
            notes.append(f"reads {', '.join(pairs[:3])}{more}; {keep} keeps them apart")
        if (rows := counts.missing["NA"]) and "NA" not in self.roles.missing[name]:
            notes.append(f"reads 'NA' as missing, in {rows:,} rows; {keep} keeps it as a value")
        if words := [text for text in counts.rows if category_key(text) in MISSING]:
            flag = shlex.quote(f"{name}={words[0]}")
            notes.append(f"keeps {listing(words)} as declared; --missing {flag} makes it missing")
        return [f"Column {quote(name)} {note}." for note in notes]


def infer_schema(table: Table, roles: Roles, names: Sequence[str]) -> Schema:
    """The formats of these columns. One error names all that have stray cells."""
    kinds = {}
    strays = []
    for name in names:
        kinds[name], cells = _infer_kind(table, name, roles)
        if cells:
            strays.append(_Strays(name, "dates" if kinds[name] == "date" else "numbers", cells))
    if strays:
        raise _stray_error(table, strays, roles)

    codes = [name for name, kind in (roles.kinds | kinds).items() if kind == "categorical"]
    inference = FormatInference(table, codes)
    formats: dict[str, ValueFormat] = {}
    for name, kind in kinds.items():
        missing = roles.missing[name]
        if kind == "numeric":
            formats[name] = inference.number_format(name, missing)
            if name not in roles.kinds and _is_text_among_numbers(table, name):
                keep = f"--categorical {shlex.quote(name)} keeps it as text"
                inference.notes.append(f"Column {quote(name)} is text, read as numbers; {keep}.")
        elif kind == "date":
            formats[name] = inference.date_format(name, missing)
        elif kind == "boolean":
            formats[name] = BooleanFormat(missing=missing)
    return Schema(table.without_options(), roles, formats, inference.notes)


def _distinct(table: Table, name: str) -> int:
    cells = table.cells(name)
    return (texts_of(cells) if cells.dtype.is_object() else cells).n_unique()


def _infer_kind(table: Table, name: str, roles: Roles) -> tuple[str, Counter[str]]:
    """One of numeric, categorical, boolean and date, and the cells that do not fit it.

    Words among many distinct numbers or dates do not fit, and so stop training. If they are both
    common and varied, the column is categorical instead.
    """
    chosen = roles.kinds.get(name)
    if chosen in ("categorical", "boolean"):
        return chosen, Counter()
    if name in roles.base_texts:
        return "categorical", Counter()
    cells = table.cells(name)
    distinct = _distinct(table, name)
    if not chosen:
        if distinct <= FEW and _is_boolean(table, name, roles.missing[name]):
            return "boolean", Counter()
        if table.declared(name) == "categories" or not _may_be_quantities(table, name):
            return "categorical", Counter()

    found = profile(cells, roles.missing[name])
    if chosen == "numeric":
        return chosen, found.others
    not_dates = Counter({text: n for text, n in found.others.items() if not parse_date(text)})
    if chosen == "date":
        return chosen, not_dates
    total = found.numbers + found.others.total()
    dates = found.others.total() - not_dates.total()
    if dates > found.numbers:
        is_date = dates == total or (dates >= _NEARLY_ALL * total and distinct > FEW)
        return ("date", not_dates) if is_date else ("categorical", Counter())

    are_codes = found.zero_padded > 0.01 * total or _are_codes_in_text(table, name, distinct)
    values = distinct - len(found.others)
    is_marked = len(found.others) <= _MAX_MARKERS and (
        2 * found.numbers >= total or values > MAX_CATEGORIES
    )
    is_mostly = values > FEW and (is_marked or found.numbers >= _NEARLY_ALL * total)
    are_codes = are_codes or (bool(found.numbers) and _are_long_codes(cells))
    if found.numbers and not are_codes and (is_mostly or not found.others):
        return "numeric", found.others
    return "categorical", Counter()


def _is_boolean(table: Table, name: str, missing: Sequence[str]) -> bool:
    keys = set(map(category_key, count_categories(table.cells(name), missing=missing).rows))
    return {TRUTH.get(key) for key in keys - MISSING_QUANTITY} == {False, True}


def _may_be_quantities(table: Table, name: str) -> bool:
    """A quick look, which spares parsing every cell of a column of text."""
    cells = sample(table.cells(name).drop_nulls())
    found = profile(cells)
    return bool(found.numbers or not found.others or any(map(parse_date, found.others)))


def _is_text_among_numbers(table: Table, name: str) -> bool:
    """Whether a file that types other columns as numbers holds this one as text."""
    is_text = table.declared(name) == "text" and table.cells(name).dtype == pl.String
    return is_text and any(table.cells(other).dtype.is_numeric() for other in table.names)


def _are_codes_in_text(table: Table, name: str, distinct: int) -> bool:
    """A mark such as ? explains why numbers were left as text. Without one, it was meant."""
    if distinct > min(MAX_CATEGORIES, len(table) / 2) or not _is_text_among_numbers(table, name):
        return False
    return bool(texts_of(table.cells(name)).str.contains(_CODE).all())


def _are_long_codes(cells: pl.Series) -> bool:
    """Whether these are whole numbers that a model would not tell apart by their last digits."""
    if cells.dtype.is_float():
        return False
    texts = texts_of(cells).unique()
    codes = texts.filter(texts.str.contains("^-?[0-9]+$"))
    if len(codes) < max(2, len(texts) - _MAX_MARKERS):
        return False
    values = codes.cast(pl.Float64).to_numpy()
    if len(codes) > MAX_CATEGORIES:  # such as times in nanoseconds, unless most become one
        return 2 * len(np.unique(values)) <= len(codes)
    if np.abs(values).max() >= MAX_WHOLE:
        return True
    return len(np.unique(np.float32(values - np.median(values)))) < len(codes)


def _stray_error(table: Table, strays: Sequence[_Strays], roles: Roles) -> InputError:
    lines = []
    for name, among, cells in strays:
        common = [cell for cell, _ in cells.most_common()]
        row = table.column(name).is_in(common).arg_true()[0]
        lines.append(
            f"In {table.where(row)}, column {quote(name)} holds {quote(table.column(name)[row])} "
            f"among {among}"
            + (
                f" ({cells.total():,} rows hold {listing(common, 4)})."
                if cells.total() > 1
                else "."
            )
        )
    if roles.option_target and any(each.name in roles.targets for each in strays):
        lines.append(
            "Give each outcome a number, such as the worst for a failure. An outcome may be left "
            "empty only where that says nothing of how it went."
        )
    else:
        flags = shlex.join(word for each in strays for word in each.flags)
        lines.append(
            "Mend those cells, or declare what they are: --missing takes a word for no value, "
            "--categorical keeps a column's values as codes, and --drop leaves it out. "
            f"Try: {flags}"
        )
    return InputError("\n".join(lines), code="invalid_value")


def centre_and_scale(values: Floats) -> tuple[float, float]:
    """The median, which one wild value cannot move, and the standard deviation."""
    known = values[np.isfinite(values)].clip(-1e150, 1e150)  # so that their squares are finite
    return (float(np.median(known)), float(known.std()) or 1.0) if len(known) else (0.0, 1.0)


def range_of(values: Floats) -> tuple[float, float] | None:
    known = values[np.isfinite(values)]
    return (float(known.min()), float(known.max())) if len(known) else None
