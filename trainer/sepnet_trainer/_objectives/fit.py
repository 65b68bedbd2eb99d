"""A target's own objective: its log loss or squared error, or one loss for each kind of error."""

from functools import partial

from torch import Tensor
from torch.nn.functional import softplus

from sepnet._task import (
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    LOG_LOSS,
    OVERESTIMATE,
    RMSE,
    UNDERESTIMATE,
    ClassTarget,
    Metric,
    Target,
)
from .._seo import Loss
from .labels import LabelBatch, TrainingLabels, row_losses, weighted_mean
from .surrogate import Surrogate

_MIN_SPAN = 0.002  # in nats, or in the target's variance
_MAX_FORGOTTEN = 0.4  # of what the base models know
# With fewer rows than this, a head that corrects the base models by the labels mostly fits noise.
_ROWS_TO_TRUST_LABELS = 20_000
_ERROR_RATES = [FALSE_POSITIVE_RATE, FALSE_NEGATIVE_RATE]  # on the rows of class 0, and of class 1
_SIDES = {OVERESTIMATE: 1, UNDERESTIMATE: -1}


def _loss(metric: Metric, labels: TrainingLabels) -> Loss:
    if metric.kind in _ERROR_RATES:
        # Each grows without bound at the other's corner, so a measured span would be arbitrary.
        one_sided = partial(_one_sided_loss, _ERROR_RATES.index(metric.kind))
        return labels.loss(metric, one_sided, min_span=1, max_span=1)
    if metric.kind in _SIDES:
        # With one span for both, a ray gives that expectile, and equal weights give the mean.
        return labels.loss(metric, partial(_one_sided_square, _SIDES[metric.kind]), 1, 1)
    if not labels.has_base_models:
        return labels.loss(metric, _plain_loss)
    rows = labels.of(metric)
    excess = partial(excess_loss, len(rows.truth) / (len(rows.truth) + _ROWS_TO_TRUST_LABELS))
    constant = rows.base.mean(dim=0).expand_as(rows.base)
    all_forgotten = excess(labels.task.target(metric.target), constant, rows).item()
    return labels.loss(metric, excess, _MIN_SPAN, max(_MIN_SPAN, _MAX_FORGOTTEN * all_forgotten))


FIT = Surrogate([LOG_LOSS, RMSE, *_ERROR_RATES, *_SIDES], _loss)


def _plain_loss(target: Target, output: Tensor, rows: LabelBatch) -> Tensor:
    return weighted_mean(row_losses(len(target.class_names), output, rows.truth), rows.weights)


def _one_sided_loss(label: int, target: ClassTarget, output: Tensor, rows: LabelBatch) -> Tensor:
    """The log loss on one class alone, which stands in for the rate of errors on it."""
    losses = row_losses(2, output - target.threshold_logit, rows.truth)
    return weighted_mean(losses, rows.weights * (rows.truth == label))


def _one_sided_square(sign: int, target: Target, output: Tensor, rows: LabelBatch) -> Tensor:
    return weighted_mean((sign * (output[:, 0] - rows.truth)).relu() ** 2, rows.weights)


def excess_loss(label_share: float, target: Target, output: Tensor, rows: LabelBatch) -> Tensor:
    """Log loss or squared error, less the base models' own, which removes most of a batch's noise.

    It is measured partly against the labels and partly against the base models' predictions.
    """
    classes = len(target.class_names)
    own, base = (row_losses(classes, each, rows.truth) for each in (output, rows.base))
    against_base = _divergence(classes, rows.base, output)
    return weighted_mean(against_base.lerp(own - base, label_share), rows.weights)


def _divergence(classes: int, base: Tensor, output: Tensor) -> Tensor:
    """The expected excess loss if the base models are right: squared distance, or KL divergence."""
    if classes == 0:
        return (output - base)[:, 0] ** 2
    if classes == 2:
        return (softplus(output) - softplus(base) - base.sigmoid() * (output - base))[:, 0]
    return (base.softmax(dim=1) * (base.log_softmax(dim=1) - output.log_softmax(dim=1))).sum(1)
