"""`Head`: a SEPNet on the base models' logits, and the graph of the whole model.

The graph is written node by node, with one function for each `forward`. torch's exporter knows
nothing of trees, and would take a third of a whole run. These nodes also give a row the same bits
in a batch of any size. Export checks them against torch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import onnx
import torch
from onnx import helper

from sepnet._arrays import Array, Tensors, TensorSpec
from sepnet._inputs import FEATURES, Column
from sepnet._onnx import PHI, RAY, Builder
from sepnet._task import Labels, Task
from .._export import IR_VERSION, OPSET, output_names
from .._objectives import LabelColumn
from .._run import Run
from .._seo import Problem, SEPNet, Validation

_TREES_OPSET = 5


class HeadData(NamedTuple):
    """The rows that a head learns from, none of which its base models saw as they scored it."""

    task: Task
    columns: Sequence[LabelColumn]
    labels: Labels
    logits: Array
    """The base models' output for each label column, side by side."""
    features: Array
    feature_columns: Sequence[Column]
    """The table's columns that give the first features."""
    is_monotone: bool
    """Whether a decision must never fall as the base models' probability rises."""
    held_out_rows: int
    run: Run


class Head(SEPNet, ABC):
    """A SEPNet that turns the base models' logits into each target's output."""

    output_widths: Sequence[int]

    @abstractmethod
    def problem(self, data: HeadData, validation: Validation) -> Problem:
        """What SEO trains it on."""

    @abstractmethod
    def signals(self, logits: Array, features: Array) -> Tensors:
        """The inputs of `forward`, which no ray affects."""

    @abstractmethod
    def nodes(self, op: Builder, logits: str) -> list[str]:
        """Add the nodes that compute `signals` and then `forward`. Returns each target's output."""

    @torch.no_grad()
    def graph(self, logits: Callable[[Builder], str], features: int) -> onnx.ModelProto:
        """The whole model's graph, from the nodes that give the base models' `logits`."""
        op = Builder()
        results = self.nodes(op, logits(op))
        names = output_names(len(results))
        for result, name, width in zip(results, names, self.output_widths, strict=True):
            op.output(TensorSpec(name, np.float32, [width]), result)
        op.inputs += [
            TensorSpec(name, np.float32, [width])
            for name, width in ((FEATURES, features), (RAY, self.objectives), (PHI, 2))
        ]
        return helper.make_model(
            op.graph("sepnet"),
            ir_version=IR_VERSION,
            opset_imports=[
                helper.make_opsetid("", OPSET),
                helper.make_opsetid("ai.onnx.ml", _TREES_OPSET),
            ],
        )


def split_nodes(op: Builder, x: str, widths: Sequence[int]) -> list[str]:
    ends = np.cumsum(widths)
    return [
        op("Slice", x, [end - width], [end], [1]) for end, width in zip(ends, widths, strict=True)
    ]
