"""The paper's protocol: what every method trains on, and how its front is scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from sepnet._arrays import Array, Floats
from sepnet._inputs.picture_files import PictureFiles
from sepnet._pareto.hypervolume import hypervolume
from sepnet._pareto.phi import PhiValue
from sepnet_trainer._backbones.backbone import Backbone
from sepnet_trainer._backbones.pretrained import load_timm, timm_backbone

Losses = Callable[[Sequence[Tensor], Tensor], Tensor]
"""From the outputs and the labels `[rows, 2]` to the two objectives."""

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
    inputs: Array | PictureFiles
    labels: Array
    """`[rows, 2]`: the two tasks' classes, or a table's label and sex."""


class Splits(NamedTuple):
    training: Part
    validation: Part
    test: Part


def task_losses(outputs: Sequence[Tensor], labels: Tensor) -> Tensor:
    return torch.stack([*map(_log_loss, outputs, labels.T)])


def fairness_losses(outputs: Sequence[Tensor], labels: Tensor) -> Tensor:
    """The log loss, and the tanh relaxation of the DEO."""
    return _fit_and_deo(outputs[0], outputs[0].sigmoid().tanh(), labels)


def fairness_scores(outputs: Sequence[Tensor], labels: Tensor) -> Tensor:
    return _fit_and_deo(outputs[0], (outputs[0] > 0).float(), labels)


def _fit_and_deo(logits: Tensor, decisions: Tensor, labels: Tensor) -> Tensor:
    """This DEO is a difference of *counts* of true positives, over all rows. It is no rate."""
    label, sex = labels.T
    deo = (decisions[:, 0] * label * (1 - 2 * sex)).mean().abs()
    return torch.stack([_log_loss(logits, label), deo])


def _log_loss(logits: Tensor, classes: Tensor) -> Tensor:
    if logits.shape[1] == 1:
        return binary_cross_entropy_with_logits(logits[:, 0], classes.float())
    return cross_entropy(logits, classes)


Network = Callable[[Sequence[int], Sequence[int]], Backbone]
"""From the shape of one input and the widths of the heads to a fresh network."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """One data set's settings."""

    network: Network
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
    phn_network: Network | None = None
    """PHN's paper has networks of its own. None where the network is too large for PHN."""
    backbone: str | None = None
    """The timm model that `network` is, if it is one."""

    def on_timm(self, name: str) -> "Setup":
        def network(_: Sequence[int], widths: Sequence[int]) -> Backbone:
            return timm_backbone(load_timm(name), widths)

        return replace(self, network=network, backbone=name)
