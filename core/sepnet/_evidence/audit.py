"""The evidence on one trade-off, as one document for those who must sign for it."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from .._bundle import FINGERPRINTS
from .._choice import Evaluator, notices
from .._documents import Audit, Comparison, Impact, Notice, Point
from .._errors import InputError
from .._pareto import PhiValue, RayLike, RayScores, are_level, format_numbers
from .._runtime import Predictor
from .._task import (
    DEFAULT_CONFIDENCE,
    Bounds,
    BoundsArguments,
    Task,
    UndefinedMetricError,
    check_confidence,
    familiar_axes,
    joined,
    label,
    labels,
    titles,
    units,
)
from . import sentences
from .account import account_of, rung_shares
from .alternatives import alternatives_to, is_clearly_beaten, passed_over
from .fronts import compute_front, live_steps
from .impact import impacts_of
from .prices import Rival, Scoring, as_query, prices_of, rival_of
from .verdicts import verdicts

_ABOUT_THE_PLOT = ("beyond_reference",)
_NOT_NEW = "Many of these rows are those that settings are chosen on, so they are no new check."
_ALWAYS = (
    "The figures describe these rows, and hold for new cases only while those are like them. "
    "Watch for drift, and check the bounds again on new labels.",
    "Rows are taken to be independent unless they are alike or share an entity, and their labels "
    "true. Labels that were themselves unfair, or rows of accepted cases only, bias every figure.",
    "Each interval holds on its own, and not for all the figures at once.",
    "This is a record of measurements. It does not establish compliance with any law or policy.",
)


def about_data(data: object) -> dict[str, str]:
    """The name of some rows, and the checksum of a file's. A pipe has been read to its end."""
    if not isinstance(data, str | os.PathLike):
        return {"name": "the rows given"}
    if not (path := Path(data)).is_file():
        return {"name": path.name}
    with path.open("rb") as stream:
        return {"name": path.name, "sha256": hashlib.file_digest(stream, "sha256").hexdigest()}


def compute_audit(
    predictor: Predictor,
    phi: PhiValue,
    evaluator: Evaluator | None,
    data: dict[str, str],
    ray: RayLike,
    arguments: BoundsArguments,
    rays: int,
    axes: str | Sequence[str] | None,
) -> Audit:
    """`data` says which rows the evaluator has, unless they are the held-out ones."""
    task = predictor.task
    bounds, weights, confidence = _asked(predictor, phi, ray, arguments)

    def score(weights: Sequence[float]) -> RayScores:
        if evaluator is None:
            return predictor.selector.score(tuple(weights), phi, bounds.menu)
        return evaluator.sweep([weights], phi, bounds.menu)[0]

    def point_at(weights: Sequence[float]) -> Point:
        return score(weights).point(familiar, False, confidence)

    def is_chance(name: str, other: Point) -> bool:
        pair = other["ray"], weights
        return evaluator is not None and evaluator.is_chance(name, pair, phi, bounds.menu)

    traded = familiar_axes(task)
    front = compute_front(
        predictor, phi, rays, evaluator, axes or traded, None, confidence, weights
    )
    scores = score(weights)
    if bounds.explore:  # which the front knows nothing of
        front["chosen"] = scores.point(front["axes"], False, confidence)
    familiar = [name for name in traded if name not in scores.unlabelled]
    is_beaten = familiar == traded and is_clearly_beaten(task, familiar, scores, front)
    chosen = scores.point(familiar, is_beaten and not bounds.explore, confidence)
    if evaluator:
        chosen["groups"] = evaluator.detailed_groups(scores, phi, (1 - confidence) / 2)
    bounded = [each.metric for each in bounds.limits if each.metric in scores.metrics]
    shown = [*dict.fromkeys([*familiar, *bounded])]
    rival = rival_of(predictor, bounds, weights, phi)
    compared = point_at(rival.ray)
    impacts = [*impacts_of(predictor, evaluator, phi, compared, chosen)]
    alternatives = alternatives_to(front, chosen, bounds, shown)
    steps = live_steps(predictor, bounds, phi, traded) if bounds.is_live else []
    rungs = rung_shares(predictor, evaluator, weights, phi)
    is_given = evaluator is not predictor.holdout
    warnings = [each for each in front["warnings"] if each["code"] not in _ABOUT_THE_PLOT]
    if is_given and evaluator and evaluator.has_held_out_rows:
        warnings.append(Notice(code="held_out_rows", message=_NOT_NEW))
    scored_phi = evaluator.phi_for(phi) if evaluator else predictor.manifest.phi.found
    audit = Audit(
        **predictor.answer(scored_phi),  # type: ignore[typeddict-item]
        axes=familiar,
        source=front["source"],
        rows=front["rows"],
        positive=front["positive"],
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        data=data if is_given else {"name": "the held-out rows"},
        training=predictor.manifest.training.model_dump(
            include={"seed", "data_sha256", "libraries"}
        ),
        policy=arguments.get("policy"),
        bounds=bounds.stated(),
        confidence=confidence,
        labels=labels(task),
        titles=titles(task),
        units=units(task),
        traded=what_is_traded(predictor),
        choice=_choice(task, bounds, by_hand=ray is not None)
        + passed_over(task, bounds, alternatives),
        inputs=[each.name for each in predictor.encoder.signature()],
        account=account_of(predictor, bounds, chosen, steps, rungs),
        gives=[*sentences.gives(task, shown, chosen)],
        chosen=chosen,
        comparison=_comparison(task, shown, rival, compared, chosen, impacts, is_chance),
        verdicts=verdicts(predictor, bounds, evaluator, phi) if bounds.limits else [],
        prices=prices_of(predictor, bounds, chosen, phi, Scoring(point_at, is_chance)),
        impacts=impacts,
        front=front,
        alternatives=alternatives,
        limits=[*_limits(predictor, chosen, is_given), *_ALWAYS],
        warnings=warnings + _about_point(chosen),
    )
    if task.options and evaluator:
        with suppress(UndefinedMetricError):  # the rows have no outcomes
            audit["gains"] = evaluator.gains(weights, phi, bounds.menu, (1 - confidence) / 2)
    if steps:
        audit["steps"] = steps
    if rungs:
        audit["rungs"] = rungs
    return audit


def _asked(
    predictor: Predictor, phi: PhiValue, ray: RayLike, arguments: BoundsArguments
) -> tuple[Bounds, list[float], float]:
    """The bounds, the ray and the confidence of the intervals."""
    confidence = check_confidence(arguments.get("confidence"))
    # Beside a ray, a confidence is only that of the intervals.
    bounds = predictor.bounds(arguments if ray is None else {**arguments, "confidence": None})
    if bounds and bounds.allow:
        raise InputError(
            "An audit is of all the options. Leave out `allow`.", code="invalid_bounds"
        )
    trade_off = predictor.resolve(phi, ray, bounds or (Bounds() if ray is None else None))
    bounds = bounds or Bounds()
    return bounds, trade_off.ray, bounds.confidence or confidence or DEFAULT_CONFIDENCE


def what_is_traded(predictor: Predictor) -> str:
    task = predictor.task
    corner = [predictor.manifest.reference[axis] for axis in task.axes]
    is_one_point = are_level(task.minimised(predictor.selector.stored.scores), corner).all()
    return sentences.traded(task, familiar_axes(task), bool(is_one_point))


def _about_point(chosen: Point) -> list[Notice]:
    found = notices.small_groups(chosen["groups"])
    if chosen["dominated"]:
        message = "Another setting does at least as well on all that is traded, on these rows."
        found.append(Notice(code="dominated", message=message))
    return found


def _choice(task: Task, bounds: Bounds, *, by_hand: bool) -> str:
    if by_hand:
        return "The setting was chosen by hand, and has no bounds to meet."
    if not bounds.goal:
        return "No setting was asked for, so this is the one that best balances what is traded."
    aim = f"a {'high' if bounds.maximize else 'low'} {label(task, bounds.goal)}"
    search = f"The setting comes from a search for {aim} on the held-out rows"
    whose = f"the bounds of the policy “{bounds.policy}”" if bounds.policy else "the bounds"
    if not bounds.limits:
        return f"{search}."
    if not bounds.confidence:
        return f"{search}, among the settings that meet {whose} there."
    sure = sentences.level(bounds.confidence)
    return f"{search}, among the settings that it could show to meet {whose} with {sure}."


def _comparison(
    task: Task,
    axes: Sequence[str],
    rival: Rival,
    other: Point,
    chosen: Point,
    impacts: Sequence[Impact],
    is_chance: Callable[[str, Point], bool],
) -> Comparison:
    levelled = {(each["target"], each["column"]) for each in impacts if each["levels_down"]}
    gaps = [n for n in axes if (task.metrics[n].target, task.metrics[n].grouping) in levelled]
    changes = sentences.changes(task, axes, other, chosen, gaps)
    for each in changes:
        if task.metrics[name := each["metric"]].kind.needs_label and is_chance(name, other):
            each["message"] += sentences.BY_CHANCE
    message = (
        f"Compared with {rival.name}:" if changes else f"This scores the same as {rival.name}."
    )
    # Without labels only the gains may show, as if they were free.
    if unmeasured := [f"the {label(task, n)}" for n in familiar_axes(task) if n not in axes]:
        lack = f"These rows lack the labels to show what becomes of {joined(unmeasured)}."
        message = f"{lack} {message}"
    return Comparison(
        about="fairness" if any(map(task.is_fairness, task.axes)) else "one objective",
        name=rival.name,
        bounds=as_query(rival.bounds) if rival.bounds else None,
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
        yield f"Only the groups of {columns} are compared."
        yield "A small gap between groups does not make each decision fair."
    elif not task.options:
        yield "The model was trained with no sensitive column, so no groups are compared."
    if task.options:
        yield "Outcomes are averages over the cases. A bound does not limit any single case."
    if task.weight_column:
        yield f"Rates are weighted by {task.weight_column}, and counts are not."
