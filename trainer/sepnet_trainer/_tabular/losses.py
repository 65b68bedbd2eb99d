"""The differentiable loss behind each built-in objective."""

from collections.abc import Callable, Mapping
from functools import partial

from torch import Tensor
from torch.nn.functional import softplus

from sepnet._task.targets import ClassTarget, Target
from sepnet._task.task import Objective, Task
from sepnet_trainer._method.problem import Loss, Measure
from sepnet_trainer._tabular.gap_loss import squared_gap
from sepnet_trainer._tabular.rows import Rows, weighted_mean
from sepnet_trainer._tabular.teachers.lessons import row_losses

_LEAST_FIT_SPAN = 0.002  # in nats, or in the target's variance
_MOST_TO_FORGET = 0.4  # of what the teachers know
_LEAST_GAP = 0.02
# With fewer rows than this, a network that corrects the teachers by the labels mostly fits noise.
_ROWS_TO_TRUST_LABELS = 20_000
_CLASS_OF_ERROR = {"false_positive_rate": 0, "false_negative_rate": 1}


def loss_for(objective: Objective, task: Task, training: Mapping[str, Tensor]) -> Loss:
    """`training` holds the `label_tensors` of all the training rows."""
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
    rows = Rows.of(lesson, training)
    fit = partial(excess_loss, len(rows.truth) / (len(rows.truth) + _ROWS_TO_TRUST_LABELS))
    all_forgotten = fit(target, rows.taught.mean(dim=0).expand_as(rows.taught), rows).item()
    most_span = max(_LEAST_FIT_SPAN, _MOST_TO_FORGET * all_forgotten)
    return Loss(on_batch(fit), _LEAST_FIT_SPAN, most_span)


def excess_loss(label_share: float, target: Target, output: Tensor, rows: Rows) -> Tensor:
    """Log loss or squared error, less the teachers' own, which removes most of a batch's noise.

    It is measured partly against the labels and partly against the teachers' predictions.
    """
    classes = len(target.classes) if isinstance(target, ClassTarget) else 0
    own, taught = (row_losses(classes, each, rows.truth) for each in (output, rows.taught))
    against_teachers = _divergence(classes, rows.taught, output)
    return weighted_mean(against_teachers.lerp(own - taught, label_share), rows.weights)


def one_sided_loss(label: int, target: ClassTarget, output: Tensor, rows: Rows) -> Tensor:
    """The log loss on one class alone, which stands in for the rate of errors on it."""
    losses = row_losses(2, output - target.threshold_logit, rows.truth)
    return weighted_mean(losses, rows.weights * (rows.truth == label))


def _divergence(classes: int, taught: Tensor, output: Tensor) -> Tensor:
    """The expected excess loss if the teachers are right: squared distance, or KL divergence."""
    if classes == 0:
        return (output - taught)[:, 0] ** 2
    if classes == 2:
        return (softplus(output) - softplus(taught) - taught.sigmoid() * (output - taught))[:, 0]
    return (taught.softmax(dim=1) * (taught.log_softmax(dim=1) - output.log_softmax(dim=1))).sum(1)
