"""A table's encoder as ONNX nodes: one input for each raw column, and `features` out."""

import math
import unicodedata
from collections.abc import Iterable

from onnx import TensorProto, ValueInfoProto, helper

from sepnet import _cells
from sepnet._inputs.columns import (
    OTHER,
    BooleanColumn,
    CategoricalColumn,
    Column,
    NumericColumn,
)
from sepnet._inputs.table_encoder import LARGEST, TableEncoder
from sepnet._runtime.builder import Builder

_SPACE = r"[\s\p{Z}]"
_DATE = r"\d{4}-(0\d|1[0-2])-([0-2]\d|3[01])([T ]\d\d:\d\d(:\d\d(\.\d+)?)?Z?)?"


def encode_columns(op: Builder, encoder: TableEncoder, features: str) -> list[ValueInfoProto]:
    """Add the nodes that compute the tensor `features`, and return the inputs that they read."""
    encoded = [op("Unsqueeze", _encode(op, column), [1]) for column in encoder.columns]
    matrix = op("Concat", *encoded, axis=1)
    # Clip does not promise to let NaN through.
    bounded = op("Where", op("IsNaN", matrix), matrix, op("Clip", matrix, -LARGEST, LARGEST))
    op("Cast", bounded, to=TensorProto.FLOAT, output=features)
    return [
        helper.make_tensor_value_info(
            column.name,
            TensorProto.DOUBLE if isinstance(column, NumericColumn) else TensorProto.STRING,
            ["batch"],
        )
        for column in encoder.columns
    ]


def _encode(op: Builder, column: Column) -> str:
    """In double precision, as `column.encode` is, so that every tree takes the same branch."""
    cells = column.name
    if isinstance(column, NumericColumn):
        return op("Div", op("Sub", cells, column.centre), column.scale)
    if isinstance(column, CategoricalColumn):
        return op("Where", _is_any(op, cells, _cells.MISSING), math.nan, _code(op, column))
    missing = _is_any(op, cells, _cells.MISSING_QUANTITY)
    if isinstance(column, BooleanColumn):
        valid = _is_any(op, cells, _cells.TRUTH)
        value = _number(op, _is_any(op, cells, [word for word, yes in _cells.TRUTH.items() if yes]))
    else:
        valid = op("RegexFullMatch", cells, pattern=_DATE)
        days = _days(op, op("Where", valid, cells, op.constant("1970-01-01")))
        value = op("Div", op("Sub", days, column.centre), column.scale)
    # ONNX cannot raise an error, but a cast of text can fail, and its error shows the node's name.
    verdict = op("Where", op("Or", valid, missing), op.constant("0"), op.constant("refused"))
    zero = op("Cast", verdict, to=TensorProto.DOUBLE, name=f"{cells} takes {column.expected}")
    return op("Where", missing, math.nan, op("Add", value, zero))


def _code(op: Builder, column: CategoricalColumn) -> str:
    """A category's position, whatever its case and padding.

    Only a regular expression can ignore those, and it answers yes or no. So one expression
    finds each binary digit of the position plus one, and no match at all leaves OTHER.
    """
    code = op.constant(OTHER)
    for bit in range(len(column.categories).bit_length()):
        having = [each for n, each in enumerate(column.categories, start=1) if n >> bit & 1]
        digit = _number(op, _is_any(op, column.name, having))
        code = op("Add", code, op("Mul", digit, 2.0**bit))
    return code


def _is_any(op: Builder, cells: str, values: Iterable[str]) -> str:
    patterns = sorted({pattern for value in values for pattern in _spellings(value)})
    return op("RegexFullMatch", cells, pattern=f"(?i){_SPACE}*({'|'.join(patterns)}){_SPACE}*")


def _spellings(value: str) -> list[str]:
    """Patterns for the cells that share the value's `category_key`."""
    key = _cells.category_key(value) or value
    whole, point, fraction = key.partition(".")
    if whole.removeprefix("-").isdecimal() and (fraction.isdecimal() or not point):
        return [_literal(key) + ("0*" if point else r"(\.0+)?")]
    forms = (unicodedata.normalize(form, text) for text in (key, value) for form in ("NFC", "NFD"))
    return [f"{_SPACE}+".join(map(_literal, form.split())) for form in forms]


def _literal(text: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else rf"\x{{{ord(c):x}}}" for c in text)


def _days(op: Builder, dates: str) -> str:
    """Days since 1970, by counting from a year that starts in March and ends with its leap day."""
    spaced = dates
    for separator, most in (("T", 2), ("Z", 2), ("-", 3), (":", 3)):
        padded = op("StringConcat", spaced, op.constant(separator * most))
        parts = op("StringSplit", padded, delimiter=separator)
        spaced = op.constant("")
        for position in range(most):
            part = op("StringConcat", op("Gather", parts, position, axis=1), op.constant(" "))
            spaced = op("StringConcat", spaced, part)
    fields = op("StringSplit", op("StringConcat", spaced, op.constant("0 0 0")))
    year, month, day, hour, minute, second = (
        op("Cast", op("Gather", fields, position, axis=1), to=TensorProto.DOUBLE)
        for position in range(6)
    )

    def whole(value: str, divisor: float) -> str:
        return op("Floor", op("Div", value, divisor))

    early = _number(op, op("Less", month, 3.0))
    year, month = op("Sub", year, early), op("Add", month, op("Mul", early, 12.0))
    leap_days = op("Add", op("Sub", whole(year, 4.0), whole(year, 100.0)), whole(year, 400.0))
    before_month = whole(op("Sub", op("Mul", month, 153.0), 457.0), 5.0)
    days = op("Sum", op("Mul", year, 365.0), leap_days, before_month, day, -719_469.0)
    scaled = (op("Mul", *pair) for pair in ((days, 86_400.0), (hour, 3_600.0), (minute, 60.0)))
    return op("Div", op("Sum", *scaled, second), 86_400.0)


def _number(op: Builder, truth: str) -> str:
    return op("Cast", truth, to=TensorProto.DOUBLE)
