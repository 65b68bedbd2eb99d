"""The head that chooses the option with the best weighted sum of expected outcomes.

The ray's weight r on an outcome becomes the weight `exp(b) r^g`, and the SEPNet learns b and g so
that the rays spread over the front. Neither depends on the ray, and g is positive. So more weight
on an outcome, with the others in proportion, never chooses an option that is expected to be worse
in it.
"""

import numpy as np
import torch
from torch import Tensor

from sepnet._arrays import Array, Floats, Tensors
from sepnet._onnx import RAY, Builder
from sepnet._task import OptionTarget
from .._seo import Inputs
from .head import Head, HeadData, RowlessMlp, split_nodes

_MAX_POWER = 4.0
_MIN_RAY = 1e-30  # for the logarithm
_TIE_BREAK = 1e-5  # of options that are equal in all that has weight, the better is chosen


class ChoiceHead(Head):
    batch_size = 2_048
    rays_per_step = 3

    def __init__(self, target: OptionTarget, data: HeadData):
        columns, logits = data.columns, data.logits
        options, outcomes = self._shape = target.constants.shape
        super().__init__(RowlessMlp(outcomes + 1), outcomes, {"": torch.ones(1)})
        self.output_widths = [options + options * outcomes]
        # A linear model can leave the range of an outcome, and promise a negative cost.
        self._range = np.array([(c.truth.min(), c.truth.max()) for c in columns]).T
        self._offsets = target.constants.copy()
        self._weights = np.zeros((len(columns), options, outcomes))
        logged = np.argwhere(np.isnan(target.constants.T))
        for own, column, (outcome, option) in zip(self._weights, columns, logged, strict=True):
            own[option, outcome] = column.scale
            self._offsets[option, outcome] = column.centre

        expected = self._expected(logits)
        units = np.ptp(expected, axis=1).mean(axis=0)
        signs = np.array([1 if each.maximised else -1 for each in target.outcomes])
        self._centre = expected.mean(axis=(0, 1))
        self._gain_factors = signs / np.where(units > 0, units, 1)

    def forward(self, inputs: Inputs, ray: Tensor, phi: Tensor) -> list[Tensor]:
        (raw,) = super().forward(inputs, torch.full_like(ray, 1 / self.objectives), phi)
        biases, power = raw.split([self.objectives, 1], dim=1)
        logs = biases + _MAX_POWER * power.sigmoid() * ray.clamp(min=_MIN_RAY).log()
        weights = logs.softmax(dim=1) + _TIE_BREAK
        margins = (inputs["gains"] * weights[:, None]).sum(dim=2)
        return [torch.cat([margins, inputs["expected"]], dim=1)]

    def signals(self, logits: Array, features: Array) -> Tensors:
        expected = self._expected(logits)
        gains = (expected - self._centre) * self._gain_factors
        signals = {"gains": gains, "expected": expected.reshape(len(logits), -1)}
        return {name: each.astype(np.float32) for name, each in signals.items()}

    def nodes(self, op: Builder, logits: str) -> list[str]:
        low, high = self._range
        bounded = op("Min", op("Max", op.cast(logits, float), low), high)
        weighted = op("MatMul", bounded, self._weights.reshape(len(low), -1))
        flat = op("Add", weighted, self._offsets.ravel())
        expected = op("Reshape", flat, [0, *self._shape])
        gains = op("Mul", op("Sub", expected, self._centre), self._gain_factors)

        even = op("Add", op("Mul", RAY, np.float32(0)), np.float32(1 / self.objectives))
        raw = self._mlp_nodes(op, op.constant(np.ones((1, 1), np.float32)), even)
        biases, power = split_nodes(op, op.cast(raw, float), [self.objectives, 1])
        log_ray = op("Log", op("Max", op.cast(RAY, float), _MIN_RAY))
        logs = op("Add", biases, op("Mul", op("Mul", op("Sigmoid", power), _MAX_POWER), log_ray))
        weights = op("Unsqueeze", op("Add", op("Softmax", logs), _TIE_BREAK), [1])
        margins = op("ReduceSum", op("Mul", gains, weights), [2], keepdims=0)
        return [op.cast(op("Concat", margins, flat, axis=1), np.float32)]

    def _expected(self, logits: Array) -> Floats:
        """`[rows, options, outcomes]`"""
        bounded = logits.astype(np.float64).clip(*self._range)
        return np.asarray(np.tensordot(bounded, self._weights, 1) + self._offsets)
