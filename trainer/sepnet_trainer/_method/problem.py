"""All that SEO needs to know about what it trains."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from sepnet._task.labels import LabelledRows
from sepnet._task.scorer import Scorer
from sepnet_trainer._method.film import SEPNet

Measure = Callable[[Sequence[Tensor], Mapping[str, Tensor]], Tensor]
"""From the network's outputs and a batch's labels to a scalar."""


@dataclass(frozen=True)
class Batch:
    inputs: Mapping[str, Tensor]
    labels: Mapping[str, Tensor]
    """Whatever the losses read."""

    def to(self, device: torch.device) -> "Batch":
        return Batch(
            {name: tensor.to(device) for name, tensor in self.inputs.items()},
            {name: tensor.to(device) for name, tensor in self.labels.items()},
        )


@dataclass(frozen=True)
class Loss:
    """What training minimises for one objective."""

    measure: Measure
    least_span: float | None = None
    """The smallest difference in this loss that is worth a whole front, if that is known."""
    most_span: float | None = None
    """The most of this loss that a front should give up, if that is known."""


@dataclass(frozen=True)
class Problem:
    network: SEPNet
    losses: Sequence[Loss]
    batches: Callable[[int], Iterable[Batch]]
    """This process's batches for an epoch. They may draw on torch's generator, which is seeded."""
    steps: int
    """Batches in an epoch."""
    rays_per_step: int
    learning_rate: float
    probe: Sequence[Batch]
    """Training rows on which the scales of the losses are measured."""
    validation: LabelledRows
    validation_batch: int
    scorer: Scorer
    trivial: Mapping[str, float]
    """What a predictor that reads no input scores, on the axes where that is known."""
    settling: float = 0.0
    """The share of the epochs, at the start, that the best one is not chosen from."""


def shuffled_batches(rows: int, size: int, steps: int) -> Sequence[Tensor]:
    """The rows of each step, from as many shuffled passes as that takes."""
    size = min(size, rows)
    order = torch.cat([torch.randperm(rows) for _ in range(1 + steps * size // rows)])
    return torch.split(order, size)[:steps]
