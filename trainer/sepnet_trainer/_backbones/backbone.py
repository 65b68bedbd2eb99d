"""What the built-in networks have in common."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sepnet_trainer._method.film import Inputs, SEPNet, named_layers

_AFTER_TRUNK = "after the trunk"


class Backbone(nn.Module):
    """One input, shared layers that end in `features` numbers, and a linear head for each target.

    `sites` names the layers of `body` whose outputs are conditioned, so no ray affects `trunk`.
    """

    def __init__(
        self,
        trunk: nn.Module,
        body: nn.Module,
        sites: Sequence[str],
        features: int,
        widths: Sequence[int],
    ) -> None:
        super().__init__()
        self.trunk, self.body, self.sites = trunk, body, sites
        self.heads = nn.ModuleList(nn.Linear(features, width) for width in widths)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, inputs: Inputs) -> list[Tensor]:
        features = self.body(self.prepared(inputs)[_AFTER_TRUNK])
        return [head(features) for head in self.heads]

    def prepared(self, inputs: Inputs) -> Inputs:
        """The inputs with the trunk's work done, for running many rays on them."""
        return inputs if _AFTER_TRUNK in inputs else {_AFTER_TRUNK: self.trunk(*inputs.values())}

    def conditioned(self, objectives: int, example: Inputs) -> SEPNet:
        return SEPNet(self, named_layers(self.body, self.sites), objectives, example)


class Normalise(nn.Module):
    """From bytes `[batch, height, width, channels]` to floats `[batch, channels, height, width]`.

    In memory the channels stay last, in which order a CPU convolves about twice as fast.
    """

    def __init__(self, mean: Sequence[float] = (0.0,), deviation: Sequence[float] = (1.0,)) -> None:
        super().__init__()
        self.mean = nn.Buffer(255 * torch.tensor(mean))
        self.deviation = nn.Buffer(255 * torch.tensor(deviation))

    def forward(self, pixels: Tensor) -> Tensor:
        return ((pixels.float() - self.mean) / self.deviation).permute(0, 3, 1, 2)
