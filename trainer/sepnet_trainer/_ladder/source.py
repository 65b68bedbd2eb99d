"""`Source`: a trained network as the steps from which a ladder is built."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import onnx
from onnx import helper

from sepnet._arrays import Tensors
from sepnet._base_graphs import Ladder
from sepnet._inputs import Encoder
from sepnet._onnx import Builder
from .._export import IR_VERSION, OPSET

MICROSOFT = "com.microsoft"
"""The domain of ONNX Runtime's fused operators."""
FULL = "the full model"


class Step(NamedTuple):
    """A candidate for a rung."""

    name: str
    graph: onnx.ModelProto
    """From a rung's inputs to one output. If it takes a `STATE`, that is the last step's output."""
    readout: Callable[[Builder, str], str] = lambda _, output: output
    """From that output to `[rows, features]`."""
    has_logits: bool = False
    """Whether the last features are a classifier's own logits."""
    scores_every_column: bool = False
    """Whether its features are the logits of every label column, on which it was trained."""
    is_twin: bool = False
    """Whether its features are the full model's but for rounding, so that it needs no probe."""
    reads_ngrams: bool = False
    """Whether its probe also reads the text's tokens and pairs of tokens."""


class Source(NamedTuple):
    """A network, with the encoder that prepares its inputs as its makers do."""

    encoder: Encoder
    ladder: Ladder
    """Of the kind that feeds its graphs, and as yet without rungs."""
    classes: Sequence[str]
    """Those of a classifier that is kept. An encoder or a backbone has none."""
    full: Callable[[], Step]
    cheaper: Callable[[Tensors, Callable[[str], None]], list[Step]]
    """From some rows to calibrate on and a way to tell the user, to the steps, cheapest first."""


def new_graph() -> Builder:
    return Builder({"": OPSET, MICROSOFT: 1})


def model_of(op: Builder) -> onnx.ModelProto:
    """A builder's graph. Its first axes count rows or tokens, so they do not share a name."""
    opsets = [helper.make_opsetid(*each) for each in op.opsets.items()]
    model = helper.make_model(op.graph("rung"), ir_version=IR_VERSION, opset_imports=opsets)
    for tensor in (*model.graph.input, *model.graph.output):
        for dimension in tensor.type.tensor_type.shape.dim:
            dimension.ClearField("dim_param")
    return model
