"""The head that decides: the rule of least expected cost, moved by multipliers that the ray sets.

Every rate of a decision rule is a sum over rows, with weights that depend on the probabilities of
the class, p, and of the groups, q. So the best rule for any trade-off between cost and rates gives
a class the margin

    -E[cost of deciding on it] + u(q) + p v(q),

where u and v are linear. Their coefficients are Lagrange multipliers, and are all that the SEPNet
learns. Of two classes, v is bounded so that the margin never falls as p rises.

The best rows to defer are those of the highest expected cost (Chow), so the SEPNet sets how many.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sepnet._arrays import Array, Floats, Tensors
from sepnet._inputs import FEATURES
from sepnet._onnx import RAY, Builder
from sepnet._task import COST, DEFERRAL_RATE, ERROR, DecisionTarget, Task
from .._objectives import probabilities
from .._piecewise import PiecewiseLinear, ranks
from .._seo import Inputs
from .head import Head, HeadData, RowlessMlp, probability, probability_nodes, split_nodes

_MIN_DECIDED_ROWS = 150
_MIN_DEVIATION = 0.005
_MIN_SLOPE = 0.01  # as a share of the margin's slope in p without multipliers
_NO_RISK = 1e-200  # nearer to underflow, libraries disagree on a probability
_RISK_LEVELS = np.linspace(0, 1, 65)


class CostFeature(NamedTuple):
    """Where the rule finds a column that a cost depends on."""

    mean: float
    """It stands in for a missing value."""
    position: int | None = None
    """Among the features, unless the column is no input."""
    centre: float = 0.0
    scale: float = 1.0

    def values(self, features: Array) -> Floats:
        if self.position is None:
            return np.full(len(features), self.mean)
        values = features[:, self.position].astype(np.float64) * self.scale + self.centre
        return np.where(np.isnan(values), self.mean, values)

    def nodes(self, op: Builder) -> str:
        if self.position is None:
            return op.constant(self.mean)
        feature = op.cast(op("Gather", FEATURES, [self.position], axis=1), float)
        values = op("Add", op("Mul", feature, self.scale), self.centre)
        return op("Where", op("IsNaN", values), self.mean, values)


class RuleHead(Head):
    """The first label column is the target's, and the rest are groupings."""

    batch_size = 4_096
    rays_per_step = 3

    def __init__(self, target: DecisionTarget, data: HeadData) -> None:
        task, columns, logits, features = data.task, data.columns, data.logits, data.features
        width = columns[0].width
        terms = 1 + sum(column.width for column in columns[1:])
        mlp = RowlessMlp(2 * width * terms + 1)
        super().__init__(mlp, len(task.objectives), {"": torch.ones(1)})
        self.output_widths = [2 * width + target.defers]
        self._target = target
        self._widths = [column.width for column in columns]
        self._classes = [column.classes for column in columns]
        self._cost_features = {name: _cost_feature(name, data) for name in target.stakes.per_unit}
        # The far end of the front must leave enough rows to measure an error on.
        self._max_deferred = float(np.clip(1 - _MIN_DECIDED_ROWS / data.held_out_rows, 0.5, 0.9))
        self.gates = nn.Buffer(_gates(task, terms), persistent=False)

        expected = self._expected_costs(logits, features)
        self._unit = float(np.ptp(expected, axis=1).mean()) or 1.0
        self._risk_rank = _risk_rank(expected.min(axis=1) / self._unit)
        groups = self._groups(logits)
        self._centre = np.append(0, groups.mean(axis=0)[1:])
        self._scale = np.append(1, groups.std(axis=0)[1:].clip(min=_MIN_DEVIATION))

    def forward(self, inputs: Inputs, ray: Tensor, phi: Tensor) -> list[Tensor]:
        (raw,) = super().forward(inputs, ray, phi)
        steering, deferring = (ray @ self.gates).split([len(self._scale), 1], dim=1)
        multipliers = steering * raw[:, :-1].view(-1, len(self._scale))
        u, v = (inputs["groups"] @ multipliers.T).chunk(2, dim=1)
        if self._target.binary:
            v = v.maximum(inputs["least v"])
        parts = [inputs["logits"], inputs["margins"] + u + inputs["p"] * v]
        if self._target.defers:
            parts.append(self._max_deferred * deferring * raw[:, -1:].sigmoid() - inputs["riskier"])
        return [torch.cat(parts, dim=1)]

    def signals(self, logits: Array, features: Array) -> Tensors:
        target = self._target
        own = logits[:, : self._widths[0]]
        expected = self._expected_costs(logits, features) / self._unit
        signals = {
            "logits": own,
            "p": probability(torch.tensor(own), self._classes[0]).numpy(),
            "groups": (self._groups(logits) - self._centre) / self._scale,
            "margins": -np.diff(expected) if target.binary else -expected,
        }
        if target.binary:
            # The margin's slope in p is its value at p = 1 less that at p = 0.
            ends = np.tile([-1.0, 1.0], (len(own), 1))
            slope = -np.diff(target.stakes.expected(ends, self._costs(features))) / self._unit
            signals["least v"] = _MIN_SLOPE * np.abs(slope) - slope
        if target.defers:
            signals["riskier"] = 1 - self._risk_rank(expected.min(axis=1))[:, None]
        return {name: each.astype(np.float32) for name, each in signals.items()}

    def nodes(self, op: Builder, logits: str) -> list[str]:
        target = self._target
        width = self._widths[0]
        columns = split_nodes(op, op.cast(logits, float), self._widths)
        p, *q = map(probability_nodes, [op] * len(columns), columns, self._classes)
        every_p = _both_probabilities(op, columns[0]) if target.binary else p
        expected = self._expected_cost_nodes(op, every_p)
        margins = _difference(op, expected) if target.binary else op("Neg", expected)

        raw = op.cast(self._mlp_nodes(op, op.constant(np.ones((1, 1), np.float32))), float)
        gates = op("MatMul", op.cast(RAY, float), self.gates.double())
        steering, deferring = split_nodes(op, gates, [len(self._scale), 1])
        multipliers, how_many = split_nodes(op, raw, [self.backbone.last.out_features - 1, 1])
        if self.gates[:, 0].any():
            ones = op("Add", op("Mul", op("Slice", p, [0], [1], [1]), 0.0), 1.0)
            groups = op("Div", op("Sub", op("Concat", ones, *q, axis=1), self._centre), self._scale)
            shaped = op("Reshape", multipliers, [0, 2 * width, len(self._scale)])
            shaped = op("Mul", op("Unsqueeze", steering, [1]), shaped)
            sums = op("ReduceSum", op("Mul", op("Unsqueeze", groups, [1]), shaped), [2], keepdims=0)
            u, v = split_nodes(op, sums, [width, width])
            if target.binary:
                slope = _difference(op, self._expected_cost_nodes(op, op.constant([[-1.0, 1.0]])))
                v = op("Max", v, op("Sub", op("Mul", op("Abs", slope), _MIN_SLOPE), slope))
            margins = op("Add", op("Add", margins, u), op("Mul", p, v))
        parts = [columns[0], margins]
        if target.defers:
            share = op("Mul", op("Mul", deferring, op("Sigmoid", how_many)), self._max_deferred)
            rank = self._risk_rank.nodes(op, op("ReduceMin", expected, [1]))
            parts.append(op("Sub", share, op("Sub", 1.0, rank)))
        return [op.cast(op("Concat", *parts, axis=1), np.float32)]

    def _costs(self, features: Array) -> Tensors:
        return {name: each.values(features) for name, each in self._cost_features.items()}

    def _expected_costs(self, logits: Array, features: Array) -> Floats:
        likely = probabilities(torch.tensor(logits[:, : self._widths[0]]).double()).numpy()
        return self._target.stakes.expected(likely, self._costs(features))

    def _expected_cost_nodes(self, op: Builder, likely: str) -> str:
        stakes = self._target.stakes
        costs = op("MatMul", likely, stakes.fixed)
        for name, matrix in stakes.per_unit.items():
            part = op("Mul", op("MatMul", likely, matrix), self._cost_features[name].nodes(op))
            costs = op("Add", costs, part)
        return op("Div", costs, self._unit)

    def _groups(self, logits: Array) -> Floats:
        """A column of ones, and then the probability of each group."""
        columns = torch.tensor(logits).double().split(self._widths, dim=1)
        likely = map(probability, columns[1:], self._classes[1:])
        return np.hstack([np.ones((len(logits), 1)), *likely])


def _cost_feature(name: str, data: HeadData) -> CostFeature:
    mean = float(np.nanmean(data.labels.extras[name]))
    for position, column in enumerate(data.feature_columns):
        if column.name == name:
            return CostFeature(mean, position, column.centre, column.scale)
    return CostFeature(mean)


def _gates(task: Task, terms: int) -> Tensor:
    """`[objectives, terms + 1]`: whose weight is a factor of each multiplier, and of deferral.

    So weight on the cost alone gives exactly the cheapest rule, no weight on fairness gives a rule
    that ignores the groups, and weight on deferral alone defers exactly nothing.
    """
    kinds = [objective.metric.kind for objective in task.objectives]
    constant = [kind not in (COST, ERROR, DEFERRAL_RATE) for kind in kinds]
    by_group = [kind.by_group or kind.needs_groups for kind in kinds]
    deferring = [kind is not DEFERRAL_RATE for kind in kinds]
    return torch.tensor([constant, *[by_group] * (terms - 1), deferring]).T.float()


def _both_probabilities(op: Builder, logit: str) -> str:
    """Each of two classes' probability. 1 - p would lose the digits that rank the surest rows."""
    return op("Softmax", op("Mul", logit, [0.0, 1.0]))


def _difference(op: Builder, costs: str) -> str:
    """What deciding on the second of two classes saves."""
    return op("Sub", *split_nodes(op, costs, [1, 1]))


def _risk_rank(risks: Floats) -> PiecewiseLinear:
    """Rounded, since knots that differ only by rounding would make a cliff of a tie."""
    rounded = [float(f"{risk:.3g}") if abs(risk) > _NO_RISK else 0.0 for risk in risks]
    rank = ranks(np.array(rounded), _RISK_LEVELS)
    if len(rank.knots) == 1:  # no row is riskier than another, so none is deferred
        return PiecewiseLinear(rank.knots[0] + np.array([0, 1]), np.zeros(2))
    return rank
