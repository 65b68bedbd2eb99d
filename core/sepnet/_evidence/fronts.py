"""The documents about scored rays: a front, and a selection."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NoReturn, cast

import numpy as np

from .._arrays import Array, Floats
from .._choice import Evaluator, Lattice, nearest_ray, notices
from .._documents import Front, LiveStep, Notice, Scored, Selection
from .._errors import InputError, WrongTypeError, listing
from .._pareto import (
    PhiValue,
    RayLike,
    RayScores,
    Volume,
    dominated,
    dominating,
    hypervolume,
    measure_dial,
    parse_reference,
    rays_of,
    spread_rays,
    values_of,
)
from .._runtime import Predictor
from .._task import (
    DEFAULT_CONFIDENCE,
    MAX_OBJECTIVES,
    Bounds,
    ConfidenceLike,
    Menu,
    Task,
    UndefinedMetricError,
    check_confidence,
    default_reference,
    unscored_rows,
)
from .filtering import signs_of_filtering

_STORED_FRONT = (
    "The bundle has no held-out rows, so this comes from the front stored at export, with its own "
    "rays and phi and without intervals."
)


def compute_front(
    predictor: Predictor,
    phi: PhiValue,
    rays: int,
    evaluator: Evaluator | None,
    axes: str | Sequence[str] | None,
    reference: str | Sequence[float] | None,
    confidence: ConfidenceLike,
    ray: RayLike,
    policy: str | None = None,
    *,
    needs_axes: bool = True,
) -> Front:
    """The document of a front, on the evaluator's rows or else as it was stored.

    Rows without labels give what they can, unless it `needs_axes` and has no ray to score.
    """
    task = predictor.task
    stored = predictor.selector.stored
    names = _parse_axes(axes, task)
    if not isinstance(rays, int | float | np.number):
        raise WrongTypeError.of("`rays`", rays, "a number of rays. Give labelled rows as `data=`")
    spread = spread_rays(rays, len(task.axes))
    if reference is None:
        reference = [_reference(predictor, name) for name in names]
    corner = parse_reference(reference, names)
    confidence = check_confidence(confidence)
    bounds = predictor.bounds({"policy": policy})
    asked = None if ray is policy is None else predictor.resolve(phi, ray, bounds).ray

    menu = bounds.menu if bounds else Menu()
    warnings = [*evaluator.warnings] if evaluator else []
    scores = evaluator.sweep(spread, phi) if evaluator else stored.scores
    if evaluator and evaluator.lattice:
        scores = [*{tuple(each.ray): each for each in scores}.values()]
        warnings += _off_lattice(evaluator.lattice, [*spread, *filter(None, [asked])], phi)
    as_stored = rays == len(stored.scores) and not confidence and not asked
    head = _scored(predictor, evaluator, phi, names, as_stored=as_stored)
    chosen = []
    if asked:
        chosen = evaluator.sweep([asked], phi, menu) if evaluator else [nearest_ray(scores, asked)]

    signs = task.signs(names)
    lacks_labels = not {*names}.isdisjoint(scores[0].unlabelled)
    if lacks_labels and needs_axes and not asked:
        _refuse_without_labels(scores[0], names, warnings)
    front: Front = {
        **head,  # type: ignore[typeddict-item]
        "maximized": [name for name in names if task.metrics[name].kind.maximised],
        "reference": corner,
        "hypervolume": None,
        "estimated": False,
        "dial": None,
    }
    front["warnings"] += warnings + _about_rows(scores[0], head["rows"], confidence)
    front["warnings"] += notices.worse_than_chance(task, scores, stored.scores)
    # Without labels, nothing says that one point beats another.
    beaten = np.zeros(len(scores) + len(chosen), bool)
    if not lacks_labels:
        values = values_of([*scores, *chosen], names)
        beaten, volume = _measured(values * signs, len(scores), (corner * signs).tolist())
        front["hypervolume"], front["estimated"] = volume
        if {*task.axes}.isdisjoint(scores[0].unlabelled):
            front["dial"] = measure_dial(
                rays_of(scores), task.minimised(scores), beaten[: len(scores)]
            )
        front["warnings"] += notices.undefined_axes(scores, names)
        front["warnings"] += notices.beyond_reference(values[: len(scores)], corner, signs)
    points = [
        each.point(names, is_beaten, confidence)
        for each, is_beaten in zip([*scores, *chosen], beaten.tolist(), strict=True)
    ]
    front["points"] = points[: len(scores)]
    if task.options and evaluator:
        front["options"] = dict(_single_options(task, evaluator, phi))
    if confidence and evaluator:
        front["confidence"] = confidence
    for own in chosen:
        front["chosen"] = points[-1]
        front["warnings"] += notices.broken_limits(bounds, own)
        front["warnings"] += notices.constant_predictor(own)
    front["warnings"] += signs_of_filtering(predictor, evaluator, phi, [c.ray for c in chosen])
    return front


def _off_lattice(lattice: Lattice, rays: Sequence[Sequence[float]], phi: PhiValue) -> list[Notice]:
    if phi == lattice.phi and np.allclose([lattice.nearest(tuple(ray)) for ray in rays], rays):
        return []
    message = (
        f"The bundle keeps its held-out rows' outputs at {len(lattice.rays)} rays and one phi, so "
        "the nearest of those are scored. For any other, give labelled rows, or train with "
        "--keep-inputs."
    )
    return [Notice(code="stored_rays", message=message)]


def _refuse_without_labels(
    scores: RayScores, axes: Sequence[str], warnings: Sequence[Notice]
) -> NoReturn:
    name = next(name for name in axes if name in scores.unlabelled)
    absent = [each["message"] for each in warnings if each["code"] == "no_labels"]
    raise InputError(
        f"These rows do not define {name}. {(absent or [scores.why_undefined(name)])[0]} Name a "
        f"policy or a ray to score, or axes among {listing(scores.metrics)}.",
        code="missing_column" if absent else "undefined_metric",
    )


def _measured(minimised: Floats, count: int, corner: Sequence[float]) -> tuple[Array, Volume]:
    """Which points the first `count` of them beat, and the volume that those dominate."""
    is_defined = np.isnan(minimised).sum(axis=1) == 0
    front = minimised[:count][is_defined[:count]]
    beaten = ~is_defined
    beaten[:count][is_defined[:count]] = dominated(front)
    for at in count + np.flatnonzero(is_defined[count:]):
        beaten[at] = dominating(front, minimised[at]).any()
    return beaten, hypervolume(front, corner)


def compute_selection(predictor: Predictor, bounds: Bounds, phi: PhiValue) -> Selection:
    scores = predictor.selector.select(bounds, phi)
    axes = predictor.task.axes
    beaten = bool(predictor.selector.dominating(scores, phi, bounds.menu))
    head = _scored(predictor, predictor.holdout, phi, axes, as_stored=not bounds.confidence)
    head["warnings"] += _about_rows(scores, head["rows"], bounds.confidence)
    head["warnings"] += notices.constant_predictor(scores)
    head["warnings"] += notices.nothing_saved(scores, predictor.task, head["rows"])
    point = scores.point(axes, beaten, bounds.confidence)
    selection = cast(Selection, {**head, **point, "bounds": bounds.stated()})
    if predictor.task.options and predictor.holdout:
        risk = (1 - (bounds.confidence or DEFAULT_CONFIDENCE)) / 2
        selection["gains"] = predictor.holdout.gains(scores.ray, phi, bounds.menu, risk)
    if bounds.is_live:
        selection["steps"] = live_steps(predictor, bounds, phi, axes)
    return selection


def live_steps(
    predictor: Predictor, bounds: Bounds, phi: PhiValue, axes: Sequence[str]
) -> list[LiveStep]:
    named = [*axes, *filter(None, [bounds.goal]), *bounds.max, *bounds.min]
    return [
        {"ray": ray, "metrics": {name: metrics[name] for name in named if name in metrics}}
        for ray, metrics in predictor.selector.steps(bounds, phi)
    ]


def _single_options(
    task: Task, evaluator: Evaluator, phi: PhiValue
) -> Iterator[tuple[str, dict[str, float]]]:
    for option in task.options:
        with suppress(UndefinedMetricError):  # the rows need not log an option that is never chosen
            (alone,) = evaluator.sweep([task.ray(None)], phi, Menu((option,)))
            yield option, {**alone.metrics}


def _reference(predictor: Predictor, name: str) -> float:
    """The stored one, or for a metric that is newer than the bundle, one from its own front."""
    manifest = predictor.manifest
    if name in manifest.reference:
        return manifest.reference[name]
    seen = (each.metrics for each in predictor.selector.front(manifest.phi.found))
    return default_reference(predictor.task, name, seen)


def _about_rows(scores: RayScores, rows: int, confidence: float | None) -> list[Notice]:
    """The warnings that are the same at every ray."""
    withheld = notices.withheld_limits(scores) if confidence else []
    return notices.ungrouped_rows(scores, rows) + withheld


def _scored(
    predictor: Predictor, on: Evaluator | None, phi: PhiValue, axes: Sequence[str], as_stored: bool
) -> Scored:
    """The fields that fronts and selections share.

    `as_stored` says that the stored front holds all that was asked for, phi aside.
    """
    found = predictor.manifest.phi.found
    warnings = unscored_rows(predictor.task.targets, on.rows.labels) if on else []
    if on is None and not (as_stored and phi == found):
        warnings.append({"code": "stored_front", "message": _STORED_FRONT})
    return {
        **predictor.answer(on.phi_for(phi) if on else found),
        "axes": [*axes],
        "source": "computed" if on else "stored",
        "rows": len(on.rows) if on else predictor.manifest.front.rows,
        "positive": {
            t.name: t.positive_class
            for t in predictor.task.targets
            if t.positive_class and t.has_labels
        },
        "warnings": warnings,
    }


def _parse_axes(axes: str | Sequence[str] | None, task: Task) -> list[str]:
    if axes is None:
        return task.axes
    names = [*map(task.metric_name, axes.split(",") if isinstance(axes, str) else axes)]
    if not 2 <= len(set(names)) == len(names) <= MAX_OBJECTIVES:
        raise InputError(
            f"The axes must be from 2 to {MAX_OBJECTIVES} different metrics, such as "
            f"{','.join(task.axes)}.",
            code="invalid_axes",
        )
    return names
