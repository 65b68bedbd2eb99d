"""The kinds of target. Each turns the network's raw output into predictions."""

import math
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from sepnet import _cells
from sepnet._arrays import Array, Floats
from sepnet._documents import ClassPrediction, ValuePrediction
from sepnet._errors import listing
from sepnet._inputs.categories import positions
from sepnet._spec import Spec


class ClassTarget(Spec):
    """The output is one logit per class, or for two classes the logit of the second alone."""

    kind: Literal["classes"] = "classes"
    name: str
    classes: list[str]
    """Of two classes, the second is the positive one."""
    threshold: float = 0.5
    """Of two classes, the second is predicted when its probability is at least this."""

    @property
    def binary(self) -> bool:
        return len(self.classes) == 2

    @property
    def threshold_logit(self) -> float:
        return math.log(self.threshold / (1 - self.threshold))

    @property
    def expected(self) -> str:
        return f"one of {listing(self.classes)}"

    @cached_property
    def _positions(self) -> dict[str | None, float]:
        return {**positions(self.classes), None: math.nan}

    def encode(self, cell: object) -> float:
        """The position of a cell's class, or NaN when it is missing."""
        key = _cells.category_key(cell)
        # Files in the C4.5 convention end each line, and so each label, with a full stop.
        for spelling in (key, key and key.removesuffix(".")):
            if spelling in self._positions:
                return self._positions[spelling]
        raise ValueError("not a class")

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

    @property
    def expected(self) -> str:
        return "a finite number"

    def encode(self, cell: object) -> float:
        return _cells.number(cell)

    def decode(self, output: Array) -> Floats:
        """Values in the target's own units."""
        values = output.astype(np.float64) * self.scale + self.centre
        return values[:, 0] if values.shape[1:] == (1,) else values

    def present(self, output: Array) -> list[ValuePrediction]:
        return [{"value": value} for value in self.decode(output).tolist()]


Target = Annotated[ClassTarget | NumericTarget, Field(discriminator="kind")]
