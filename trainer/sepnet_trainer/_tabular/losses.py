"""A table's loss on a target, which is measured against the teachers."""

from collections.abc import Mapping
from functools import partial

from torch import Tensor
from torch.nn.functional import softplus

from sepnet._task.targets import Target
from sepnet_trainer._losses.lessons import class_count, row_losses
from sepnet_trainer._losses.objectives import Fit
from sepnet_trainer._losses.rows import Rows, weighted_mean

_LEAST_FIT_SPAN = 0.002  # in nats, or in the target's variance
_MOST_TO_FORGET = 0.4  # of what the teachers know
# With fewer rows than this, a network that corrects the teachers by the labels mostly fits noise.
_ROWS_TO_TRUST_LABELS = 20_000


def taught_fit(training: Mapping[str, Tensor], target: Target, lesson: int) -> Fit:
    """`training` holds the `label_tensors` of all the training rows."""
    rows = Rows.of(lesson, training)
    fit = partial(excess_loss, len(rows.truth) / (len(rows.truth) + _ROWS_TO_TRUST_LABELS))
    all_forgotten = fit(target, rows.taught.mean(dim=0).expand_as(rows.taught), rows).item()
    most_span = max(_LEAST_FIT_SPAN, _MOST_TO_FORGET * all_forgotten)
    return Fit(fit, _LEAST_FIT_SPAN, most_span)


def excess_loss(label_share: float, target: Target, output: Tensor, rows: Rows) -> Tensor:
    """Log loss or squared error, less the teachers' own, which removes most of a batch's noise.

    It is measured partly against the labels and partly against the teachers' predictions.
    """
    classes = class_count(target)
    own, taught = (row_losses(classes, each, rows.truth) for each in (output, rows.taught))
    against_teachers = _divergence(classes, rows.taught, output)
    return weighted_mean(against_teachers.lerp(own - taught, label_share), rows.weights)


def _divergence(classes: int, taught: Tensor, output: Tensor) -> Tensor:
    """The expected excess loss if the teachers are right: squared distance, or KL divergence."""
    if classes == 0:
        return (output - taught)[:, 0] ** 2
    if classes == 2:
        return (softplus(output) - softplus(taught) - taught.sigmoid() * (output - taught))[:, 0]
    return (taught.softmax(dim=1) * (taught.log_softmax(dim=1) - output.log_softmax(dim=1))).sum(1)
