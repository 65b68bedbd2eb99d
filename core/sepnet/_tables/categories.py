"""Finding a cell among a column's categories, a target's classes or a sensitive column's values."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from .._errors import quote
from .._spec import Spec
from .cells import MISSING, TRUTH, category_key, in_seconds, text_of
from .dates import parse_date
from .format import NO_DIALECT, Assumed, Dialect, Format, UnclearError
from .numbers import parse_number

OTHER = -1.0
"""The position of a value that is none of the categories."""

MAX_WHOLE = 2**53
"""From here on, floats skip whole numbers."""

LOOKS_LIKE_QUANTITY = "[^A-Za-z0-9]*[0-9][^A-Za-z]*"

_TYPED = (int, float, np.number, np.bool_, timedelta)
# As Python and pandas write one: "1 day, 6:00:00", "-1 days +22:00:00". 09:00:00 is a time of day.
_DURATION = re.compile(
    r"(?:(-?[0-9]{1,6}) days?,? \+?|(?!0[0-9]))"
    r"([0-9]{1,2}):([0-9]{2}):([0-9]{2}(?:\.[0-9]{6})?)(?:[0-9]{3})?"
)
# A respelt time of day is cut to its seconds, and a moment's milliseconds are not padded.
_UNSTORED_DIGITS = re.compile(r"^([0-9:]{8})\.[0-9]+$|(:[0-9]{2}\.[0-9]{3})000")

Key = TypeVar("Key")


class CategoryFormat(Spec):
    """What a column stores beside its list of categories."""

    missing: list[str] = []
    spellings: list[str] = []
    """The other ways in which training saw the categories written."""
    strict: bool = False
    """Whether a cell that fits several categories is refused, and not taken for the commonest."""
    respelt: bool = False
    """Whether the categories are stored with 10% as 0.1, and 31.01.2024 as 2024-01-31."""


class Categories(Format):
    """It reads a cell as a position in `values`. An exact match wins over any other.

    Failing that, a text may differ in case, spacing, trailing zeros or a final full stop. A typed
    value matches its spellings: 7 matches 007, true matches yes, and a duration matches its text.
    """

    values: list[str]
    respelt: bool = False
    strict: bool = False

    @classmethod
    def of(cls, values: list[str], format: CategoryFormat) -> Self:
        return cls(
            values=values, missing=format.missing, strict=format.strict, respelt=format.respelt
        )

    @property
    def expected(self) -> str:
        return "one text or number"

    @cached_property
    def missing_keys(self) -> frozenset[str]:
        return MISSING.union(map(category_key, self.missing))

    @cached_property
    def by_key(self) -> dict[str, list[int]]:
        return _positions(self.values, lambda value: [category_key(value)])

    def read(self, cell: object, dialect: Dialect = NO_DIALECT) -> float | Assumed:
        if type(cell) is str and (position := self._exact.get(cell)) is not None:
            return position  # nearly every cell, and worth the short cut
        text = text_of(cell)
        # A typed 3.1 may have been 3.10 before a program parsed it.
        alike = self._by_value.get(in_seconds(cell), []) if isinstance(cell, _TYPED) else []
        if self.strict and isinstance(cell, float) and abs(cell) >= MAX_WHOLE:
            alike = self._by_rounded.get(cell, [])
        if (position := self._exact.get(text)) is not None:
            return self._first_of([position, *(each for each in alike if each != position)])
        if isinstance(cell, list | dict):
            raise ValueError("not a single value")
        key = category_key(text)
        if key in self.missing_keys and key not in self.by_key:
            return math.nan
        positions = self.by_key.get(key) or alike or self._as_respelt(text)
        return self._first_of(positions) if positions else OTHER

    def read_all(self, cells: Sequence[Any]) -> Sequence[float] | None:
        try:
            return [*map(self._exact.__getitem__, cells)]
        except (KeyError, TypeError):
            return None

    def _first_of(self, positions: Sequence[int]) -> float | Assumed:
        if len(positions) == 1:
            return positions[0]
        taken, other = (quote(self.values[each]) for each in positions[:2])
        if self.strict:
            raise UnclearError(f"which may be {taken} or {other}. Send it as one of those texts.")
        return Assumed(positions[0], f"a value that could be {taken} or {other} is read as {taken}")

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {value: position for position, value in enumerate(self.values)}

    @cached_property
    def _by_value(self) -> dict[object, list[int]]:
        """A typed 7 or true has no spelling, so it stands for 007 or for yes."""
        return _positions(self.values, _typed)

    @cached_property
    def _by_rounded(self) -> dict[float, list[int]]:
        """A long code loses its last digits as a float."""
        return _positions(self.values, lambda v: [float(v)] if re.fullmatch("-?[0-9]+", v) else [])

    def _as_respelt(self, text: str) -> list[int]:
        if not (self.respelt and re.fullmatch(LOOKS_LIKE_QUANTITY, text)):
            return []
        number = parse_number(text)
        meanings = (number.values if number else parse_date(text)).values()
        # Among words, a date kept its 00:00:00.
        spellings = [*map(text_of, meanings), *map(str, meanings)] or [text]
        stored = (_UNSTORED_DIGITS.sub(r"\1\2", each) for each in spellings)
        keys = dict.fromkeys(map(category_key, stored))
        return [position for key in keys for position in self.by_key.get(key, [])]


def _typed(text: str) -> list[object]:
    """The value that a program which parses the text would hold."""
    if (key := category_key(text)) in TRUTH:
        return [TRUTH[key]]
    if re.fullmatch(r"[-+]?[0-9]{1,15}(\.[0-9]+)?([eE][-+]?[0-9]+)?", text):
        return _in_both_widths(float(text))
    if parts := _DURATION.fullmatch(text):
        days, hours, minutes, seconds = map(float, parts.groups("0"))
        return [timedelta(days, seconds, minutes=minutes, hours=hours).total_seconds()]
    return []


def _in_both_widths(number: float) -> list[object]:
    """A column of float32 holds 0.1 as 0.10000000149011612."""
    if number.is_integer() or math.isinf(number):
        return [number]
    narrow = np.float32(number)
    return [*{number, float(narrow)}] if float(str(narrow)) == number else [number]


def _positions(values: Sequence[str], keys: Callable[[str], Iterable[Key]]) -> dict[Key, list[int]]:
    positions: dict[Key, list[int]] = {}
    for position, value in enumerate(values):
        for key in keys(value):
            positions.setdefault(key, []).append(position)
    return positions
