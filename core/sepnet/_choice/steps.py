"""The rays among which a server moves a live policy."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Floats
from .._bundle import TrainingScores
from .._errors import InputError, listing
from .._pareto import RayScores, dominated, values_of
from .._task import CHANGED, COMPUTE, Bound, Bounds, Task, paced_limits
from .certification import certified, holds
from .plan import plan_tests
from .search import ScoreRays, is_constant

_LEVELS = (0.25, 0.5, 0.75, 1.5)
"""Multiples of a limit, near each of which the best rays are looked for."""


class Step(NamedTuple):
    """One ray of a live policy, with what it scores on the held-out rows."""

    ray: list[float]
    metrics: Mapping[str, float]


def steered_limits(bounds: Bounds, task: Task) -> list[Bound]:
    """The limits that a server tightens and eases: the paced ones, and compute for a latency."""
    limits = paced_limits(bounds, task)
    if bounds.latency_ms and task.trades_compute:
        limits.append(Bound(COMPUTE.name, 1, 1.0))
    return limits


def steps_of(
    bounds: Bounds,
    task: Task,
    front: Sequence[RayScores],
    lattice: Floats,
    score: ScoreRays | None,
    training: TrainingScores | None,
) -> list[Step]:
    """The rays that keep the bounds which are not paced, the best first.

    They pass one test together. So the bounds hold at all of them with the policy's confidence,
    and with that for any mixture of them that is chosen without regard to the row at hand.
    """
    steered = steered_limits(bounds, task)
    kept = bounds.with_limits([b for b in bounds.limits if b not in paced_limits(bounds, task)])
    scores = [*front]
    if score and bounds.limits:
        searches = _searches(bounds, kept, steered, task)
        rays, shares = zip(*(plan_tests(e, task, lattice, training) for e in searches), strict=True)
        tested = score(np.vstack(rays))
        scores += tested
        if kept.confidence and kept.limits:
            risks = (1 - kept.confidence) * _shared(shares, has_own=searches[0] == bounds)
            scores = [*certified(tested, kept.limits, risks)]
    goal = _goal(bounds, task)
    needed = {each.metric for each in (goal, *steered)}
    usable = [
        each
        for each in scores
        if needed <= each.metrics.keys()
        and holds(each, kept.limits, risk=None)
        and not is_constant(kept, task, each)
    ]
    if not usable:
        raise InputError(
            f"The bounds on {listing(each.metric for each in kept.limits)} leave the ray no room "
            "to move. Ease them, or save the policy without --pace and --latency-ms.",
            code="no_room",
        )
    return [Step(each.ray, each.metrics) for each in _best_first(usable, [goal, *steered])]


def _searches(bounds: Bounds, kept: Bounds, steered: Sequence[Bound], task: Task) -> list[Bounds]:
    """The selections whose rays are tested."""
    searches = []
    if kept.limits:
        for each in steered:
            goal = {"minimize": None, "maximize": None}
            direction = "minimize" if each.sign > 0 else "maximize"
            searches.append(kept.model_copy(update=goal | {direction: each.metric}))
    # Two objectives have one path, and a search for the least compute passes every level of it.
    if searches and (len(task.axes) == 2 or searches == [bounds]):
        return searches
    for limit in steered:
        others = [each for each in bounds.limits if each[:2] != limit[:2]]
        levels = (limit._replace(value=limit.value * each) for each in _LEVELS)
        searches += [bounds.with_limits([*others, each]) for each in levels]
    return [bounds, *searches]


def _shared(plans: Sequence[Floats], *, has_own: bool) -> Floats:
    """Several plans' shares of one risk.

    The policy's own plan leads, and gives up only what it keeps for its last resorts. So a ray that
    only just passes as the policy's selection passes as a step too.
    """
    own, *others = plans
    if not (has_own and others and np.ptp(own)):
        return np.hstack(plans) / len(plans)
    spare = np.where(own == own.min(), own, 0)
    return np.hstack([own - spare, *(each * spare.sum() / len(others) for each in others)])


def _goal(bounds: Bounds, task: Task) -> Bound:
    """What a server makes best where it has room. Under a latency, compute is no goal."""
    name = bounds.goal
    if bounds.latency_ms and task.trades_compute and name in (None, COMPUTE.name):
        return Bound(CHANGED.name, 1, 0)
    assert name is not None  # a paced policy has a limit, and so a goal
    return Bound(name, -1 if bounds.maximize else 1, 0)


def _best_first(scores: Sequence[RayScores], axes: Sequence[Bound]) -> list[RayScores]:
    """Those that no other beats on all the axes, in the order of the first axis."""
    values = values_of(scores, [each.metric for each in axes]) * [each.sign for each in axes]
    if axes[0].metric == CHANGED.name:
        # A cheaper ray may change no held-out label, and yet is not the full model.
        values[:, 0] += 1e-9 * np.array([each.ray[-1] for each in scores])
    _, distinct = np.unique(values, axis=0, return_index=True)
    return [scores[index] for index in distinct[~dominated(values[distinct])]]
