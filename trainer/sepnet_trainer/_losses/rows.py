"""What a batch knows about each lesson, in the form that the losses read."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from torch import Tensor

from sepnet_trainer._losses.lessons import Lesson


class Rows(NamedTuple):
    taught: Tensor
    """The teachers' out-of-fold output, `[rows, width]`. Pictures have the truth in its place."""
    truth: Tensor
    weights: Tensor
    """0 where there is no label."""

    @staticmethod
    def of(lesson: int, labels: Mapping[str, Tensor]) -> "Rows":
        return Rows(*(labels[f"{part} {lesson}"] for part in Rows._fields))


def label_tensors(lessons: Sequence[Lesson], taught: Tensor) -> dict[str, Tensor]:
    outputs = taught.split([lesson.width for lesson in lessons], dim=1)
    return {
        f"{part} {index}": tensor
        for index, lesson in enumerate(lessons)
        for part, tensor in Rows(outputs[index], *lesson.tensors())._asdict().items()
    }


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Over the first axis, and 0 where nothing has weight."""
    return (values * weights).sum(dim=0) / weights.sum(dim=0).clamp(min=1e-6)
