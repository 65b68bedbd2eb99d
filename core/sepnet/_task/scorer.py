"""The one place where a network's outputs become scores, for training and serving alike."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from .._arrays import Array
from .._documents import Notice
from .._errors import SepnetError, listing, quote
from .._pareto import RayScores, format_numbers
from .cascade import CascadeOutputs, without_ladder
from .estimates import Estimate
from .group_rates import GroupRates
from .labels import Labels
from .objectives import DEFERRAL_RATE
from .outcome import Outcome
from .propensity import log_notices
from .targets import Menu, Target
from .task import Metric, Task
from .undefined import NoLabelsError, NothingDecidedError, UndefinedMetricError

UserScore = Callable[[Array, Array], float]
"""A user's score of one output against its labels."""


@dataclass(frozen=True)
class Scorer:
    """Scores a task's metrics, from the network's outputs at one ray."""

    task: Task
    user_scores: Mapping[str, UserScore] = field(default_factory=dict)
    """By objective."""

    def score(
        self,
        ray: Iterable[float],
        outputs: Sequence[Array],
        labels: Labels,
        only: Sequence[str] | None = None,
        menu: Menu = Menu(),
    ) -> RayScores:
        """Every metric and each group's rates, or `only` some metrics, from each target's output.

        A metric that the rows leave undefined is left out, or if it scores an objective, an error.
        Rows without any label are scored on the metrics that need none.
        """
        task = self.task
        output_of = {t.name: output for t, output in zip(task.targets, outputs, strict=False)}
        cascade = CascadeOutputs.of(outputs) if task.trades_compute else None
        is_changed = cascade.is_changed(task.targets) if cascade else None

        @cache
        def outcome(target: str) -> Outcome:
            own = Outcome.of(task.target(target), output_of[target], labels)
            return replace(own, cascade=cascade, is_changed=is_changed) if cascade else own

        @cache
        def by_group(target: str, grouping: str) -> GroupRates:
            return GroupRates(outcome(target), grouping)

        def outcome_of(metric: Metric) -> Outcome:
            own = outcome(metric.target)
            return replace(own, about=metric.about, menu=menu) if metric.about else own

        def measure(name: str) -> Estimate:
            metric = task.metrics[name]
            if metric.kind.score is None:
                user_score = self.user_scores[name]
                return Estimate(user_score(output_of[metric.target], labels.targets[metric.target]))
            if metric.grouping:
                return metric.kind.score(by_group(metric.target, metric.grouping))
            if metric.kind.needs_groups:
                return metric.kind.score([by_group(metric.target, each) for each in labels.groups])
            return metric.kind.score(outcome_of(metric))

        found = {}
        reasons = {}
        unlabelled = []
        for name in task.metrics if only is None else only:
            try:
                found[name] = measure(name)
            except UndefinedMetricError as undefined:
                if isinstance(undefined, NoLabelsError):
                    unlabelled.append(name)
                    reasons[name] = labels.selective.get(task.metrics[name].target, str(undefined))
                elif name not in task.axes:
                    reasons[name] = str(undefined)
                elif isinstance(undefined, NothingDecidedError):
                    found[name] = Estimate.exactly(undefined.worst)
                else:
                    raise
        for name, each in found.items():
            metric = task.metrics[name]
            if metric.target in labels.selective and _reads_label(metric, task):
                found[name] = Estimate(each.value, withheld=labels.selective[metric.target])
        reasons |= {name: each.withheld for name, each in found.items() if each.withheld}
        weights = [*map(float, ray)]
        for name, weight in zip(task.axes, weights, strict=True):
            metric = task.metrics[name]
            at_corner = metric.kind.at_corner if weight == 1 and name in found else None
            if at_corner and (exact := at_corner(outcome_of(metric))) is not None:
                found[name] = Estimate.exactly(exact)
                reasons.pop(name, None)
        metrics = {name: each.value for name, each in found.items()}
        check_finite(weights, metrics)
        reported = [task.metrics[name] for name in found if only is None]
        compared = {(m.target, m.grouping): None for m in reported if m.grouping}
        predicted = {m.target: None for m in reported if m.kind.score}
        return RayScores(
            ray=weights,
            metrics=metrics,
            groups=[by_group(*each).report() for each in compared],
            shares={
                m.option: metrics[n] for n, m in task.metrics.items() if m.option and n in found
            },
            constant=[target for target in predicted if outcome(target).is_constant],
            limits={name: each.limits for name, each in found.items() if each.limits},
            reasons=reasons,
            unlabelled=unlabelled,
            scarcest={name: each.scarcest for name, each in found.items() if each.scarcest},
            expected={name: e.expected for name, e in found.items() if e.expected is not None},
        )


def _reads_label(metric: Metric, task: Task) -> bool:
    """Whether a metric is of the labelled rows alone. The outcomes of options test themselves."""
    is_reviewed = task.target(metric.target).has_reviewer and metric.kind is not DEFERRAL_RATE
    return (metric.kind.needs_label or is_reviewed) and not metric.outcome


def trivial_scores(task: Task, labels: Labels) -> dict[str, float]:
    """What a predictor that reads no input scores. It proves that the rows define every axis."""
    outputs = []
    for target in task.targets:
        known = labels.is_known(target)
        truth = labels.targets[target.name].reshape(len(labels), -1)
        output = target.constant_output(truth[known], labels.weights[known])
        outputs.append(np.broadcast_to(output, (len(labels), len(output))))
    if task.trades_compute:
        outputs = without_ladder(outputs)
    built_in = [name for name, metric in task.metrics.items() if metric.kind.score]
    scores = Scorer(task).score(task.ray(None), outputs, labels, built_in)
    for name in (name for name in scores.unlabelled if name in task.axes):
        raise NoLabelsError(scores.reasons[name])
    return scores.metrics


def default_reference(task: Task, name: str, seen: Iterable[Mapping[str, float]]) -> float:
    """A metric's coordinate of the reference point, from what rays and `trivial_scores` scored."""
    metric = task.metrics[name]
    scores = [each[name] for each in seen if name in each]
    return metric.kind.reference(task.target(metric.target), scores or [0])


def unscored_rows(targets: Sequence[Target], labels: Labels) -> list[Notice]:
    """Warnings about the rows that a score leaves out, and the groups that it then misses."""
    notices = []
    for target in targets:
        is_scored = labels.is_known(target) & (labels.weights > 0)
        if is_scored.any() and not is_scored.all():
            lack = "no label" if labels.weights.all() else "no label or no weight"
            message = (
                f"{np.sum(~is_scored):,} of {len(labels):,} rows have {lack} for "
                f"{quote(target.name)}, so the scores that need one leave them out."
            )
            notices.append(Notice(code="unlabelled_rows", column=target.name, message=message))
        notices += log_notices(target, labels)
    for name, membership in labels.groups.items():
        sizes = membership.take(labels.weights > 0).sizes()
        if absent := [g for g, rows in zip(membership.groups, sizes, strict=True) if not rows]:
            message = (
                f"No row that is scored belongs to {listing(absent)} in column {quote(name)}, so "
                "its gaps compare only the other groups, and no bound on them can be shown."
            )
            notices.append(Notice(code="absent_group", column=name, message=message))
    return notices


def check_finite(ray: Sequence[float], metrics: Mapping[str, float]) -> None:
    """NaN compares as neither better nor worse, so it is refused."""
    for name, value in metrics.items():
        if not math.isfinite(value):
            raise SepnetError(
                f"At ray {format_numbers(ray)}, {name} is {value}, so there is no front.",
                code="non_finite_score",
            )
