"""The differentiable stand-in for a fairness gap."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from sepnet._task.gaps import RATES_OF_GAP
from sepnet._task.targets import ClassTarget, Target
from sepnet_trainer._losses.lessons import probabilities
from sepnet_trainer._losses.rows import Rows, weighted_mean

# A small group's rate is mostly noise, which only a constant predictor could bring into line.
_RELIABLE_ROWS = 500


def squared_gap(kind: str, target: Target, output: Tensor, rows: Rows, groups: Rows) -> Tensor:
    """The mean squared difference between two groups' rates, over the pairs of groups.

    The cost in fit of closing a gap is about quadratic too, so under this loss the gap moves in
    step with the ray. A group counts less when the batch has few of its rows, or none.

    The rates' values are real: hard decisions, true groups, true labels. Their gradients come from
    the teachers' probabilities of all three, so no gap is closed by learning single rows by heart.
    """
    weights = (rows.weights * (groups.weights > 0))[:, None]
    likely_group = probabilities(groups.taught)
    true_group = _one_hot(groups.truth, likely_group.shape[1])
    if isinstance(target, ClassTarget):
        counted = slice(int(target.binary), None)
        soft = probabilities(output - target.threshold_logit)
        hard = _one_hot(soft.argmax(dim=1), len(target.classes))[:, counted]
        soft = soft[:, counted]
        true_class = _one_hot(rows.truth, len(target.classes))[:, counted]
        likely_class = probabilities(rows.taught)[:, counted]
    else:
        soft, hard = output, output.detach()
        true_class = likely_class = torch.ones_like(output)

    real, sizes = _rates(kind, hard, true_group * weights, true_class)
    smooth, _ = _rates(kind, soft, likely_group * weights, likely_class)
    rates = real + smooth - smooth.detach()

    trust = sizes / (sizes + _RELIABLE_ROWS)
    variance = weighted_mean((rates - weighted_mean(rates, trust)) ** 2, trust)
    distinct = 1 - normalize(trust, p=1, dim=0).square().sum(dim=0)  # the chance that two differ
    return (2 * variance / distinct.clamp(min=1e-3)).sum()


def _rates(kind: str, decided: Tensor, in_group: Tensor, in_class: Tensor) -> tuple[Tensor, Tensor]:
    """Each group's rates and the rows that they are out of, both `[groups, rates]`."""
    eligible_for = {
        "selection_rate": torch.ones_like(in_class),
        "true_positive_rate": in_class,
        "false_positive_rate": 1 - in_class,
    }
    eligible = torch.cat([eligible_for[rate] for rate in RATES_OF_GAP[kind]], dim=1)
    hits = in_group.T @ (eligible * decided.repeat(1, len(RATES_OF_GAP[kind])))
    sizes = in_group.T @ eligible
    return hits / sizes.clamp(min=1e-6), sizes


def _one_hot(positions: Tensor, count: int) -> Tensor:
    return (positions[:, None] == torch.arange(count, device=positions.device)).float()
