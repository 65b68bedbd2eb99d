"""The front that a bundle stores, with what sepnet 0.1.0 wrote into it put right."""

from sepnet._documents import GroupReport
from sepnet._pareto.front import RayScores, Sweep
from sepnet._task.gaps import PARITY_RATIO
from sepnet._task.rates import NOBODY_SELECTED
from sepnet._task.targets import ClassTarget
from sepnet._task.task import Task
from sepnet._task.trivial import constant_targets

_STAND_IN_FOR_ZERO = 1e-200
"""That release took a rate of 0 to be 1e-300, so 0/0 came out as 1, and 0/0.5 as 2e-300."""


def corrected(stored: Sweep, task: Task) -> Sweep:
    """A copy, since the manifest's own values go into the bundle's version."""
    return Sweep(rows=stored.rows, scores=[_corrected(each, task) for each in stored.scores])


def _corrected(scores: RayScores, task: Task) -> RayScores:
    metrics = {**scores.metrics}
    reasons = {}
    for report in scores.groups:
        for name, metric in task.metrics.items():
            about = metric.target, metric.kind, metric.grouping
            if about != (report["target"], PARITY_RATIO, report["column"]):
                continue
            if _selects_nobody(report, task):
                metrics.pop(name, None)
                reasons[name] = NOBODY_SELECTED
            elif metrics.get(name, 1) < _STAND_IN_FOR_ZERO:
                metrics[name] = 0.0
    constant = scores.constant or constant_targets(metrics)
    return scores.model_copy(update={"metrics": metrics, "reasons": reasons, "constant": constant})


def _selects_nobody(report: GroupReport, task: Task) -> bool:
    """Of more than two classes, every row is selected for one."""
    target = task.target(report["target"])
    is_binary = isinstance(target, ClassTarget) and target.binary
    return is_binary and not any(own["selection_rate"] for own in report["rates"].values())
