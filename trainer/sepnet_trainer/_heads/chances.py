"""What is known of a row before it is decided: the chance of each class, with each group.

A true positive rate needs the chance that a row is both positive and in a group. The base models
give the two apart, so a small model of the group, given the class too, joins them. It also shrinks
what those models make up about a group that the inputs hardly tell.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import log_softmax, softmax
from torch import Tensor
from torch.nn.functional import cross_entropy

from sepnet._arrays import Array, Floats
from sepnet._inputs import FEATURES
from sepnet._onnx import Builder
from sepnet._task import Costs
from .._objectives import LabelColumn
from .head import HeadData, split_nodes

_RIDGE = 2.0  # in rows' worth of loss
_FITTED_ROWS = 30_000
_STEPS = 30


class _CostColumn(NamedTuple):
    """Where a rule finds a column that a cost depends on."""

    mean: float
    """It stands in for a missing value."""
    position: int | None = None
    """Among the features, unless the column is no input."""
    centre: float = 0.0
    scale: float = 1.0

    def values(self, features: Array) -> Floats:
        if self.position is None:
            return np.full(len(features), self.mean)
        values = features[:, self.position].astype(float) * self.scale + self.centre
        return np.where(np.isnan(values), self.mean, values)

    def nodes(self, op: Builder, ones: str) -> str:
        if self.position is None:
            return op("Mul", ones, self.mean)
        feature = op.cast(op("Gather", FEATURES, [self.position], axis=1), float)
        values = op("Add", op("Mul", feature, self.scale), self.centre)
        return op(
            "Mul", ones, op("Unsqueeze", op("Where", op("IsNaN", values), self.mean, values), [2])
        )


class _GroupModel(NamedTuple):
    """A softmax over the groups, for each class that a row may have."""

    slopes: Floats
    """On the base models' log-probability of each group."""
    by_chance: Floats
    """`[classes, groups]`, on their probability of each class."""
    by_class: Floats
    """`[classes, groups]`"""

    def chances(self, of_groups: Floats, of_classes: Floats) -> Floats:
        """`[rows, classes, groups]`, from the groups' logits and the classes' probabilities."""
        shared = log_softmax(of_groups, axis=1) * self.slopes + of_classes @ self.by_chance
        return np.asarray(softmax(shared[:, None] + self.by_class, axis=2))

    def nodes(self, op: Builder, of_groups: str, of_classes: str) -> str:
        own = op("Mul", op("LogSoftmax", of_groups), self.slopes)
        shared = op("Add", own, op("MatMul", of_classes, self.by_chance))
        return op("Softmax", op("Add", op("Unsqueeze", shared, [1]), self.by_class))


@dataclass(frozen=True)
class Chances:
    """A row's *facts*, `[rows, classes, facts]`, if it has each class.

    They are 1, the values of the columns that costs depend on, and the chance of each group. Times
    the chance of that class, they give every term of every objective by one matrix.
    """

    widths: list[int]
    """Of the target's logits, and then of each grouping's."""
    costs: list[_CostColumn]
    groups: list[_GroupModel]

    @staticmethod
    def fit(data: HeadData, stakes: Costs) -> "Chances":
        widths = [column.width for column in data.columns]
        of_classes, *of_groups = _split(data.logits, widths)
        # Only then is the margin linear in the probability, so that it can be kept from falling.
        likely = softmax(of_classes, axis=1) * (not data.is_monotone)
        target, *groupings = data.columns
        groups = [
            _fit_groups(*each, target, likely) for each in zip(groupings, of_groups, strict=True)
        ]
        return Chances(widths, [_cost_column(name, data) for name in stakes.per_unit], groups)

    def of(self, logits: Array, features: Array) -> tuple[Floats, Floats]:
        """Each class's probability, and the facts."""
        of_classes, *of_groups = _split(logits, self.widths)
        likely = softmax(of_classes, axis=1)
        ones = np.ones((*likely.shape, 1))
        costs = (ones * each.values(features)[:, None, None] for each in self.costs)
        groups = (m.chances(z, likely) for m, z in zip(self.groups, of_groups, strict=True))
        return likely, np.concatenate([ones, *costs, *groups], axis=2)

    def nodes(self, op: Builder, logits: str) -> tuple[str, str]:
        parts = zip(split_nodes(op, logits, self.widths), self.widths, strict=True)
        of_classes, *of_groups = (op("Mul", z, [0.0, 1.0]) if n == 1 else z for z, n in parts)
        likely = op("Softmax", of_classes)
        ones = op("Unsqueeze", op("Add", op("Mul", likely, 0.0), 1.0), [2])
        costs = (each.nodes(op, ones) for each in self.costs)
        groups = (m.nodes(op, z, likely) for m, z in zip(self.groups, of_groups, strict=True))
        return likely, op("Concat", ones, *costs, *groups, axis=2)

    def real(self, data: HeadData, rows: slice) -> tuple[Floats, Floats]:
        """What `of` would give for some of the rows, if their labels and groups were known."""
        classes, *groups = (
            np.eye(each.classes)[each.truth[rows].astype(int)] * (each.weights[rows, None] > 0)
            for each in data.columns
        )
        facts = np.hstack([np.ones((len(classes), 1 + len(self.costs))), *groups])
        return classes, np.repeat(facts[:, None], classes.shape[1], axis=1)


def _split(logits: Array, widths: list[int]) -> list[Floats]:
    """The logits of each label column, with one for each class even where there are two."""
    parts = np.split(logits.astype(float), np.cumsum(widths)[:-1], axis=1)
    return [part * [0.0, 1.0] if part.shape[1] == 1 else part for part in parts]


def _cost_column(name: str, data: HeadData) -> _CostColumn:
    mean = float(np.nanmean(data.labels.extras[name]))
    for position, column in enumerate(data.feature_columns):
        if column.name == name:
            return _CostColumn(mean, position, column.centre, column.scale)
    return _CostColumn(mean)


def _fit_groups(
    grouping: LabelColumn, logits: Floats, target: LabelColumn, likely: Floats
) -> _GroupModel:
    """A logistic regression that starts as the base models' own guess."""
    rows = np.flatnonzero((grouping.weights > 0) & (target.weights > 0))
    rows = rows[:: 1 + len(rows) // _FITTED_ROWS]
    logs = log_softmax(logits[rows], axis=1)
    centre, mean = logs.mean(axis=0), likely[rows].mean(axis=0)
    x, chances = torch.tensor(logs - centre), torch.tensor(likely[rows] - mean)
    groups, classes = (torch.tensor(each.truth[rows]).long() for each in (grouping, target))
    weights = torch.tensor(grouping.weights[rows])
    shapes = [(grouping.classes,)] * 2 + [(target.classes, grouping.classes)] * 2
    bias, steeper, by_chance, by_class = parameters = [
        torch.zeros(shape, dtype=torch.float64, requires_grad=True) for shape in shapes
    ]
    optimiser = torch.optim.LBFGS(parameters, max_iter=_STEPS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        own = (
            torch.tensor(centre)
            + bias
            + x * (1 + steeper)
            + chances @ by_chance
            + by_class[classes]
        )
        prior = _RIDGE * sum(each.square().sum() for each in (steeper, by_chance, by_class))
        total = (cross_entropy(own, groups, reduction="none") @ weights + prior) / len(rows)
        total.backward()
        return total

    optimiser.step(loss)
    found = [each.detach().numpy() for each in parameters]
    offset = found[0] - centre * found[1] - mean @ found[2]
    return _GroupModel(1 + found[1], found[2], found[3] + offset)
