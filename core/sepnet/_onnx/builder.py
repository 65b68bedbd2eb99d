"""Writing an ONNX graph as nested expressions, such as `op("Relu", op("Gemm", x, w, b))`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from .._arrays import Array, TensorSpec
from .opsets import conform, opsets_of

if TYPE_CHECKING:
    import onnx

PREFIX = "sepnet/"
"""Starts the name of every inner tensor, which leaves all other names to the user's columns."""
Body = Callable[["Builder"], str]


class Builder:
    """Collects a graph's parts. A `str` argument names a tensor, and any other is a constant."""

    def __init__(self, opsets: Mapping[str, int] | None = None) -> None:
        self.opsets = dict(opsets or {})
        """The version of each domain of operators, which only `include` needs."""
        self.inputs: list[TensorSpec] = []
        self.outputs: list[TensorSpec] = []
        self._nodes: list[Any] = []
        self._constants: dict[str, Array] = {}
        self._included: list[onnx.GraphProto] = []
        self._reasons: Counter[str] = Counter()
        self._names = (f"{PREFIX}{number}" for number in count())

    def __call__(self, op: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        outputs = [output or next(self._names)]
        if op == "StringSplit":
            outputs.append(next(self._names))  # the lengths, which nothing here reads
        self._nodes.append((op, names, outputs, attributes))
        return outputs[0]

    def cast(self, tensor: str, dtype: DTypeLike, **attributes: Any) -> str:
        return self("Cast", tensor, to=np.dtype(dtype), **attributes)

    def constant(self, value: Any, name: str | None = None) -> str:
        """Python's floats become doubles, and its integers int64."""
        name = name or next(self._names)
        array = np.asarray(value)
        self._constants[name] = array.astype(object) if array.dtype.kind == "U" else array
        return name

    def input(self, spec: TensorSpec) -> str:
        self.inputs.append(spec)
        return spec.name

    def output(self, spec: TensorSpec, tensor: str) -> None:
        self.outputs.append(spec)
        self("Identity", tensor, output=spec.name)

    def fail_if(self, refused: str, values: str, reason: str) -> str:
        """These doubles, unless a row is refused, which fails the run.

        ONNX cannot raise an error, but a cast of text can fail, and it shows the node's name.
        """
        name = reason + " " * self._reasons[reason]  # no two nodes may have one name
        self._reasons[reason] += 1
        verdict = self("Where", refused, self.constant("refused"), self.constant("0"))
        return self("Add", values, self.cast(verdict, float, name=name))

    def include(self, model: "onnx.ModelProto", inputs: Sequence[str]) -> list[str]:
        """Another model's outputs for these inputs. Its opsets join `opsets`."""
        from onnx.compose import add_prefix_graph

        model = conform(model, self.opsets)
        self.opsets |= opsets_of(model)
        prefix = f"{next(self._names)}/"
        # Unless told, it leaves the constants' old names in loops and branches.
        constants = {each.name: prefix + each.name for each in model.graph.initializer}
        graph = add_prefix_graph(model.graph, prefix, name_map=constants)
        for tensor, declared in zip(inputs, graph.input, strict=True):
            self("Identity", tensor, output=declared.name)
        self._nodes += graph.node
        self._included.append(graph)
        return [each.name for each in graph.output]

    def branch(self, condition: str, then: Body, otherwise: Body) -> str:
        """What one of two bodies gives. The other is not run."""
        then_branch = self._subgraph([], lambda op: [op("Identity", then(op))])
        else_branch = self._subgraph([], lambda op: [op("Identity", otherwise(op))])
        return self("If", condition, then_branch=then_branch, else_branch=else_branch)

    def for_each(self, rows: str, body: Callable[["Builder", str], str]) -> str:
        """The floats that a body gives for each position in `rows`, joined along the first axis."""
        from onnx import TensorProto, helper

        position, goes_on, found = (next(self._names) for _ in range(3))
        inputs = [
            helper.make_tensor_value_info(position, TensorProto.INT64, []),
            helper.make_tensor_value_info(goes_on, TensorProto.BOOL, []),
            helper.make_tensor_sequence_value_info(found, TensorProto.FLOAT, None),
        ]
        graph = self._subgraph(
            inputs, lambda op: [goes_on, op("SequenceInsert", found, body(op, position))]
        )
        count = self("Gather", self("Shape", rows), 0)
        parts = self("Loop", count, True, self("SequenceEmpty"), body=graph)
        return self("ConcatFromSequence", parts, axis=0)

    def _subgraph(
        self, inputs: Sequence["onnx.ValueInfoProto"], body: Callable[["Builder"], list[str]]
    ) -> "onnx.GraphProto":
        """It may read any tensor of this graph, which also holds its constants."""
        from onnx import helper

        inner = copy(self)
        inner._nodes = []
        outputs = [*map(helper.make_empty_tensor_value_info, body(inner))]
        return helper.make_graph(inner._made_nodes(), next(self._names), inputs, outputs)

    def _made_nodes(self) -> list["onnx.NodeProto"]:
        from onnx import helper

        def node(op: str, inputs: list[str], outputs: list[str], attributes: Any) -> Any:
            values = {key: _attribute(value) for key, value in attributes.items()}
            return helper.make_node(op, inputs, outputs, **values)

        return [node(*each) if isinstance(each, tuple) else each for each in self._nodes]

    def graph(self, name: str) -> "onnx.GraphProto":
        from onnx import helper, numpy_helper

        def declare(spec: TensorSpec) -> "onnx.ValueInfoProto":
            dtype = _attribute(np.dtype(spec.dtype))
            return helper.make_tensor_value_info(spec.name, dtype, ["batch", *spec.shape])

        constants = [numpy_helper.from_array(array, key) for key, array in self._constants.items()]
        return helper.make_graph(
            self._made_nodes(),
            name,
            [declare(each) for each in self.inputs],
            [declare(each) for each in self.outputs],
            [*constants, *(each for graph in self._included for each in graph.initializer)],
        )


def _attribute(value: Any) -> Any:
    from onnx import helper, numpy_helper

    if isinstance(value, np.dtype):
        return helper.np_dtype_to_tensor_dtype(value)
    return numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
