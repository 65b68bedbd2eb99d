"""Writing ONNX nodes as expressions."""

from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

PREFIX = "sepnet/"
"""Starts the name of every inner tensor, which leaves all other names to the user's columns."""


class Builder:
    """Collects nodes and constants. A `str` names a tensor, and anything else is a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._names = (f"{PREFIX}{number}" for number in count())

    def __call__(self, op: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        outputs = [output or next(self._names)]
        if op == "StringSplit":
            outputs.append(next(self._names))  # the lengths, which nothing here reads
        self.nodes.append(helper.make_node(op, names, outputs, **attributes))
        return outputs[0]

    def constant(self, value: Any) -> str:
        """Python's floats become doubles, and its integers int64."""
        array = np.asarray(value)
        array = array.astype(object) if array.dtype.kind == "U" else array
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return self.constants[-1].name
