"""Decisions have no gradient. A rate here takes its value from them, and its gradient elsewhere.

The value is real: hard decisions, true labels, true groups. The gradient comes from soft decisions
and the base models' probabilities, so no objective is met by learning single rows by heart.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor

from sepnet._task import ClassTarget, Rate, Target
from .labels import LabelBatch, probabilities

_LOGIT_SOFTNESS = 0.3  # as a share of the base models' mean distance from the threshold
_MIN_LOGIT_TEMPERATURE = 0.1


class Relaxed(NamedTuple):
    real: Tensor
    smooth: Tensor

    @property
    def straight_through(self) -> Tensor:
        """The real value, with the smooth one's gradient."""
        return self.real + self.smooth - self.smooth.detach()


def _decisions(target: ClassTarget, output: Tensor, rows: LabelBatch) -> Relaxed:
    """`[rows, classes]`"""
    # Weak base models leave many rows near the threshold, where a rate moves quickly.
    spread = (rows.base - target.threshold_logit).abs().mean()
    temperature = (_LOGIT_SOFTNESS * spread).clamp(_MIN_LOGIT_TEMPERATURE, 1)
    return _relaxed((output - target.threshold_logit) / temperature)


def _relaxed(logits: Tensor) -> Relaxed:
    soft = probabilities(logits)
    return Relaxed(_one_hot(soft.argmax(dim=1), soft.shape[1]), soft)


def _membership(rows: LabelBatch) -> Relaxed:
    """`[rows, classes]`: each row's class or group."""
    likely = probabilities(rows.base)
    return Relaxed(_one_hot(rows.truth, likely.shape[1]), likely)


def group_rates(
    compared: Sequence[Rate], target: Target, output: Tensor, rows: LabelBatch, groups: LabelBatch
) -> tuple[Tensor, Tensor]:
    """Each group's rates and the rows that they are out of, both `[groups, rates]`.

    For a numeric target, the rate is the mean prediction.
    """
    weights = (rows.weights * (groups.weights > 0))[:, None]
    in_group = _membership(groups)
    if target.class_names:
        target = cast(ClassTarget, target)
        counted = slice(int(target.binary), None)
        decided = Relaxed(*(each[:, counted] for each in _decisions(target, output, rows)))
        in_class = Relaxed(*(each[:, counted] for each in _membership(rows)))
    else:
        decided = Relaxed(output.detach(), output)
        in_class = Relaxed(torch.ones_like(output), torch.ones_like(output))
    real, sizes = _rates(compared, decided.real, in_group.real * weights, in_class.real)
    smooth, _ = _rates(compared, decided.smooth, in_group.smooth * weights, in_class.smooth)
    return Relaxed(real, smooth).straight_through, sizes


def _rates(
    compared: Sequence[Rate], decided: Tensor, in_group: Tensor, in_class: Tensor
) -> tuple[Tensor, Tensor]:
    eligible_for = {
        Rate.SELECTION: torch.ones_like(in_class),
        Rate.TRUE_POSITIVE: in_class,
        Rate.FALSE_POSITIVE: 1 - in_class,
    }
    eligible = torch.cat([eligible_for[rate] for rate in compared], dim=1)
    hits = in_group.T @ (eligible * decided.repeat(1, len(compared)))
    sizes = in_group.T @ eligible
    return hits / sizes.clamp(min=1e-6), sizes


def _one_hot(positions: Tensor, count: int) -> Tensor:
    return (positions[:, None] == torch.arange(count, device=positions.device)).float()
