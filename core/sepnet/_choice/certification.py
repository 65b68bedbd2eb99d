"""The one test of whether a bound holds. Selections, audits, checks and recalibrations use it."""

import math
from collections.abc import Iterable, Iterator, Sequence

from .._arrays import Floats
from .._errors import InputError
from .._pareto import RayScores
from .._task import Bound


def worst_case(scores: RayScores, bound: Bound, risk: float | None) -> float:
    """The confidence limit on the bound's side, or without a risk the estimate.

    NaN, which meets no bound, where these rows give none.
    """
    name = bound.metric
    if risk is None:
        return scores.metrics.get(name, math.nan)
    return scores.limits[name](risk)[bound.sign > 0] if name in scores.limits else math.nan


def holds(scores: RayScores, limits: Iterable[Bound], risk: float | None) -> bool:
    """All must hold, so each is tested at the whole risk. The estimates are the quicker to try."""
    risks = dict.fromkeys((None, risk))
    return all(each.excess(worst_case(scores, each, r)) <= 0 for r in risks for each in limits)


def certified(
    scores: Sequence[RayScores], limits: Sequence[Bound], risks: Floats
) -> Iterator[RayScores]:
    """The rays that pass, when they are tested in this order with these risks.

    This is Learn-then-Test (Angelopoulos et al.) with Wiens's fallback procedure: a ray that passes
    hands all its risk to the next. The chance that any passes wrongly is at most the sum of the
    risks, so any may be chosen.
    """
    inherited = 0.0
    for each, own in zip(scores, risks.tolist(), strict=True):
        risk = inherited + own
        inherited = risk if risk and holds(each, limits, risk) else 0.0
        if inherited:
            yield each


def require_limits(scores: Sequence[RayScores], limits: Iterable[Bound]) -> None:
    for name in (each.metric for each in limits):
        defined = [each for each in scores if name in each.metrics]
        if not any(name in each.limits for each in defined):
            raise InputError(
                f"{defined[0].why_no_limits(name)} With a confidence of none, only its estimate "
                "need meet the bound, which promises nothing of new rows.",
                code="too_few_rows" if name in defined[0].reasons else "invalid_bounds",
            )
