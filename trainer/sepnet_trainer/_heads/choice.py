"""The head that chooses the option with the best weighted sum of expected outcomes."""

import numpy as np
import torch
from torch import Tensor

from sepnet._arrays import Array, Floats, Tensors
from sepnet._onnx import Builder
from sepnet._task import OptionTarget
from .._seo import Inputs
from .._solver import TIE_BREAK, Programme, Terms
from .head import HeadData
from .solved import SolvedHead, margin_nodes, margins_of

_SOLVED_ROWS = 10_000


class ChoiceHead(SolvedHead):
    """An option's terms are its expected outcomes, in units of how much the options differ."""

    def __init__(self, target: OptionTarget, data: HeadData) -> None:
        columns = data.columns
        options, outcomes = target.constants.shape
        # A linear model can leave the range of an outcome, and promise a negative cost.
        self._range = np.array([(c.truth.min(), c.truth.max()) for c in columns]).T
        offsets = target.constants.copy()
        scales = np.zeros((len(columns), options, outcomes))
        logged = np.argwhere(np.isnan(target.constants.T))
        for own, column, (outcome, option) in zip(scales, columns, logged, strict=True):
            own[option, outcome] = column.scale
            offsets[option, outcome] = column.centre
        self._offsets, self._scales = offsets.ravel(), scales.reshape(len(columns), -1)

        rows = slice(None, None, 1 + len(data.logits) // _SOLVED_ROWS)
        expected = self._expected(data.logits[rows]).reshape(-1, options, outcomes)
        units = np.ptp(expected, axis=1).mean(axis=0)
        factors = data.task.signs(data.task.axes) / np.where(units > 0, units, 1)
        self._factors = np.tile(factors, options)
        weights = data.labels.weights[rows]
        terms = Terms(np.moveaxis(expected * factors, 0, 2).copy(), None, weights / weights.sum())
        super().__init__(Programme(terms, np.eye(outcomes), np.full(outcomes, TIE_BREAK), {}), data)
        self.output_widths = [options + options * outcomes]

    def signals(self, logits: Array, features: Array) -> Tensors:
        expected = self._expected(logits)
        return {"terms": expected * self._factors, "expected": expected}

    def output(self, inputs: Inputs, ray: Tensor, multipliers: Tensor) -> Tensor:
        margins = margins_of(self.losses(inputs["terms"], multipliers))
        return torch.cat([margins, inputs["expected"]], dim=1)

    def output_nodes(self, op: Builder, logits: str, ray: str, multipliers: str) -> str:
        low, high = self._range
        bounded = op("Min", op("Max", logits, low), high)
        expected = op("Add", op("MatMul", bounded, self._scales), self._offsets)
        losses = self.loss_nodes(op, expected, op("Mul", multipliers, self._factors))
        return op("Concat", margin_nodes(op, losses), expected, axis=1)

    def _expected(self, logits: Array) -> Floats:
        """`[rows, options * outcomes]`"""
        return np.asarray(logits.astype(float).clip(*self._range) @ self._scales + self._offsets)
