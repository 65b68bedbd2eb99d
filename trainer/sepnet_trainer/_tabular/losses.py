"""The differentiable loss behind each built-in objective."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, softplus

from sepnet._task.gaps import RATES_OF_GAP
from sepnet._task.labels import Labels
from sepnet._task.targets import ClassTarget, Target
from sepnet._task.task import Objective, Task
from sepnet_trainer._method.problem import Loss
from sepnet_trainer._tabular.teachers.lessons import row_losses, target_lesson

_LEAST_FIT_SPAN = 0.002  # in nats, or in the target's variance
_MOST_TO_FORGET = 0.4  # of what the teachers know
_LEAST_GAP = 0.02
# A small group's rate is mostly noise, which only a constant predictor could bring into line.
_RELIABLE_ROWS = 500
# With fewer rows than this, a network that corrects the teachers by the labels mostly fits noise.
_ROWS_TO_TRUST_LABELS = 20_000
_CLASS_OF_ERROR = {"false_positive_rate": 0, "false_negative_rate": 1}


@dataclass(frozen=True)
class Rows:
    """One target's part of a batch."""

    output: Tensor
    """`[rows, width]`"""
    taught: Tensor
    """What the teachers say, in the same form."""
    truth: Tensor
    weights: Tensor
    """0 where there is no label."""


def label_tensors(task: Task, labels: Labels, taught: Sequence[Tensor]) -> dict[str, Tensor]:
    """What the losses read. `taught` is the teachers' out-of-fold output for each target."""
    tensors: dict[str, Tensor] = {}
    for index, target in enumerate(task.targets):
        truth, weights = target_lesson(target, labels).tensors()
        tensors |= {f"truth {index}": truth, f"weights {index}": weights}
        tensors[f"taught {index}"] = taught[index]
    for name, membership in labels.groups.items():
        tensors[f"group {name}"] = torch.from_numpy(membership.index)
    return tensors


def loss_for(objective: Objective, task: Task, training: Mapping[str, Tensor]) -> Loss:
    """`training` holds the `label_tensors` of all the training rows."""
    metric = objective.metric
    target = task.target(metric.target)
    index = task.targets.index(target)

    def rows(outputs: Sequence[Tensor], labels: Mapping[str, Tensor]) -> Rows:
        parts = (labels[f"{part} {index}"] for part in ("taught", "truth", "weights"))
        return Rows(outputs[index], *parts)

    if metric.grouping:
        groups = next(len(each.groups) for each in task.groupings if each.name == metric.grouping)
        gap = partial(squared_gap, target, metric.kind, groups)
        return Loss(lambda out, y: gap(rows(out, y), y[f"group {metric.grouping}"]), _LEAST_GAP**2)
    if metric.kind in _CLASS_OF_ERROR:
        one_sided = partial(one_sided_loss, _CLASS_OF_ERROR[metric.kind], target)
        return Loss(lambda outputs, labels: one_sided(rows(outputs, labels)))
    taught = training[f"taught {index}"]
    fit = partial(excess_loss, len(taught) / (len(taught) + _ROWS_TO_TRUST_LABELS), target)
    constant = taught.mean(dim=0).expand_as(taught)
    forgotten = fit(rows([constant] * len(task.targets), training)).item()
    most_span = max(_LEAST_FIT_SPAN, _MOST_TO_FORGET * forgotten)
    return Loss(lambda outputs, labels: fit(rows(outputs, labels)), _LEAST_FIT_SPAN, most_span)


def excess_loss(label_share: float, target: Target, rows: Rows) -> Tensor:
    """Log loss or squared error, less the teachers' own, which removes most of a batch's noise.

    It is measured partly against the labels and partly against the teachers' predictions.
    """
    classes = len(target.classes) if isinstance(target, ClassTarget) else 0
    own, taught = (row_losses(classes, out, rows.truth) for out in (rows.output, rows.taught))
    against_teachers = _divergence(classes, rows.taught, rows.output)
    return _mean(against_teachers.lerp(own - taught, label_share), rows.weights)


def one_sided_loss(label: int, target: Target, rows: Rows) -> Tensor:
    """The log loss on one class alone, which stands in for the rate of errors on it."""
    assert isinstance(target, ClassTarget)
    losses = row_losses(2, _margin(target, rows.output), rows.truth)
    return _mean(losses, rows.weights * (rows.truth == label))


def squared_gap(target: Target, kind: str, groups: int, rows: Rows, group: Tensor) -> Tensor:
    """The mean squared difference between two groups' rates, over the pairs of groups.

    The cost in fit of closing a gap is about quadratic too, so that under this loss the gap moves
    in step with the ray. A group counts less when the batch has few of its rows, or none.
    """
    members = (group[:, None] == torch.arange(groups, device=group.device)) * rows.weights[:, None]
    decisions = _decisions(target, rows.output)  # [rows, classes]
    first = int(isinstance(target, ClassTarget) and target.binary)
    classes = torch.arange(first, first + decisions.shape[1], device=group.device)
    is_class = (rows.truth[:, None] == classes).float()
    eligible_for = {
        "selection_rate": torch.ones_like(is_class),
        "true_positive_rate": is_class,
        "false_positive_rate": 1 - is_class,
    }
    eligible = torch.cat([eligible_for[rate] for rate in RATES_OF_GAP[kind]], dim=1)
    sizes = members.T @ eligible  # [groups, rates]
    rates = (
        members.T
        @ (eligible * decisions.repeat(1, len(RATES_OF_GAP[kind])))
        / sizes.clamp(min=1e-6)
    )
    trust = sizes / (sizes + _RELIABLE_ROWS)
    variance = _mean((rates - _mean(rates, trust)) ** 2, trust)
    distinct = 1 - normalize(trust, p=1, dim=0).square().sum(dim=0)  # the chance that two differ
    return (2 * variance / distinct.clamp(min=1e-3)).sum()


def _divergence(classes: int, taught: Tensor, output: Tensor) -> Tensor:
    """The expected excess loss if the teachers are right: squared distance, or KL divergence."""
    if classes == 0:
        return (output - taught)[:, 0] ** 2
    if classes == 2:
        return (softplus(output) - softplus(taught) - taught.sigmoid() * (output - taught))[:, 0]
    return (taught.softmax(dim=1) * (taught.log_softmax(dim=1) - output.log_softmax(dim=1))).sum(1)


def _decisions(target: Target, output: Tensor) -> Tensor:
    """Hard decisions, for the real gap, that carry the gradient of their probabilities."""
    if not isinstance(target, ClassTarget):
        return output
    if target.binary:
        margin = _margin(target, output)
        soft, hard = margin.sigmoid(), margin >= 0
    else:
        soft, hard = output.softmax(dim=1), output == output.amax(dim=1, keepdim=True)
    return soft + (hard.float() - soft).detach()


def _margin(target: ClassTarget, logits: Tensor) -> Tensor:
    return logits - float(np.log(target.threshold / (1 - target.threshold)))


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    """Over the first axis, and 0 where nothing has weight."""
    return (values * weights).sum(dim=0) / weights.sum(dim=0).clamp(min=1e-6)
