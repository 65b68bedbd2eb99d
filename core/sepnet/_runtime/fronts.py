"""The documents about scored rays: a front, and a selection."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sepnet._choice.bounds import Bounds, check_confidence
from sepnet._documents import Front, Notice, Scored, Selection
from sepnet._errors import InputError
from sepnet._pareto.dial import measure_dial
from sepnet._pareto.front import RayScores, beyond_reference, rays_of, values_of
from sepnet._pareto.hypervolume import dominated, dominating, hypervolume, parse_reference
from sepnet._pareto.phi import PhiValue
from sepnet._pareto.rays import RayLike, spread_rays
from sepnet._runtime.engine import Engine
from sepnet._runtime.evaluator import Evaluator
from sepnet._runtime.fresh_rows import read_labelled
from sepnet._task.task import MAX_OBJECTIVES, Task

_STORED_FRONT = (
    "The bundle has no held-out rows, so this comes from the front stored at export, with its own "
    "rays and phi and without intervals."
)


def compute_front(
    engine: Engine,
    phi: PhiValue,
    *,
    rays: int,
    data: Any,
    axes: str | Sequence[str] | None,
    reference: str | Sequence[float] | None,
    confidence: float | None,
    ray: RayLike,
    policy: str | None,
) -> Front:
    task, stored = engine.task, engine.manifest.front
    names, spread = _parse_axes(axes, task), spread_rays(rays, len(task.axes))
    default = [engine.manifest.reference[name] for name in names]
    bound = parse_reference(default if reference is None else reference, names)
    check_confidence(confidence)
    asked = None if ray is policy is None else engine.steer(ray, {"policy": policy}, phi)

    evaluator, warnings = engine.holdout, list[Notice]()
    if data is not None:
        rows, warnings = read_labelled(data, engine)
        evaluator = Evaluator(engine.network, engine.scorer, rows)
    scores = evaluator.sweep(spread, phi) if evaluator else stored.scores
    as_stored = rays == len(stored.scores) and not confidence and not asked
    head = _scored(engine, evaluator, phi, names, as_stored=as_stored)

    values, signs = values_of(scores, names), task.signs(names)
    volume = hypervolume(values * signs, (bound * signs).tolist())
    beaten = dominated(values * signs).tolist()
    front: Front = {
        **head,  # type: ignore[typeddict-item]
        "maximized": [name for name in names if task.metrics[name].sign < 0],
        "reference": bound,
        "hypervolume": volume.value,
        "estimated": volume.estimated,
        "dial": measure_dial(rays_of(scores), values_of(scores, task.axes)),
        "points": [s.point(names, b, confidence) for s, b in zip(scores, beaten, strict=True)],
    }
    front["warnings"] += warnings + beyond_reference(values, bound, signs)
    if confidence and evaluator:
        front["confidence"] = confidence
    if asked:
        own = (
            evaluator.sweep([asked], phi)[0] if evaluator else engine.chooser.score((*asked,), phi)
        )
        is_beaten = dominating(values * signs, values_of([own], names)[0] * signs).any()
        front["chosen"] = own.point(names, bool(is_beaten), confidence)
        front["warnings"] += _broken_limits(engine.bounds({"policy": policy}), own)
    return front


def compute_selection(engine: Engine, bounds: Bounds, phi: PhiValue) -> Selection:
    scores, axes = engine.chooser.select(bounds, phi), engine.task.axes
    beaten = bool(engine.chooser.dominating(scores, phi))
    return {
        **_scored(engine, engine.holdout, phi, axes, as_stored=not bounds.confidence),
        **scores.point(axes, beaten, bounds.confidence),
        "bounds": bounds.stated(),
    }


def _scored(
    engine: Engine, on: Evaluator | None, phi: PhiValue, axes: Sequence[str], *, as_stored: bool
) -> Scored:
    """`as_stored` says that the stored front holds all that was asked for, phi aside."""
    found = engine.manifest.phi.found
    differs = on is None and not (as_stored and phi == found)
    return {
        **engine.answer(phi if on else found),
        "axes": [*axes],
        "source": "computed" if on else "stored",
        "rows": len(on.rows) if on else engine.manifest.front.rows,
        "warnings": [{"code": "stored_front", "message": _STORED_FRONT}] if differs else [],
    }


def _parse_axes(axes: str | Sequence[str] | None, task: Task) -> list[str]:
    if axes is None:
        return task.axes
    names = [
        task.metric_name(name) for name in (axes.split(",") if isinstance(axes, str) else axes)
    ]
    if not 2 <= len(set(names)) == len(names) <= MAX_OBJECTIVES:
        raise InputError(
            f"The axes must be from 2 to {MAX_OBJECTIVES} different metrics, such as "
            f"{','.join(task.axes)}.",
            code="invalid_axes",
        )
    return names


def _broken_limits(bounds: Bounds | None, scores: RayScores) -> list[Notice]:
    return [
        {
            "code": "policy_not_met",
            "message": f"The policy asks for {limit}, and on these rows it is {value:.4g}.",
        }
        for limit in (bounds.limits if bounds else [])
        if limit.excess(value := scores.metrics.get(limit.metric, np.nan)) > 0
    ]
