"""A bundle on new held-out rows: its stored front, and what becomes of its policies."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from .._arrays import Array
from .._bundle import MAX_HOLDOUT_ROWS, Bundle, with_holdout
from .._documents import (
    Calibration,
    Notice,
    PolicyChange,
    PolicyRay,
    Recalibration,
    UnmetPolicy,
)
from .._errors import InputError
from .._onnx import Network
from .._pareto import DEFAULT_RAYS, PhiValue, RayScores, Sweep, hypervolume, spread_rays, values_of
from .._tables import Table
from .._task import Bounds, LabelledRows, Task, UndefinedMetricError, unscored_rows
from . import notices
from .evaluator import EncodedRows, Evaluator, read_labelled
from .predictor import Predictor

_MIN_ROWS = 30
_FAR_FEWER = 0.5  # of the old rows
_SAMPLE_SEED = 0
# As in training: large inputs are held out in smaller numbers, to keep the bundle small.
_MAX_HOLDOUT_VALUES = 2**24
_MIN_CAPACITY = 200


def front_to_store(evaluator: Evaluator, task: Task, phi: PhiValue) -> Sweep:
    rays = spread_rays(DEFAULT_RAYS, len(task.objectives))
    return Sweep(rows=len(evaluator.rows), scores=evaluator.sweep(rays, phi))


def rows_to_store(rows: LabelledRows, network: Network) -> LabelledRows:
    """With only the tensors that the graph takes, in its order."""
    return replace(rows, inputs={name: rows.inputs[name] for name in network.feature_names})


def recalibrated(folder: Path, bundle: Bundle, table: Table) -> tuple[Bundle, Recalibration]:
    """The bundle with the table's rows held out, and what that changes. Nothing is written."""
    old = Predictor(folder, bundle=bundle)
    rows, warnings = _read_holdout(table, old)
    evaluator = Evaluator(old.network, old.scorer, rows)
    try:
        front = front_to_store(evaluator, old.task, old.manifest.phi.found)
    except UndefinedMetricError as fault:
        message = f"The rows of {table.source} leave an objective undefined. {fault}"
        raise InputError(message, code=fault.code) from None
    for each in notices.worse_than_chance(old.task, front.scores, old.manifest.front.scores):
        raise InputError(each["message"].replace("these rows", table.source, 1))
    # Policies are resolved on the very bytes that a server would load.
    baseline = old.observer.baseline("recalibration", rows.inputs)
    following = {"front": front, "baseline": baseline, "background": old.background or None}
    stored = rows_to_store(rows, old.network)
    new = Predictor(folder, bundle=with_holdout(bundle, stored, **following))
    warnings += unscored_rows(old.task.targets, rows.labels)
    warnings += _about_front(front, old)

    policies = {}
    for name in bundle.manifest.policies:
        policies[name], own = _policy_change(name, old, new, evaluator)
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


def _read_holdout(table: Table, predictor: Predictor) -> EncodedRows:
    """The rows are chosen by their labels alone, so no image is decoded only to be dropped."""
    if predictor.encoder.has_tensor_labels:
        raise InputError(
            f"{predictor.name} takes tensors, which {table.source} cannot hold as a table. "
            "Train it again with the new rows as its test set."
        )
    kept = _labelled_rows(table, predictor.task)
    warnings = []
    if len(kept) < len(table):
        lack = "no label or no weight" if predictor.task.weight_column else "no label"
        message = f"{len(table) - len(kept):,} of {len(table):,} rows have {lack}, and are dropped."
        warnings.append(Notice(code="unlabelled_rows", message=message))
    capacity = _capacity(predictor)
    if len(kept) > capacity:
        message = (
            f"This model holds out at most {capacity:,} rows, so that many of the {len(kept):,} "
            "labelled rows are sampled, with a fixed seed."
        )
        warnings.append(Notice(code="sampled_rows", message=message))
        kept = np.sort(np.random.default_rng(_SAMPLE_SEED).choice(kept, capacity, replace=False))
    rows, assumptions = read_labelled(table.take(kept), predictor.encoder, predictor.task)
    return EncodedRows(rows, warnings + [_renumbered(each, kept) for each in assumptions])


def _labelled_rows(table: Table, task: Task) -> Array:
    """The positions of the rows that count in some target's scores."""
    labels, _ = task.read_labels(table)
    has_label = np.any([labels.is_known(target) for target in task.targets], axis=0)
    positions = np.flatnonzero(has_label & (labels.weights > 0))
    if len(positions) < _MIN_ROWS:
        count = f"{len(positions)} labelled row{'' if len(positions) == 1 else 's'}"
        raise InputError(
            f"{table.source} has {count}, too few to choose a ray on. Give at least {_MIN_ROWS}.",
            code="too_few_rows",
        )
    return positions


def _capacity(predictor: Predictor) -> int:
    """The most rows that training would hold out."""
    if predictor.encoder.row_cost == 1:
        return MAX_HOLDOUT_ROWS
    values_per_row = sum(tensor.size for tensor in predictor.sample().tensors.values())
    return min(MAX_HOLDOUT_ROWS, max(_MIN_CAPACITY, _MAX_HOLDOUT_VALUES // values_per_row))


def _renumbered(warning: Notice, kept: Array) -> Notice:
    """With its `rows` counted among all of the table's, and not among those that were kept."""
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
    name: str, old: Predictor, new: Predictor, on_new_rows: Evaluator
) -> tuple[PolicyChange, list[Notice]]:
    """With the warnings about its new ray."""
    bounds = old.manifest.policies[name]
    change = PolicyChange(bounds=bounds.stated(), old=None, new=None)
    with suppress(InputError):  # retraining keeps even a policy that it cannot meet
        (before,) = on_new_rows.sweep([_select(old, name).ray], old.manifest.phi.found)
        change["old"] = _policy_ray(before, old.bounds({"policy": name}))
    try:
        after = _select(new, name)
    except InputError as fault:
        error = {"code": fault.code, "message": str(fault), **fault.details}
        change["error"] = cast(UnmetPolicy, error)
        message = f"The policy {name} cannot be met on the new rows. {fault}"
        return change, [Notice(code="policy_not_met", message=message)]
    change["new"] = _policy_ray(after, new.bounds({"policy": name}))
    return change, notices.constant_predictor(after)


def _select(predictor: Predictor, policy: str) -> RayScores:
    bounds = predictor.bounds({"policy": policy}) or Bounds()
    return predictor.selector.select(bounds, predictor.manifest.phi.found)


def _policy_ray(scores: RayScores, bounds: Bounds | None) -> PolicyRay:
    is_within = not notices.broken_limits(bounds, scores)
    return PolicyRay(ray=scores.ray, metrics=scores.metrics, within_bounds=is_within)


def _calibration(predictor: Predictor) -> Calibration:
    task = predictor.task
    front = predictor.manifest.front
    corner = task.signs(task.axes) * _reference(predictor)
    volume = hypervolume(task.costs(front.scores), corner.tolist())
    return Calibration(version=predictor.version, rows=front.rows, hypervolume=volume.value)


def _reference(predictor: Predictor) -> list[float]:
    return [predictor.manifest.reference[axis] for axis in predictor.task.axes]
