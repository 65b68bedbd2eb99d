"""Graphs in int8 whose answer for a row depends neither on its batch nor on the processor.

Weights take seven bits. With eight, a processor without VNNI can overflow as it adds two products.
"""

import logging
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import onnx
from onnx import helper, numpy_helper

from sepnet._arrays import Array, Tensors
from .source import MICROSOFT

_MAX_WEIGHT = 63
_MAX_INPUT = 127
_CONSTANTS: dict[str, Array | np.generic] = {
    "int8/last": np.array([-1]),
    "int8/least": np.float32(1e-12),
    "int8/share": np.float32(1 / _MAX_INPUT),
    "int8/zero": np.uint8(128),
}


def by_token(model: onnx.ModelProto) -> onnx.ModelProto:
    """Each product with a weight matrix in int8, with a scale of its own for each token.

    ONNX Runtime's dynamic int8 has one scale for a whole batch, so that rows affect each other.
    """
    result = onnx.ModelProto()
    result.CopyFrom(model)
    graph = result.graph
    matrices = {each.name: each for each in graph.initializer if len(each.dims) == 2}
    nodes: list[onnx.NodeProto] = []
    constants = {**_CONSTANTS}
    rounded = set()
    for node in model.graph.node:
        if node.op_type != "MatMul" or node.input[1] not in matrices:
            nodes.append(node)
            continue
        (x, name), (y,) = node.input, node.output
        if x not in rounded:
            rounded.add(x)
            nodes += _rounding(x)
        weights = numpy_helper.to_array(matrices[name])
        steps = np.abs(weights).max(axis=0).clip(min=1e-12) / _MAX_WEIGHT
        constants |= {f"{name}/int8": np.int8((weights / steps).round()), f"{name}/steps": steps}
        inputs = [f"{x}/int8", f"{name}/int8", f"{x}/step", f"{name}/steps", "int8/zero"]
        nodes.append(helper.make_node("MatMulIntegerToFloat", inputs, [y], domain=MICROSOFT))
    unused = {name for name in matrices if f"{name}/int8" in constants}
    unused -= {name for node in nodes for name in node.input}
    kept = [each for each in model.graph.initializer if each.name not in unused]
    del graph.node[:], graph.initializer[:], graph.value_info[:]
    graph.node.extend(nodes)
    graph.initializer.extend(kept)
    graph.initializer.extend(
        numpy_helper.from_array(np.asarray(v), k) for k, v in constants.items()
    )
    if all(each.domain != MICROSOFT for each in result.opset_import):
        result.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    return result


def _rounding(x: str) -> list[onnx.NodeProto]:
    """The nodes that give each token's step, and the token in whole steps."""

    def own(name: str) -> str:
        return f"{x}/{name}"

    node = helper.make_node
    return [
        node("ReduceMax", [x, "int8/last"], [own("high")]),
        node("ReduceMin", [x, "int8/last"], [own("low")]),
        node("Neg", [own("low")], [own("depth")]),
        node("Max", [own("high"), own("depth"), "int8/least"], [own("size")]),
        node("Mul", [own("size"), "int8/share"], [own("step")]),
        # QuantizeLinear takes a scale for each place along one axis, so the tokens get one axis.
        node("Reshape", [own("step"), "int8/last"], [own("steps")]),
        node("Shape", [own("steps")], [own("tokens")]),
        node("Expand", ["int8/zero", own("tokens")], [own("zeros")]),
        node("Flatten", [x], [own("flat")], axis=-1),
        node("QuantizeLinear", [own("flat"), own("steps"), own("zeros")], [own("whole")], axis=0),
        node("Shape", [x], [own("shape")]),
        node("Reshape", [own("whole"), own("shape")], [own("int8")]),
    ]


def is_convolutional(model: onnx.ModelProto) -> bool:
    kinds = [node.op_type for node in model.graph.node]
    return kinds.count("Conv") > kinds.count("MatMul")


def calibrated(model: onnx.ModelProto, rows: Iterable[Tensors]) -> onnx.ModelProto:
    """Convolutions in int8, with fixed scales that span what these rows give."""
    from onnxruntime import quantization

    feeds = iter(rows)
    nodes = model.graph.node
    convolutions = [at for at, node in enumerate(nodes) if node.op_type == "Conv"]
    # Rounding hurts most in the first tenth: in ResNet-50 it is over half of the features' error.
    in_float = [node.name for node in nodes[: convolutions[len(convolutions) // 10]]]
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)  # it advises a step that the exporter has taken
    try:
        with TemporaryDirectory() as folder:
            source, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
            onnx.save(model, source)
            quantization.quantize_static(
                source,
                result,
                SimpleNamespace(get_next=lambda: next(feeds, None)),
                op_types_to_quantize=["Conv", "Add", "Relu", "Clip", "MaxPool"],
                nodes_to_exclude=in_float,
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                calibration_providers=["CPUExecutionProvider"],
            )
            return onnx.load(result)
    finally:
        logging.disable(level)
