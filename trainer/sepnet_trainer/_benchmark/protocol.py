"""The paper's protocol: what every method trains on, and how its front is scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from sepnet._arrays import Array, Floats
from sepnet._inputs import ImageFiles
from sepnet._pareto import PhiValue, hypervolume
from .._backbones import Backbone, load_timm, timm_backbone
from .._seo import Descent

REFERENCE = (2.0, 2.0)


def rays_by_angle(count: int, margin: float = 0.1) -> Floats:
    angles = np.linspace(margin, np.pi / 2 - margin, count)
    rays = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return np.asarray(rays / rays.sum(axis=1, keepdims=True))


TEST_RAYS = rays_by_angle(25)
VALIDATION_RAYS = rays_by_angle(5)


def volume(front: Sequence[Sequence[float]] | Floats) -> float:
    return hypervolume(np.array(front), REFERENCE).value


class Part(NamedTuple):
    inputs: Array | ImageFiles
    labels: Array
    """`[rows, 2]`: the two tasks' classes, or a table's label and sex."""


class Splits(NamedTuple):
    training: Part
    validation: Part
    test: Part


class Losses(NamedTuple):
    """The two objectives, each from the outputs and the labels `[rows, 2]`."""

    first: Callable[[Sequence[Tensor], Tensor], Tensor]
    second: Callable[[Sequence[Tensor], Tensor], Tensor]

    def __call__(self, outputs: Sequence[Tensor], labels: Tensor) -> Tensor:
        return torch.stack([loss(outputs, labels) for loss in self])


def _deo(decide: Callable[[Tensor], Tensor], outputs: Sequence[Tensor], labels: Tensor) -> Tensor:
    """This DEO is a difference of *counts* of true positives, over all rows. It is no rate."""
    label, sex = labels.unbind(dim=1)
    return (decide(outputs[0])[:, 0] * label * (1 - 2 * sex)).mean().abs()


def _log_loss(task: int, outputs: Sequence[Tensor], labels: Tensor) -> Tensor:
    if outputs[task].shape[1] == 1:
        return binary_cross_entropy_with_logits(outputs[task][:, 0], labels[:, task].float())
    return cross_entropy(outputs[task], labels[:, task])


task_losses = Losses(partial(_log_loss, 0), partial(_log_loss, 1))
fairness_losses = Losses(task_losses.first, partial(_deo, lambda logits: logits.sigmoid().tanh()))
"""The log loss, and the tanh relaxation of the DEO."""
fairness_scores = Losses(task_losses.first, partial(_deo, lambda logits: (logits > 0).float()))


BuildBackbone = Callable[[Sequence[int], Sequence[int]], Backbone]
"""From the shape of one input and the widths of the heads to a fresh network."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """One data set's settings."""

    network: BuildBackbone
    widths: Sequence[int]
    losses: Losses = task_losses
    scores: Losses = task_losses
    axes: tuple[str, str]
    epochs: int
    short_epochs: int
    """What runs unless the full schedule is asked for."""
    phi: PhiValue
    """COSMOS's, and where SEO starts."""
    cosmos_alpha: tuple[float, float] | None = None
    """Where it differs between the objectives."""
    lambda_unit: float = 1.0
    """What SEO's offsets and steps in lambda are multiples of."""
    batch: int = 256
    learning_rate: float = 1e-3
    decays: Sequence[int] = ()
    """The epochs after which the learning rate falls to a tenth."""
    phn_network: BuildBackbone | None = None
    """PHN's paper has networks of its own. None where the network is too large for PHN."""
    backbone: str | None = None
    """The timm model that `network` is, if it is one."""
    is_papers_recipe: bool = True
    """If not, the weights descend as they do in `sepnet train`."""

    def descent(self, epochs: int) -> Descent:
        if not self.is_papers_recipe:
            return Descent()
        return Descent(
            rate=lambda done: 0.1 ** sum(done * epochs > epoch for epoch in self.decays),
            weight_decay=0,
            max_grad_norm=None,
            averages_weights=False,
        )

    def on_timm(self, name: str) -> "Setup":
        def network(_: Sequence[int], widths: Sequence[int]) -> Backbone:
            return timm_backbone(load_timm(name), widths)

        return replace(self, network=network, backbone=name)
