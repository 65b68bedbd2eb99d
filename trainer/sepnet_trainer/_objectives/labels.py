"""The labels of the training rows, in the form that losses and base models read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sepnet._arrays import Array, Floats
from sepnet._task import (
    NO_GROUP,
    Labels,
    Metric,
    Task,
)
from .._seo import Loss

_CERTAIN_LOGIT = 20.0


@dataclass(frozen=True)
class LabelColumn:
    """What can be learnt of a row: one target, one outcome of one option, or one group."""

    name: str
    """The columns of one outcome share its name."""
    classes: int
    """0 for a number."""
    truth: Floats
    """Class positions or standardised values, 0 where there is no label."""
    weights: Floats
    """With a mean of 1, but 0 where there is no label."""
    centre: float = 0.0
    scale: float = 1.0
    """These two give an outcome its units back."""

    @staticmethod
    def of(name: str, classes: int, values: Floats, weights: Floats) -> "LabelColumn":
        known = ~np.isnan(values)
        truth = np.where(known, values, 0)
        return LabelColumn(name, classes, truth, known * weights / weights.mean())

    @property
    def width(self) -> int:
        """Outputs for one row: a logit for each of three or more classes, or else one number."""
        return self.classes if self.classes > 2 else 1

    def take(self, rows: Array) -> "LabelColumn":
        return replace(self, truth=self.truth[rows], weights=self.weights[rows])

    def tensors(self) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(self.truth).float(), torch.from_numpy(self.weights).float()

    def certain(self) -> Tensor:
        """The output of a model that knew each row's truth."""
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
        output = np.diff(logits) if self.classes == 2 else logits - logits.mean()
        return torch.tensor(output).float()


def group_columns(labels: Labels) -> list[LabelColumn]:
    """A label column for each grouping."""
    columns = []
    for name, membership in labels.groups.items():
        group = np.where(membership.index == NO_GROUP, np.nan, membership.index)
        columns.append(LabelColumn.of(name, len(membership.groups), group, labels.weights))
    return columns


class LabelBatch(NamedTuple):
    """One label column, for the rows of a batch."""

    base: Tensor
    """The base models' out-of-fold logits, `[rows, width]`, or without those models the truth."""
    truth: Tensor
    weights: Tensor
    """0 where there is no label."""


class TrainingLabels:
    """Every label column of the training rows, as tensors."""

    def __init__(
        self,
        task: Task,
        columns: Sequence[LabelColumn],
        batch_size: int,
        base: Tensor | None = None,
    ):
        """`base` holds the out-of-fold logits of all the label columns, side by side."""
        self.task = task
        self.batch_size = batch_size
        self.has_base_models = base is not None
        self.columns = columns
        if base is None:
            base = torch.cat([column.certain() for column in self.columns], dim=1)
        logits = base.split([column.width for column in self.columns], dim=1)
        batches = [
            LabelBatch(z, *each.tensors()) for z, each in zip(logits, self.columns, strict=True)
        ]
        self._tensors = {
            f"{part} {index}": tensor
            for index, batch in enumerate(batches)
            for part, tensor in batch._asdict().items()
        }

    def take(self, rows: Tensor) -> dict[str, Tensor]:
        """The labels of a `Batch` of these rows."""
        return {name: tensor[rows] for name, tensor in self._tensors.items()}

    def of(self, metric: Metric) -> LabelBatch:
        """The labels of a metric's target, for all the rows."""
        return _batch_of(self._positions(metric)[0], self._tensors)

    def loss(
        self,
        metric: Metric,
        compute: Callable[..., Tensor],
        min_span: float | None = None,
        max_span: float | None = None,
    ) -> Loss:
        """`compute` takes the target, its output, its `LabelBatch`, and those of its groupings."""
        positions = self._positions(metric)
        target = self.task.target(metric.target)

        def on_batch(outputs: Sequence[Tensor], labels: Mapping[str, Tensor]) -> Tensor:
            batches = (_batch_of(position, labels) for position in positions)
            return compute(target, outputs[positions[0]], *batches)

        return Loss(on_batch, min_span, max_span)

    def _positions(self, metric: Metric) -> list[int]:
        names = [column.name for column in self.columns]
        groups = [names.index(metric.grouping, len(self.task.targets))] if metric.grouping else []
        return [names.index(metric.target), *groups]


def _batch_of(position: int, labels: Mapping[str, Tensor]) -> LabelBatch:
    names = (f"{part} {position}" for part in LabelBatch._fields)
    return LabelBatch(*(labels[name] for name in names))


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


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Over the first axis, and 0 where nothing has weight."""
    return (values * weights).sum(dim=0) / weights.sum(dim=0).clamp(min=1e-6)
