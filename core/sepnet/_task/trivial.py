"""The predictor that reads no input: class shares for classes, the mean for numbers."""

import numpy as np

from sepnet._arrays import Array
from sepnet._task.labels import Labels
from sepnet._task.scorer import Scorer
from sepnet._task.targets import ClassTarget, Target
from sepnet._task.task import OWN_SCORE, Task


def trivial_scores(task: Task, labels: Labels) -> dict[str, float]:
    """Its built-in scores. This also proves that the rows define every one of them."""
    outputs = [_constant_output(target, labels) for target in task.targets]
    axes = [each.axis for each in task.objectives if each.metric.kind != OWN_SCORE]
    return Scorer(task).score(outputs, labels, axes)


def _constant_output(target: Target, labels: Labels) -> Array:
    truth = labels.targets[target.name].reshape(len(labels), -1)
    known = truth[:, 0] >= 0 if isinstance(target, ClassTarget) else ~np.isnan(truth).any(axis=1)
    truth, weights = truth[known], labels.weights[known]
    if isinstance(target, ClassTarget):
        counts = np.bincount(truth[:, 0].astype(int), weights, len(target.classes))
        output = np.log(counts.clip(min=1e-12))
    else:
        output = (weights @ truth / (weights.sum() or 1) - target.centre) / target.scale
    return np.broadcast_to(output, (len(labels), len(output)))
