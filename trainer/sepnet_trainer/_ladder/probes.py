"""`Probe`: the linear model that turns a step's features into the logits of every label column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from sepnet._arrays import Array
from sepnet._inputs import IDS
from sepnet._onnx import Builder
from .._base_models import TfIdf, fit_linear, pair_nodes
from .._objectives import LabelColumn, row_losses
from .packed import for_each_text

_MIN_DEVIATION = 0.1  # of the features' mean deviation
_MAX_LOG_SCALE = 3.0


@dataclass(frozen=True)
class Probe:
    """It gives `features @ weights + bias`, and adds the terms of any n-grams."""

    weights: Array
    bias: Array
    ngram_weights: Array | None
    out_of_fold: Array

    @staticmethod
    def copying(features: Array, positions: Sequence[int]) -> "Probe":
        """One that gives a classifier's own logits, which are the last features, in this order."""
        weights = np.zeros((features.shape[1], len(positions)), np.float32)
        weights[np.subtract(positions, len(positions)), np.arange(len(positions))] = 1
        weights = np.diff(weights) if len(positions) == 2 else weights
        return Probe(weights, np.zeros(weights.shape[1], np.float32), None, features @ weights)

    @staticmethod
    def taking(features: Array, span: slice) -> "Probe":
        """One that gives some of the features as they are."""
        weights = np.eye(features.shape[1], dtype=np.float32)[:, span]
        return Probe(weights, np.zeros(weights.shape[1], np.float32), None, features[:, span])

    @staticmethod
    def fitted(features: Array, ngrams: TfIdf | None, column: LabelColumn, folds: Array) -> "Probe":
        design = _Design(features, ngrams)
        weights, bias, scores = fit_linear(design, [column], torch.from_numpy(folds), iter)
        dense, sparse = np.split(weights.numpy(), [features.shape[1]])
        dense = dense * design.factors[:, None]
        centred_bias = bias.numpy() - design.means @ dense
        return Probe(dense, centred_bias, sparse if ngrams else None, scores.numpy())

    @staticmethod
    def side_by_side(probes: Sequence["Probe"]) -> "Probe":
        sparse = None
        if sizes := [len(each.ngram_weights) for each in probes if each.ngram_weights is not None]:
            zeros = [np.zeros((sizes[0], len(each.bias)), np.float32) for each in probes]
            own = [each.ngram_weights for each in probes]
            sparse = np.hstack([b if a is None else a for a, b in zip(own, zeros, strict=True)])
        return Probe(
            np.hstack([each.weights for each in probes]),
            np.hstack([each.bias for each in probes]),
            sparse,
            np.hstack([each.out_of_fold for each in probes]),
        )

    def moved(self, change: Array) -> "Probe":
        """The same probe, on training rows whose features differ by this much."""
        return replace(self, out_of_fold=self.out_of_fold + change @ self.weights)

    def calibrated(self, column: LabelColumn) -> "Probe":
        """At the temperature that fits the column best, which changes no label."""
        logits, (truth, weights) = torch.from_numpy(self.out_of_fold), column.tensors()

        def loss(log_scale: float) -> float:
            return float(row_losses(column.classes, logits * np.exp(log_scale), truth) @ weights)

        best = minimize_scalar(loss, bounds=(-_MAX_LOG_SCALE, _MAX_LOG_SCALE), method="bounded")
        scale = np.float32(np.exp(best.x))
        sparse = None if self.ngram_weights is None else self.ngram_weights * scale
        return Probe(self.weights * scale, self.bias * scale, sparse, self.out_of_fold * scale)

    def nodes(self, op: Builder, features: str, ngrams: TfIdf | None) -> str:
        scores = op("Gemm", features, self.weights, self.bias)
        if ngrams is None or (weights := self.ngram_weights) is None:
            return scores
        of_tokens, of_pairs = (ngrams.slots(op, each) for each in (IDS, pair_nodes(op, IDS)))

        def of_text(op: Builder, start: str, end: str) -> str:
            pairs = op("Slice", of_pairs, start, op("Sub", end, 1))
            slots = op("Unique", op("Concat", op("Slice", of_tokens, start, end), pairs, axis=0))
            return ngrams.nodes(op, op("Unsqueeze", slots, [0]), weights)

        return op("Add", scores, for_each_text(op, of_text))


class _Design:
    """Standardised features, whose variances sum to 1 as those of any n-grams beside them do."""

    def __init__(self, features: Array, ngrams: TfIdf | None) -> None:
        deviations = features.std(axis=0)
        deviations = deviations.clip(min=max(_MIN_DEVIATION * deviations.mean(), 1e-6))
        self.means = features.mean(axis=0)
        self.factors = 1 / (deviations * np.float32(np.sqrt(len(deviations))))
        self._dense = torch.from_numpy((features - self.means) * self.factors)
        self._ngrams = ngrams

    def times(self, weights: Tensor) -> Tensor:
        dense, sparse = weights.tensor_split([len(self.means)])
        product = self._dense @ dense
        return product + self._ngrams.times(sparse) if self._ngrams else product

    def transposed_times(self, values: Tensor) -> Tensor:
        sparse = [self._ngrams.transposed_times(values)] if self._ngrams else []
        return torch.cat([self._dense.T @ values, *sparse])
