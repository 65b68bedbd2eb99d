"""A target whose label is a number."""

from functools import cached_property
from typing import Literal

import numpy as np

from ..._arrays import Array, Floats, Tensors
from ..._documents import Curve, Fact, ValuePrediction, View
from ..._onnx import Builder
from ..._series import Series
from ..._tables import NumberFormat
from ..spelling import figure
from .measure import Measure
from .target import Target


class NumericTarget(Target):
    """A regressor's target. The output is `(value - centre) / scale`, or a tensor of those."""

    is_quantity = True

    kind: Literal["numeric"] = "numeric"
    centre: float = 0.0
    scale: float = 1.0
    format: NumberFormat = NumberFormat()

    @cached_property
    def reader(self) -> NumberFormat:
        return self.format

    def decode(self, output: Array) -> Floats:
        """Values in the target's own units."""
        values = output.astype(np.float64) * self.scale + self.centre
        return values[:, 0] if values.shape[1:] == (1,) else values

    def predict(self, output: Array) -> Tensors:
        return {"value": self.decode(output)}

    def present(self, parts: Tensors) -> list[ValuePrediction]:
        return [{"value": value} for value in parts["value"].tolist()]

    def view(self) -> View:
        prediction = Fact(label="Prediction", path=["value"])
        return View(facts=[prediction], curve=Curve(label=self.name, path=["value"]))

    def tabulate(self, parts: Tensors) -> Tensors:
        return {self.name: parts["value"]}

    def series(self, output: Array) -> list[Series]:
        values = self.decode(output).reshape(len(output), -1).mean(axis=1)
        return [Series(f"{self.name}.value", values)]

    def explained(self, output: Array) -> Measure:
        values = self.decode(output)
        return Measure("value", values, f"The prediction of {self.name} is {figure(values[-1])}.")

    def freeze(self, op: Builder, output: str, sample: Array) -> dict[str, str]:
        values = op("Reshape", output, [0, *self.decode(sample).shape[1:]])
        return {"value": op("Add", op("Mul", values, self.scale), self.centre)}

    def differ(self, parts: Tensors, others: Tensors, tolerance: float) -> bool:
        pair = parts["value"], others["value"]
        return not np.allclose(*pair, tolerance, tolerance * self.scale, equal_nan=True)

    def is_known(self, labels: Array) -> Array:
        return np.asarray(~np.isnan(labels))

    def constant_output(self, labels: Array, weights: Floats) -> Array:
        return np.asarray((weights @ labels / (weights.sum() or 1) - self.centre) / self.scale)
