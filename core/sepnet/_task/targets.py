"""The kinds of target. Each turns the network's raw output into predictions."""

import math
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from sepnet._arrays import Array, Floats
from sepnet._cells import OTHER, Assumed, Categories, CategoryFormat, Dialect, NumberFormat
from sepnet._cells.format import NO_DIALECT
from sepnet._cells.numbers import unrecorded_format
from sepnet._documents import ClassPrediction, ValuePrediction
from sepnet._errors import listing
from sepnet._spec import Spec, since_format_2


class Classes(Categories):
    """Categories of which every label must be one."""

    @property
    def expected(self) -> str:
        return f"one of {listing(self.values)}"

    def read(self, cell: object, dialect: Dialect = NO_DIALECT) -> float | Assumed:
        position = super().read(cell)
        if position == OTHER:
            raise ValueError("not a class")
        return position


class ClassTarget(Spec):
    """The output is one logit per class, or for two classes the logit of the second alone."""

    kind: Literal["classes"] = "classes"
    name: str
    classes: list[str]
    """Of two classes, the second is the positive one."""
    threshold: float = 0.5
    """Of two classes, the second is predicted when its probability is at least this."""
    format: CategoryFormat | None = since_format_2(None)

    @property
    def binary(self) -> bool:
        return len(self.classes) == 2

    @property
    def threshold_logit(self) -> float:
        return math.log(self.threshold / (1 - self.threshold))

    @cached_property
    def reader(self) -> Classes:
        return Classes.of(self.classes, self.format)

    def decode(self, output: Array) -> Floats:
        """Probabilities, `[rows, classes]`."""
        # Classes first: NumPy is far faster along a long axis than across a short one.
        logits = np.ascontiguousarray(output.reshape(len(output), -1).T, dtype=np.float64)
        if len(logits) == 1:
            logits = np.concatenate([np.zeros_like(logits), logits])
        odds = np.exp(logits - logits.max(axis=0))
        return np.asarray(odds / odds.sum(axis=0)).T

    def decide(self, probabilities: Floats) -> Array:
        """The position of each row's predicted class."""
        if self.binary:
            return (probabilities[:, 1] >= self.threshold).astype(np.int64)
        return np.asarray(probabilities.argmax(axis=1))

    def present(self, output: Array) -> list[ClassPrediction]:
        probabilities = self.decode(output)
        return [
            {"label": self.classes[i], "probabilities": dict(zip(self.classes, row, strict=True))}
            for i, row in zip(
                self.decide(probabilities).tolist(), probabilities.tolist(), strict=True
            )
        ]


class NumericTarget(Spec):
    """The output is `(value - centre) / scale`: one number per row, or a tensor of them."""

    kind: Literal["numeric"] = "numeric"
    name: str
    centre: float = 0.0
    scale: float = 1.0
    format: NumberFormat | None = since_format_2(None)

    @cached_property
    def reader(self) -> NumberFormat:
        return self.format or unrecorded_format(self.centre, self.scale)

    def decode(self, output: Array) -> Floats:
        """Values in the target's own units."""
        values = output.astype(np.float64) * self.scale + self.centre
        return values[:, 0] if values.shape[1:] == (1,) else values

    def present(self, output: Array) -> list[ValuePrediction]:
        return [{"value": value} for value in self.decode(output).tolist()]


Target = Annotated[ClassTarget | NumericTarget, Field(discriminator="kind")]
