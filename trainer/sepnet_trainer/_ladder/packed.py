"""Graphs that take several texts' tokens end to end.

What acts on one token runs on all of them at once. What mixes a text's tokens runs on that text
alone, so a text gets the same bits in any batch, and no work is spent on padding.
"""

from collections.abc import Callable

import numpy as np
import onnx

from sepnet._arrays import TensorSpec
from sepnet._base_graphs import LENGTHS, POSITIONS
from sepnet._inputs import BUCKETS, IDS
from sepnet._onnx import Builder
from .source import model_of, new_graph

TOKEN_INPUTS = [TensorSpec(name, np.int64) for name in (IDS, POSITIONS, LENGTHS)]

OfText = Callable[[Builder, str, str], str]
"""From a builder, and the start and the end of one text's tokens, to what that text gives."""


def token_graph() -> Builder:
    op = new_graph()
    op.inputs += TOKEN_INPUTS
    return op


def finished(op: Builder, output: str) -> onnx.ModelProto:
    op.output(TensorSpec("output", np.float32, ["width"]), output)
    return model_of(op)


def starts_of(op: Builder) -> str:
    return op("CumSum", LENGTHS, 0, exclusive=1)


def for_each_text(op: Builder, body: OfText) -> str:
    bounds = [op("Unsqueeze", each, [1]) for each in (starts_of(op), op("CumSum", LENGTHS, 0))]

    def of_row(op: Builder, row: str) -> str:
        start, end = (op("Gather", each, row) for each in bounds)
        return body(op, start, end)

    return op.for_each(LENGTHS, of_row)


def mean_of_tokens(op: Builder, states: str) -> str:
    """`[texts, width]`, from `[tokens, width]`."""
    return for_each_text(op, lambda op, *span: op("ReduceMean", op("Slice", states, *span), [0]))


def first_token(op: Builder, states: str) -> str:
    return op("Gather", states, starts_of(op))


def text_by_text(padded: onnx.ModelProto) -> onnx.ModelProto:
    """A graph of packed tokens, from one of padded ids and their mask."""

    def of_text(op: Builder, start: str, end: str) -> str:
        ids = op("Unsqueeze", op("Mod", op("Slice", IDS, start, end), BUCKETS), [0])
        return op.include(padded, [ids, op("Expand", 1, op("Shape", ids))])[0]

    op = token_graph()
    return finished(op, for_each_text(op, of_text))
