"""Choosing a ray whose bounds hold on the population, though many rays were tried on one sample.

This is Learn-then-Test (Angelopoulos et al.) with Wiens's fallback procedure. Rays are tested in
an order fixed beforehand. Each has a share of the risk, and one that passes hands all it had to
the next. The chance that any ray passes wrongly is then at most the risk, so any may be chosen.
"""

import math
from collections.abc import Sequence

import numpy as np

from sepnet._arrays import Floats
from sepnet._choice.bounds import Bounds, Limit, owner
from sepnet._choice.search import Score, best, requirement, search, shortfall, unmet
from sepnet._errors import InputError
from sepnet._pareto.front import RayScores, values_of
from sepnet._task.task import Task

_PATH_STEPS = 100
_FIRST_SHARE = 0.9


def search_with_confidence(
    bounds: Bounds, task: Task, lattice: Floats, score: Score, rows: int
) -> RayScores:
    assert bounds.confidence is not None
    rays, shares = _plan(bounds, task, lattice)
    scores, own_risks = score(rays), (1 - bounds.confidence) * shares
    values_of(scores, [limit.metric for limit in bounds.limits])  # refuses what no ray defines

    passed, inherited = [], 0.0
    for each, own in zip(scores, own_risks.tolist(), strict=True):
        worst = zip(_worst_cases(each, bounds, own + inherited), bounds.limits, strict=True)
        passed.append(all(limit.excess(value) <= 0 for value, limit in worst))
        inherited = own + inherited if passed[-1] else 0.0
    if any(passed):
        return scores[best(scores, bounds, task.axes, ~np.array(passed))]

    shown = np.array([_worst_cases(s, bounds, r) for s, r in zip(scores, own_risks, strict=True)])
    index = int(shortfall(shown, bounds).argmin())
    wanted = f"{requirement(bounds)} with confidence {bounds.confidence:g}"
    try:
        search(scores, bounds, task.axes, score=None)
        cause, code = f"{rows:,} held-out rows are too few to show {wanted}", "too_few_rows"
    except InputError:
        cause, code = f"No ray has {wanted}", "bounds_not_met"
    raise unmet(
        f"{cause}. The nearest that can be shown is", code, bounds, scores[index], shown[index]
    )


def _plan(bounds: Bounds, task: Task, lattice: Floats) -> tuple[Floats, Floats]:
    """The rays in the order of testing, and each one's share of the risk.

    When the limits all favour one objective, the path starts at its corner, which is likeliest to
    pass, and runs to the goal's. Then the search costs almost nothing in confidence.
    """
    favoured = {
        owner(task, limit.metric) if limit.sign == task.metrics[limit.metric].sign else None
        for limit in bounds.limits
    }
    start = favoured.pop()
    if favoured or start is None:
        return lattice, np.full(len(lattice), 1 / len(lattice))
    end = owner(task, bounds.minimize or bounds.maximize or task.axes[0])
    end = int(start == 0) if end in (None, start) else end
    steps = np.arange(_PATH_STEPS + 1)
    rays = np.zeros((len(steps), len(task.axes)))
    rays[:, start], rays[:, end] = steps[::-1] / _PATH_STEPS, steps / _PATH_STEPS
    return rays, np.where(steps == 0, _FIRST_SHARE, (1 - _FIRST_SHARE) / _PATH_STEPS)


def _worst_cases(scores: RayScores, bounds: Bounds, risk: float) -> Sequence[float]:
    """For each limit, the confidence limit on its side. All must hold, so each gets the risk."""
    return [_worst_case(scores, limit, risk) for limit in bounds.limits]


def _worst_case(scores: RayScores, limit: Limit, risk: float) -> float:
    """NaN, which meets no limit, where the ray leaves the metric undefined."""
    name = limit.metric
    if name not in scores.metrics:
        return math.nan
    if name not in scores.limits:
        raise InputError(
            f"{scores.why_no_limits(name)} Bound it without a confidence.",
            code="too_few_rows" if name in scores.reasons else "invalid_bounds",
        )
    return scores.limits[name](risk)[limit.sign > 0]
