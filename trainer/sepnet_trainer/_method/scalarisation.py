"""One loss from several: linear scalarisation plus the lambda-weighted cosine term."""

import torch
from torch import Tensor

WEIGHT_FLOOR = 0.005
"""No objective is ever ignored. A constant predictor, for one, is perfectly fair."""

# The cosine of a vector near zero is all noise, so losses are measured from a little below it.
_MARGIN = 0.05


def scalarise(losses: Tensor, ray: Tensor, lambda_: Tensor) -> Tensor:
    """A loss with the gradient of `w·L - lambda cos(1/w, L)`, but never a negative one.

    `losses` L are `[..., objectives]` on a common scale with 0 as their best, and w is the ray
    with a floor. The paper's `cos(r, L)` pulls the losses parallel to the ray, so that more
    weight means a *higher* loss; the inverse ray turns that around. Any cosine would also pay
    the network to raise a loss that is too good, so each loss keeps a positive weight.
    """
    weights = WEIGHT_FLOOR + ray * (1 - WEIGHT_FLOOR * ray.shape[-1])
    pull = _cosine_gradient(losses.detach().clamp(min=0) + _MARGIN, 1 / weights)
    effective = (weights - lambda_.unsqueeze(-1) * pull).clamp(min=WEIGHT_FLOOR / 2)
    # Summing to 1, so that lambda changes the direction of a step and not its length.
    return (effective * losses).sum(dim=-1) / effective.sum(dim=-1)


def _cosine_gradient(x: Tensor, direction: Tensor) -> Tensor:
    """d cos(x, direction) / dx."""
    length = x.norm(dim=-1, keepdim=True)
    unit, goal = x / length, torch.nn.functional.normalize(direction, dim=-1)
    gradient: Tensor = (goal - unit * (unit * goal).sum(dim=-1, keepdim=True)) / length
    return gradient
