"""A graph for one ray: `fix_conditioning` makes FiLM constant, and `fold` then removes it."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .._arrays import Array, Tensors
from .stages import extract, sources_of

_WEIGHT = 1
_BIAS = 2
# For operators of the form f(x, weight) + bias: the axis of the channels, in the weight and output.
_CHANNEL_AXES = {
    "Gemm": (1, -1),
    "MatMul": (-1, -1),
    "Conv": (0, 1),
    "BatchNormalization": (0, 1),
    "InstanceNormalization": (0, 1),
    "LayerNormalization": (-1, -1),
}


class _Slot(NamedTuple):
    """An input of a node that is a constant, and the axis that holds its channels."""

    node: onnx.NodeProto
    position: int
    axis: int = -1


class _Layer(NamedTuple):
    scaled: list[_Slot]
    shifted: _Slot | None
    channel_axis: int
    pooled: bool = False
    """Whether a maximum is taken after it, which a negative scale would turn into a minimum."""


def fix_conditioning(content: bytes, features: list[str], conditioning: Tensors) -> onnx.ModelProto:
    """A SEPNet's graph with constants in place of its conditioner, and those folded away."""
    whole = onnx.shape_inference.infer_shapes(content)
    outputs = [each.name for each in whole.graph.output]
    model = extract(whole, [*features, *conditioning], outputs)
    del model.graph.input[len(features) :]
    for name, values in conditioning.items():
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    fold(model.graph, conditioning)
    return model


def fold(graph: onnx.GraphProto, conditioning: Collection[str]) -> None:
    """Merge each Mul and Add by one of these constants into the layer before, if it can take it.

    That is a linear, convolution, normalisation or embedding layer, even across a max pooling if no
    scale is negative. Any other scale or shift stays in the graph as a constant.
    """
    folder = _WeightFolder(graph)
    for node in [node for node in graph.node if node.op_type in ("Mul", "Add")]:
        for operand, constant in (node.input, node.input[::-1]):
            if constant in conditioning and folder.absorb(node, operand, constant):
                break
    used = {name for node in graph.node for name in sources_of(node)}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]


class _WeightFolder:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._constants = {each.name: each for each in graph.initializer}
        self._producers = {name: node for node in graph.node for name in node.output}
        self._readers = Counter(name for node in graph.node for name in sources_of(node))
        self._readers.update(each.name for each in graph.output)

    def absorb(self, node: onnx.NodeProto, operand: str, constant: str) -> bool:
        layer = self._layer(operand)
        values = numpy_helper.to_array(self._constants[constant])
        if layer is None or values.ndim < 2 or values.shape[layer.channel_axis] != values.size:
            return False
        if node.op_type == "Mul":
            if layer.pooled and (values < 0).any():
                return False
            for slot in layer.scaled:
                self._update(slot, np.multiply, values)
        elif layer.shifted:
            self._update(layer.shifted, np.add, values)
        else:
            return False
        producer = self._producers[node.output[0]] = self._producers[operand]
        producer.output[0] = node.output[0]
        self._graph.node.remove(node)
        return True

    def _layer(self, tensor: str) -> _Layer | None:
        """The layer that gives a tensor, if nothing else reads it and its weights are constant."""
        node = self._producers.get(tensor)
        if node is None or self._readers[tensor] > 1:
            return None
        fixed = [name in self._constants for name in node.input]
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        if node.op_type == "MaxPool":
            inner = self._layer(node.input[0])
            return inner._replace(pooled=True) if inner and inner.channel_axis == 1 else None
        if node.op_type == "Gather" and fixed[0] and not attributes.get("axis"):  # an embedding
            return _Layer([_Slot(node, 0)], _Slot(node, 0), -1)
        if node.op_type == "Add" and sum(fixed) == 1:  # a bias in a node of its own
            inner = self._layer(node.input[fixed.index(False)])
            bias = _Slot(node, fixed.index(True))
            return _Layer([*inner.scaled, bias], bias, -1) if inner and inner[2] == -1 else None
        if (
            node.op_type not in _CHANNEL_AXES
            or not all(fixed[1:])
            or attributes.get("beta", 1) != 1
        ):
            return None
        weight_axis, channel_axis = _CHANNEL_AXES[node.op_type]
        weight = _Slot(node, _WEIGHT, 0 if attributes.get("transB") else weight_axis)
        if len(node.input) <= _BIAS:
            return _Layer([weight], None, channel_axis)
        return _Layer([weight, _Slot(node, _BIAS)], _Slot(node, _BIAS), channel_axis)

    def _update(self, slot: _Slot, operation: np.ufunc, values: Array) -> None:
        """Apply `operation` along the slot's axis, to a copy, since layers may share weights."""
        old = numpy_helper.to_array(self._constants[slot.node.input[slot.position]])
        new = operation(np.moveaxis(np.atleast_1d(old), slot.axis, -1), values.ravel())
        name = slot.node.input[slot.position] = f"folded_{len(self._constants)}"
        self._constants[name] = numpy_helper.from_array(np.moveaxis(new, -1, slot.axis), name)
        self._graph.initializer.append(self._constants[name])
