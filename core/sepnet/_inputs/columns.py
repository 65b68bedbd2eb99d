"""The kinds of feature column. Each reads its cells as numbers, in Python and as ONNX nodes.

The nodes are for a frozen model. They read fewer spellings than the column's format does, and a
cell that they might read differently fails the run. Both work in double precision, so every tree
takes the same branch. Expanding a number (one-hot, piecewise-linear) is left to the network.
"""

import math
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from .._arrays import Floats, TensorSpec
from .._documents import FormField
from .._onnx import Builder
from .._series import Series
from .._spec import Spec
from .._tables import (
    LOOKS_LIKE_QUANTITY,
    MAX_WHOLE,
    OTHER,
    TRUTH,
    BooleanFormat,
    Categories,
    CategoryFormat,
    DateFormat,
    NumberFormat,
    Table,
    category_key,
    text_of,
)
from . import patterns
from .dates import DATE, CalendarPart, calendar_nodes, date_nodes

_ANY_VALUE = -math.inf, math.inf
_PROBED_DATES = 26
_LEAST = 1e-300  # keeps the log-odds of 0 and of 1 finite
_PLAIN_NUMBER = r"[-+]?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"


class _Column(Spec):
    is_repeated: bool = False
    """Whether other columns had its heading in training, so that its place tells it from them."""
    is_optional: bool = False
    """Whether a table may lack it. An export repeats a heading only as often as some row needs."""


class NumericColumn(_Column):
    dtype: ClassVar[type] = float
    unit: ClassVar[int] = 1

    kind: Literal["numeric"] = "numeric"
    name: str
    centre: float
    scale: float
    format: NumberFormat = NumberFormat()
    seen: tuple[float, float] | None = None
    """The least and the greatest finite value in training."""
    as_log_odds: bool = Field(default=False, exclude_if=lambda is_set: not is_set)
    """Whether its feature is a probability's log-odds, since a float32 would tie those near 1."""

    @cached_property
    def reader(self) -> NumberFormat:
        return self.format

    def form_field(self) -> FormField:
        return FormField(name=self.name, control="number")

    def example(self) -> object:
        return self.cell(float(f"{self.centre:.3g}"))

    def cell(self, value: float) -> object:
        """The value as a JSON record would hold it."""
        if math.isinf(value):
            return str(value)
        if abs(value) > self.reader.bare_up_to:
            digits = f"{Decimal(repr(value)).scaleb(2):f}"
            return f"{digits}0%" if digits[-4:-3] == "." else f"{digits}%"  # 1.234 is ambiguous
        return int(value) if value.is_integer() and abs(value) < MAX_WHOLE else value

    def probes(self) -> Sequence[object]:
        spread = [self.centre + self.scale * steps for steps in (0, -1, 1)]
        spread = np.clip(spread, -self.reader.bare_up_to, self.reader.bare_up_to).tolist()
        return [*spread, math.nan, *self.reader.sentinels]

    def freeze(self, op: Builder) -> list[str]:
        values = self.freeze_raw(op)
        if not self.as_log_odds:
            return [op("Div", op("Sub", values, self.centre), self.scale)]
        within = op("Clip", op("Where", op("IsNaN", values), 0.0, values), 0.0, 1.0)
        odds = op("Div", op("Add", within, _LEAST), op("Add", op("Sub", 1.0, within), _LEAST))
        return [op("Add", op("Log", odds), op("Sub", values, within))]

    def freeze_raw(self, op: Builder) -> str:
        """The values in their own units."""
        is_text = TensorSpec(self.name, object) in op.inputs  # for another reader of the column
        values = self._parsed(op) if is_text else self.name
        for sentinel in self.reader.sentinels:
            values = op("Where", op("Equal", values, sentinel), math.nan, values)
        if not self.reader.infinite:
            values = refusing(op, op("IsInf", values), values, self.name, self.reader.expected)
        if math.isfinite(bound := self.reader.bare_up_to):
            refused = op(
                "And", op("Greater", op("Abs", values), bound), op("Not", op("IsInf", values))
            )
            values = refusing(op, refused, values, self.name, f"a fraction up to {bound:g}")
        return values

    def _parsed(self, op: Builder) -> str:
        missing = matches(op, self.name, patterns.spellings(self.reader.missing_keys))
        valid = matches(op, self.name, _PLAIN_NUMBER)
        values = op.cast(op("Where", valid, self.name, op.constant("0")), float)
        refused = op("Not", op("Or", valid, missing))
        values = refusing(op, refused, values, self.name, "a number in plain digits")
        return op("Where", missing, math.nan, values)


class DateColumn(_Column):
    dtype: ClassVar[type] = object
    unit: ClassVar[int] = 86_400
    """Its format reads seconds, and its centre and scale are in days."""

    kind: Literal["date"] = "date"
    name: str
    centre: float
    scale: float
    format: DateFormat = DateFormat()
    parts: list[CalendarPart] = []
    """Features besides the time itself."""

    @cached_property
    def reader(self) -> DateFormat:
        return self.format

    def form_field(self) -> FormField:
        return FormField(name=self.name, control="date")

    def example(self) -> str:
        return (date(1970, 1, 1) + timedelta(days=self.centre)).replace(day=1).isoformat()

    def probes(self) -> Sequence[object]:
        start = datetime.fromisoformat(self.example())
        dates = (str(start + timedelta(days=15, hours=1) * n) for n in range(_PROBED_DATES))
        return [*dates, "", *self.reader.missing]

    def freeze(self, op: Builder) -> list[str]:
        """The time, and then its calendar features."""
        missing = matches(op, self.name, patterns.spellings(self.reader.missing_keys))
        valid = matches(op, self.name, DATE)
        seconds, month = date_nodes(op, op("Where", valid, self.name, op.constant("1970-01-01")))
        refused = op("Not", op("Or", valid, missing))
        seconds = refusing(op, refused, seconds, self.name, self.reader.expected)
        days = op("Div", seconds, float(self.unit))
        features = [op("Div", op("Sub", days, self.centre), self.scale)]
        features += [calendar_nodes(op, seconds, month, part) for part in self.parts]
        return [op("Where", missing, math.nan, feature) for feature in features]


class _Unscaled(_Column):
    dtype: ClassVar[type] = object
    unit: ClassVar[int] = 1
    centre: ClassVar[float] = 0
    scale: ClassVar[float] = 1


class BooleanColumn(_Unscaled):
    kind: Literal["boolean"] = "boolean"
    name: str
    format: BooleanFormat = BooleanFormat()

    @cached_property
    def reader(self) -> BooleanFormat:
        return self.format

    def form_field(self) -> FormField:
        return FormField(name=self.name, control="choice", choices=["true", "false"])

    def example(self) -> object:
        return True

    def probes(self) -> Sequence[object]:
        return ["true", "false", "Yes", "0", "", *self.reader.missing]

    def freeze(self, op: Builder) -> list[str]:
        missing = matches(op, self.name, patterns.spellings(self.reader.missing_keys))
        valid = matches(op, self.name, patterns.spellings(TRUTH))
        true = matches(op, self.name, patterns.spellings(filter(TRUTH.get, TRUTH)))
        refused = op("Not", op("Or", valid, missing))
        values = refusing(op, refused, op.cast(true, float), self.name, self.reader.expected)
        return [op("Where", missing, math.nan, values)]


class CategoricalColumn(_Unscaled):
    kind: Literal["categorical"] = "categorical"
    name: str
    categories: list[str]
    """Most common first."""
    format: CategoryFormat = CategoryFormat()

    @cached_property
    def reader(self) -> Categories:
        return Categories.of(self.categories, self.format)

    def form_field(self) -> FormField:
        if not self.categories:
            return FormField(name=self.name, control="line")
        return FormField(name=self.name, control="choice", choices=[*self.categories])

    def example(self) -> object:
        return self.categories[0]

    def probes(self) -> Sequence[object]:
        return [*self._seen, "", *self.reader.missing]

    def freeze(self, op: Builder) -> list[str]:
        cells = self.name
        folded: list[list[str]] = [[] for _ in self.categories]
        for text in self._seen:
            folded[self.reader.by_key[category_key(text)][0]].append(text)
        code = _position(op, cells, folded, patterns.spellings)
        if not all(folded):  # some categories differ only in their case, or as 3.1 and 3.10 do
            written = _position(op, cells, [[text] for text in self.categories], patterns.exactly)
            code = op("Where", op("Equal", written, OTHER), code, written)
        unseen = op("Equal", code, OTHER)
        missing = matches(op, cells, patterns.spellings(self.reader.missing_keys))
        unsure = matches(op, cells, patterns.foldable())
        if self.reader.respelt and any(text[-1:].isdigit() for text in self.categories):
            is_plain = matches(op, cells, r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]{1,2})?")
            is_quantity = matches(op, cells, LOOKS_LIKE_QUANTITY)
            unsure = op("Or", unsure, op("And", is_quantity, op("Not", is_plain)))
        refused = op("And", op("And", unseen, unsure), op("Not", missing))
        code = refusing(op, refused, code, cells, "its categories as training wrote them")
        return [op("Where", op("And", unseen, missing), math.nan, code)]

    @property
    def _seen(self) -> list[str]:
        return [*self.categories, *self.format.spellings]


Column = Annotated[
    NumericColumn | DateColumn | BooleanColumn | CategoricalColumn, Field(discriminator="kind")
]


def log_odds(values: Floats) -> Floats:
    """The feature of a column that is read `as_log_odds`. It goes on rising beyond 0 and 1."""
    within = values.clip(0, 1)
    return np.asarray(np.log((within + _LEAST) / (1 - within + _LEAST)) + (values - within))


def plausible_range(column: Column) -> tuple[float, float]:
    """What training saw and half its width either way, but below 0 only if training saw that."""
    if not isinstance(column, NumericColumn) or column.seen is None or column.reader.infinite:
        return _ANY_VALUE
    low, high = column.seen
    margin = high / 2 - low / 2
    return max(low - margin, 0 if low >= 0 else -math.inf), high + margin


def series_of(column: Column, values: Floats) -> Series:
    """Time moves on, so of a date only its absence is watched."""
    if isinstance(column, CategoricalColumn):
        return Series(column.name, values, column.categories)
    if isinstance(column, BooleanColumn):
        return Series(column.name, values, ["false", "true"])
    return Series(column.name, values * 0 if isinstance(column, DateColumn) else values)


def typical_cell(column: Column, values: Floats) -> object:
    """No value if most rows have none, and otherwise the median or the commonest."""
    known = values[~np.isnan(values)]
    if len(known) < len(values) / 2:
        return None
    median = float(np.quantile(known, 0.5, method="lower"))
    if isinstance(column, BooleanColumn):
        return bool(median)
    if isinstance(column, CategoricalColumn) and column.categories and (known >= 0).any():
        return column.categories[np.bincount(known[known >= 0].astype(int)).argmax()]
    return column.cell(median) if isinstance(column, NumericColumn) else column.example()


def cells_as_read(column: Column, table: Table, name: str) -> list[object]:
    """A table's cells, in the spellings that mean the same in a JSON record."""
    if not isinstance(column, NumericColumn | DateColumn):
        return table.cells(name).to_list()
    spell = column.cell if isinstance(column, NumericColumn) else _date_cell
    values = table.read(name, column.reader).values.tolist()
    return [None if math.isnan(each) else spell(each) for each in values]


def _date_cell(seconds: float) -> object:
    return text_of(datetime(1970, 1, 1) + timedelta(seconds=seconds))


def _position(
    op: Builder, cells: str, texts: Sequence[Sequence[str]], pattern: Callable[[list[str]], str]
) -> str:
    """Which of these lists of texts holds a cell, or OTHER.

    A regular expression answers yes or no, so each finds one binary digit of the position plus one.
    """
    code = op.constant(OTHER)
    for bit in range(len(texts).bit_length()):
        if having := [text for n, own in enumerate(texts, start=1) if n >> bit & 1 for text in own]:
            digit = op.cast(matches(op, cells, pattern(having)), float)
            code = op("Add", code, op("Mul", digit, 2.0**bit))
    return code


def refusing(op: Builder, refused: str, values: str, column: str, expected: str) -> str:
    return op.fail_if(refused, values, f"{column} takes {expected}")


def matches(op: Builder, cells: str, pattern: str) -> str:
    return op("RegexFullMatch", cells, pattern=pattern)
