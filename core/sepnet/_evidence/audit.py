"""The evidence on one trade-off, as one document for those who must sign for it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from .._bundle import FINGERPRINTS
from .._choice import Evaluator, notices, search
from .._documents import Audit, Comparison, Front, Notice, Point
from .._errors import InputError
from .._pareto import PhiValue, RayLike, RayScores, are_level, format_numbers, values_of
from .._runtime import Predictor
from .._task import (
    DEFAULT_CONFIDENCE,
    DEFERRAL_RATE,
    Bounds,
    BoundsArguments,
    Menu,
    Task,
    check_confidence,
    familiar_axes,
    title,
    titles,
    units,
)
from . import sentences
from .fronts import compute_front
from .verdicts import verdicts

_CLEAR_LEAD = 0.05  # of a metric's range along the front
_ABOUT_THE_PLOT = ("beyond_reference",)
_ALWAYS = (
    "The figures describe these rows, and hold for new cases only while those are like them. "
    "Watch for drift, and check the bounds again on new labels.",
    "Rows are taken to be independent unless they are alike or share an entity, and their labels "
    "true. Labels that were themselves unfair, or rows of accepted cases only, bias every figure.",
    "Each interval holds on its own, and not for all the figures at once.",
    "This is a record of measurements. It does not establish compliance with any law or policy.",
)


def compute_audit(
    predictor: Predictor,
    phi: PhiValue,
    evaluator: Evaluator | None,
    data_name: str,
    ray: RayLike,
    arguments: BoundsArguments,
    rays: int,
    axes: str | Sequence[str] | None,
) -> Audit:
    task = predictor.task
    confidence = check_confidence(arguments.get("confidence"))
    # Beside a ray, a confidence is only that of the intervals.
    bounds = predictor.bounds(arguments if ray is None else {**arguments, "confidence": None})
    if bounds and bounds.allow:
        raise InputError(
            "An audit is of all the options. Leave out `allow`.", code="invalid_bounds"
        )
    trade_off = predictor.resolve(phi, ray, bounds or (Bounds() if ray is None else None))
    bounds = bounds or Bounds()
    confidence = bounds.confidence or confidence or DEFAULT_CONFIDENCE

    def score(weights: Sequence[float], menu: Menu = Menu()) -> RayScores:
        if evaluator is None:
            return predictor.selector.score(tuple(weights), phi, menu)
        return evaluator.sweep([weights], phi, menu)[0]

    traded = familiar_axes(task)
    shown = axes or traded
    front = compute_front(predictor, phi, rays, evaluator, shown, None, confidence, trade_off.ray)
    scores = score(trade_off.ray, bounds.menu)
    familiar = [name for name in traded if name not in scores.unlabelled]
    is_beaten = familiar == traded and _is_beaten(task, familiar, scores, front)
    chosen = scores.point(familiar, is_beaten, confidence)
    if evaluator:
        chosen["groups"] = evaluator.detailed_groups(scores, phi, (1 - confidence) / 2)
    other, only = _alternative(predictor, bounds, trade_off.ray, phi)
    point = score(other).point(familiar, False, confidence)
    is_given = evaluator is not predictor.holdout
    warnings = [each for each in front["warnings"] if each["code"] not in _ABOUT_THE_PLOT]
    training = predictor.manifest.training
    corner = [predictor.manifest.reference[axis] for axis in task.axes]
    is_one_point = are_level(task.minimised(predictor.selector.stored.scores), corner).all()
    return Audit(
        **predictor.answer(evaluator.phi_for(phi) if evaluator else predictor.manifest.phi.found),
        axes=familiar,
        source=front["source"],
        rows=front["rows"],
        positive=front["positive"],
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        data={"name": data_name if is_given else "the held-out rows"},
        training=training.model_dump(include={"seed", "data_sha256", "libraries"}),
        policy=arguments.get("policy"),
        bounds=bounds.stated(),
        confidence=confidence,
        titles=titles(task),
        units=units(task),
        traded=sentences.traded(task, traded, bool(is_one_point)),
        choice=_choice(task, arguments.get("policy"), bounds, ray is not None),
        gives=[*sentences.gives(task, familiar, chosen)],
        chosen=chosen,
        comparison=_comparison(task, familiar, only, point, chosen),
        verdicts=verdicts(predictor, bounds, evaluator, phi) if bounds.limits else [],
        front=front,
        limits=[*_limits(predictor, chosen, is_given), *_ALWAYS],
        warnings=warnings + _about_point(chosen),
    )


def _is_beaten(task: Task, axes: Sequence[str], scores: RayScores, front: Front) -> bool:
    """Whether the front clearly beats these scores. A neighbour often leads by a row or two."""
    signs = task.signs(axes)
    others = (
        np.array([[each["metrics"][name] for name in axes] for each in front["points"]]) * signs
    )
    lead = values_of([scores], axes) * signs - others
    is_clear = (lead > _CLEAR_LEAD * np.ptp(others, axis=0)).any(axis=1)
    return bool(((lead >= 0).all(axis=1) & is_clear).any())


def _about_point(chosen: Point) -> list[Notice]:
    found = notices.small_groups(chosen["groups"])
    if chosen["dominated"]:
        message = "Another setting does at least as well on all that is traded, on these rows."
        found.append(Notice(code="dominated", message=message))
    return found


def _choice(task: Task, policy: str | None, bounds: Bounds, by_hand: bool) -> str:
    if by_hand:
        return "The setting was chosen by hand, and has no bounds to meet."
    if not (goal := bounds.minimize or bounds.maximize):
        return "No setting was asked for, so this is the one that best balances what is traded."
    whose = f"the bounds of the policy “{policy}”" if policy else "the bounds"
    among = f", among those that meet {whose}" if bounds.limits else ""
    extreme = "highest" if bounds.maximize else "lowest"
    return f"On the held-out rows, this setting has the {extreme} {title(task, goal)}{among}."


def _alternative(
    predictor: Predictor, bounds: Bounds, ray: Sequence[float], phi: PhiValue
) -> tuple[list[float], str | None]:
    """A ray to compare with, and the one metric that it cares about. None if it ignores fairness.

    Without fairness to give up, it is the plain model: that of the first objective, or the one that
    defers nothing.
    """
    task = predictor.task

    def is_fair(name: str) -> bool:
        kind = task.metrics[name].kind
        return kind.by_group or kind.needs_groups

    fair = np.array([*map(is_fair, task.axes)])
    if not fair.any():
        kinds = [each.metric.kind for each in task.objectives]
        only = kinds.index(DEFERRAL_RATE) if DEFERRAL_RATE in kinds else 0
        return task.ray({task.names[only]: 1}), familiar_axes(task)[only]
    goal = bounds.minimize or bounds.maximize
    if goal and not is_fair(goal):
        kept = {
            side: {name: limit for name, limit in limits.items() if not is_fair(name)}
            for side, limits in (("max", bounds.max), ("min", bounds.min))
        }
        blind = [each for each in predictor.selector.front(phi) if not fair @ each.ray]
        with suppress(InputError):  # no such ray meets the other bounds
            return search(blind, bounds.model_copy(update=kept), task, score=None).ray, None
    weights = np.where(fair, 0, ray)
    return task.ray(weights if weights.any() else {task.names[0]: 1}), None


def _comparison(
    task: Task, axes: Sequence[str], only: str | None, other: Point, chosen: Point
) -> Comparison:
    changes = sentences.changes(task, axes, other, chosen)
    aim = f"caring only about the {title(task, only)}" if only else "ignoring fairness"
    message = f"Compared with {aim}:" if changes else f"This scores the same as {aim}."
    # Without labels only the gains may show, as if they were free.
    if unmeasured := [f"the {title(task, n)}" for n in familiar_axes(task) if n not in axes]:
        lack = f"These rows lack the labels to show what becomes of {' and '.join(unmeasured)}."
        message = f"{lack} {message}"
    return Comparison(
        about="one objective" if only else "fairness",
        message=message,
        point=other,
        changes=changes,
    )


def _limits(predictor: Predictor, chosen: Point, is_given: bool) -> Iterator[str]:
    task = predictor.task
    if is_given and FINGERPRINTS not in predictor.bundle.files:
        yield "If the model trained on any of these rows, they flatter it. This bundle cannot tell."
    if "intervals" not in chosen:
        yield (
            "The bundle holds no rows, so these figures are those stored for the nearest setting, "
            f"ray {format_numbers(chosen['ray'])}, and have no intervals."
        )
    if columns := ", ".join(each.name for each in task.groupings):
        yield (
            f"Only the groups of {columns} are compared. The model may infer a case's group from "
            "its other columns, and a small gap does not make each decision fair."
        )
    elif not task.options:
        yield "The model was trained with no sensitive column, so no groups are compared."
    if reviewed := next((target for target in task.targets if target.has_reviewer), None):
        yield (
            "Rates and gaps count a case that is passed to a person as decided by a reviewer who "
            f"{reviewed.about_reviewer()}. Another reviewer would give other figures."
        )
    elif any(target.can_defer for target in task.targets):
        yield (
            "What a person decides of the cases passed to them is not measured. Every figure but "
            "the error and the cost counts the model's own guess for those cases."
        )
    if task.options:
        yield "Outcomes are averages over the cases. A bound does not limit any single case."
    if task.weight_column:
        yield f"Rates are weighted by {task.weight_column}, and counts are not."
