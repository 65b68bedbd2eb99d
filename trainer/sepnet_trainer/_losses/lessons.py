"""What can be learnt of a row: a target, or its group."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sepnet._arrays import Floats
from sepnet._task.groups import NO_GROUP
from sepnet._task.labels import Labels
from sepnet._task.targets import ClassTarget, Target
from sepnet._task.task import Task

_CERTAIN_LOGIT = 20.0


@dataclass(frozen=True)
class Lesson:
    name: str
    classes: int
    """0 for a number."""
    truth: Floats
    """Class positions or standardised values, 0 where there is no label."""
    weights: Floats
    """With a mean of 1, but 0 where there is no label."""

    @staticmethod
    def of(name: str, classes: int, values: Floats, weights: Floats) -> "Lesson":
        known = ~np.isnan(values)
        return Lesson(name, classes, np.where(known, values, 0), known * weights / weights.mean())

    @property
    def width(self) -> int:
        """Outputs for one row: a logit for each of three or more classes, or else one number."""
        return self.classes if self.classes > 2 else 1

    def tensors(self) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(self.truth).float(), torch.from_numpy(self.weights).float()

    def certain(self) -> Tensor:
        """What a teacher who knew each row's truth would put out."""
        truth = self.tensors()[0][:, None]
        if self.classes == 0:
            return truth
        is_class = truth == torch.arange(self.classes)[-self.width :]
        return torch.where(is_class, _CERTAIN_LOGIT, -_CERTAIN_LOGIT)

    def prior(self) -> Tensor:
        """The best output for a row of which nothing is known."""
        if self.classes == 0:
            return torch.tensor([np.average(self.truth, weights=self.weights)]).float()
        logits = np.log(np.bincount(self.truth.astype(int), self.weights, self.classes) + 0.5)
        return torch.tensor(
            np.diff(logits) if self.classes == 2 else logits - logits.mean()
        ).float()


def lessons_of(task: Task, labels: Labels) -> list[Lesson]:
    """One for each target, then one for each grouping."""
    lessons = [_target_lesson(target, labels) for target in task.targets]
    for name, membership in labels.groups.items():
        group = np.where(membership.index == NO_GROUP, np.nan, membership.index)
        lessons.append(Lesson.of(name, len(membership.groups), group, labels.weights))
    return lessons


def _target_lesson(target: Target, labels: Labels) -> Lesson:
    values = labels.targets[target.name]
    if isinstance(target, ClassTarget):
        return Lesson.of(target.name, len(target.classes), values, labels.weights)
    return Lesson.of(target.name, 0, (values - target.centre) / target.scale, labels.weights)


def class_count(target: Target) -> int:
    return len(target.classes) if isinstance(target, ClassTarget) else 0


def probabilities(logits: Tensor) -> Tensor:
    """From `[rows, width]` to `[rows, classes]`."""
    if logits.shape[1] == 1:
        return torch.cat([-logits, logits], dim=1).sigmoid()
    return logits.softmax(dim=1)


def row_losses(classes: int, output: Tensor, truth: Tensor) -> Tensor:
    """Squared error or log loss, from outputs `[..., rows, width]` to `[..., rows]`."""
    if classes == 0:
        return (output[..., 0] - truth) ** 2
    if classes == 2:
        return functional.softplus(output[..., 0] * (1 - 2 * truth))
    is_class = truth[:, None] == torch.arange(classes, device=truth.device)
    return -(output.log_softmax(dim=-1) * is_class).sum(dim=-1)
