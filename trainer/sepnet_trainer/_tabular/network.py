"""A table's SEPNet: a small conditioned MLP that adjusts what the teachers predict."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from sepnet_trainer._losses.lessons import Lesson
from sepnet_trainer._method.film import Inputs, SEPNet, named_layers

TAUGHT = "taught"
LEAK = 0.1  # without it, FiLM can switch off every unit for a stretch of rays, for good

_WIDTH = 32
_LEAST_DEVIATION = 0.02


class Adjuster(nn.Module):
    """Starts as the teachers' own predictions. The first `targets` lessons are the targets'."""

    def __init__(self, lessons: Sequence[Lesson], targets: int, taught: Tensor) -> None:
        super().__init__()
        self.classes = [lesson.classes for lesson in lessons]
        self.widths = [lesson.width for lesson in lessons]
        self.targets = targets
        signals = self._signals(taught.split(self.widths, dim=1))
        self.centre = nn.Buffer(signals.mean(dim=0))
        self.scale = nn.Buffer(signals.std(dim=0).clamp(min=_LEAST_DEVIATION))
        self.first = nn.Linear(signals.shape[1], _WIDTH)
        self.second = nn.Linear(_WIDTH, _WIDTH)
        self.last = nn.Linear(_WIDTH, sum(self.widths[:targets]))
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)

    def forward(self, inputs: Inputs) -> list[Tensor]:
        taught = inputs[TAUGHT].split(self.widths, dim=1)
        x = (self._signals(taught) - self.centre) / self.scale
        x = leaky_relu(self.second(leaky_relu(self.first(x), LEAK)), LEAK)
        changes = self.last(x).split(self.widths[: self.targets], dim=1)
        return [output + change for output, change in zip(taught, changes, strict=False)]

    def _signals(self, taught: Sequence[Tensor]) -> Tensor:
        """The targets' outputs as they are, and the probability of every class and group."""
        probabilities = [
            output.sigmoid() if classes == 2 else output.softmax(dim=1)
            for output, classes in zip(taught, self.classes, strict=True)
            if classes
        ]
        return torch.cat([*taught[: self.targets], *probabilities], dim=1)


def build_sepnet(
    lessons: Sequence[Lesson], targets: int, objectives: int, taught: Tensor
) -> SEPNet:
    backbone = Adjuster(lessons, targets, taught)
    layers = named_layers(backbone, ["first", "second"])
    return SEPNet(backbone, layers, objectives, {TAUGHT: taught[:2]})
