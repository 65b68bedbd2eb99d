"""The predictor that reads no input, and the reference points that follow from its scores."""

from collections.abc import Iterable, Mapping

import numpy as np

from sepnet._arrays import Array
from sepnet._task.gaps import PARITY_RATIO
from sepnet._task.labels import Labels
from sepnet._task.scorer import Scorer
from sepnet._task.targets import ClassTarget, Target
from sepnet._task.task import OWN_SCORE, Task

_ROOM = 0.1
_GAP_REFERENCE = 0.25
_FIXED_REFERENCES = {
    "false_positive_rate": 1.0,
    "false_negative_rate": 1.0,
    "auc": 0.5,
    PARITY_RATIO: 0.0,
}


def trivial_scores(task: Task, labels: Labels) -> dict[str, float]:
    """The built-in scores of class shares and means. It proves that the rows define every axis."""
    outputs = [_constant_output(target, labels) for target in task.targets]
    built_in = [name for name, metric in task.metrics.items() if metric.kind != OWN_SCORE]
    return Scorer(task).score(task.ray(None), outputs, labels, built_in).metrics


def constant_targets(metrics: Mapping[str, float]) -> list[str]:
    """The binary targets whose rates show one label for all: one class all missed, one never."""
    suffix = ".false_positive_rate"
    binary = [name.removesuffix(suffix) for name in metrics if name.endswith(suffix)]
    return [
        target
        for target in binary
        if {metrics[target + suffix], metrics.get(f"{target}.false_negative_rate")} == {0, 1}
    ]


def default_reference(
    task: Task, name: str, seen: Iterable[float], trivial: Mapping[str, float]
) -> float:
    """A little worse than a trivial predictor, or than the worst score seen if that is worse.

    A trivial predictor has no gap between groups, so a gap in rates gets at least 0.25.
    """
    metric = task.metrics[name]
    if metric.kind in _FIXED_REFERENCES:
        return _FIXED_REFERENCES[metric.kind]
    worst = max(*seen, trivial.get(name, -np.inf))
    bound = worst + _ROOM * (abs(worst) or 1)
    if metric.grouping and isinstance(task.target(metric.target), ClassTarget):
        bound = max(bound, _GAP_REFERENCE)
    return float(f"{bound:.3g}")


def _constant_output(target: Target, labels: Labels) -> Array:
    truth = labels.targets[target.name].reshape(len(labels), -1)
    known = labels.is_known(target)
    truth, weights = truth[known], labels.weights[known]
    if isinstance(target, ClassTarget):
        counts = np.bincount(truth[:, 0].astype(int), weights, len(target.classes))
        output = np.log(counts.clip(min=1e-12))
    else:
        output = (weights @ truth / (weights.sum() or 1) - target.centre) / target.scale
    return np.broadcast_to(output, (len(labels), len(output)))
