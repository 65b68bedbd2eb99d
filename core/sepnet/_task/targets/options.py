"""A target that is a choice among options, such as which model or carrier gets a request."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ..._arrays import Array, Floats, Tensors
from ..._documents import Curve, Fact, Notice, OptionPrediction, View
from ..._onnx import Builder
from ..._series import Series
from ..._spec import Spec
from ..._tables import (
    NO_DIALECT,
    OTHER,
    TRUTH,
    Assumed,
    Categories,
    Dialect,
    NumberFormat,
    Reading,
    Table,
    category_key,
    match_names,
    text_of,
)
from ..spelling import figure, joined, named
from .measure import Measure, lead_of
from .target import Target

PROPENSITY_PART = "propensity"
"""The part of a prediction that says what chance its option had."""
FACTORS = "sepnet/factors"
"""The name of a graph's constant that holds `OptionTarget.factors`."""
_CHANCE_DECIMALS = 12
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
    """One thing that each option brings, such as its quality. It is a price times a quantity.

    The quantity is logged in `columns`, or is the input `per`, or else is 1. With no `constants`,
    the price is 1.
    """

    name: str
    maximised: bool
    columns: list[str] = []
    """By option."""
    of_chosen: bool = False
    """Whether they are all one column, which holds the value of each row's chosen option."""
    constants: list[float] = []
    """Each option's price in training. Labels hold it, so that a row is known again later."""
    per: str | None = None
    """The column that a price is multiplied by."""
    new_prices: list[float] = []
    """Those that have taken the place of the `constants`."""


class Menu(NamedTuple):
    """What a rule may choose from, and how often it chooses at random."""

    allow: tuple[str, ...] = ()
    """Empty if every option is allowed."""
    explore: float = 0


class OptionTarget(Target):
    """The target of a choice among options.

    The output is a margin for each option, and then the expected quantities `[options, outcomes]`.
    The option with the highest margin is chosen. A label is every option's true quantities, with
    NaN for those that were not logged.
    """

    kind: Literal["options"] = "options"
    options: list[str]
    outcomes: list[OptionOutcome]
    formats: dict[str, OutcomeFormat]
    """By column."""
    chosen: str | None = None
    """The column of the option that each labelled row got."""
    propensity: str | None = None
    """The column of the chance that it had of that."""
    untried: dict[str, dict[str, float]] = {}
    """The prices, by outcome, of the options that have no history. Only exploring chooses one."""

    @property
    def option_names(self) -> Sequence[str]:
        return self.options

    @property
    def offered(self) -> list[str]:
        return [*self.options, *self.untried]

    @property
    def reader(self) -> OutcomeFormat:
        return OutcomeFormat()

    @property
    def label_formats(self) -> Mapping[str, OutcomeFormat]:
        return self.formats

    @property
    def optional_columns(self) -> Sequence[str]:
        return [*filter(None, [self.chosen, self.propensity]), self.name, PROPENSITY_PART]

    @cached_property
    def prices(self) -> Floats:
        """`[offered, outcomes]`"""
        tried = [
            each.new_prices or each.constants or [1] * len(self.options) for each in self.outcomes
        ]
        untried = [
            [own.get(each.name, 1) for each in self.outcomes] for own in self.untried.values()
        ]
        return np.array([*zip(*tried, strict=True), *untried], float)

    @cached_property
    def is_logged(self) -> Array:
        """For each outcome."""
        return np.array([bool(each.columns) for each in self.outcomes])

    @cached_property
    def _is_constant(self) -> Array:
        return np.array([not (each.columns or each.per) for each in self.outcomes])

    def position(self, outcome: str | None) -> int:
        return [each.name for each in self.outcomes].index(outcome or "")

    def changed(self, **fields: Any) -> "OptionTarget":
        """A new target, since a copy would keep what was cached of the old prices."""
        return OptionTarget(
            **{name: getattr(self, name) for name in type(self).model_fields} | fields
        )

    def no_labels(self, rows: int) -> Floats:
        unknown = [np.nan] * len(self.options)
        known = [unknown if each.columns else each.constants for each in self.outcomes]
        return np.tile(np.transpose(known), (rows, 1, 1))

    def read_labels(self, table: Table) -> Reading:
        values = self.no_labels(len(table))
        found = dict(zip(self.formats, table.require([*self.formats]), strict=True))
        read = {name: table.read(found[name], each) for name, each in self.formats.items()}
        chosen, warnings = self._read_chosen(table)
        for position, outcome in enumerate(self.outcomes):
            for option, name in enumerate(outcome.columns):
                own = read[name].values
                values[:, option, position] = (
                    np.where(chosen == option, own, np.nan) if outcome.of_chosen else own
                )
        return Reading(values, warnings + [each for _, own in read.values() for each in own])

    def read_chances(self, table: Table) -> Floats | None:
        """Those that the rows give: of the option that each got, and 0 for the rest beside a 1."""
        if not self.chosen or not (column := _first_in(table, self.propensity, PROPENSITY_PART)):
            return None
        chosen = self._read_chosen(table).values
        given = table.read(column, NumberFormat(magnitude=1)).values
        is_valid = np.isnan(chosen) | ((given > 0) & (given <= 1))
        table.check(column, is_valid, "the chance of the row's option: above 0, and at most 1")
        of_others = np.where(given == 1, 0, np.nan)[:, None]
        return np.where(chosen[:, None] == np.arange(len(self.options)), given[:, None], of_others)

    def _read_chosen(self, table: Table) -> Reading:
        """Each row's option, as a position. A decision log calls the column `option`."""
        if not self.chosen:
            return Reading(np.full(len(table), np.nan), [])
        column = _first_in(table, self.chosen, self.name) or table.find(self.chosen)
        positions, warnings = table.read(column, Categories(values=self.offered))
        if unknown := int(np.count_nonzero(positions == OTHER)):
            message = f"{unknown:,} rows got an option that the model lacks, and have no outcome."
            warnings = [*warnings, Notice(code="unknown_option", column=column, message=message)]
        if untried := int(np.count_nonzero(positions >= len(self.options))):
            message = f"{untried:,} rows got an untried option. Only a new training reads them."
            warnings = [*warnings, Notice(code="unknown_option", column=column, message=message)]
        return Reading(positions, warnings)

    def quantities(self, output: Array) -> Floats:
        """`[rows, options, outcomes]`"""
        shape = len(output), len(self.options), len(self.outcomes)
        return np.where(
            self._is_constant, 1, output[:, len(self.options) :].reshape(shape).astype(float)
        )

    def decode(self, output: Array) -> Floats:
        """The prices are exact, which a float32 is not."""
        return self.quantities(output) * self.prices[: len(self.options)]

    def factors(self, quantities: Floats) -> Floats:
        """`[options, outcomes]`: what turns a quantity into a loss, in units of its spread."""
        prices = self.prices[: len(self.options)]
        units = np.ptp(quantities * prices, axis=1).mean(axis=0)
        signs = [-1 if each.maximised else 1 for each in self.outcomes]
        return np.asarray(prices * signs / np.where(units > 0, units, 1))

    def truth(self, labels: Array, is_known: Array, predicted: Floats) -> Array:
        """Empty cells stay NaN, since each option's are told apart."""
        logged = labels.reshape(predicted.shape) * self.prices[: len(self.options)]
        return np.where(self.is_logged, logged, predicted)

    def tried_in(self, labels: Array) -> Array:
        """`[rows, options]`: whether any outcome was logged."""
        return np.asarray(~np.isnan(labels[:, :, self.is_logged]).all(axis=2))

    def random_shares(self, menu: Menu) -> Floats:
        """For each option that is offered, the chance that exploring gives it to a row."""
        is_allowed = np.array([name in (menu.allow or self.offered) for name in self.offered])
        return np.asarray(menu.explore * is_allowed / is_allowed.sum())

    def explore(self, parts: Tensors, shares: Floats, rng: np.random.Generator) -> Tensors:
        """The parts, with each row's option drawn by its `random_shares`, and its propensity."""
        offered = np.array(self.offered, object)
        is_best = parts["label"][:, None] == offered
        chances = shares + is_best * (1 - shares.sum(axis=1, keepdims=True))
        ends = chances.cumsum(axis=1)
        drawn = (ends > rng.random((len(ends), 1)) * ends[:, -1:]).argmax(axis=1)
        own = chances[np.arange(len(drawn)), drawn].round(_CHANCE_DECIMALS)
        return parts | {"label": offered[drawn], PROPENSITY_PART: own}

    def about_costs(self) -> list[str]:
        found = []
        for outcome, prices in zip(self.outcomes, self.prices.T, strict=True):
            parts = [f"{'More' if outcome.maximised else 'Less'} {outcome.name} is better."]
            if outcome.columns:
                parts.append(
                    f"It is logged in {joined(map(named, dict.fromkeys(outcome.columns)))}."
                )
            if outcome.constants:
                priced = (f"{p:,.12g} for {o}" for o, p in zip(self.offered, prices, strict=True))
                per = f", times the case's {outcome.per}" if outcome.per else ""
                parts.append(f"Its price is {joined(priced)}{per}.")
            found.append(" ".join(parts))
        return found

    def about_log(self) -> list[str]:
        if not self.chosen:
            return []
        chances = (
            f"Those chances were logged in the column {named(self.propensity)}."
            if self.propensity
            else "Training had no record of those chances, and estimated them from the inputs. If "
            "the choices followed anything else, the figures are biased."
        )
        found = [
            f"A case shows the outcome of only the option in its column {named(self.chosen)}.",
            "Where this setting would choose otherwise, the outcome is an estimate. It is what the "
            "model expects, corrected by the cases that did get that option, each weighted by the "
            f"inverse of its chance of getting it (a doubly robust estimate). {chances}",
        ]
        if self.untried:
            found.append(
                f"{joined(self.untried)} has no history. Only exploring chooses it, and it counts "
                "with the worst outcome that it could have."
            )
        return found

    def frozen_facts(self, allow: Sequence[str]) -> dict[str, object]:
        outcomes = [each.name for each in self.outcomes]
        return {"options": self.options, "outcomes": outcomes, "allow": allow or self.options}

    def decide(self, output: Array, predicted: Floats) -> Array:
        return self.choose(output)

    def choose(self, output: Array) -> Array:
        return np.asarray(output[:, : len(self.options)].argmax(axis=1))

    def penalty(self, allow: Sequence[str]) -> Floats:
        penalty = np.zeros(len(self.options) * (1 + len(self.outcomes)))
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

    def view(self) -> View:
        names = (each.name for each in self.outcomes)
        expected = (Fact(label=f"Expected {n}", path=["expected", None, n]) for n in names)
        facts = [Fact(label="Choice", path=["label"]), *expected]
        return View(facts=facts, curve=Curve(label="Choice", path=["label"]))

    def tabulate(self, parts: Tensors) -> Tensors:
        headings = (f"{o}.{each.name}" for o in self.options for each in self.outcomes)
        expected = parts["expected"].reshape(len(parts["label"]), -1).T
        pairs = zip(headings, expected, strict=True)
        return {self.name: parts["label"], **{f"{self.name}.expected.{h}": e for h, e in pairs}}

    def series(self, output: Array) -> list[Series]:
        expected = self.quantities(output).mean(axis=1).T
        return [
            Series(f"{self.name}.label", self.choose(output), self.options, "option"),
            *(
                Series(f"{self.name}.expected", values, measure=f"options' mean {outcome.name}")
                for outcome, values in zip(self.outcomes, expected, strict=True)
                if outcome.columns
            ),
        ]

    def explained(self, output: Array) -> Measure:
        """Where only one option is allowed, no column can move the choice."""
        chosen = self.choose(output)[-1]
        expected = zip(self.outcomes, self.decode(output[-1:])[0, chosen], strict=True)
        outcomes = joined(f"{each.name} {figure(value)}" for each, value in expected)
        summary = f"The rule chooses {named(self.options[chosen])}, and expects {outcomes}."
        if np.count_nonzero(self.is_allowed(output[-1:])) == 1:
            summary += " No other option is allowed."
            return Measure("margin of the only option allowed", np.zeros(len(output)), summary)
        return lead_of(output[:, : len(self.options)], self.options, summary)

    def freeze(self, op: Builder, output: str, sample: Array) -> dict[str, str]:
        count = len(self.options)
        chosen = op("ArgMax", op("Slice", output, [0], [count], [1]), axis=1, keepdims=0)
        flat = op("Slice", output, [count], [sample.size], [1])
        expected = op("Reshape", flat, [0, count, len(self.outcomes)])
        quantities = op("Where", self._is_constant, 1.0, expected)
        return {
            "label": op("Gather", self.options, chosen),
            "expected": op("Mul", quantities, self.prices[:count]),
        }

    def differ(self, parts: Tensors, others: Tensors, tolerance: float) -> bool:
        """Rounding may tip a row on the edge."""
        expected = others["expected"]
        scales = np.abs(expected).max(axis=(0, 1))
        is_far = np.abs(parts["expected"] - expected) > tolerance * scales
        return bool(is_far.any() or np.count_nonzero(parts["label"] != others["label"]) > 1)

    def is_known(self, labels: Array) -> Array:
        """A row counts if any of its outcomes was logged."""
        logged = labels[:, np.tile(self.is_logged, len(self.options))]
        return np.asarray(~np.isnan(logged).all(axis=1, keepdims=True))

    def constant_output(self, labels: Array, weights: Floats) -> Array:
        """It gives every row the first option."""
        return np.zeros(len(self.options) * (1 + len(self.outcomes)))


def _first_in(table: Table, *names: str | None) -> str | None:
    """The table's spelling of the first of these columns that it has."""
    found = (name for name in names if name and match_names([name], table.names)[name])
    return next(map(table.find, found), None)
