"""A cross-fitted ridge regression for each label column.

A choice turns on the small differences between options, which the noise of trees can drown.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sepnet._arrays import Array
from sepnet._onnx import Builder
from .._objectives import LabelColumn
from .logit_model import LogitModel
from .mlps import FOLDS, Expansion, folds_of

_PENALTIES = 10, 100, 1_000, 10_000  # in rows
_MAX_WIDTH = 512
_MAX_ROWS = 200_000


@dataclass(frozen=True)
class Ridge(LogitModel):
    """It has no intercept, since its inputs and its labels are centred."""

    expansion: Expansion
    slopes: Tensor
    out_of_fold: Tensor

    def predict(self, features: Array) -> Array:
        return np.asarray(_applied(self.expansion, features, self.slopes))

    def nodes(self, op: Builder) -> str:
        return op("MatMul", self.expansion.nodes(op), self.slopes)


def fit_ridge(
    features: Array, categorical: Container[int], columns: Sequence[LabelColumn], entities: Array
) -> Ridge | None:
    """The columns are numbers, and share the penalty of the lowest out-of-fold loss."""
    expansion, folds = Expansion(features, categorical, is_piecewise=False), folds_of(entities)
    if expansion.width > _MAX_WIDTH:
        return None
    grams = torch.zeros(FOLDS, len(columns), expansion.width, expansion.width, dtype=torch.float64)
    moments = torch.zeros(grams.shape[:3], dtype=torch.float64)
    for fold, at in np.ndindex(FOLDS, len(columns)):
        rows = np.flatnonzero((folds == fold) & (columns[at].weights > 0))[: _MAX_ROWS // FOLDS]
        inputs = expansion(torch.from_numpy(features[rows])).double()
        truth, weights = (each.double() for each in columns[at].take(rows).tensors())
        grams[fold, at], moments[fold, at] = (
            inputs.T * weights @ inputs,
            inputs.T @ (weights * truth),
        )

    def without_each_fold(penalty: float) -> Tensor:
        others = grams.sum(dim=0) - grams + penalty * torch.eye(expansion.width)
        slopes: Tensor = torch.linalg.solve(others, (moments.sum(dim=0) - moments)[..., None])
        return slopes[..., 0]

    def loss(slopes: Tensor) -> float:
        return float((slopes * ((grams @ slopes[..., None])[..., 0] - 2 * moments)).sum())

    slopes = min(map(without_each_fold, _PENALTIES), key=loss).float().transpose(1, 2)
    out_of_fold = torch.empty(len(features), len(columns))
    for fold in range(FOLDS):
        out_of_fold[folds == fold] = _applied(expansion, features[folds == fold], slopes[fold])
    return Ridge(expansion, slopes.mean(dim=0), out_of_fold)


def _applied(expansion: Expansion, features: Array, slopes: Tensor) -> Tensor:
    return torch.cat([expansion(each) @ slopes for each in torch.tensor(features).split(8_192)])
