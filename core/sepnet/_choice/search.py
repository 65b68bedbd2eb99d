"""The best of a set of scored rays, and a closer look around it."""

from collections.abc import Callable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import permutations

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._choice.bounds import Bounds
from sepnet._errors import InputError
from sepnet._pareto.front import RayScores, format_numbers, rays_of, values_of
from sepnet._pareto.hypervolume import dominated

Score = Callable[[Floats], list[RayScores]]

_FINER = 16  # the first step of a closer look over its last
_GROWTH = 2  # at most, in the number of rays scored
_GRAIN = 10_000  # so that a chosen ray can be typed


def search(
    scores: Sequence[RayScores], bounds: Bounds, axes: Sequence[str], score: Score | None
) -> RayScores:
    """The best ray within the bounds. With `score`, it need not be among `scores`."""
    scores = _refine([*scores], bounds, axes, score) if score else scores
    reached = _reached(scores, bounds)
    short = shortfall(reached, bounds)
    index = best(scores, bounds, axes, short)
    if short[index]:
        message = f"No ray has {requirement(bounds)}. The nearest has"
        raise unmet(message, "bounds_not_met", bounds, scores[index], reached[index])
    return scores[index]


def best(scores: Sequence[RayScores], bounds: Bounds, axes: Sequence[str], short: Array) -> int:
    """The nearest to the limits; of those, the non-dominated; of those, the best on the goal.

    Without a goal the best is the knee: the lowest sum of the objectives, each scaled to run from
    0 to 1 along the front. Ties go to the lowest such sum too. A ray without a value for the goal
    comes after all that have one and are as near to the limits.
    """
    values = values_of(scores, axes)
    beaten = dominated(values)
    spans = np.ptp(values[~beaten], axis=0)
    total = ((values - values.min(axis=0)) / np.where(spans > 0, spans, 1)).sum(axis=1)
    name, sign = (bounds.maximize, -1) if bounds.maximize else (bounds.minimize, 1)
    goal = sign * values_of(scores, [name])[:, 0] if name else total
    return int(np.lexsort((total, goal, beaten, np.isnan(goal), short))[0])


def shortfall(reached: Floats, bounds: Bounds) -> Floats:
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


def requirement(bounds: Bounds) -> str:
    return " and ".join(map(str, bounds.limits))


def unmet(message: str, code: str, bounds: Bounds, at: RayScores, reached: Floats) -> InputError:
    """The values are rounded outwards, so that each can be typed back as a bound."""
    nearest = {}
    for limit, value in zip(bounds.limits, reached.tolist(), strict=True):
        rounding = ROUND_CEILING if limit.sign > 0 else ROUND_FLOOR
        if limit.metric not in nearest or limit.excess(value) > 0:
            nearest[limit.metric] = float(Context(4, rounding).create_decimal(repr(value)))
    values = " and ".join(f"{name} {value:g}" for name, value in nearest.items())
    return InputError(
        f"{message} {values}, at ray {format_numbers(at.ray)}.",
        code=code,
        nearest=nearest,
        ray=[*at.ray],
    )


def nearest_ray(scores: Sequence[RayScores], ray: Sequence[float]) -> RayScores:
    return scores[int(np.linalg.norm(rays_of(scores) - ray, axis=1).argmin())]


def _reached(scores: Sequence[RayScores], bounds: Bounds) -> Floats:
    return values_of(scores, [limit.metric for limit in bounds.limits])


def _refine(
    scores: list[RayScores], bounds: Bounds, axes: Sequence[str], score: Score
) -> list[RayScores]:
    """A pattern search from the best ray, whose step halves whenever it finds no better one."""
    # Half the distance between neighbours, were the rays a lattice.
    step = 0.5 / len(scores) ** (1 / (len(axes) - 1))
    finest, most, centre = step / _FINER, _GROWTH * len(scores), None
    while len(scores) < most:
        index = best(scores, bounds, axes, shortfall(_reached(scores, bounds), bounds))
        step, centre = step / 2 if index == centre else step, index
        if step < finest:
            break
        scores += score(_around(np.array(scores[centre].ray), step))
    return scores


def _around(ray: Floats, step: float) -> Floats:
    """The rays with a step of weight passed from one objective to another."""
    units = np.eye(len(ray))
    pairs = permutations(range(len(ray)), 2)
    moves = [min(step, ray[giver]) * (units[to] - units[giver]) for giver, to in pairs]
    ends = (_GRAIN * (ray + moves).cumsum(axis=1)).round()
    return np.asarray(np.diff(np.unique(ends, axis=0), axis=1, prepend=0) / _GRAIN)
