"""One MLP for each fold, trained side by side, each on all the lessons at once.

They are smooth where trees are stepped, and share what they learn between targets.
"""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from sepnet_trainer._losses.lessons import Lesson, row_losses
from sepnet_trainer._tabular.teachers import FOLDS
from sepnet_trainer._tabular.teachers.expansion import Expansion

_WIDTH = 64
_BATCH = 256
_DROPOUT = 0.2
_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 0.1
_CHECKED_ROWS = 8_000
_PATIENCE = 2
MOST_CHECKS = 60


class _Layer(nn.Module):
    """A linear layer for each fold: `[folds or 1, rows, inputs]` to `[folds, rows, outputs]`."""

    def __init__(self, inputs: int, bias: Tensor, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(
            torch.randn(FOLDS, inputs, len(bias)) * gain / (3 * inputs) ** 0.5
        )
        self.bias = nn.Parameter(bias.repeat(FOLDS, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight + self.bias


class FoldMlps(nn.Module):
    def __init__(self, expansion: Expansion, lessons: Sequence[Lesson]) -> None:
        super().__init__()
        prior = torch.cat([lesson.prior() for lesson in lessons])
        self.expansion = expansion
        self.first = _Layer(expansion.width, torch.zeros(_WIDTH))
        self.second = _Layer(_WIDTH, torch.zeros(_WIDTH))
        self.last = _Layer(_WIDTH, prior, gain=0.1)

    def forward(self, features: Tensor) -> Tensor:
        """`[folds, rows, outputs]`"""
        x = self.first(self.expansion(features)[None]).relu()
        if self.training:  # one mask for all folds, since drawing it is a large part of a step
            x = x * (torch.rand(x.shape[1:]) > _DROPOUT) / (1 - _DROPOUT)
        outputs: Tensor = self.last(self.second(x).relu())
        return outputs


def fit_mlps(
    mlps: FoldMlps,
    features: Tensor,
    lessons: Sequence[Lesson],
    folds: Tensor,
    track: Callable[[Iterable[int]], Iterable[int]],
) -> dict[str, Tensor]:
    """The weights from when the loss on the left-out folds was lowest."""
    labels = [lesson.tensors() for lesson in lessons]
    left_out = folds == torch.arange(FOLDS)[:, None]  # [folds, rows]

    def loss(network: nn.Module, rows: Tensor, counted: Tensor) -> Tensor:
        outputs = network(features[rows]).split([lesson.width for lesson in lessons], dim=-1)
        parts = [
            (row_losses(lesson.classes, output, truth[rows]) * weights[rows] * counted).mean()
            for lesson, output, (truth, weights) in zip(lessons, outputs, labels, strict=True)
        ]
        return torch.stack(parts).sum()

    steps_per_check = min(60, max(15, len(features) // _BATCH))
    optimiser = torch.optim.AdamW(
        mlps.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
    )
    average = AveragedModel(mlps, multi_avg_fn=get_ema_multi_avg_fn(1 - 1 / steps_per_check)).eval()
    checked = torch.randperm(len(features))[:_CHECKED_ROWS]
    lowest, best_check, best = torch.inf, 0, deepcopy(mlps.state_dict())
    for check in track(range(MOST_CHECKS)):
        for rows in torch.randint(len(features), (steps_per_check, _BATCH)):
            optimiser.zero_grad()
            loss(mlps, rows, ~left_out[:, rows]).backward()
            optimiser.step()
            average.update_parameters(mlps)
        with torch.no_grad():
            current = loss(average, checked, left_out[:, checked]).item()
        if current < lowest:
            lowest, best_check, best = current, check, deepcopy(average.module.state_dict())
        if check - best_check >= _PATIENCE:
            break
    return best
