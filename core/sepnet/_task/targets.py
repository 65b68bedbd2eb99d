"""The kinds of target. Each turns the network's raw output into predictions."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal, TypeGuard

import numpy as np

from .._arrays import Array, Floats, Tensors
from .._documents import ClassPrediction, Prediction, ValuePrediction
from .._errors import listing, quote
from .._onnx import Builder
from .._series import Series
from .._spec import Spec
from .._tables import (
    NO_DIALECT,
    OTHER,
    Assumed,
    Categories,
    CategoryFormat,
    Dialect,
    Format,
    NumberFormat,
    Reading,
    Table,
)


class Target(Spec):
    """One thing that a model predicts. A new kind is a subclass, and a line in `TARGETS`."""

    kind: str
    name: str

    @property
    @abstractmethod
    def reader(self) -> Format:
        """The format of its labels."""

    @property
    def label_formats(self) -> Mapping[str, Format]:
        """The columns that hold its labels."""
        return {self.name: self.reader}

    def read_labels(self, table: Table) -> Reading:
        (column,) = table.require([self.name])
        return table.read(column, self.reader)

    def no_labels(self, rows: int) -> Floats:
        """What `read_labels` gives for empty cells."""
        return np.full(rows, np.nan)

    @property
    def cost_columns(self) -> Mapping[str, NumberFormat]:
        """The further columns that its scores read from labelled rows."""
        return {}

    @abstractmethod
    def decode(self, output: Array) -> Floats:
        """The network's output in the form that scores read."""

    @abstractmethod
    def predict(self, output: Array) -> Tensors:
        """The parts of each row's prediction, under the names that /v2 and a frozen model use."""

    @abstractmethod
    def present(self, parts: Tensors) -> Sequence[Prediction]:
        """What `predict` gave, as a JSON object for each row, with the values in the same order."""

    @abstractmethod
    def tabulate(self, parts: Tensors) -> Tensors:
        """What `predict` gave, as the columns of a spreadsheet."""

    @abstractmethod
    def series(self, output: Array) -> list[Series]:
        """What is watched for drift, under the names of the parts of `predict`."""

    @abstractmethod
    def explained(self, output: Array) -> tuple[str, Floats]:
        """The number that reasons explain of the last row, in words, and its value in every row."""

    @abstractmethod
    def freeze(self, op: Builder, output: str, sample: Array) -> dict[str, str]:
        """`predict`, as ONNX nodes. The output holds doubles, and `sample` is one row of it."""

    @abstractmethod
    def differ(self, parts: Tensors, others: Tensors, tolerance: float) -> bool:
        """Whether two results of `predict` are further apart than rounding explains."""

    @abstractmethod
    def is_known(self, labels: Array) -> Array:
        """Which of these are labels, and not stand-ins for a missing one."""

    @abstractmethod
    def constant_output(self, labels: Array, weights: Floats) -> Array:
        """The best output for a predictor that reads no input, from labels `[rows, values]`."""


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


class ClassTarget(Target):
    """The output is one logit per class, or for two classes the logit of the second alone."""

    kind: Literal["classes"] = "classes"
    classes: list[str]
    """Of two classes, the second is the positive one."""
    threshold: float = 0.5
    """Of two classes, the second is predicted when its probability is at least this."""
    format: CategoryFormat = CategoryFormat()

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

    def decide(self, output: Array, probabilities: Floats) -> Array:
        """The position of each row's predicted class. The probabilities are the output's own."""
        if self.binary:
            return (probabilities[:, 1] >= self.threshold).astype(np.int64)
        return np.asarray(probabilities.argmax(axis=1))

    def boundaries(self, output: Array) -> dict[str, Floats]:
        """By decision, in words: each row's margin, which is from 0 up if the row gets it."""
        probabilities = self.decode(output)
        return self._leads(probabilities[:, 1:] - self.threshold if self.binary else probabilities)

    def _leads(self, scores: Floats) -> dict[str, Floats]:
        """Each class's lead over the best other. Of two, the one score is the second's lead."""
        names = [f"given {quote(each)} for {quote(self.name)}" for each in self.classes]
        if self.binary:
            return {names[1]: scores[:, 0]}
        second, best = np.sort(scores, axis=1)[:, -2:].T
        leads = scores.T - np.where(best == scores.T, second, best)
        return dict(zip(names, leads, strict=True))

    def predict(self, output: Array) -> Tensors:
        probabilities = self.decode(output)
        labels = np.array(self.classes, object)[self.decide(output, probabilities)]
        return {"label": labels, "probabilities": probabilities}

    def present(self, parts: Tensors) -> list[ClassPrediction]:
        rows = zip(parts["label"].tolist(), parts["probabilities"].tolist(), strict=True)
        return [
            {"label": label, "probabilities": dict(zip(self.classes, row, strict=True))}
            for label, row in rows
        ]

    def tabulate(self, parts: Tensors) -> Tensors:
        headings = (f"{self.name}.probability.{each}" for each in self.classes)
        probabilities = dict(zip(headings, parts["probabilities"].T, strict=True))
        return {self.name: parts["label"], **probabilities}

    def series(self, output: Array) -> list[Series]:
        probabilities = self.decode(output)
        watched = probabilities[:, 1] if self.binary else probabilities.max(axis=1)
        measure = (
            f"probability of {quote(self.classes[1]) if self.binary else 'the likeliest class'}"
        )
        return [
            Series(f"{self.name}.label", self.decide(output, probabilities), self.classes, "label"),
            Series(f"{self.name}.probabilities", watched, measure=measure),
        ]

    def explained(self, output: Array) -> tuple[str, Floats]:
        probabilities = self.decode(output)
        position = 1 if self.binary else probabilities[-1].argmax()
        return f"probability of {quote(self.classes[position])}", probabilities[:, position]

    def freeze(self, op: Builder, output: str, sample: Array) -> dict[str, str]:
        probabilities = self._freeze_probabilities(op, output, sample.size)
        if self.binary:
            positive = op("GreaterOrEqual", op("Gather", probabilities, 1, axis=1), self.threshold)
            decisions = op.cast(positive, np.int64)
        else:
            decisions = op("ArgMax", probabilities, axis=1, keepdims=0)
        return {"label": op("Gather", self.classes, decisions), "probabilities": probabilities}

    def _freeze_probabilities(self, op: Builder, output: str, width: int) -> str:
        logits = op("Reshape", output, [0, width])
        return op("Softmax", op("Mul", logits, [0.0, 1.0]) if width == 1 else logits)

    def differ(self, parts: Tensors, others: Tensors, tolerance: float) -> bool:
        pair = parts["probabilities"], others["probabilities"]
        return not np.allclose(*pair, tolerance, tolerance, equal_nan=True)

    def is_known(self, labels: Array) -> Array:
        return labels >= 0

    def constant_output(self, labels: Array, weights: Floats) -> Array:
        counts = np.bincount(labels[:, 0].astype(int), weights, len(self.classes))
        return np.asarray(np.log(counts.clip(min=1e-12)))


class NumericTarget(Target):
    """The output is `(value - centre) / scale`: one number per row, or a tensor of them."""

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

    def tabulate(self, parts: Tensors) -> Tensors:
        return {self.name: parts["value"]}

    def series(self, output: Array) -> list[Series]:
        values = self.decode(output).reshape(len(output), -1).mean(axis=1)
        return [Series(f"{self.name}.value", values)]

    def explained(self, output: Array) -> tuple[str, Floats]:
        return "value", self.decode(output)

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


def lead_of(margins: Array, names: Sequence[str]) -> tuple[str, Floats]:
    """The lead of the last row's highest margin over its next highest, in every row."""
    first, second = np.argsort(-margins[-1], kind="stable")[:2]
    lead = margins[:, first].astype(np.float64) - margins[:, second]
    return f"margin of {quote(names[first])} over {quote(names[second])}", lead


def has_classes(target: Target) -> TypeGuard[ClassTarget]:
    return isinstance(target, ClassTarget)


def is_binary(target: Target) -> TypeGuard[ClassTarget]:
    return has_classes(target) and target.binary


def is_numeric(target: Target) -> TypeGuard[NumericTarget]:
    return isinstance(target, NumericTarget)
