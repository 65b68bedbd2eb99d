"""For the methods that weigh the objectives by looking at their gradients."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from sepnet._arrays import Floats


def descend(
    losses: Tensor, parameters: Sequence[Tensor], weigh: Callable[[Floats, Floats], Floats]
) -> None:
    """Leave `sum(weights[i] * gradient of losses[i])` in the parameters.

    `weigh` gives the weights from the losses and the inner products of their gradients.
    """
    each_loss = [
        torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
        for loss in losses
    ]
    each_parameter = [torch.stack(gradients) for gradients in zip(*each_loss, strict=True)]
    gram = torch.stack([g.flatten(1) @ g.flatten(1).T for g in each_parameter]).sum(dim=0)
    values, products = (each.detach().cpu().double().numpy() for each in (losses, gram))
    weights = losses.new_tensor(weigh(values, products))
    for parameter, gradients in zip(parameters, each_parameter, strict=True):
        parameter.grad = torch.empty_like(parameter).copy_(torch.tensordot(weights, gradients, 1))
