"""The differentiable loss behind each built-in objective."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from torch import Tensor

from sepnet._task.targets import ClassTarget, Target
from sepnet._task.task import Objective, Task
from sepnet_trainer._losses.gap import squared_gap
from sepnet_trainer._losses.lessons import class_count, row_losses
from sepnet_trainer._losses.rows import Rows, weighted_mean
from sepnet_trainer._method.problem import Loss, Measure

_LEAST_GAP = 0.02
_CLASS_OF_ERROR = {"false_positive_rate": 0, "false_negative_rate": 1}


class Fit(NamedTuple):
    """A target's own loss, with the spans of a `Loss`."""

    loss: Callable[[Target, Tensor, Rows], Tensor]
    least_span: float | None = None
    most_span: float | None = None


def loss_for(objective: Objective, task: Task, fit_of: Callable[[Target, int], Fit]) -> Loss:
    """`fit_of` takes a target and the position of its lesson."""
    metric = objective.metric
    target = task.target(metric.target)
    lesson = task.targets.index(target)

    def on_batch(loss: Callable[..., Tensor], *others: int) -> Measure:
        """A loss of the target, its output, its rows, and the rows of other lessons."""
        return lambda outputs, labels: loss(
            target, outputs[lesson], *(Rows.of(each, labels) for each in (lesson, *others))
        )

    if metric.grouping:
        groups = len(task.targets) + [each.name for each in task.groupings].index(metric.grouping)
        return Loss(on_batch(partial(squared_gap, metric.kind), groups), _LEAST_GAP**2)
    if metric.kind in _CLASS_OF_ERROR:
        # Each grows without bound at the other's corner, so a measured span would be arbitrary.
        one_sided = on_batch(partial(one_sided_loss, _CLASS_OF_ERROR[metric.kind]))
        return Loss(one_sided, least_span=1, most_span=1)
    fit = fit_of(target, lesson)
    return Loss(on_batch(fit.loss), fit.least_span, fit.most_span)


def plain_loss(target: Target, output: Tensor, rows: Rows) -> Tensor:
    return weighted_mean(row_losses(class_count(target), output, rows.truth), rows.weights)


def one_sided_loss(label: int, target: ClassTarget, output: Tensor, rows: Rows) -> Tensor:
    """The log loss on one class alone, which stands in for the rate of errors on it."""
    losses = row_losses(2, output - target.threshold_logit, rows.truth)
    return weighted_mean(losses, rows.weights * (rows.truth == label))
