"""A table's encoder as ONNX nodes: one input for each raw column, and `features` out.

The nodes read fewer spellings than the encoder does. A cell that they might read differently
fails the run. All is in double precision, as in the encoder, so every tree takes the same branch.
"""

import math
from collections.abc import Sequence

from onnx import TensorProto, ValueInfoProto, helper

from sepnet._cells import OTHER
from sepnet._cells.categories import LOOKS_LIKE_QUANTITY
from sepnet._cells.text import TRUTH, category_key
from sepnet._freeze import patterns
from sepnet._freeze.dates import DATE, calendar_feature, read_dates
from sepnet._inputs.columns import BooleanColumn, CategoricalColumn, DateColumn, NumericColumn
from sepnet._inputs.table_encoder import LARGEST, TableEncoder
from sepnet._runtime.builder import Builder


def encode_columns(op: Builder, encoder: TableEncoder, features: str) -> list[ValueInfoProto]:
    """Add the nodes that compute the tensor `features`, and return the inputs that they read."""
    encoded, calendar = [], []
    for column in encoder.columns:
        if isinstance(column, NumericColumn):
            encoded.append(_numeric(op, column))
        elif isinstance(column, BooleanColumn):
            encoded.append(_boolean(op, column))
        elif isinstance(column, CategoricalColumn):
            encoded.append(_categorical(op, column))
        else:
            days, *parts = _date(op, column)
            encoded.append(days)
            calendar += parts
    matrix = op("Concat", *(op("Unsqueeze", each, [1]) for each in encoded + calendar), axis=1)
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


def _numeric(op: Builder, column: NumericColumn) -> str:
    values = column.name
    for sentinel in column.reader.sentinels:
        values = op("Where", op("Equal", values, sentinel), math.nan, values)
    if not column.reader.infinite:
        values = _refusing(op, op("IsInf", values), values, column.name, column.reader.expected)
    return op("Div", op("Sub", values, column.centre), column.scale)


def _boolean(op: Builder, column: BooleanColumn) -> str:
    cells = column.name
    missing = _matches(op, cells, patterns.spellings(column.reader.missing_keys))
    valid = _matches(op, cells, patterns.spellings(TRUTH))
    true = _matches(op, cells, patterns.spellings(word for word, yes in TRUTH.items() if yes))
    refused = op("Not", op("Or", valid, missing))
    values = _refusing(op, refused, _number(op, true), cells, column.reader.expected)
    return op("Where", missing, math.nan, values)


def _date(op: Builder, column: DateColumn) -> list[str]:
    """The time, and then its calendar features."""
    cells = column.name
    missing = _matches(op, cells, patterns.spellings(column.reader.missing_keys))
    valid = _matches(op, cells, DATE)
    seconds, month = read_dates(op, op("Where", valid, cells, op.constant("1970-01-01")))
    refused = op("Not", op("Or", valid, missing))
    seconds = _refusing(op, refused, seconds, cells, column.reader.expected)
    days = op("Div", seconds, float(column.unit))
    features = [op("Div", op("Sub", days, column.centre), column.scale)]
    features += [calendar_feature(op, seconds, month, part) for part in column.parts]
    return [op("Where", missing, math.nan, feature) for feature in features]


def _categorical(op: Builder, column: CategoricalColumn) -> str:
    cells, reader = column.name, column.reader
    folded: list[list[str]] = [[] for _ in column.categories]
    for text in (*column.categories, *(column.format.spellings if column.format else ())):
        folded[reader.by_key[category_key(text)][0]].append(text)
    code = _position(op, cells, folded, exact=False)
    if not all(folded):  # some categories differ only in their case, or as 3.1 and 3.10 do
        written = _position(op, cells, [[text] for text in column.categories], exact=True)
        code = op("Where", op("Equal", written, OTHER), code, written)

    unseen = op("Equal", code, OTHER)
    missing = _matches(op, cells, patterns.spellings(reader.missing_keys))
    unsure = _matches(op, cells, patterns.foldable())
    if reader.respelt and any(text[-1:].isdigit() for text in column.categories):
        is_plain = _matches(op, cells, r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]{1,2})?")
        is_quantity = _matches(op, cells, LOOKS_LIKE_QUANTITY)
        unsure = op("Or", unsure, op("And", is_quantity, op("Not", is_plain)))
    refused = op("And", op("And", unseen, unsure), op("Not", missing))
    code = _refusing(op, refused, code, cells, "its categories as training wrote them")
    return op("Where", op("And", unseen, missing), math.nan, code)


def _position(op: Builder, cells: str, texts: Sequence[Sequence[str]], *, exact: bool) -> str:
    """Which of these lists of texts holds a cell, or OTHER.

    A regular expression answers yes or no, so each finds one binary digit of the position plus one.
    """
    code = op.constant(OTHER)
    for bit in range(len(texts).bit_length()):
        if having := [text for n, own in enumerate(texts, start=1) if n >> bit & 1 for text in own]:
            pattern = patterns.exactly(having) if exact else patterns.spellings(having)
            code = op("Add", code, op("Mul", _number(op, _matches(op, cells, pattern)), 2.0**bit))
    return code


def _refusing(op: Builder, refused: str, values: str, column: str, expected: str) -> str:
    """ONNX cannot raise an error, but a cast of text can fail, and it shows the node's name."""
    verdict = op("Where", refused, op.constant("refused"), op.constant("0"))
    zero = op("Cast", verdict, to=TensorProto.DOUBLE, name=f"{column} takes {expected}")
    return op("Add", values, zero)


def _matches(op: Builder, cells: str, pattern: str) -> str:
    return op("RegexFullMatch", cells, pattern=pattern)


def _number(op: Builder, truth: str) -> str:
    return op("Cast", truth, to=TensorProto.DOUBLE)
