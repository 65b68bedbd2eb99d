"""The heads that label a row by the best rule for the ray: a decision's, and a classifier's."""

import math

import numpy as np
import torch
from torch import Tensor

from sepnet._arrays import Array, Floats, Tensors
from sepnet._onnx import Builder
from sepnet._task import ClassTarget, Costs, DecisionTarget
from .._piecewise import PiecewiseLinear, ranks
from .._seo import Inputs
from .head import HeadData, split_nodes
from .solved import SolvedHead, margin_nodes, margins_of
from .terms import RuleTerms

_MIN_DECIDED_ROWS = 150  # held-out ones, which the far end leaves to measure an error on
_NO_RISK = 1e-200  # nearer to underflow, libraries disagree on a probability
_RISK_LEVELS = np.linspace(0, 1, 65)
_RANKED_ROWS = 4_096
_MAX_LOGIT = 60.0
_STEEPNESS = 4.0
_LEAST_MOVE = 0.25
_LEAST_SLOPE = 1e-4  # of the largest multiplier


class _Labelling(SolvedHead):
    """A head that gives each class a margin. Of two classes, the one margin is the second's."""

    def __init__(
        self, data: HeadData, stakes: Costs, reviewer: Floats | None = None, min_slope: float = 0.0
    ) -> None:
        """Under a promise of monotonicity, a margin rises with the probability by `min_slope`."""
        terms = RuleTerms(data, stakes, reviewer)
        super().__init__(terms.programme, data)
        self.chances, self.matrix, self.reviewed = terms.chances, terms.matrix, terms.reviewed
        self.width = data.columns[0].width
        self._min_slope = min_slope if data.is_monotone and data.task.groupings else None
        self._has_slopes = self._min_slope is not None

    def signals(self, logits: Array, features: Array) -> Tensors:
        likely, facts = self.chances.of(logits, features)
        joint = (likely[:, :, None] * facts).reshape(len(likely), -1)
        own = logits[:, : self.width].astype(float)
        signals = {"logits": own, "likely": likely, "terms": joint @ self.matrix}
        if self.reviewed is not None:
            signals["reviewed"] = joint @ self.reviewed
        if self._has_slopes:  # a term at a probability of 1, less that at 0
            signals["slopes"] = (facts * [[-1.0], [1.0]]).reshape(len(likely), -1) @ self.matrix
        return signals

    def signal_nodes(self, op: Builder, logits: str) -> dict[str, str]:
        likely, facts = self.chances.nodes(op, logits)
        joint = op("Flatten", op("Mul", op("Unsqueeze", likely, [2]), facts))
        own = op("Slice", logits, [0], [self.width], [1])
        signals = {"logits": own, "likely": likely, "terms": op("MatMul", joint, self.matrix)}
        if self.reviewed is not None:
            signals["reviewed"] = op("MatMul", joint, self.reviewed)
        if self._has_slopes:
            ends = op("Flatten", op("Mul", facts, [[-1.0], [1.0]]))
            signals["slopes"] = op("MatMul", ends, self.matrix)
        return signals

    def margins(self, inputs: Inputs, multipliers: Tensor) -> Tensor:
        if self.width > 1:
            return margins_of(self.losses(inputs["terms"], multipliers))
        margin = self._lead(inputs["terms"], multipliers)
        if self._min_slope is None:
            return margin
        lack = self._min_slope - self._lead(inputs["slopes"], multipliers)
        return margin + inputs["likely"][:, 1:] * lack.relu()

    def _lead(self, terms: Tensor, multipliers: Tensor) -> Tensor:
        """Of two classes, the first's loss less the second's."""
        return -self.losses(terms, multipliers).diff(dim=1)

    def _lead_nodes(self, op: Builder, terms: str, multipliers: str) -> str:
        signed = op("Mul", multipliers, np.repeat([1.0, -1.0], self.sums))
        return op("ReduceSum", op("Mul", terms, signed), [1])

    def margin_nodes(self, op: Builder, signals: dict[str, str], multipliers: str) -> str:
        if self.width > 1:
            return margin_nodes(op, self.loss_nodes(op, signals["terms"], multipliers))
        margin = self._lead_nodes(op, signals["terms"], multipliers)
        if self._min_slope is None:
            return margin
        slope = self._lead_nodes(op, signals["slopes"], multipliers)
        lack = op("Max", op("Sub", self._min_slope, slope), 0.0)
        return op("Add", margin, op("Mul", op("Slice", signals["likely"], [1], [2], [1]), lack))


class RuleHead(_Labelling):
    """The head of a decision, which keeps the base models' probabilities.

    With a reviewer, a row is deferred if that has the lowest loss. Without one, nothing says what
    deferring brings, and the rows of the highest expected cost are deferred (Chow). The ray's
    weights on the cost and on deferral then set only how many.
    """

    def __init__(self, target: DecisionTarget, data: HeadData) -> None:
        super().__init__(data, target.stakes, _reviewers_labels(target, data))
        self.output_widths = [2 * self.width + target.defers]
        self._has_slopes = target.binary
        self._risk_rank = None
        if target.defers and self.reviewed is None:
            rows = slice(None, None, 1 + len(data.logits) // _RANKED_ROWS)
            terms = super().signals(data.logits[rows], data.features[rows])["terms"]
            self._risk_rank = _risk_rank(terms[:, :: self.sums].min(axis=1))
            self._most = float(np.clip(1 - _MIN_DECIDED_ROWS / data.held_out_rows, 0.5, 0.9))

    def signals(self, logits: Array, features: Array) -> Tensors:
        signals = super().signals(logits, features)
        if self._risk_rank:
            risks = signals["terms"][:, :: self.sums].min(axis=1, keepdims=True)
            signals["riskier"] = 1 - self._risk_rank(risks)
        return signals

    def margins(self, inputs: Inputs, multipliers: Tensor) -> Tensor:
        """Of two classes, the margin is divided by its slope in the probability.

        No decision changes, and it becomes the probability less the one that this row needs.
        """
        margins = super().margins(inputs, multipliers)
        if self.width > 1:
            return margins
        least = _LEAST_SLOPE * multipliers.abs().amax(dim=1, keepdim=True) + _NO_RISK
        return (margins / self._lead(inputs["slopes"], multipliers).maximum(least)).clamp(-1, 1)

    def margin_nodes(self, op: Builder, signals: dict[str, str], multipliers: str) -> str:
        margins = super().margin_nodes(op, signals, multipliers)
        if self.width > 1:
            return margins
        largest = op("ReduceMax", op("Abs", multipliers), [1])
        least = op("Add", op("Mul", largest, _LEAST_SLOPE), _NO_RISK)
        slope = op("Max", self._lead_nodes(op, signals["slopes"], multipliers), least)
        return op("Clip", op("Div", margins, slope), -1.0, 1.0)

    def output(self, inputs: Inputs, ray: Tensor, multipliers: Tensor) -> Tensor:
        parts = [inputs["logits"], self.margins(inputs, multipliers)]
        if self.reviewed is not None:
            best = self.losses(inputs["terms"], multipliers).amin(dim=1, keepdim=True)
            parts.append(best - (inputs["reviewed"] * multipliers).sum(dim=1, keepdim=True))
        elif self._risk_rank:  # the cost is the first objective, and deferral the second
            share = ray[:, :1] / ray[:, :2].sum(dim=1, keepdim=True).clamp(min=_NO_RISK)
            parts.append(self._most * share - inputs["riskier"])
        return torch.cat(parts, dim=1)

    def output_nodes(self, op: Builder, logits: str, ray: str, multipliers: str) -> str:
        signals = self.signal_nodes(op, logits)
        parts = [signals["logits"], self.margin_nodes(op, signals, multipliers)]
        if self.reviewed is not None:
            best = op("ReduceMin", self.loss_nodes(op, signals["terms"], multipliers), [1])
            deferred = op("ReduceSum", op("Mul", signals["reviewed"], multipliers), [1])
            parts.append(op("Sub", best, deferred))
        elif self._risk_rank:
            costs = op("Slice", signals["terms"], [0], [self.answers * self.sums], [1], [self.sums])
            riskier = op("Sub", 1.0, self._risk_rank.nodes(op, op("ReduceMin", costs, [1])))
            on_cost, on_deferral = split_nodes(op, ray, [1, 1])
            share = op("Div", on_cost, op("Max", op("Add", on_cost, on_deferral), _NO_RISK))
            parts.append(op("Sub", op("Mul", share, self._most), riskier))
        return op("Concat", *parts, axis=1)


class ProbabilityHead(_Labelling):
    """The head of a classifier, which moves each probability so that it gives the rule's label.

    Of two classes, the nearest q to the base models' p in log loss under a price on q solves
    `q - p + price * q * (1 - q) = 0`. The price is such that q reaches the threshold where the
    margin reaches 0. Of more classes, the margins give the probabilities. A row that is far from
    changing its label takes only a part of that move, which would cost log loss for nothing.
    """

    def __init__(self, target: ClassTarget, data: HeadData) -> None:
        self._threshold = t = target.threshold
        self._cut = math.log(t / (1 - t))
        stakes = (
            Costs(fixed=[[0, t], [1 - t, 0]])
            if target.binary
            else Costs.of_errors(len(target.classes))
        )
        # q rises with p while the price rises more slowly than 4, which is at most 1 / q(1 - q).
        super().__init__(data, stakes, min_slope=1.01 - 4 * t * (1 - t))
        self.output_widths = [self.width]

    def output(self, inputs: Inputs, ray: Tensor, multipliers: Tensor) -> Tensor:
        margins, likely, t = self.margins(inputs, multipliers), inputs["likely"], self._threshold
        if self.width > 1:
            moved = 2 * (margins - margins.mean(dim=1, keepdim=True)) + 1 / self.width
            full_move = moved.maximum(likely / (2 * self.width)).clamp(min=_NO_RISK).log()
            return _in_part(margins_of(-inputs["logits"]), margins_of(-full_move))
        price = (likely[:, 1:] - t - margins) / (t * (1 - t))
        half = inputs["logits"].clamp(-_MAX_LOGIT, _MAX_LOGIT) / 2
        full_move = half + (half.sinh() - price * half.cosh()).asinh() - self._cut
        return self._cut + _in_part(2 * half - self._cut, full_move)

    def output_nodes(self, op: Builder, logits: str, ray: str, multipliers: str) -> str:
        signals = self.signal_nodes(op, logits)
        margins, likely, t = (
            self.margin_nodes(op, signals, multipliers),
            signals["likely"],
            self._threshold,
        )
        if self.width > 1:
            centred = op("Sub", margins, op("ReduceMean", margins, [1]))
            moved = op("Add", op("Mul", centred, 2.0), 1 / self.width)
            least = op("Max", op("Div", likely, 2.0 * self.width), _NO_RISK)
            both = signals["logits"], op("Log", op("Max", moved, least))
            return _in_part_nodes(op, *(margin_nodes(op, op("Neg", each)) for each in both))
        lead = op("Sub", op("Slice", likely, [1], [2], [1]), t)
        price = op("Div", op("Sub", lead, margins), t * (1 - t))
        # ONNX Runtime has the hyperbolic functions only in single precision.
        half = op("Div", op("Clip", signals["logits"], -_MAX_LOGIT, _MAX_LOGIT), 2.0)
        up = op("Div", op("Exp", half), 2.0)
        down = op("Div", 0.25, up)
        x = op("Sub", op("Sub", up, down), op("Mul", price, op("Add", up, down)))
        size = op("Add", op("Abs", x), op("Sqrt", op("Add", op("Mul", x, x), 1.0)))
        full_move = op("Sub", op("Add", half, op("Mul", op("Sign", x), op("Log", size))), self._cut)
        own = op("Sub", op("Mul", half, 2.0), self._cut)
        return op("Add", _in_part_nodes(op, own, full_move), self._cut)


def _in_part(own: Tensor, full_move: Tensor) -> Tensor:
    """Logits near `own` that have the signs of `full_move`."""
    ends = full_move / _STEEPNESS, full_move * _STEEPNESS
    return own.clamp(torch.minimum(*ends), torch.maximum(*ends)).lerp(full_move, _LEAST_MOVE)


def _in_part_nodes(op: Builder, own: str, full_move: str) -> str:
    ends = op("Div", full_move, _STEEPNESS), op("Mul", full_move, _STEEPNESS)
    clamped = op("Min", op("Max", own, op("Min", *ends)), op("Max", *ends))
    return op("Add", clamped, op("Mul", op("Sub", full_move, clamped), _LEAST_MOVE))


def _reviewers_labels(target: DecisionTarget, data: HeadData) -> Floats | None:
    """The chance that the reviewer gives each label, `[true classes, labels]`.

    The rule thus knows how often the reviewer errs on each class, and not on which rows.
    """
    classes = len(target.classes)
    if (reviewer := target.reviewer) is None:
        return None
    if reviewer.column is None:
        return np.where(np.eye(classes), 1 - reviewer.error, reviewer.error / (classes - 1))
    truth, weights = data.columns[0].truth.astype(int), data.columns[0].weights
    given = np.nan_to_num(data.labels.extras[reviewer.column]).astype(int)
    counts = np.bincount(truth * classes + given, weights, classes**2).reshape(classes, classes)
    smoothed = counts + np.eye(classes) * 1e-9  # for a class that no training row has
    return np.asarray(smoothed / smoothed.sum(axis=1, keepdims=True))


def _risk_rank(risks: Floats) -> PiecewiseLinear:
    """The rank of a risk. Knots are rounded, or two that nearly tie would make a cliff."""
    rounded = [float(f"{risk:.3g}") if abs(risk) > _NO_RISK else 0.0 for risk in risks]
    rank = ranks(np.array(rounded), _RISK_LEVELS)
    if len(rank.knots) == 1:  # no row is riskier than another, so none is deferred
        return PiecewiseLinear(rank.knots[0] + np.array([0, 1]), np.zeros(2))
    return rank
