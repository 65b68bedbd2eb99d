"""The head that corrects the base models' logits, for the ray to trade their loss."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sepnet._arrays import Array, Tensors
from sepnet._onnx import Builder
from .._objectives import LabelColumn, TrainingLabels, losses_of
from .._seo import Batch, Inputs, Problem, Validation, shuffled_batches
from .head import BURN_IN, LEARNING_RATE, Head, HeadData, Mlp, split_nodes

_LOGITS = "base"
_MIN_DEVIATION = 0.02
_BATCH = 2_048  # large, because a gap is a difference of rates within a batch
_STEPS = 16  # in an epoch, since the head is small however many rows there are
_PROBE_ROWS = 16_384


class _Correction(Mlp):
    def __init__(self, columns: Sequence[LabelColumn], targets: int, logits: Tensor) -> None:
        widths = [column.width for column in columns]
        classes = [column.classes for column in columns]
        signals = _signals(logits.split(widths, dim=1), classes, targets)
        super().__init__(signals.shape[1], sum(widths[:targets]))
        self.classes = classes
        self.widths = widths
        self.targets = targets
        self.centre = nn.Buffer(signals.mean(dim=0))
        self.scale = nn.Buffer(signals.std(dim=0).clamp(min=_MIN_DEVIATION))

    def forward(self, inputs: Inputs) -> list[Tensor]:
        base = inputs[_LOGITS].split(self.widths, dim=1)
        x = (_signals(base, self.classes, self.targets) - self.centre) / self.scale
        changes = self.layers(x).split(self.widths[: self.targets], dim=1)
        return [output + change for output, change in zip(base, changes, strict=False)]


class ResidualHead(Head):
    """A head that adds a learnt correction to the logits of each target, which starts at 0."""

    backbone: _Correction

    def __init__(self, data: HeadData) -> None:
        logits = torch.from_numpy(data.logits)
        targets = len(data.task.targets)
        correction = _Correction(data.columns, targets, logits)
        super().__init__(correction, len(data.task.objectives), {_LOGITS: logits[:2]})
        self.output_widths = self.backbone.widths[:targets]
        if data.is_monotone:
            # The targets' signals become 0, so the correction depends on the groups alone.
            scale = self.backbone.scale
            scale[: len(scale) - sum(self.backbone.widths[targets:])] = torch.inf

    def problem(self, data: HeadData, validation: Validation) -> Problem:
        logits = torch.from_numpy(data.logits)
        labels = TrainingLabels(data.task, data.columns, _BATCH, logits)

        def batch(rows: Tensor) -> Batch:
            return Batch({_LOGITS: logits[rows]}, labels.take(rows))

        return Problem(
            network=self,
            losses=losses_of(labels),
            batches=lambda _: map(batch, shuffled_batches(len(logits), _BATCH, _STEPS)),
            steps=_STEPS,
            rays_per_step=2,
            learning_rate=LEARNING_RATE,
            probe=[batch(torch.arange(0, len(logits), 1 + len(logits) // _PROBE_ROWS))],
            validation=validation,
            burn_in=BURN_IN,
        )

    def signals(self, logits: Array, features: Array) -> Tensors:
        return {_LOGITS: logits}

    def nodes(self, op: Builder, logits: str) -> list[str]:
        mlp = self.backbone
        base = split_nodes(op, logits, mlp.widths)
        likely = [_probability_nodes(op, z, n) for z, n in zip(base, mlp.classes, strict=True) if n]
        signals = op("Concat", *base[: mlp.targets], *likely, axis=1)
        x = op("Div", op("Sub", signals, mlp.centre), mlp.scale)
        changes = split_nodes(op, self._mlp_nodes(op, x), self.output_widths)
        return [op("Add", *pair) for pair in zip(base, changes, strict=False)]


def _signals(base: Sequence[Tensor], classes: Sequence[int], targets: int) -> Tensor:
    """The targets' outputs as they are, and the probability of every class and group."""
    likely = [_probability(z, n) for z, n in zip(base, classes, strict=True) if n]
    return torch.cat([*base[:targets], *likely], dim=1)


def _probability_nodes(op: Builder, logits: str, classes: int) -> str:
    """Of two classes, that of the second alone."""
    return op("Sigmoid" if classes == 2 else "Softmax", logits)


def _probability(logits: Tensor, classes: int) -> Tensor:
    return logits.sigmoid() if classes == 2 else logits.softmax(dim=1)
