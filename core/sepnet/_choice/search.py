"""Searching scored rays for the best one within bounds, with or without a confidence."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import filterfalse, permutations

import numpy as np

from .._arrays import Array, Floats
from .._bundle import TrainingScores
from .._pareto import RayScores, dominated, rays_of, values_of
from .._task import Bounds, Task
from .certification import certified, holds, require_limits
from .mixtures import mixtures_near_best, rounded
from .plan import plan_tests
from .refusal import Attempt, refusal

ScoreRays = Callable[[Floats], list[RayScores]]
_FINER = 16  # `_refine` stops when its step is this many times smaller than at first,
_GROWTH = 2  # or when the number of scored rays has grown by this factor
_MIXING_ROUNDS = 20


def search(
    scores: Sequence[RayScores], bounds: Bounds, task: Task, score: ScoreRays | None
) -> RayScores:
    """The best ray whose estimates are within the bounds. With `score`, it may be a new one."""
    refined = _refine([*scores], bounds, task, score) if score else scores
    short = _distances(refined, bounds, task)
    index = _best(refined, bounds, task, short)
    if short[index]:

        def meeting(asked: Bounds) -> Iterator[RayScores]:
            return (each for each in scores if holds(each, asked.limits, risk=None))

        raise refusal(Attempt(bounds, scores, meeting, partial(is_constant, bounds, task)), task)
    return refined[index]


def search_with_confidence(
    bounds: Bounds,
    task: Task,
    lattice: Floats,
    score: ScoreRays,
    rows: int,
    training: TrainingScores | None = None,
    known: Sequence[RayScores] = (),
    draws: int = 0,
) -> RayScores:
    """The best ray whose bounds hold on the population, though many were tried on one sample.

    The rays in `known` were shown to meet the bounds before. A refusal gives the number of
    `rows`, and of the independent `draws` that they are.
    """
    assert bounds.confidence is not None
    risk = 1 - bounds.confidence
    rays, shares = plan_tests(bounds, task, lattice, training)
    scores = score(rays)
    _reached(scores, bounds)  # refuses what no ray defines
    if not known:
        require_limits(scores, bounds.limits)
    is_trivial = partial(is_constant, bounds, task)
    passed = [*known, *certified(scores, bounds.limits, risk * shares)]
    if usable := [*filterfalse(is_trivial, passed)]:
        candidates = [*known, *scores]
        is_usable = np.isin([*map(id, candidates)], [*map(id, usable)])
        return candidates[_best(candidates, bounds, task, ~is_usable)]

    def meeting(asked: Bounds) -> Iterator[RayScores]:
        rays, shares = plan_tests(asked, task, lattice, training)
        return certified(score(rays), asked.limits, risk * shares)

    own_risk = risk * float(shares.max())
    raise refusal(Attempt(bounds, scores, meeting, is_trivial, own_risk, rows, draws), task)


def is_constant(bounds: Bounds, task: Task, scores: RayScores) -> bool:
    """One answer for every row meets any bound on a gap, and is nobody's idea of a model."""
    bounded = {task.metrics[each.metric].target for each in bounds.limits}
    return not (bounds.allows_constant or bounded.isdisjoint(scores.constant))


def _distances(scores: Sequence[RayScores], bounds: Bounds, task: Task) -> Floats:
    """How far each ray is from meeting the bounds."""
    is_trivial = [is_constant(bounds, task, each) for each in scores]
    return np.where(is_trivial, np.inf, _shortfall(_reached(scores, bounds), bounds))


def _best(scores: Sequence[RayScores], bounds: Bounds, task: Task, short: Array) -> int:
    """The nearest to the limits; of those, the non-dominated; of those, the best on the goal.

    Without a goal the best is the knee: the lowest sum of the objectives, each scaled to run from
    0 to 1 along the front. Ties go to the lowest such sum too. A ray without a value for the goal
    comes after all that have one and are as near to the limits.
    """
    scores = [each.as_expected() for each in scores]
    values = task.minimised(scores)
    beaten = dominated(values)
    spans = np.ptp(values[~beaten], axis=0)
    total = ((values - values.min(axis=0)) / np.where(spans > 0, spans, 1)).sum(axis=1)
    name, sign = (bounds.maximize, -1) if bounds.maximize else (bounds.minimize, 1)
    goal = sign * values_of(scores, [name])[:, 0] if name else total
    return int(np.lexsort((total, goal, beaten, np.isnan(goal), short))[0])


def _shortfall(reached: Floats, bounds: Bounds) -> Floats:
    """How far each row of `[rays, limits]` is from the limits, in units of each metric's range.

    An undefined value meets no limit, and is farther from it than any other.
    """
    signs = [limit.sign for limit in bounds.limits]
    lowest = np.nanmin(reached, axis=0)
    highest = np.nanmax(reached, axis=0)
    spans = np.where(highest > lowest, highest - lowest, 1)
    # No limit is too far away to tell the nearer of two rays by.
    near = np.clip([limit.value for limit in bounds.limits], lowest - spans, highest + spans)
    distances = ((reached - near) * signs / spans).clip(min=0).sum(axis=1)
    return np.where(np.isnan(distances), np.inf, distances)


def nearest_ray(scores: Sequence[RayScores], ray: Sequence[float]) -> RayScores:
    return scores[int(np.linalg.norm(rays_of(scores) - ray, axis=1).argmin())]


def _reached(scores: Sequence[RayScores], bounds: Bounds) -> Floats:
    return values_of(scores, [limit.metric for limit in bounds.limits])


def with_mixtures(
    scores: list[RayScores], bounds: Bounds, task: Task, score: ScoreRays
) -> list[RayScores]:
    """These scores, and then again and again those of the mixture that promises most.

    Where two bounds meet, no step of `_refine` stays within both.
    """
    name = bounds.maximize or bounds.minimize or task.axes[0]
    limits, signs = np.transpose([(each.value, each.sign) for each in bounds.limits])
    for _ in range(_MIXING_ROUNDS):
        goal = values_of(scores, [name])[:, 0] * (-1 if bounds.maximize else 1)
        anchors, shares = mixtures_near_best(
            rays_of(scores), (_reached(scores, bounds) - limits) * signs, goal
        )
        if len(anchors) < 2 or shares[0].max() == 1:
            break
        scores += score(rounded(shares[:1] @ rays_of(scores)[anchors]))
    return scores


def _refine(
    scores: list[RayScores], bounds: Bounds, task: Task, score: ScoreRays
) -> list[RayScores]:
    """A pattern search from the best ray, whose step halves whenever it finds no better one."""
    # Half the distance between neighbours, were the rays a lattice.
    step = 0.5 / len(scores) ** (1 / (len(task.axes) - 1))
    finest = step / _FINER
    most = _GROWTH * len(scores)
    centre = None
    while len(scores) < most:
        index = _best(scores, bounds, task, _distances(scores, bounds, task))
        step = step / 2 if index == centre else step
        centre = index
        if step < finest:
            break
        scores += score(_around(np.array(scores[centre].ray), step))
    return scores


def _around(ray: Floats, step: float) -> Floats:
    """The rays with a step of weight passed from one objective to another."""
    units = np.eye(len(ray))
    pairs = permutations(range(len(ray)), 2)
    moves = [min(step, ray[giver]) * (units[to] - units[giver]) for giver, to in pairs]
    return np.unique(rounded(ray + moves), axis=0)
