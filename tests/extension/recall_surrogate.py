"""The toy objective, as the trainer sees it. It has no flag: every binary target gets it."""

from tests.extension.recall_kind import RECALL
from torch.nn.functional import softplus

from sepnet._task import Metric
from sepnet_trainer._objectives.labels import weighted_mean
from sepnet_trainer._objectives.surrogate import Surrogate, named_objectives


def requested(config, task, find_targets):
    metrics = [Metric(target=each.name, kind=RECALL) for each in task.targets if RECALL.suits(each)]
    return named_objectives(metrics, short=len(metrics) == 1)


def loss_on_positives(target, output, labels):
    return weighted_mean(softplus(-output[:, 0]), labels.weights * labels.truth)


def loss(metric, labels):
    # This loss grows without bound at the far end of the front, so its span is fixed, not measured.
    return labels.loss(metric, loss_on_positives, min_span=1, max_span=1)


RECALL_LOSS = Surrogate([RECALL], loss, requested)
