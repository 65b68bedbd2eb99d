"""Several base models as one, such as a text's and that of the columns beside it.

Only their logits are added, so a column shifts a prediction but cannot change what a word means.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from sepnet._arrays import Array
from sepnet._inputs import FEATURES
from sepnet._onnx import Builder
from .._objectives import LabelColumn, row_losses
from .logit_model import LogitModel

_MAX_FACTOR = 2.0
_STEPS = 30
_PULL = 1.0  # towards factors of 1, in rows' worth of loss


@dataclass(frozen=True)
class Scores(LogitModel):
    """The logits that a base graph gave, which are among the features."""

    own: slice
    out_of_fold: Tensor

    def predict(self, features: Array) -> Array:
        return features[:, self.own]

    def nodes(self, op: Builder) -> str:
        return op("Slice", FEATURES, [self.own.start], [self.own.stop], [1])


@dataclass(frozen=True)
class _Blend(LogitModel):
    """The prior's logits, plus a multiple of what each part adds to them."""

    parts: Sequence[LogitModel]
    factors: Array
    """`[parts, logits]`. None is negative, so a part's monotonicity holds in the blend."""
    bias: Array
    out_of_fold: Tensor

    def predict(self, features: Array) -> Array:
        logits = np.array([part.predict(features) for part in self.parts])
        return np.asarray((logits * self.factors[:, None]).sum(axis=0) + self.bias)

    def nodes(self, op: Builder) -> str:
        pairs = zip(self.parts, self.factors, strict=True)
        return op("Sum", *(op("Mul", part.nodes(op), factor) for part, factor in pairs), self.bias)


def blend(parts: Sequence[LogitModel], columns: Sequence[LabelColumn]) -> LogitModel:
    """The sum of the parts that has the lowest out-of-fold loss. One part is only calibrated."""
    prior = torch.cat([each.prior() for each in columns])
    changes = torch.stack([part.out_of_fold for part in parts]) - prior
    alike = [[*each] for _, each in groupby(columns, lambda column: column.name)]
    widths = [sum(column.width for column in each) for each in alike]
    pieces = zip(alike, changes.split(widths, dim=2), strict=True)
    factors = torch.cat([_fit_factors(*piece) for piece in pieces], dim=1)
    bias = prior * (1 - factors.sum(dim=0))
    out_of_fold = prior + (changes * factors[:, None]).sum(dim=0)
    return _Blend(parts, factors.numpy(), bias.numpy(), out_of_fold)


def calibrated(part: LogitModel, columns: Sequence[LabelColumn]) -> LogitModel:
    """A network's logits at the scale and the offset of the lowest loss (Platt).

    Unlike a fit that stopped early, a network may be far too timid or too sure, and lopsided.
    """
    widths = torch.tensor([each.width for each in columns])
    log_scales = torch.zeros(len(columns), requires_grad=True)
    bias = torch.zeros(int(widths.sum()), requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [log_scales, bias], max_iter=_STEPS, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = part.out_of_fold * log_scales.exp().repeat_interleave(widths) + bias
        total = _PULL * (log_scales.square().sum() + bias.square().sum())
        for column, own in zip(columns, logits.split(widths.tolist(), dim=1), strict=True):
            truth, weights = column.tensors()
            total = total + row_losses(column.classes, own, truth) @ weights
        total.backward()
        return total

    optimiser.step(loss)
    factors, offsets = log_scales.detach().exp().repeat_interleave(widths), bias.detach()
    return _Blend(
        [part], factors[None].numpy(), offsets.numpy(), part.out_of_fold * factors + offsets
    )


def _fit_factors(columns: Sequence[LabelColumn], changes: Tensor) -> Tensor:
    """The factors of the lowest out-of-fold loss. They undo what stopping early has shrunk."""
    raw = torch.zeros(len(changes), requires_grad=True)
    optimiser = torch.optim.LBFGS([raw], max_iter=_STEPS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        change = torch.tensordot(_MAX_FACTOR * raw.sigmoid(), changes, 1)
        total = _PULL * raw.square().sum()
        for column, own in zip(columns, change.chunk(len(columns), dim=1), strict=True):
            truth, weights = column.tensors()
            total = total + row_losses(column.classes, column.prior() + own, truth) @ weights
        total.backward()
        return total

    optimiser.step(loss)
    return (_MAX_FACTOR * raw.detach().sigmoid())[:, None].expand(-1, changes.shape[2])
