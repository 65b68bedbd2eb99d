"""Fairness gaps: which ones a configuration asks for, and their differentiable stand-in."""

from collections.abc import Sequence
from functools import partial
from itertools import product

from torch import Tensor
from torch.nn.functional import normalize

from sepnet._errors import InputError, quote
from sepnet._task import (
    ODDS_GAP,
    OPPORTUNITY_GAP,
    PARITY_GAP,
    GapKind,
    Metric,
    ObjectiveSpec,
    Rate,
    Target,
    Task,
)
from .._config import Config
from .._seo import Loss
from .labels import LabelBatch, TrainingLabels, weighted_mean
from .relaxation import group_rates
from .surrogate import FindTargets, Surrogate, named_objectives

# A small group's rate is mostly noise, which only a constant predictor could bring into line.
_RELIABLE_ROWS = 500

_MIN_GAP = 0.02
_KINDS = {"parity": PARITY_GAP, "opportunity": OPPORTUNITY_GAP, "odds": ODDS_GAP}  # by --fairness


def _requested(config: Config, task: Task, find: FindTargets) -> list[ObjectiveSpec]:
    targets = (
        find(config.fair_target, "--fair-target")
        or [target for target in task.targets if target.class_names]
        or task.targets
    )
    if not task.groupings and {"fairness", "fair_target"} & config.model_fields_set:
        raise InputError("A fairness gap needs a sensitive column. Name one with --fair.")
    gaps = []
    for target, grouping, name in product(targets, task.groupings, dict.fromkeys(config.fairness)):
        kind = _KINDS[name]
        if not kind.suits(target):
            raise InputError(
                f"{kind.name} needs a target with classes, and {quote(target.name)} is numeric. "
                "Use --fairness parity, which compares the groups' mean predictions."
            )
        gaps.append(Metric(target=target.name, kind=kind, grouping=grouping.name))
    return named_objectives(gaps, short=len(targets) * len(task.groupings) == 1)


def _loss(metric: Metric, labels: TrainingLabels) -> Loss:
    assert isinstance(metric.kind, GapKind)
    gap = partial(squared_gap, metric.kind.rates)
    if labels.has_base_models:
        return labels.loss(metric, gap, min_span=_MIN_GAP**2)
    # An untrained network has no gap, and a scale taken from that would keep it from learning.
    # So the scale starts at the widest, and narrows no further than the noise in a batch's gap.
    return labels.loss(metric, gap, min_span=1 / labels.batch_size, max_span=1)


GAPS = Surrogate([*_KINDS.values()], _loss, _requested)


def squared_gap(
    compared: Sequence[Rate], target: Target, output: Tensor, rows: LabelBatch, groups: LabelBatch
) -> Tensor:
    """The mean squared difference between two groups' rates, over the pairs of groups.

    The cost in fit of closing a gap is about quadratic too, so under this loss the gap moves in
    step with the ray. A group counts less when the batch has few of its rows, or none.
    """
    rates, sizes = group_rates(compared, target, output, rows, groups)
    trust = sizes / (sizes + _RELIABLE_ROWS)
    variance = weighted_mean((rates - weighted_mean(rates, trust)) ** 2, trust)
    distinct = 1 - normalize(trust, p=1, dim=0).square().sum(dim=0)  # the chance that two differ
    return (2 * variance / distinct.clamp(min=1e-3)).sum()
