"""The objectives of a classifier, as a programme: what each label adds to each of their sums."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sepnet._arrays import Floats
from sepnet._errors import TooLargeError
from sepnet._task import (
    COST,
    DEFERRAL_RATE,
    ERROR,
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    FINAL_COST,
    FINAL_ERROR,
    LOG_LOSS,
    PRECISION,
    RECALL,
    SELECTION_RATE,
    WORST_GROUP_RECALL,
    Costs,
    GapKind,
    ObjectiveKind,
    Rate,
)
from .._solver import TIE_BREAK, Programme, Terms, Worst, corrected
from .chances import Chances
from .head import HeadData

# Were review free, a whole group would leave it at one multiplier, and a gap would jump past 0.
_LEAST_REVIEW_PRICE = 0.05
_MAX_MATRIX = 2**24
# The most rows, and terms, that the real rates are taken on and that each search goes over.
_REAL_ROWS, _REAL_TERMS = 100_000, 2**24
_SOLVED_ROWS, _SOLVED_TERMS = 15_000, 2**18
_MIN_SELECTED = 30  # held-out rows, which the most precise end leaves to measure a precision on


class Population(NamedTuple):
    """What the terms of a rate need to know of all the rows."""

    positives: float
    """Their share."""
    surest: float
    """The probability above which a row stays selected, however much precision weighs."""


LINEAR_TERMS: dict[ObjectiveKind[Any], Callable[[Population], Sequence[Sequence[float]]]] = {
    SELECTION_RATE: lambda _: [[0, 1], [0, 1]],
    FALSE_POSITIVE_RATE: lambda rows: [[0, 1 / (1 - rows.positives)], [0, 0]],
    FALSE_NEGATIVE_RATE: lambda rows: [[0, 0], [1 / rows.positives, 0]],
    RECALL: lambda rows: [[0, 0], [1 / rows.positives, 0]],
    PRECISION: lambda rows: [[0, rows.surest], [0, rows.surest - 1]],
}
"""For a rate of two classes: what a row adds to it, by its true class and then by its label."""
_OF_STAKES = (COST, ERROR, FINAL_COST, FINAL_ERROR, LOG_LOSS)


def can_solve(kind: ObjectiveKind[Any]) -> bool:
    others = (*_OF_STAKES, DEFERRAL_RATE, WORST_GROUP_RECALL)
    return isinstance(kind, GapKind) or kind in LINEAR_TERMS or kind in others


class RuleTerms:
    """The matrices from a row's chances and facts to its terms, and the programme that they make.

    The first sum is the cost. One follows for each other linear objective, and then one for each
    rate of each group.
    """

    def __init__(self, data: HeadData, stakes: Costs, reviewer: Floats | None) -> None:
        """`reviewer` has the chance of each of the reviewer's labels, for each true class."""
        self.chances = chances = Chances.fit(data, stakes)
        self._kinds = [each.metric.kind for each in data.task.objectives]
        self._linear = [k for k in self._kinds if k in LINEAR_TERMS or k is DEFERRAL_RATE]
        # As a plain sum beside the cost alone, a middling weight would select nobody. So there the
        # selection rate is a `Worst`, which counts squared: 1 less the share that is passed over.
        is_alone = reviewer is None and {*self._linear} <= {SELECTION_RATE, DEFERRAL_RATE}
        self._squared = SELECTION_RATE if is_alone else None
        self._classes = classes = len(stakes.fixed)
        self._reviewer = reviewer
        sizes = [column.classes for column in data.columns[1:]]
        starts = np.cumsum([1 + len(chances.costs), *sizes])
        names = [each.name for each in data.task.groupings]
        self._group_facts = {name: range(*starts[at : at + 2]) for at, name in enumerate(names)}
        self._compared = {at: [*self._rates_of(at, data)] for at in range(len(self._kinds))}
        self._sums: dict[tuple[str, Rate], range] = {}
        self.count = 1 + len(self._linear)
        for name, rate in dict.fromkeys(r for each in self._compared.values() for r in each):
            self._sums[name, rate] = range(self.count, self.count + len(self._group_facts[name]))
            self.count += len(self._group_facts[name])
        if classes**2 * starts[-1] * self.count > _MAX_MATRIX:
            raise TooLargeError(
                f"{classes} classes and {sum(sizes)} groups are too many for one rule. Merge the "
                "rare classes, or pool the small groups with --min-group."
            )

        rows = slice(None, None, self._step(len(data.labels), _REAL_ROWS, _REAL_TERMS))
        weights = data.labels.weights[rows] / data.labels.weights[rows].sum()
        likely, facts = chances.of(data.logits[rows], data.features[rows])
        means = [1, *(each.mean for each in chances.costs)]
        costs = np.array([stakes.fixed, *stakes.per_unit.values()])
        self._costs = costs / _unit(np.tensordot(means, costs, 1))
        self._population = _population(likely, facts, self._costs, weights, data.held_out_rows)
        self.matrix, self.reviewed = self._matrices(likely, facts, weights)
        self.programme = self._programme(
            self._terms(likely, facts, weights), self._terms(*chances.real(data, rows), weights)
        )

    def _step(self, rows: int, most_rows: int, most_terms: int) -> int:
        return math.ceil(max(rows / most_rows, rows * self._classes * self.count / most_terms))

    def _rates_of(self, objective: int, data: HeadData) -> Iterator[tuple[str, Rate]]:
        metric = data.task.objectives[objective].metric
        if metric.kind is WORST_GROUP_RECALL:
            yield from ((name, Rate.TRUE_POSITIVE) for name in self._group_facts)
        elif isinstance(metric.kind, GapKind) and metric.grouping:
            yield from ((metric.grouping, rate) for rate in metric.kind.rates)

    def _matrices(
        self, likely: Floats, facts: Floats, weights: Floats
    ) -> tuple[Floats, Floats | None]:
        """`[classes * facts, labels * sums]`, for a decided row and for a deferred one."""
        classes = self._classes
        matrix = np.zeros((classes, facts.shape[2], classes, self.count))
        matrix[:, : len(self._costs), :, 0] = self._costs.swapaxes(0, 1)
        for at, kind in enumerate(self._linear, 1):
            if kind is self._squared:
                matrix[:, 0, 0, at] = 1
            elif kind in LINEAR_TERMS:
                matrix[:, 0, :, at] = LINEAR_TERMS[kind](self._population)
        shares = np.einsum("r,rc,rcf->cf", weights, likely, facts)
        # By true class and label: whether a row is among those that the label's rate is of.
        among = {
            Rate.SELECTION: np.ones((classes, classes)),
            Rate.TRUE_POSITIVE: np.eye(classes),
            Rate.FALSE_POSITIVE: 1 - np.eye(classes),
        }
        for (name, rate), sums in self._sums.items():
            for fact, at in zip(self._group_facts[name], sums, strict=True):
                matrix[:, fact, :, at] = among[rate] / (shares[:, fact] @ among[rate]).clip(1e-12)
        flat = (-1, classes * self.count)
        if self._reviewer is None:
            return matrix.reshape(flat), None
        reviewed = matrix * self._reviewer[:, None, :, None]
        reviewed[:, 0, :, 1 + self._linear.index(DEFERRAL_RATE)] = self._reviewer
        return matrix.reshape(flat), reviewed.reshape(flat)

    def _terms(self, likely: Floats, facts: Floats, weights: Floats) -> Terms:
        matrix, reviewed = self._matrices(likely, facts, weights)
        joint = (likely[:, :, None] * facts).reshape(len(likely), -1).T
        shape = self._classes, self.count, -1
        if_deferred = None if reviewed is None else (reviewed.T @ joint).reshape(shape)
        return Terms((matrix.T @ joint).reshape(shape), if_deferred, weights)

    def _programme(self, expected: Terms, real: Terms) -> Programme:
        uses = np.zeros((len(self._kinds), self.count))
        worst = {}
        for objective, kind in enumerate(self._kinds):
            if kind in _OF_STAKES:
                uses[objective, 0] = 1
            elif self._compared[objective] or kind is self._squared:
                worst[objective] = self._worst(objective)
            elif kind in self._linear and (kind is not DEFERRAL_RATE or self._reviewer is not None):
                uses[objective, 1 + self._linear.index(kind)] = 1
        step = self._step(len(expected.weights), _SOLVED_ROWS, _SOLVED_TERMS)
        programme = Programme(expected.every(step), uses, TIE_BREAK * np.eye(self.count)[0], worst)
        if self._reviewer is not None:
            is_review = np.arange(self.count) == 1 + self._linear.index(DEFERRAL_RATE)
            programme = replace(programme, least_prices=_LEAST_REVIEW_PRICE * is_review)
        return corrected(programme, expected, real) if worst else programme

    def _worst(self, objective: int) -> Worst:
        if self._kinds[objective] is self._squared:
            passed_over = 1 + self._linear.index(SELECTION_RATE)
            return Worst(np.array([-1]), np.array([passed_over]))
        labels = [1] if self._classes == 2 else range(self._classes)
        compared = [self._sums[each] for each in self._compared[objective]]
        rates = [np.add(sums, label * self.count) for sums in compared for label in labels]
        if self._kinds[objective] is WORST_GROUP_RECALL:
            recalls = np.concatenate(rates)
            return Worst(np.full_like(recalls, -1), recalls)
        pairs = np.array([(a, b) for own in rates for a in own for b in own if a != b])
        return Worst(pairs[:, 0], pairs[:, 1])


def _unit(costs: Floats) -> float:
    """The cost that counts as 1. Of two classes, a margin then moves as fast as the probability."""
    regrets = costs - costs.diagonal()[:, None]
    return float(2 * regrets.sum() / (costs.size - len(costs)))


def _population(
    likely: Floats, facts: Floats, costs: Floats, weights: Floats, held_out_rows: int
) -> Population:
    expected = np.einsum("rc,rcf,fcl->rl", likely, facts[:, :, : len(costs)], costs, optimize=True)
    selected = weights @ (expected.argmin(axis=1) == 1)
    # The most precise end still selects the surest 1%, so that its precision is defined.
    share = min(max(0.01, _MIN_SELECTED / held_out_rows), selected / 2 or 0.1)
    return Population(float(weights @ likely[:, 1]), float(np.quantile(likely[:, 1], 1 - share)))
