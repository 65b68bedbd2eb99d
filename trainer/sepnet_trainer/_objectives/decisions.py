"""The losses of a decision rule: its cost, the share that it defers, and rates such as recall.

Moving a rate away from the cheapest rule costs about the square of the distance. So the loss of a
rate is a square too, and the rate then moves in step with the ray.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from sepnet._errors import InputError, quote, suggestion
from sepnet._task import (
    COST,
    DEFERRAL_RATE,
    ERROR,
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    PRECISION,
    RECALL,
    SELECTION_RATE,
    WORST_GROUP_RECALL,
    DecisionTarget,
    Metric,
    ObjectiveKind,
    ObjectiveSpec,
    Rate,
    Task,
)
from .._config import Config
from .._seo import Loss
from .labels import LabelBatch, TrainingLabels, weighted_mean
from .relaxation import Relaxed, decisions, group_rates, membership
from .surrogate import FindTargets, Surrogate, named_objectives

_MIN_COST_SPAN = 1e-3  # as a share of the widest
_MIN_RATE_SPAN = 0.02**2
_DEFERRAL_TEMPERATURE = 0.02  # its margin is a share of the rows
# Of a batch's rows. They count as wrongly selected, or the best precision would be of one row.
_PRECISION_PRIOR = 0.001
_WORST_GROUP_NORM = 8  # a smooth maximum


def _deferred(target: DecisionTarget, output: Tensor) -> Tensor:
    if not target.defers:
        return output.new_zeros(len(output))
    margin = output[:, -1]
    return Relaxed(
        (margin > 0).float(), (margin / _DEFERRAL_TEMPERATURE).sigmoid()
    ).straight_through


def _excess_cost(target: DecisionTarget, output: Tensor, rows: LabelBatch) -> Tensor:
    """The expected cost of the rows decided, less that of the cheapest rule on all the rows."""
    assert rows.costs is not None
    cheapest = rows.costs.amin(dim=1)
    regret = (
        decisions(target, output, rows).straight_through * (rows.costs - cheapest[:, None])
    ).sum(1)
    decided = rows.weights * (1 - _deferred(target, output))
    return weighted_mean(cheapest + regret, decided) - weighted_mean(cheapest, rows.weights)


def _cost_loss(metric: Metric, labels: TrainingLabels) -> Loss:
    rows = labels.of(metric)
    assert rows.costs is not None
    of_constants = weighted_mean(rows.costs, rows.weights[:, None])
    widest = float(of_constants.max() - weighted_mean(rows.costs.amin(dim=1), rows.weights))
    return labels.loss(metric, _excess_cost, _MIN_COST_SPAN * widest, widest)


def _squared_deferral(target: DecisionTarget, output: Tensor, rows: LabelBatch) -> Tensor:
    return weighted_mean(_deferred(target, output), rows.weights) ** 2


def _requested_deferral(config: Config, task: Task, find: FindTargets) -> list[ObjectiveSpec]:
    metrics = [Metric(target=t.name, kind=DEFERRAL_RATE) for t in task.targets if config.defer]
    return named_objectives(metrics, short=True)


class Confusion(NamedTuple):
    """Shares of a batch's rows."""

    true_negatives: Tensor
    false_positives: Tensor
    false_negatives: Tensor
    true_positives: Tensor

    def selected(self) -> Tensor:
        return self.true_positives + self.false_positives

    def miss_rate(self) -> Tensor:
        return self.false_negatives / (self.false_negatives + self.true_positives + 1e-6)

    def false_positive_rate(self) -> Tensor:
        return self.false_positives / (self.false_positives + self.true_negatives + 1e-6)

    def false_discovery_rate(self) -> Tensor:
        return 1 - self.true_positives / (self.selected() + _PRECISION_PRIOR)


def _squared(
    rate: Callable[[Confusion], Tensor], target: DecisionTarget, output: Tensor, rows: LabelBatch
) -> Tensor:
    shares = rows.weights[:, None] / rows.weights.sum().clamp(min=1e-6)
    pairs = zip(membership(rows), decisions(target, output, rows), strict=True)
    matrices = ((in_class * shares).T @ decided for in_class, decided in pairs)
    return Relaxed(*(rate(Confusion(*each.flatten())) for each in matrices)).straight_through ** 2


def _squared_worst_miss_rate(
    target: DecisionTarget, output: Tensor, rows: LabelBatch, *groupings: LabelBatch
) -> Tensor:
    found = [group_rates([Rate.TRUE_POSITIVE], target, output, rows, each) for each in groupings]
    misses = torch.cat([(1 - recalls) * (sizes > 0) for recalls, sizes in found])
    worst: Tensor = torch.linalg.vector_norm(misses, _WORST_GROUP_NORM)
    return worst**2


_RATE_LOSSES: dict[ObjectiveKind[Any], Callable[..., Tensor]] = {
    SELECTION_RATE: partial(_squared, Confusion.selected),
    PRECISION: partial(_squared, Confusion.false_discovery_rate),
    RECALL: partial(_squared, Confusion.miss_rate),
    WORST_GROUP_RECALL: _squared_worst_miss_rate,
    FALSE_POSITIVE_RATE: partial(_squared, Confusion.false_positive_rate),
    FALSE_NEGATIVE_RATE: partial(_squared, Confusion.miss_rate),
    DEFERRAL_RATE: _squared_deferral,
}


def rate_loss(metric: Metric, labels: TrainingLabels) -> Loss:
    return labels.loss(metric, _RATE_LOSSES[metric.kind], _MIN_RATE_SPAN, max_span=1)


def _requested_rates(config: Config, task: Task, find: FindTargets) -> list[ObjectiveSpec]:
    target = task.targets[0].name
    kinds = {kind.name: kind for kind in _RATE_LOSSES if kind is not DEFERRAL_RATE}
    metrics = []
    for written in dict.fromkeys(part for each in config.objective for part in each.split(",")):
        name = written.strip().removeprefix(f"{target}.")
        if name not in kinds:
            raise InputError(f"There is no --objective {quote(written)}. {suggestion(name, kinds)}")
        if kinds[name].needs_groups and not task.groupings:
            raise InputError(f"{name} needs a sensitive column. Name one with --fair.")
        metrics.append(Metric(target=target, kind=kinds[name]))
    return named_objectives(metrics, short=True)


DECISION_COST = Surrogate([COST, ERROR], _cost_loss)
DEFERRAL = Surrogate([DEFERRAL_RATE], rate_loss, _requested_deferral)
RATES = Surrogate(
    [SELECTION_RATE, PRECISION, RECALL, WORST_GROUP_RECALL], rate_loss, _requested_rates
)
