"""A target whose label is a decision: the ray moves the label, and leaves the probabilities be."""

from collections.abc import Mapping
from typing import Literal, TypeGuard

import numpy as np
from pydantic import Field

from .._arrays import Array, Floats, Tensors
from .._documents import ClassPrediction
from .._errors import quote
from .._onnx import Builder
from .._series import Series
from .._spec import Spec
from .._tables import NumberFormat
from .targets import ClassTarget, Target, lead_of

Matrix = list[list[float]]
"""By the true class, and then by the class decided on."""


class Costs(Spec):
    """What a decision costs: a fixed part, plus so much for each unit of some columns."""

    fixed: Matrix
    per_unit: dict[str, Matrix] = {}
    formats: dict[str, NumberFormat] = {}

    @staticmethod
    def of_errors(classes: int) -> "Costs":
        return Costs(fixed=(1 - np.eye(classes)).tolist())

    def incurred(self, truth: Array, decisions: Array | int, columns: Tensors) -> Floats:
        costs: Floats = np.array(self.fixed)[truth, decisions]
        for name, matrix in self.per_unit.items():
            costs = costs + np.array(matrix)[truth, decisions] * columns[name]
        return costs

    def expected(self, probabilities: Floats, columns: Tensors) -> Floats:
        """Of deciding on each class, `[rows, classes]`."""
        costs = probabilities @ self.fixed
        for name, matrix in self.per_unit.items():
            costs += probabilities @ matrix * columns[name][:, None]
        return costs


class DecisionTarget(ClassTarget):
    """The output is a `ClassTarget`'s logits, as many margins, and with deferral one margin more.

    The class with the highest margin is decided on. Of two classes, the one margin is the second's,
    which wins from 0. A row is deferred if its last margin is above 0.
    """

    kind: Literal["decision"] = "decision"  # type: ignore[assignment]
    threshold: float = Field(default=0.5, exclude=True)
    """Unused: the costs and the ray set the threshold."""
    costs: Costs | None = None
    defers: bool = False

    @property
    def cost_columns(self) -> Mapping[str, NumberFormat]:
        return self.costs.formats if self.costs else {}

    @property
    def stakes(self) -> Costs:
        """What the decisions minimise. Without costs of the user's, that is the error."""
        return self.costs or Costs.of_errors(len(self.classes))

    @property
    def margins(self) -> slice:
        """Their place in the output. The logits come before it."""
        width = 1 if self.binary else len(self.classes)
        return slice(width, 2 * width)

    def decode(self, output: Array) -> Floats:
        return super().decode(output[:, : self.margins.start])

    def decide(self, output: Array, probabilities: Floats) -> Array:
        margins = output[:, self.margins]
        return (margins[:, 0] >= 0).astype(np.int64) if self.binary else margins.argmax(axis=1)

    def deferred(self, output: Array) -> Array:
        return output[:, -1] > 0

    def boundaries(self, output: Array) -> dict[str, Floats]:
        output = output.astype(np.float64)
        margins = self._leads(output[:, self.margins])
        if self.defers:
            margins[f"decided by the model for {quote(self.name)}"] = -output[:, -1]
        return margins

    def predict(self, output: Array) -> Tensors:
        parts = super().predict(output)
        return parts | {"deferred": self.deferred(output)} if self.defers else parts

    def present(self, parts: Tensors) -> list[ClassPrediction]:
        rows = super().present(parts)
        if self.defers:
            for row, deferred in zip(rows, parts["deferred"].tolist(), strict=True):
                row["deferred"] = deferred
        return rows

    def tabulate(self, parts: Tensors) -> Tensors:
        columns = super().tabulate(parts)
        if self.defers:
            columns[f"{self.name}.deferred"] = np.where(parts["deferred"], "true", "false")
        return columns

    def series(self, output: Array) -> list[Series]:
        deferred = Series(f"{self.name}.deferred", self.deferred(output), ["false", "true"])
        return super().series(output) + [deferred] * self.defers

    def explained(self, output: Array) -> tuple[str, Floats]:
        """The margin decides. The probabilities would show nothing of the ray or the costs."""
        margins = output[:, self.margins].astype(np.float64)
        if not self.binary:
            return lead_of(margins, self.classes)
        negative, positive = map(quote, self.classes)
        return f"margin of {positive} over {negative}", margins[:, 0]

    def freeze(self, op: Builder, output: str, sample: Array) -> dict[str, str]:
        start = self.margins.start
        logits = op("Slice", output, [0], [start], [1])
        if self.binary:
            margin = op("Gather", output, start, axis=1)
            decisions = op.cast(op("GreaterOrEqual", margin, 0.0), np.int64)
        else:
            margins = op("Slice", output, [start], [self.margins.stop], [1])
            decisions = op("ArgMax", margins, axis=1, keepdims=0)
        parts = {
            "label": op("Gather", self.classes, decisions),
            "probabilities": self._freeze_probabilities(op, logits, start),
        }
        if self.defers:
            parts["deferred"] = op("Greater", op("Gather", output, -1, axis=1), 0.0)
        return parts

    def differ(self, parts: Tensors, others: Tensors, tolerance: float) -> bool:
        """The probabilities do not show the decisions. Rounding may tip a row on the edge."""
        decisions = parts.keys() - {"probabilities"}
        tipped = max(np.count_nonzero(parts[name] != others[name]) for name in decisions)
        return bool(tipped > 1) or super().differ(parts, others, tolerance)

    def constant_output(self, labels: Array, weights: Floats) -> Array:
        """It gives every row the most common class, and defers none."""
        logits = super().constant_output(labels, weights)
        logits = np.diff(logits) if self.binary else logits
        return np.concatenate([logits, logits, [-1.0] * self.defers])


def is_decision(target: Target) -> TypeGuard[DecisionTarget]:
    return isinstance(target, DecisionTarget)


def has_costs(target: Target) -> TypeGuard[DecisionTarget]:
    return is_decision(target) and target.costs is not None


def defers(target: Target) -> TypeGuard[DecisionTarget]:
    return is_decision(target) and target.defers
