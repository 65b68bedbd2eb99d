"""What the heads share: a small conditioned MLP, and the graph of the whole model.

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
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from sepnet._arrays import Array, Tensors, TensorSpec
from sepnet._inputs import FEATURES, Column
from sepnet._onnx import PHI, RAY, Builder
from sepnet._task import Labels, Task
from .._export import IR_VERSION, OPSET, output_names
from .._objectives import LabelColumn
from .._run import Run
from .._seo import Film, Inputs, Problem, SEPNet, Validation, named_layers

LEARNING_RATE = 0.01
BURN_IN = 0.6
"""A head cannot overfit, so an early epoch that validates best was only lucky with a noisy gap."""
_LEAK = 0.1  # without it, FiLM can switch off every unit for a stretch of rays, for good
_WIDTH = 32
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


class Mlp(nn.Module):
    """A perceptron with two hidden layers, whose output starts at 0."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, _WIDTH)
        self.second = nn.Linear(_WIDTH, _WIDTH)
        self.last = nn.Linear(_WIDTH, outputs)
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)

    def layers(self, x: Tensor) -> Tensor:
        output: Tensor = self.last(leaky_relu(self.second(leaky_relu(self.first(x), _LEAK)), _LEAK))
        return output


class Head(SEPNet, ABC):
    """A SEPNet that turns the base models' logits into each target's output."""

    backbone: Mlp
    output_widths: Sequence[int]

    def __init__(self, backbone: Mlp, objectives: int, example: Inputs) -> None:
        super().__init__(backbone, named_layers(backbone, ["first", "second"]), objectives, example)

    @abstractmethod
    def problem(self, data: HeadData, validation: Validation) -> Problem:
        """What SEO trains it on."""

    @abstractmethod
    def signals(self, logits: Array, features: Array) -> Tensors:
        """The inputs of `forward`, which no ray affects."""

    @abstractmethod
    def nodes(self, op: Builder, logits: str) -> list[str]:
        """`signals` and then `forward`."""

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

    def _mlp_nodes(self, op: Builder, x: str, ray: str = RAY) -> str:
        mlp = self.backbone
        condition = self._condition_nodes(op, ray)
        for layer, film in zip((mlp.first, mlp.second), self.films, strict=True):
            assert isinstance(film, Film)
            x = op("LeakyRelu", _film(op, film, _linear(op, layer, x), condition), alpha=_LEAK)
        return _linear(op, mlp.last, x)

    def _condition_nodes(self, op: Builder, ray: str) -> str:
        ray = op("Mul", op("Sub", ray, np.float32(1 / self.objectives)), np.float32(2))
        # In double precision, because a float's logarithm depends on its place in the batch.
        relative = op("Div", op("Add", PHI, self.phi_offset), self.origin)
        logs = op.cast(op("Log", op.cast(relative, float)), np.float32)
        return op("Concat", ray, op("Div", logs, np.float32(4)), axis=1)


def split_nodes(op: Builder, x: str, widths: Sequence[int]) -> list[str]:
    ends = np.cumsum(widths)
    return [
        op("Slice", x, [end - width], [end], [1]) for end, width in zip(ends, widths, strict=True)
    ]


def _film(op: Builder, film: Film, x: str, condition: str) -> str:
    hidden = _linear(op, film.hidden, condition)
    both = _linear(op, film.out, op("Mul", hidden, op("Sigmoid", hidden)))
    scale, shift = split_nodes(op, both, [film.channels] * 2)
    return op("Add", op("Mul", x, op("Add", scale, np.float32(1))), shift)


def _linear(op: Builder, layer: nn.Linear, x: str) -> str:
    return op("Gemm", x, layer.weight.T, layer.bias.detach())
