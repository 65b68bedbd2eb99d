"""A table model as an ONNX graph. Each function is the `forward` of the module that it takes.

torch's exporter knows nothing of trees, and would take a third of a whole run. These nodes also
give a row the same bits in a batch of any size. Export checks them against torch.
"""

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from torch import Tensor, nn

from sepnet._inputs.table_encoder import FEATURES
from sepnet._runtime.builder import Builder
from sepnet._runtime.network import PHI, RAY
from sepnet_trainer._export.graph import OPSET, output_names
from sepnet_trainer._method.film import Film, SEPNet
from sepnet_trainer._tabular.network import LEAK, Adjuster
from sepnet_trainer._tabular.teachers import FOLDS
from sepnet_trainer._tabular.teachers.expansion import Expansion
from sepnet_trainer._tabular.teachers.faculty import Faculty

_IR_VERSION = 10
_TREES_OPSET = 5


@torch.no_grad()
def table_graph(faculty: Faculty, network: SEPNet, columns: int) -> onnx.ModelProto:
    op, adjuster = Builder(), network.backbone
    assert isinstance(adjuster, Adjuster)
    taught = _teach(op, faculty)
    results = _adjust(op, adjuster, network.films, taught, _condition(op, network))
    names = output_names(len(results))
    for result, name in zip(results, names, strict=True):
        op("Identity", result, output=name)

    def declare(name: str, width: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])

    inputs = [declare(FEATURES, columns), declare(RAY, network.objectives), declare(PHI, 2)]
    outputs = [*map(declare, names, adjuster.widths)]
    return helper.make_model(
        helper.make_graph(op.nodes, "sepnet", inputs, outputs, op.constants),
        ir_version=_IR_VERSION,
        opset_imports=[
            helper.make_opsetid("", OPSET),
            helper.make_opsetid("ai.onnx.ml", _TREES_OPSET),
        ],
    )


def _teach(op: Builder, faculty: Faculty) -> str:
    mlps = faculty.mlps
    expanded, parts = _expand(op, mlps.expansion), []
    for fold in range(FOLDS):
        x = expanded
        for layer in (mlps.first, mlps.second):
            x = op("Relu", op("Gemm", x, layer.weight[fold], layer.bias[fold, 0]))
        share = faculty.mlp_shares / FOLDS
        parts.append(op("Gemm", x, mlps.last.weight[fold] * share, mlps.last.bias[fold, 0] * share))
    if faculty.forest.members:
        parts.append(faculty.forest.as_node(op, FEATURES))
    return op("Sum", *parts)


def _expand(op: Builder, expansion: Expansion) -> str:
    missing = op("IsNaN", FEATURES)

    def pick(columns: Tensor, if_missing: float) -> str:
        return op("Gather", op("Where", missing, np.float32(if_missing), FEATURES), columns, axis=1)

    along = op(
        "Div", op("Sub", pick(expansion.ramp_columns, 0), expansion.starts), expansion.lengths
    )
    ramps = op("Mul", op("Clip", along, np.float32(0), np.float32(1)), expansion.heights)
    is_level = op("Equal", pick(expansion.level_columns, np.inf), expansion.codes)
    levels = op("Cast", is_level, to=TensorProto.FLOAT)
    return op("Sub", op("Concat", ramps, levels, axis=1), expansion.mean)


def _condition(op: Builder, network: SEPNet) -> str:
    ray = op("Mul", op("Sub", RAY, np.float32(1 / network.objectives)), np.float32(2))
    # In double precision, because a float's logarithm depends on its place in the batch.
    relative = op("Div", op("Add", PHI, network.knees), network.origin)
    logs = op("Cast", op("Log", op("Cast", relative, to=TensorProto.DOUBLE)), to=TensorProto.FLOAT)
    return op("Concat", ray, op("Div", logs, np.float32(4)), axis=1)


def _adjust(
    op: Builder, adjuster: Adjuster, films: nn.ModuleList, taught: str, condition: str
) -> list[str]:
    lessons = _split(op, taught, adjuster.widths)
    probabilities = [
        op("Sigmoid" if classes == 2 else "Softmax", output)
        for output, classes in zip(lessons, adjuster.classes, strict=True)
        if classes
    ]
    signals = op("Concat", *lessons[: adjuster.targets], *probabilities, axis=1)
    x = op("Div", op("Sub", signals, adjuster.centre), adjuster.scale)
    for layer, film in zip((adjuster.first, adjuster.second), films, strict=True):
        assert isinstance(film, Film)
        x = op("LeakyRelu", _film(op, film, _linear(op, layer, x), condition), alpha=LEAK)
    changes = _split(op, _linear(op, adjuster.last, x), adjuster.widths[: adjuster.targets])
    return [op("Add", *pair) for pair in zip(lessons, changes, strict=False)]


def _film(op: Builder, film: Film, x: str, condition: str) -> str:
    hidden = _linear(op, film.hidden, condition)
    both = _linear(op, film.out, op("Mul", hidden, op("Sigmoid", hidden)))
    scale, shift = _split(op, both, [film.channels] * 2)
    return op("Add", op("Mul", x, op("Add", scale, np.float32(1))), shift)


def _linear(op: Builder, layer: nn.Linear, x: str) -> str:
    return op("Gemm", x, layer.weight.T, layer.bias.detach())


def _split(op: Builder, x: str, widths: list[int]) -> list[str]:
    ends = np.cumsum(widths)
    return [
        op("Slice", x, [end - width], [end], [1]) for end, width in zip(ends, widths, strict=True)
    ]
