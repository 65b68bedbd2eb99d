"""The documents about scored rays: a front, and a selection."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sepnet._choice import notices
from sepnet._choice.bounds import Bounds, check_confidence
from sepnet._choice.search import nearest_ray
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
from sepnet._task.coverage import unscored_rows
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
    task = engine.task
    stored = engine.chooser.stored
    names = _parse_axes(axes, task)
    spread = spread_rays(rays, len(task.axes))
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
    chosen = []
    if asked:
        chosen = evaluator.sweep([asked], phi) if evaluator else [nearest_ray(scores, asked)]

    signs = task.signs(names)
    values, chosen_values = np.split(values_of([*scores, *chosen], names), [len(scores)])
    is_defined = np.isnan(values).sum(axis=1) == 0
    minimised = values[is_defined] * signs
    volume = hypervolume(minimised, (bound * signs).tolist())
    beaten = ~is_defined
    beaten[is_defined] = dominated(minimised)
    front: Front = {
        **head,  # type: ignore[typeddict-item]
        "maximized": [name for name in names if task.metrics[name].sign < 0],
        "reference": bound,
        "hypervolume": volume.value,
        "estimated": volume.estimated,
        "dial": measure_dial(rays_of(scores), values_of(scores, task.axes), beaten),
        "points": [
            s.point(names, bool(b), confidence) for s, b in zip(scores, beaten, strict=True)
        ],
    }
    front["warnings"] += warnings + _about_rows(scores[0], head["rows"], confidence)
    front["warnings"] += notices.undefined_axes(scores, names)
    front["warnings"] += beyond_reference(values, bound, signs)
    if confidence and evaluator:
        front["confidence"] = confidence
    for own, point in zip(chosen, chosen_values * signs, strict=True):
        is_beaten = np.isnan(point).any() or dominating(minimised, point).any()
        front["chosen"] = own.point(names, bool(is_beaten), confidence)
        front["warnings"] += notices.broken_limits(engine.bounds({"policy": policy}), own)
        front["warnings"] += notices.constant_predictor(own)
    return front


def compute_selection(engine: Engine, bounds: Bounds, phi: PhiValue) -> Selection:
    scores = engine.chooser.select(bounds, phi)
    axes = engine.task.axes
    beaten = bool(engine.chooser.dominating(scores, phi))
    head = _scored(engine, engine.holdout, phi, axes, as_stored=not bounds.confidence)
    head["warnings"] += _about_rows(scores, head["rows"], bounds.confidence)
    head["warnings"] += engine.chooser.warnings(bounds, phi)
    return {**head, **scores.point(axes, beaten, bounds.confidence), "bounds": bounds.stated()}


def _about_rows(scores: RayScores, rows: int, confidence: float | None) -> list[Notice]:
    """The warnings that are the same at every ray."""
    withheld = notices.withheld_limits(scores) if confidence else []
    return notices.ungrouped_rows(scores, rows) + withheld


def _scored(
    engine: Engine, on: Evaluator | None, phi: PhiValue, axes: Sequence[str], *, as_stored: bool
) -> Scored:
    """`as_stored` says that the stored front holds all that was asked for, phi aside."""
    found = engine.manifest.phi.found
    warnings = unscored_rows(engine.task, on.rows.labels) if on else []
    if on is None and not (as_stored and phi == found):
        warnings.append({"code": "stored_front", "message": _STORED_FRONT})
    return {
        **engine.answer(phi if on else found),
        "axes": [*axes],
        "source": "computed" if on else "stored",
        "rows": len(on.rows) if on else engine.manifest.front.rows,
        "warnings": warnings,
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
