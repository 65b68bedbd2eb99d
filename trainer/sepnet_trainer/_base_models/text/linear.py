"""A cross-fitted linear model on many features, regularised by stopping early.

After t steps of Nesterov's descent, a least-squares fit is close to ridge regression with a penalty
of about 1/t². So one run passes every penalty, for any loss, and the left-out folds choose one.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from ..._objectives import LabelColumn, row_losses
from ..mlps import FOLDS

MAX_STEPS = 400
_PATIENCE = 8
_MIN_GAIN = 1e-3  # as a share of the loss
_STEP_GROWTH = 1.1


class Design(Protocol):
    """A matrix X of features, `[rows, features]`, which may be too wide to write out."""

    def times(self, weights: Tensor) -> Tensor:
        """X weights"""

    def transposed_times(self, values: Tensor) -> Tensor:
        """Xᵀ values"""


class Linear(NamedTuple):
    """The mean of the folds' models."""

    weights: Tensor
    bias: Tensor
    out_of_fold: Tensor


def fit_linear(
    design: Design,
    columns: Sequence[LabelColumn],
    folds: Tensor,
    track: Callable[[Iterable[int]], Iterable[int]],
) -> Linear:
    """The columns stop at one step, so the differences between them are regularised alike."""
    classes = columns[0].classes
    truth, weights = map(torch.stack, zip(*(each.tensors() for each in columns), strict=True))
    is_left_out = folds == torch.arange(FOLDS)[:, None, None]
    prior = torch.stack([each.prior() for each in columns])[:, None]
    shape = FOLDS, len(columns), len(folds), columns[0].width

    def losses(outputs: Tensor) -> Tensor:
        pairs = zip(outputs.unbind(dim=1), truth, strict=True)
        return torch.stack([row_losses(classes, *pair) for pair in pairs], dim=1) * weights

    def gradient(outputs: Tensor) -> Tensor:
        outputs = outputs.detach().requires_grad_()
        return torch.autograd.grad((losses(outputs) * ~is_left_out).sum(), outputs)[0]

    def by_row(values: Tensor) -> Tensor:
        return values.movedim(2, 0).flatten(1)

    def kernel(values: Tensor) -> Tensor:
        """X Xᵀ values, as if the features were centred."""
        product = design.times(design.transposed_times(by_row(_centred(values))))
        return _centred(product.view(shape[2], *shape[:2], -1).movedim(0, 2))

    # The weights are Xᵀ duals, which for a text are fewer numbers. Each goes with its outputs.
    now = before = best = torch.stack([torch.zeros(shape), prior.expand(shape)])
    lowest = (losses(now[1]) * is_left_out).sum()
    last_gain = 0
    rate = torch.inf
    for step in track(range(MAX_STEPS)):
        ahead = now.lerp(before, -step / (step + 3))
        slope = gradient(ahead[1])
        direction = kernel(slope)
        rate = min(_STEP_GROWTH * rate, _safe_rate(gradient, ahead[1], slope, direction))
        before, now = now, ahead - rate * torch.stack([slope, direction])
        loss = (losses(now[1]) * is_left_out).sum()
        if loss < (1 - _MIN_GAIN) * lowest:
            last_gain = step
        if loss < lowest:
            best, lowest = now, loss
        if step - last_gain >= _PATIENCE:
            break

    duals, outputs = best
    mean = design.transposed_times(by_row(_centred(duals.mean(dim=0, keepdim=True))))
    bias = prior.flatten() - design.times(mean).mean(dim=0)
    return Linear(mean, bias, outputs[folds, :, torch.arange(len(folds))].flatten(1))


def _centred(values: Tensor) -> Tensor:
    return values - values.mean(dim=2, keepdim=True)


def _safe_rate(
    gradient: Callable[[Tensor], Tensor], outputs: Tensor, slope: Tensor, direction: Tensor
) -> float:
    """Half of the step that would reach the lowest loss along the direction, by its curvature."""
    length = 0.01 / direction.abs().max().clamp(min=1e-30)
    curvature = ((slope - gradient(outputs - length * direction)) * direction).sum() / length
    return float((slope * direction).sum() / curvature) / 2 if curvature > 0 else 0.0
