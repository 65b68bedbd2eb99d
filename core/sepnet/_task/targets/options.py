"""A target that is a choice among options, such as which model or carrier gets a request."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from ..._arrays import Array, Floats, Tensors
from ..._documents import Notice, OptionPrediction
from ..._onnx import Builder
from ..._series import Series
from ..._spec import Spec
from ..._tables import (
    NO_DIALECT,
    TRUTH,
    Assumed,
    Dialect,
    NumberFormat,
    Reading,
    Table,
    category_key,
    text_of,
)
from .target import Target, lead_of

_RULED_OUT = -1e30  # far below any margin, and still finite as a float32


class OutcomeFormat(NumberFormat):
    """A number, or true or false for 1 or 0."""

    @property
    def expected(self) -> str:
        return f"{super().expected}, true or false"

    def read(self, cell: object, dialect: Dialect = NO_DIALECT) -> float | Assumed:
        truth = TRUTH.get(category_key(text_of(cell)))
        return super().read(cell, dialect) if truth is None else float(truth)


class OptionOutcome(Spec):
    """One thing that each option brings, such as its quality: logged in columns, or constant."""

    name: str
    maximised: bool
    columns: list[str] = []
    constants: list[float] = []


class OptionTarget(Target):
    """The target of a choice among options.

    The output is a margin for each option, and then the expected `[options, outcomes]`.
    The option with the highest margin is chosen. A label is every option's true outcomes, with NaN
    for those that were not logged.
    """

    kind: Literal["options"] = "options"
    options: list[str]
    outcomes: list[OptionOutcome]
    formats: dict[str, OutcomeFormat]
    """By column."""

    @property
    def option_names(self) -> Sequence[str]:
        return self.options

    @property
    def reader(self) -> OutcomeFormat:
        return OutcomeFormat()

    @property
    def label_formats(self) -> Mapping[str, OutcomeFormat]:
        return self.formats

    @cached_property
    def constants(self) -> Floats:
        """`[options, outcomes]`, with NaN for an outcome that is logged."""
        unknown = [np.nan] * len(self.options)
        return np.array([each.constants or unknown for each in self.outcomes]).T

    def position(self, outcome: str | None) -> int:
        return [each.name for each in self.outcomes].index(outcome or "")

    def no_labels(self, rows: int) -> Floats:
        return np.tile(self.constants, (rows, 1, 1))

    def read_labels(self, table: Table) -> Reading:
        values = self.no_labels(len(table))
        found = dict(zip(self.formats, table.require([*self.formats]), strict=True))
        warnings = []
        for position, outcome in enumerate(self.outcomes):
            for option, name in enumerate(outcome.columns):
                values[:, option, position], own = table.read(found[name], self.formats[name])
                warnings += own
        return Reading(values, warnings)

    def decode(self, output: Array) -> Floats:
        """The constants are exact, which a float32 is not."""
        expected = output[:, len(self.options) :].reshape(len(output), *self.constants.shape)
        return np.where(np.isnan(self.constants), expected.astype(np.float64), self.constants)

    def truth(self, labels: Array, is_known: Array, predicted: Floats) -> Array:
        """Empty cells stay NaN, since each option's are told apart."""
        return labels.reshape(predicted.shape)

    def label_notices(self, labels: Array) -> list[Notice]:
        if not (empty := np.isnan(labels).sum()):
            return []
        message = (
            f"{empty:,} of the options' outcomes are empty. The scores assume that an option's "
            "outcomes were logged at random, and not for the rows that suited it."
        )
        return [Notice(code="unlogged_outcomes", message=message)]

    def frozen_facts(self, allow: Sequence[str]) -> dict[str, object]:
        outcomes = [each.name for each in self.outcomes]
        return {"options": self.options, "outcomes": outcomes, "allow": allow or self.options}

    def decide(self, output: Array, predicted: Floats) -> Array:
        return self.choose(output)

    def choose(self, output: Array) -> Array:
        return np.asarray(output[:, : len(self.options)].argmax(axis=1))

    def penalty(self, allow: Sequence[str]) -> Floats:
        penalty = np.zeros(len(self.options) + self.constants.size)
        if allow:
            penalty[: len(self.options)] = [0 if o in allow else _RULED_OUT for o in self.options]
        return penalty

    def is_allowed(self, output: Array) -> Array:
        """For each option, whether this output is free of its `penalty`."""
        return np.asarray(output[0, : len(self.options)] > _RULED_OUT / 2)

    def predict(self, output: Array) -> Tensors:
        labels = np.array(self.options, object)[self.choose(output)]
        return {"label": labels, "expected": self.decode(output)}

    def present(self, parts: Tensors) -> list[OptionPrediction]:
        names = [each.name for each in self.outcomes]

        def by_option(row: list[list[float]]) -> dict[str, dict[str, float]]:
            pairs = zip(self.options, row, strict=True)
            return {option: dict(zip(names, own, strict=True)) for option, own in pairs}

        rows = zip(parts["label"].tolist(), parts["expected"].tolist(), strict=True)
        return [{"label": label, "expected": by_option(row)} for label, row in rows]

    def tabulate(self, parts: Tensors) -> Tensors:
        headings = (f"{o}.{each.name}" for o in self.options for each in self.outcomes)
        expected = parts["expected"].reshape(len(parts["label"]), -1).T
        pairs = zip(headings, expected, strict=True)
        return {self.name: parts["label"], **{f"{self.name}.expected.{h}": e for h, e in pairs}}

    def series(self, output: Array) -> list[Series]:
        expected = self.decode(output).mean(axis=1).T
        return [
            Series(f"{self.name}.label", self.choose(output), self.options, "option"),
            *(
                Series(f"{self.name}.expected", values, measure=f"options' mean {outcome.name}")
                for outcome, values in zip(self.outcomes, expected, strict=True)
                if outcome.columns
            ),
        ]

    def explained(self, output: Array) -> tuple[str, Floats]:
        """Where only one option is allowed, no column can move the choice."""
        margins = output[:, : len(self.options)]
        if np.count_nonzero(margins[-1] > _RULED_OUT / 2) == 1:
            return "margin of the only option that is allowed", np.zeros(len(output))
        return lead_of(margins, self.options)

    def freeze(self, op: Builder, output: str, sample: Array) -> dict[str, str]:
        count = len(self.options)
        chosen = op("ArgMax", op("Slice", output, [0], [count], [1]), axis=1, keepdims=0)
        flat = op("Slice", output, [count], [sample.size], [1])
        expected = op("Reshape", flat, [0, *self.constants.shape])
        return {
            "label": op("Gather", self.options, chosen),
            "expected": op("Where", np.isnan(self.constants), expected, self.constants),
        }

    def differ(self, parts: Tensors, others: Tensors, tolerance: float) -> bool:
        """Rounding may tip a row on the edge."""
        expected = others["expected"]
        scales = np.abs(expected).max(axis=(0, 1))
        is_far = np.abs(parts["expected"] - expected) > tolerance * scales
        return bool(is_far.any() or np.count_nonzero(parts["label"] != others["label"]) > 1)

    def is_known(self, labels: Array) -> Array:
        """A row counts if any of its outcomes was logged."""
        logged = labels[:, np.isnan(self.constants).ravel()]
        return np.asarray(~np.isnan(logged).all(axis=1, keepdims=True))

    def constant_output(self, labels: Array, weights: Floats) -> Array:
        """It gives every row the first option."""
        return np.zeros(len(self.options) + self.constants.size)
