"""A target whose label is a decision: the ray moves the label, and leaves the probabilities be."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import Field

from ..._arrays import Array, Floats, Tensors
from ..._documents import ClassPrediction, Curve, Fact, View
from ..._errors import quote
from ..._onnx import Builder
from ..._series import Series
from ..._spec import Spec
from ..._tables import Format
from ..spelling import named, percent
from .classes import ClassTarget
from .costs import Costs
from .measure import Measure, chance_needed, lead_of


class Reviewer(Spec):
    """The person who decides a deferred row."""

    error: float = 0.0
    """How often they are wrong, at random. Each wrong class is then equally likely."""
    column: str | None = None
    """In place of that, the column of labelled rows that records what they decide."""


class DecisionTarget(ClassTarget):
    """The target of a decision rule.

    The output is a `ClassTarget`'s logits, as many margins, and with deferral one margin more.
    The class with the highest margin is decided on. Of two classes, the one margin is the second's,
    which wins from 0. A row is deferred if its last margin is above 0.
    """

    is_decided = True
    remedy_for_rare_class = "a higher --cost for missing it"

    kind: Literal["decision"] = "decision"  # type: ignore[assignment]
    threshold: float = Field(default=0.5, exclude=True)
    """Unused: the costs and the ray set the threshold."""
    costs: Costs | None = None
    defers: bool = False
    reviewer: Reviewer | None = Field(default=None, exclude_if=lambda reviewer: reviewer is None)
    margin_is_chance: bool = Field(default=False, exclude_if=lambda is_chance: not is_chance)
    """Whether the one margin is the probability less the one that the row needs, within 1 of 0.
    Up to format 3, it was in units of a typical mistake's cost."""

    @property
    def can_defer(self) -> bool:
        return self.defers

    @property
    def user_costs(self) -> Costs | None:
        return self.costs

    @property
    def extra_columns(self) -> Mapping[str, Format]:
        columns: dict[str, Format] = {**self.costs.formats} if self.costs else {}
        if self.reviewer and self.reviewer.column:
            columns[self.reviewer.column] = self.reader
        return columns

    def about_extra(self, column: str) -> str:
        is_cost = self.costs and column in self.costs.formats
        return (
            "a cost"
            if is_cost
            else "the reviewer's decision (to do without it, train with --reviewer as a rate)"
        )

    @property
    def has_reviewer(self) -> bool:
        return self.reviewer is not None

    def about_reviewer(self) -> str:
        assert self.reviewer is not None
        if self.reviewer.column:
            return f"decides as the column {quote(self.reviewer.column)} records"
        error = self.reviewer.error
        return f"is wrong in {100 * error:g}% of cases, at random" if error else "is always right"

    def about_costs(self) -> list[str]:
        found = self.costs.in_words(self.classes) if self.costs else super().about_costs()
        if self.defers:
            found.append("A person's time has no price. It is traded as a share of the cases.")
        return found

    def reviews(self, truth: Array, extras: Tensors) -> list[tuple[Array, float]]:
        assert self.reviewer is not None
        error, classes = self.reviewer.error, len(self.classes)
        if self.reviewer.column:
            return [(extras[self.reviewer.column].astype(np.int64), 1.0)]
        wrong = [((truth + step) % classes, error / (classes - 1)) for step in range(1, classes)]
        return [(truth, 1 - error), *wrong] if error else [(truth, 1.0)]

    @property
    def stakes(self) -> Costs:
        """What the decisions minimise. Without costs of the user's, that is the error."""
        return self.costs or Costs.of_errors(len(self.classes))

    @property
    def margins(self) -> slice:
        """The margins' place in the output. The logits come before it."""
        width = 1 if self.binary else len(self.classes)
        return slice(width, 2 * width)

    def decode(self, output: Array) -> Floats:
        return super().decode(output[:, : self.margins.start])

    def decide(self, output: Array, predicted: Floats) -> Array:
        margins = output[:, self.margins]
        return (margins[:, 0] >= 0).astype(np.int64) if self.binary else margins.argmax(axis=1)

    def deferred(self, output: Array) -> Array:
        return output[:, -1] > 0 if self.defers else super().deferred(output)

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

    def view(self) -> View:
        """The ray moves the decision, and leaves the chances as they are."""
        _, *chances = super().view()["facts"]
        if not self.defers:
            decision = Fact(label="Decision", path=["label"])
            return View(facts=[decision, *chances], curve=Curve(label="Decision", path=["label"]))
        deferred = Fact(label="Passed to a person", path=["deferred"])
        facts = [deferred, Fact(label="The model's answer", path=["label"]), *chances]
        return View(facts=facts, curve=Curve(label="Decision", path=["label"], unless=deferred))

    def tabulate(self, parts: Tensors) -> Tensors:
        columns = super().tabulate(parts)
        if self.defers:
            columns[f"{self.name}.deferred"] = np.where(parts["deferred"], "true", "false")
        return columns

    def series(self, output: Array) -> list[Series]:
        series = super().series(output)
        if self.defers:
            series.append(Series(f"{self.name}.deferred", self.deferred(output), ["false", "true"]))
        return series

    def explained(self, output: Array) -> Measure:
        """The margin decides. The probabilities would show nothing of the ray or the costs."""
        margins, row = output[:, self.margins].astype(np.float64), output[-1:]
        chances = self.decode(row)
        given = int(self.decide(row, chances)[0])
        answer = "The model's guess" if self.deferred(row)[0] else "The decision"
        summary = f"{answer} on {self.name} is {named(self.classes[given])}"
        if not self.binary:
            summary += f", whose chance is {percent(chances[0, given])}."
            return lead_of(margins, self.classes, summary)
        negative, positive = self.classes
        chance = float(chances[0, 1])
        needed = chance - float(margins[-1, 0]) if self.margin_is_chance else None
        subject = f"The chance that it is truly {named(positive)}"
        if needed is None:
            summary += f". {subject} is {percent(chance)}."
        else:
            summary += f". {chance_needed(subject, chance, needed, is_given=bool(given))}"
        name = f"margin of {quote(positive)} over {quote(negative)}"
        return Measure(name, margins[:, 0], summary, positive, 0, needed, self.margin_is_chance)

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
        return np.concatenate([logits, logits, [-1.0] if self.defers else []])
