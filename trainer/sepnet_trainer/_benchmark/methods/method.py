"""What the training loop asks of a method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import torch
from torch import Tensor, nn

from sepnet._arrays import Array, Floats, in_chunks
from sepnet_trainer._backbones.backbone import Backbone
from sepnet_trainer._benchmark.protocol import VALIDATION_RAYS, Network, Part, Setup, Splits
from sepnet_trainer._method.film import Inputs

Outputs = Sequence[Tensor]

_SCORED_VALUES = 2**17  # at once: few enough for a convolution's output to stay in the cache


@dataclass(frozen=True)
class Bench:
    """What a method is given."""

    setup: Setup
    data: Splits
    rng: np.random.Generator
    device: torch.device

    def backbone(self, network: Network | None = None) -> Backbone:
        build = network or self.setup.network
        return build(self.data.training.inputs.shape[1:], self.setup.widths).to(self.device)

    def batch(self, part: Part, rows: Array) -> tuple[Inputs, Tensor]:
        return {"x": self.tensor(part.inputs[rows], None)}, self.tensor(part.labels[rows], None)

    def chunks(self, part: Part) -> Iterator[Inputs]:
        at_once = max(64, _SCORED_VALUES // prod(part.inputs.shape[1:]))
        for rows in in_chunks(len(part.labels), at_once):
            yield self.batch(part, rows)[0]

    def tensor(self, values: object, dtype: torch.dtype | None = torch.float32) -> Tensor:
        return torch.as_tensor(values, dtype=dtype, device=self.device)


class Method(nn.Module):
    """A new method is a subclass with `backward` and `sweep`, and a line in `METHODS`."""

    learning_rate: float | None = None
    """Where it differs from the data set's."""
    models = 1
    """How many networks it trains."""
    duration = 1.0
    """The factor on the number of epochs."""
    validation_rays = VALIDATION_RAYS

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self.bench, self.setup = bench, bench.setup

    def backward(self, inputs: Inputs, labels: Tensor) -> None:
        """Leave the gradient for one batch in the parameters."""
        raise NotImplementedError

    def sweep(self, inputs: Inputs, rays: Tensor) -> list[Outputs]:
        """The outputs at each ray, or those of each model if it cannot follow a ray."""
        raise NotImplementedError

    def after_epoch(self, epoch: int) -> None:
        """Whatever it does between epochs, once the last one has been validated."""

    def phi(self) -> list[float] | None:
        """Its present alpha and lambda, if it tunes them."""

    def findings(self) -> dict[str, list[list[float]]]:
        """Anything that the report shows of it besides its front."""
        return {}

    @torch.no_grad()
    def outputs(self, part: Part, rays: Floats) -> list[Outputs]:
        """`sweep` over all of a part's rows."""
        self.eval()
        chunks = [self.sweep(each, self.bench.tensor(rays)) for each in self.bench.chunks(part)]
        return [
            [torch.cat(head) for head in zip(*point, strict=True)]
            for point in zip(*chunks, strict=True)
        ]

    def front(self, part: Part, rays: Floats) -> list[list[float]]:
        labels = self.bench.tensor(part.labels, None)
        return [self.setup.scores(each, labels).tolist() for each in self.outputs(part, rays)]
