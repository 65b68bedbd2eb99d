"""A target whose label is one of several classes."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from ..._arrays import Array, Floats, Tensors
from ..._documents import ClassPrediction, Curve, Fact, View
from ..._errors import listing, quote
from ..._onnx import Builder
from ..._series import Series
from ..._tables import NO_DIALECT, OTHER, Assumed, Categories, CategoryFormat, Dialect
from ..spelling import figure, named, percent
from .measure import Measure, chance_needed
from .target import Target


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
    """A classifier's target. The output is a logit for each class, or of two the second's."""

    kind: Literal["classes"] = "classes"
    classes: list[str]
    """Of two classes, the second is the positive one."""
    threshold: float = 0.5
    """Of two classes, the second is predicted when its probability is at least this."""
    format: CategoryFormat = CategoryFormat()

    @property
    def class_names(self) -> Sequence[str]:
        return self.classes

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

    def decide(self, output: Array, predicted: Floats) -> Array:
        if self.binary:
            return (predicted[:, 1] >= self.threshold).astype(np.int64)
        return np.asarray(predicted.argmax(axis=1))

    def truth(self, labels: Array, is_known: Array, predicted: Floats) -> Array:
        return np.where(is_known, labels.reshape(len(predicted)), 0).astype(np.int64)

    def boundaries(self, output: Array) -> dict[str, Floats]:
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

    def view(self) -> View:
        shown = self.positive_class
        chance = f"Chance of {named(shown)}" if shown else "Its chance"
        facts = [
            Fact(label="Prediction", path=["label"]),
            Fact(label=chance, path=["probabilities", shown], unit="share"),
            Fact(label="Chance needed", path=["explained", "needed"], unit="share"),
        ]
        curve = Curve(label="Chance", path=["probabilities"], unit="share")
        if shown:
            curve |= {"label": chance, "path": ["probabilities", shown], "cut_off": self.threshold}
        return View(facts=facts, curve=curve)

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

    def about_costs(self) -> list[str]:
        if not self.binary or self.threshold == 0.5:
            return [f"No costs were given, so every mistake about {self.name} counts the same."]
        positive, odds = named(self.classes[1]), (1 - self.threshold) / self.threshold
        return [
            f"{positive} is given for {self.name} from a chance of {percent(self.threshold)}. That "
            f"takes missing it to cost {figure(odds)} times as much as giving it wrongly."
        ]

    def explained(self, output: Array) -> Measure:
        probabilities = self.decode(output)
        given = int(self.decide(output, probabilities)[-1])
        position = 1 if self.binary else given
        label, chances = self.classes[position], probabilities[:, position]
        cut_off = self.threshold if self.binary else None
        summary = f"The prediction of {self.name} is {named(self.classes[given])}"
        if cut_off is None:
            summary += f", with a chance of {percent(chances[-1])}."
        else:
            subject = f"The model's probability of {named(label)}"  # which fairness may have moved
            summary += f". {chance_needed(subject, chances[-1], cut_off, is_given=bool(given))}"
        name = f"probability of {quote(label)}"
        return Measure(name, chances, summary, label, cut_off, cut_off, is_chance=True)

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
