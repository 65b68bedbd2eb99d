"""A table's SEPNet: a small conditioned MLP that adjusts what the teachers predict."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from sepnet._inputs.table_encoder import FEATURES
from sepnet_trainer._method.film import Inputs, SEPNet, named_layers
from sepnet_trainer._tabular.teachers.faculty import Faculty
from sepnet_trainer._tabular.teachers.lessons import Lesson

TAUGHT = "taught"
FROM_TREES = "from_trees"

_WIDTH = 32
_LEAK = 0.1  # without it, FiLM can switch off every unit for a stretch of rays, for good
_LEAST_DEVIATION = 0.02


class Adjuster(nn.Module):
    """Starts as the teachers' own predictions. The first `targets` lessons are the targets'."""

    def __init__(self, lessons: Sequence[Lesson], targets: int, taught: Tensor) -> None:
        super().__init__()
        self._classes = [lesson.classes for lesson in lessons]
        self._widths = [lesson.width for lesson in lessons]
        self._targets = targets
        signals = self._signals(taught.split(self._widths, dim=1))
        self.centre = nn.Buffer(signals.mean(dim=0))
        self.scale = nn.Buffer(signals.std(dim=0).clamp(min=_LEAST_DEVIATION))
        self.first = nn.Linear(signals.shape[1], _WIDTH)
        self.second = nn.Linear(_WIDTH, _WIDTH)
        self.last = nn.Linear(_WIDTH, sum(self._widths[:targets]))
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)

    def forward(self, inputs: Inputs) -> list[Tensor]:
        taught = inputs[TAUGHT].split(self._widths, dim=1)
        x = (self._signals(taught) - self.centre) / self.scale
        x = leaky_relu(self.second(leaky_relu(self.first(x), _LEAK)), _LEAK)
        changes = self.last(x).split(self._widths[: self._targets], dim=1)
        return [output + change for output, change in zip(taught, changes, strict=False)]

    def _signals(self, taught: Sequence[Tensor]) -> Tensor:
        """The targets' outputs as they are, and the probability of every class and group."""
        probabilities = [
            output.sigmoid() if classes == 2 else output.softmax(dim=1)
            for output, classes in zip(taught, self._classes, strict=True)
            if classes
        ]
        return torch.cat([*taught[: self._targets], *probabilities], dim=1)


def build_sepnet(
    lessons: Sequence[Lesson], targets: int, objectives: int, taught: Tensor
) -> SEPNet:
    backbone = Adjuster(lessons, targets, taught)
    layers = named_layers(backbone, ["first", "second"])
    return SEPNet(backbone, layers, objectives, {TAUGHT: taught[:2]})


class WithTeachers(nn.Module):
    """All of a table model but its trees, which are spliced into the exported graph."""

    def __init__(self, faculty: Faculty, sepnet: SEPNet) -> None:
        super().__init__()
        self.blend, self.sepnet = faculty.blend, sepnet

    def forward(self, inputs: Inputs, ray: Tensor, phi: Tensor) -> list[Tensor]:
        features = inputs[FEATURES]
        from_trees = inputs.get(FROM_TREES, features.new_zeros(1))
        outputs: list[Tensor] = self.sepnet({TAUGHT: self.blend(features, from_trees)}, ray, phi)
        return outputs
