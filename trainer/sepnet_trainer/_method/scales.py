"""Putting the losses on a common scale, so that a ray means the same in any units."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sepnet_trainer._method.problem import Loss

_SHARE_OF_BEST = 0.25
_SHARE_OF_FIRST = 1e-3


class LossScales(nn.Module):
    """Maps each loss to 0 at its own end of the front, and to 1 at the far end.

    The ends are not known in advance, so they are measured again after each epoch.
    """

    def __init__(self, losses: Sequence[Loss]) -> None:
        super().__init__()
        self.least = nn.Buffer(torch.tensor([loss.least_span or torch.nan for loss in losses]))
        self.most = nn.Buffer(torch.tensor([loss.most_span or torch.inf for loss in losses]))
        self.first = nn.Buffer(torch.zeros(len(losses)))
        self.best = nn.Buffer(torch.zeros(len(losses)))
        self.span = nn.Buffer(torch.zeros(len(losses)))

    def forward(self, losses: Tensor) -> Tensor:
        return (losses - self.best) / self.span

    def start(self, at_corners: Tensor) -> None:
        """Before training every ray scores alike, so a loss's bound or size stands for its span.

        Too wide a span narrows as it is measured. Too narrow a one can hold the front shut.
        """
        size = at_corners.abs().amax(dim=0).fmax(self.least)
        self.first[:] = torch.where(size > 0, size, 1.0)
        self.span[:] = torch.where(self.most.isfinite(), self.most, self.first)

    def update(self, at_corners: Tensor) -> None:
        """`at_corners[i, j]` is loss j at the ray that weighs only objective i."""
        self.best[:], worst = at_corners.aminmax(dim=0)
        # Objectives that do not conflict have no span, and dividing by noise would upset the rest.
        inferred = (_SHARE_OF_BEST * self.best.abs()).maximum(_SHARE_OF_FIRST * self.first)
        least = torch.where(self.least.isnan(), inferred, self.least)
        self.span[:] = (self.span * (worst - self.best).clamp(least, self.most)).sqrt()
