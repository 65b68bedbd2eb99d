"""The head that chooses the option with the best weighted sum of expected outcomes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sepnet._arrays import Array, Floats, Tensors
from sepnet._inputs import FEATURES
from sepnet._onnx import Builder
from sepnet._task import FACTORS, OptionTarget
from .._objectives import LabelColumn
from .._seo import Inputs
from .._solver import TIE_BREAK, Programme, Terms
from .head import HeadData
from .solved import SolvedHead, margin_nodes, margins_of

_SOLVED_ROWS = 10_000
_MAX_WEIGHT = 10  # of a seldom logged row, beyond which its noise costs more than the bias
# The prior's standard deviations: of the slopes that the options share, and of each one's own.
_SHARED_SLOPE, _OWN_SLOPE = 0.5, 0.3


class ChoiceHead(SolvedHead):
    """An option's terms are its expected quantities, times `OptionTarget.factors`.

    Each quantity is linear in the base models' logits and in the columns that prices are per.
    """

    def __init__(self, target: OptionTarget, data: HeadData) -> None:
        options, outcomes = len(target.options), len(target.outcomes)
        names = [each.name for each in data.feature_columns]
        priced = {
            at: each.per for at, each in enumerate(target.outcomes) if each.per and not each.columns
        }
        self._per = [names.index(each) for each in priced.values()]
        logits = data.logits.shape[1]
        slopes = np.zeros((logits + len(priced), options, outcomes))
        offsets = np.ones((options, outcomes))
        # A linear model can leave the range of an outcome, and promise a negative cost.
        ends = np.stack([-np.inf * offsets, np.inf * offsets])
        for row, (position, feature) in enumerate(zip(priced, self._per, strict=True)):
            column = data.feature_columns[feature]
            slopes[logits + row, :, position], offsets[:, position] = column.scale, column.centre
            ends[0, :, position] = 0

        logged = np.flatnonzero(target.is_logged).tolist()
        for position, own in zip(logged, np.split(np.arange(logits), len(logged)), strict=True):
            columns = [data.columns[each] for each in own[:options]]
            values = data.labels.targets[target.name][:, :, position]
            ends[:, :, position] = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
            weights, intercepts = np.eye(options), np.zeros(options)
            if data.labels.chances is not None:
                weights, intercepts = _stacked(columns, data.logits[:, own], data.labels.chances)
                ends[:, :, position] = [[np.nanmin(values)], [np.nanmax(values)]]
            scales, centres = np.transpose([(each.scale, each.centre) for each in columns])
            slopes[own, :, position] = weights * scales
            offsets[:, position] = centres + intercepts * scales
        self._slopes, self._offsets = slopes.reshape(len(slopes), -1), offsets.ravel()
        self._ends = ends.reshape(2, -1)

        rows = slice(None, None, 1 + len(data.logits) // _SOLVED_ROWS)
        quantities = self._quantities(data.logits[rows], data.features[rows]).reshape(
            -1, options, outcomes
        )
        factors = target.factors(quantities)
        self._factors = factors.ravel()
        shares = data.labels.weights[rows] / data.labels.weights[rows].sum()
        terms = Terms(np.moveaxis(quantities * factors, 0, 2).copy(), None, shares)
        super().__init__(Programme(terms, np.eye(outcomes), np.full(outcomes, TIE_BREAK), {}), data)
        self.output_widths = [options + options * outcomes]

    def signals(self, logits: Array, features: Array) -> Tensors:
        quantities = self._quantities(logits, features)
        return {"terms": quantities * self._factors, "quantities": quantities}

    def output(self, inputs: Inputs, ray: Tensor, multipliers: Tensor) -> Tensor:
        margins = margins_of(self.losses(inputs["terms"], multipliers))
        return torch.cat([margins, inputs["quantities"]], dim=1)

    def output_nodes(self, op: Builder, logits: str, ray: str, multipliers: str) -> str:
        if self._per:
            per = op.cast(op("Gather", FEATURES, self._per, axis=1), float)
            logits = op("Concat", logits, op("Where", op("IsNaN", per), 0.0, per), axis=1)
        linear = op("Add", op("MatMul", logits, self._slopes), self._offsets)
        quantities = op("Min", op("Max", linear, self._ends[0]), self._ends[1])
        factors = op.constant(self._factors, FACTORS)  # which new prices replace
        losses = self.loss_nodes(op, quantities, op("Mul", multipliers, factors))
        return op("Concat", margin_nodes(op, losses), quantities, axis=1)

    def _quantities(self, logits: Array, features: Array) -> Floats:
        """`[rows, options * outcomes]`. An empty cell counts as its column's centre."""
        inputs = np.hstack([logits, np.nan_to_num(features[:, self._per])]).astype(float)
        return np.asarray((inputs @ self._slopes + self._offsets).clip(*self._ends))


def _stacked(
    columns: Sequence[LabelColumn], logits: Array, chances: Floats
) -> tuple[Floats, Floats]:
    """Each option's outcome as a line in its own logit and in the last, which is of any option.

    It is a ridge regression on out-of-fold logits, in which each option's slopes are pulled towards
    shared ones. Weights of one over the chance make the logged rows stand for all the rows. Returns
    the slopes `[logits, options]` and the intercepts.
    """
    options = len(columns)
    size = 2 + 3 * options  # the shared slopes, and each option's intercept and slopes
    penalties = np.array([_SHARED_SLOPE] * 2 + [np.inf, _OWN_SLOPE, _OWN_SLOPE] * options) ** -2.0
    gram, moments = np.diag(penalties), np.zeros(size)
    moments[:2] = penalties[:2] * 0.5  # with no evidence, the two logits count alike
    for option, column in enumerate(columns):
        rows = column.weights > 0
        own = chances[rows, option]
        weights = column.weights[rows] / np.where(own, own.clip(min=own.max() / _MAX_WEIGHT), 1)
        weights *= weights.sum() / (weights @ weights)  # to the effective number of rows
        both = logits[rows][:, [option, -1]]
        design = np.column_stack([both, np.ones(len(both)), both])
        places = [0, 1, *range(2 + 3 * option, 5 + 3 * option)]
        gram[np.ix_(places, places)] += design.T * weights @ design
        moments[places] += design.T * weights @ column.truth[rows]
    solved = np.linalg.solve(gram, moments)
    intercepts, of_own, of_any = solved[2:].reshape(options, 3).T
    return np.vstack([np.diag(solved[0] + of_own), solved[1] + of_any]), intercepts
