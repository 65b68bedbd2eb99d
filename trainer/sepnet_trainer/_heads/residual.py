"""The head that corrects the base models' logits, for the ray to trade their loss."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from sepnet._arrays import Array, Tensors
from sepnet._onnx import PHI, RAY, Builder
from .._objectives import LabelColumn, TrainingLabels, losses_of
from .._seo import (
    LOG_PHI_UNIT,
    Batch,
    Film,
    Inputs,
    Problem,
    Validation,
    named_layers,
    shuffled_batches,
)
from .head import Head, HeadData, split_nodes

_LOGITS = "base"
_LEAK = 0.1  # without it, FiLM can switch off every unit for a stretch of rays, for good
_WIDTH = 32
_LEARNING_RATE = 0.01
# It cannot overfit, so an early epoch that validates best was only lucky with a noisy gap.
_BURN_IN = 0.6
_MIN_DEVIATION = 0.02
_BATCH = 2_048  # large, because a gap is a difference of rates within a batch
_STEPS = 16  # in an epoch, since the head is small however many rows there are
_PROBE_ROWS = 16_384


class _Correction(nn.Module):
    """A perceptron with two hidden layers, whose output starts at 0."""

    def __init__(self, columns: Sequence[LabelColumn], targets: int, logits: Tensor) -> None:
        widths = [column.width for column in columns]
        classes = [column.classes for column in columns]
        signals = _signals(logits.split(widths, dim=1), classes, targets)
        super().__init__()
        self.first = nn.Linear(signals.shape[1], _WIDTH)
        self.second = nn.Linear(_WIDTH, _WIDTH)
        self.last = nn.Linear(_WIDTH, sum(widths[:targets]))
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)
        self.classes = classes
        self.widths = widths
        self.targets = targets
        self.centre = nn.Buffer(signals.mean(dim=0))
        self.scale = nn.Buffer(signals.std(dim=0).clamp(min=_MIN_DEVIATION))

    def forward(self, inputs: Inputs) -> list[Tensor]:
        base = inputs[_LOGITS].split(self.widths, dim=1)
        x = (_signals(base, self.classes, self.targets) - self.centre) / self.scale
        x = leaky_relu(self.second(leaky_relu(self.first(x), _LEAK)), _LEAK)
        changes = self.last(x).split(self.widths[: self.targets], dim=1)
        return [output + change for output, change in zip(base, changes, strict=False)]


class ResidualHead(Head):
    """A head that adds a learnt correction to the logits of each target, which starts at 0."""

    backbone: _Correction

    def __init__(self, data: HeadData) -> None:
        logits = torch.from_numpy(data.logits)
        targets = len(data.task.targets)
        correction = _Correction(data.columns, targets, logits)
        layers = named_layers(correction, ["first", "second"])
        super().__init__(correction, layers, len(data.task.objectives), {_LOGITS: logits[:2]})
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
            learning_rate=_LEARNING_RATE,
            probe=[batch(torch.arange(0, len(logits), 1 + len(logits) // _PROBE_ROWS))],
            validation=validation,
            burn_in=_BURN_IN,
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

    def _mlp_nodes(self, op: Builder, x: str) -> str:
        mlp = self.backbone
        condition = self._condition_nodes(op)
        for layer, film in zip((mlp.first, mlp.second), self.films, strict=True):
            assert isinstance(film, Film)
            x = op("LeakyRelu", _film(op, film, _linear(op, layer, x), condition), alpha=_LEAK)
        return _linear(op, mlp.last, x)

    def _condition_nodes(self, op: Builder) -> str:
        ray = op("Mul", op("Sub", RAY, np.float32(1 / self.objectives)), np.float32(2))
        # In double precision, because a float's logarithm depends on its place in the batch.
        relative = op("Div", op("Add", PHI, self.phi_offset), self.origin)
        logs = op.cast(op("Log", op.cast(relative, float)), np.float32)
        return op("Concat", ray, op("Div", logs, np.float32(LOG_PHI_UNIT)), axis=1)


def _film(op: Builder, film: Film, x: str, condition: str) -> str:
    hidden = _linear(op, film.hidden, condition)
    both = _linear(op, film.out, op("Mul", hidden, op("Sigmoid", hidden)))
    scale, shift = split_nodes(op, both, [film.channels] * 2)
    return op("Add", op("Mul", x, op("Add", scale, np.float32(1))), shift)


def _linear(op: Builder, layer: nn.Linear, x: str) -> str:
    return op("Gemm", x, layer.weight.T, layer.bias.detach())


def _signals(base: Sequence[Tensor], classes: Sequence[int], targets: int) -> Tensor:
    """The targets' outputs as they are, and the probability of every class and group."""
    likely = [_probability(z, n) for z, n in zip(base, classes, strict=True) if n]
    return torch.cat([*base[:targets], *likely], dim=1)


def _probability_nodes(op: Builder, logits: str, classes: int) -> str:
    """Of two classes, that of the second alone."""
    return op("Sigmoid" if classes == 2 else "Softmax", logits)


def _probability(logits: Tensor, classes: int) -> Tensor:
    return logits.sigmoid() if classes == 2 else logits.softmax(dim=1)
