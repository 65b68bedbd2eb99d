"""A bundle on new held-out rows: its stored front, and what becomes of its policies."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

import numpy as np

from .._arrays import Array
from .._bundle import MAX_HOLDOUT_ROWS, Bundle, Certificate, with_holdout
from .._choice import Evaluator, Selector, front_to_store, holds, notices
from .._documents import (
    Calibration,
    Notice,
    PolicyChange,
    PolicyCheck,
    PolicyRay,
    Recalibration,
    Status,
    UnmetPolicy,
)
from .._errors import InputError
from .._evidence import DriftMonitor, check_policy_on, signs_of_filtering
from .._pareto import RayScores, Sweep, hypervolume, values_of
from .._runtime import Predictor
from .._tables import Table
from .._task import DEFAULT_CONFIDENCE, Bounds, Labels, Task, UndefinedMetricError, unscored_rows

_MIN_ROWS = 30
_FAR_FEWER = 0.5  # of the old rows
_SAMPLE_SEED = 0
# As in training: large inputs are held out in smaller numbers, to keep the bundle small.
_MAX_HOLDOUT_VALUES = 2**24
_MIN_CAPACITY = 200
_READ_PER_KEPT = 5


def recalibrated(
    folder: Path, bundle: Bundle, table: Table, *, force: bool = False
) -> tuple[Bundle, Recalibration]:
    """The bundle with the table's rows held out, and what that changes. Nothing is written."""
    old = Predictor(folder, bundle=bundle)
    phi = old.manifest.phi.found
    everyone, warnings = _read_rows(table, old)
    rows = everyone.rows.take(np.flatnonzero(everyone.rows.labels.weights))
    if len(rows) > (capacity := _capacity(old)):
        warnings.append(_sampled(len(rows), capacity))
        rows = rows.take(_sample(len(rows), capacity))
    try:
        front = front_to_store(Evaluator(old.network, old.scorer, rows), old.task, phi)
        _require_labels(front.scores[0], old.task)
    except UndefinedMetricError as fault:
        message = f"The rows of {table.source} leave an objective undefined. {fault}"
        raise InputError(message, code=fault.code) from None
    for each in notices.worse_than_chance(old.task, front.scores, old.manifest.front.scores):
        raise InputError(each["message"].replace("these rows", table.source, 1))

    checks = {name: check_policy_on(old, name, everyone, phi) for name in bundle.manifest.policies}
    rays = [each["ray"] for each in checks.values() if each["ray"]]
    for sign in signs_of_filtering(old, everyone, phi, rays):
        if not force:
            message = f"{sign['message']} If these rows are what the model now sees, use --force."
            raise InputError(message, code=sign["code"])
        warnings.append(sign)
    certificates = [*_certificates(old, checks, everyone)]
    following = {
        "encoder": old.encoder,  # with any ranges that the old rows gave it
        "front": front,
        "baseline": DriftMonitor(old).extractor.baseline("recalibration", rows.inputs),
        "background": old.background or None,
        "certificates": certificates,
    }
    # Policies are resolved on the very bytes that a server would load.
    certified = [each.ray for each in certificates]
    keeps_inputs = old.manifest.keeps_inputs
    stored = old.runner.holdout(rows, old.task, phi, certified, keeps_inputs=keeps_inputs)
    new = Predictor(folder, bundle=with_holdout(bundle, stored, **following))
    warnings += unscored_rows(old.task.targets, everyone.rows.labels)
    warnings += _about_front(front, old)

    policies = {}
    for name, check in checks.items():
        policies[name], own = _policy_change(name, check, new, everyone)
        warnings += own
    return new.bundle, Recalibration(
        model=old.name,
        written=False,
        holds_rows=new.holdout is not None,
        old=_calibration(old),
        new=_calibration(new),
        policies=policies,
        warnings=warnings,
    )


def compared(folder: Path, before: Bundle, after: Bundle) -> Recalibration:
    """What becomes of the policies, where the held-out rows stay the same."""
    old, new = (Predictor(folder, "cpu", bundle=each) for each in (before, after))
    assert new.holdout is not None
    phi = old.manifest.phi.found
    policies, warnings = {}, []
    for name, policy in before.manifest.policies.items():
        check = check_policy_on(old, name, old.holdout, phi)
        if check["ray"]:  # the old ray is judged at the new prices
            (scores,) = new.holdout.sweep([check["ray"]], phi, policy.menu)
            is_broken = not holds(scores, policy.limits, risk=None)
            is_shown = holds(scores, policy.limits, 1 - (policy.confidence or DEFAULT_CONFIDENCE))
            status: Status = "broken" if is_broken else "holds" if is_shown else "unproven"
            check = PolicyCheck(ray=check["ray"], status=status, broken=is_broken, verdicts=[])
        policies[name], own = _policy_change(name, check, new, new.holdout)
        warnings += own
    return Recalibration(
        model=old.name,
        written=False,
        holds_rows=True,
        old=_calibration(old),
        new=_calibration(new),
        policies=policies,
        warnings=warnings,
    )


def _read_rows(table: Table, predictor: Predictor) -> tuple[Evaluator, list[Notice]]:
    """The rows that `audit` would score. Only images are sampled before they are read."""
    if predictor.encoder.has_tensor_labels:
        raise InputError(
            f"{predictor.name} takes tensors, which {table.source} cannot hold as a table. "
            "Train it again with the new rows as its test set."
        )
    _require_rows(predictor.task.read_labels(table)[0], predictor.task, table.source)
    kept = np.arange(len(table))
    warnings = []
    if predictor.encoder.row_cost > 1 and len(kept) > (
        most := _READ_PER_KEPT * _capacity(predictor)
    ):
        warnings.append(_sampled(len(kept), most))
        kept = _sample(len(kept), most)
    evaluator = predictor.evaluator(table.take(kept))
    assert evaluator is not None
    for reason in evaluator.rows.labels.selective.values():
        raise InputError(
            f"{table.source} cannot be held out. {reason} `sepnet front --check` checks the "
            "bounds that need no label.",
            code="selective_labels",
        )
    _require_rows(evaluator.rows.labels, predictor.task, table.source, " that are new")
    return evaluator, warnings + [_renumbered(each, kept) for each in evaluator.warnings]


def _require_rows(labels: Labels, task: Task, source: str, which: str = "") -> None:
    has_label = np.any([labels.is_known(target) for target in task.targets], axis=0)
    count = np.count_nonzero(has_label & (labels.weights > 0))
    if count < _MIN_ROWS:
        rows = f"{count} labelled row{'' if count == 1 else 's'}{which}"
        raise InputError(
            f"{source} has {rows}, too few to choose a ray on. Give at least {_MIN_ROWS}.",
            code="too_few_rows",
        )


def _require_labels(scores: RayScores, task: Task) -> None:
    for axis in (axis for axis in task.axes if axis in scores.unlabelled):
        raise UndefinedMetricError(scores.reasons[axis])


def _certificates(
    old: Predictor, checks: Mapping[str, PolicyCheck], on_new_rows: Evaluator
) -> Iterator[Certificate]:
    """For each policy with a confidence, a ray that holds on all the new rows, if there is one.

    Its current ray is tested first, as `audit` tests it. Other rays are searched for as well.

    The search has a risk of its own, so a policy that an audit finds to hold is never lost. If
    drift has put the current ray just past its bound, the two risks can add up to twice the stated
    one.
    """
    manifest = old.manifest
    phi = manifest.phi.found
    selector = Selector(old.task, on_new_rows, manifest.front, manifest.training_scores)
    for name, check in checks.items():
        with suppress(InputError):
            bounds = old.bounds({"policy": name}) or Bounds()
            if not bounds.is_certified:
                continue
            holding = [check["ray"]] if check["ray"] and check["status"] == "holds" else []
            ray = selector.certify(bounds, phi, holding).ray
            yield Certificate(bounds=bounds, phi=phi, ray=ray)


def _sampled(rows: int, most: int) -> Notice:
    message = f"Of {rows:,} rows, {most:,} are sampled to be held out, with a fixed seed."
    return Notice(code="sampled_rows", message=message)


def _sample(rows: int, most: int) -> Array:
    return np.sort(np.random.default_rng(_SAMPLE_SEED).choice(rows, most, replace=False))


def _capacity(predictor: Predictor) -> int:
    """The most rows that training would hold out."""
    if predictor.encoder.row_cost == 1:
        return MAX_HOLDOUT_ROWS
    values_per_row = sum(tensor.size for tensor in predictor.sample().tensors.values())
    return min(MAX_HOLDOUT_ROWS, max(_MIN_CAPACITY, _MAX_HOLDOUT_VALUES // values_per_row))


def _renumbered(warning: Notice, kept: Array) -> Notice:
    """The warning with its `rows` counted among all of the table's, not just those kept."""
    if "rows" not in warning:
        return warning
    return {**warning, "rows": kept[warning["rows"]].tolist()}


def _about_front(front: Sweep, old: Predictor) -> list[Notice]:
    task = old.task
    values = values_of(front.scores, task.axes)
    any_ray = front.scores[0]
    return [
        *_fewer_rows(front.rows, old.manifest.front.rows),
        *notices.small_groups(any_ray.groups),
        *notices.ungrouped_rows(any_ray, front.rows),
        *_undefined_metrics(front.scores, task),
        *notices.beyond_reference(values, _reference(old), task.signs(task.axes)),
    ]


def _fewer_rows(rows: int, before: int) -> list[Notice]:
    if rows >= _FAR_FEWER * before:
        return []
    message = (
        f"{rows:,} rows take the place of {before:,}, so scores are noisier, and a policy with a "
        "confidence has to choose a safer ray."
    )
    return [Notice(code="fewer_rows", message=message)]


def _undefined_metrics(scores: Sequence[RayScores], task: Task) -> list[Notice]:
    return [
        Notice(
            code="undefined_metric",
            message=f"These rows do not define {name}. {scores[0].why_undefined(name)}",
        )
        for name in task.metrics
        if not any(name in each.metrics for each in scores)
    ]


def _policy_change(
    name: str, before: PolicyCheck, new: Predictor, on_new_rows: Evaluator
) -> tuple[PolicyChange, list[Notice]]:
    """A policy's ray before and after, with the warnings about the new one."""
    phi = new.manifest.phi.found
    change = PolicyChange(bounds=new.manifest.policies[name].stated(), old=None, new=None)
    menu = new.manifest.policies[name].menu
    if before["ray"]:
        change["old"] = _policy_ray(before, on_new_rows.sweep([before["ray"]], phi, menu)[0])
    try:
        after = _select(new, name)
    except InputError as fault:
        error = {"code": fault.code, "message": str(fault), **fault.details}
        change["error"] = cast(UnmetPolicy, error)
        message = f"The policy {name} cannot be met after this change. {fault}"
        return change, [Notice(code="policy_not_met", message=message)]
    change["new"] = _policy_ray(check_policy_on(new, name, new.holdout, phi), after)
    return change, []


def _select(predictor: Predictor, policy: str) -> RayScores:
    bounds = predictor.bounds({"policy": policy}) or Bounds()
    return predictor.selector.select(bounds, predictor.manifest.phi.found)


def _policy_ray(check: PolicyCheck, scores: RayScores) -> PolicyRay:
    return PolicyRay(
        ray=scores.ray,
        metrics=scores.metrics,
        within_bounds=not check["broken"],
        status=check["status"],
        verdicts=check["verdicts"],
    )


def _calibration(predictor: Predictor) -> Calibration:
    task = predictor.task
    front = predictor.manifest.front
    corner = task.signs(task.axes) * _reference(predictor)
    volume = hypervolume(task.minimised(front.scores), corner.tolist())
    return Calibration(version=predictor.version, rows=front.rows, hypervolume=volume.value)


def _reference(predictor: Predictor) -> list[float]:
    return [predictor.manifest.reference[axis] for axis in predictor.task.axes]
