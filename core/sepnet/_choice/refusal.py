"""Why no ray meets some bounds, and what would succeed."""

import math
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np

from .._errors import InputError, listing, quote
from .._pareto import RayScores, format_numbers
from .._task import POOL, Bound, Bounds, Task
from .certification import holds, worst_case

_STEPS = 24
_DIGITS = 4
_FEW_ROWS = 100
_FAR_FEWER = 0.9
# More rows are no advice if it takes both this many, and this many times those that there are.
_HOPELESS_ROWS = 100_000
_HOPELESS_GROWTH = 25
_LEAST_RISK = 1e-9  # below any test's, so that every ray passes at the limits that it gives


class Attempt(NamedTuple):
    """A search that found no ray."""

    bounds: Bounds
    scores: Sequence[RayScores]
    meeting: Callable[[Bounds], Iterator[RayScores]]
    """The rays that the same search would pass for other limits on the same metrics."""
    is_constant: Callable[[RayScores], bool]
    risk: float | None = None
    """That of the likeliest ray's test, if the bounds have a confidence."""
    rows: int = 0
    draws: int = 0
    """How many independent draws the held-out rows are."""

    def found(self, limits: Mapping[int, float]) -> RayScores | None:
        """A ray that it would find with these limits, by their position, in place of its own."""
        sides: dict[int, dict[str, float]] = {1: {}, -1: {}}
        for position, (metric, sign, value) in enumerate(self.bounds.limits):
            sides[sign][metric] = limits.get(position, value)
        bounds = self.bounds.model_copy(update={"max": sides[1], "min": sides[-1]})
        return next(filterfalse(self.is_constant, self.meeting(bounds)), None)


def refusal(attempt: Attempt, task: Task) -> InputError:
    """Its `nearest` are limits that the search has been seen to meet."""
    bounds = attempt.bounds
    wanted = " and ".join(map(str, bounds.limits))
    if attempt.risk:
        wanted += f" with confidence {bounds.confidence:g}"
    usable = [*filterfalse(attempt.is_constant, attempt.scores)]
    eased = _eased(attempt, usable)
    details: dict[str, Any] = {}
    if constant := next(attempt.meeting(bounds), None):
        code = "bounds_not_met"
        sentences = [_only_constant(wanted, constant, task)]
        if 0 < attempt.rows < _FEW_ROWS:
            sentences.append(f"Or give more rows: only {attempt.rows} are held out.")
    else:
        code, sentences, details = _cause(attempt, task, usable, wanted, [*eased])
    if ray := attempt.found(eased):
        limits = [b._replace(value=eased.get(at, b.value)) for at, b in enumerate(bounds.limits)]
        at_fault = [limits[at] for at in eased]
        values = " and ".join(f"{each.metric} {each.value:g}" for each in at_fault)
        others = ", with the other bounds as they are" if len(eased) < len(limits) else ""
        lead = "The nearest that can be shown is" if attempt.risk else "The nearest has"
        sentences.append(f"{lead} {values}{others}, at ray {format_numbers(ray.ray)}.")
        details["nearest"] = {each.metric: each.value for each in (*limits, *at_fault)}
        details["at_fault"] = [each.metric for each in at_fault]
        details["ray"] = [*ray.ray]
    if 0 < attempt.draws < _FAR_FEWER * attempt.rows:
        sentences.append(_about_clusters(attempt, task))
    return InputError(" ".join(sentences), code=code, **details)


def _only_constant(wanted: str, constant: RayScores, task: Task) -> str:
    remedy = task.target(constant.constant[0]).remedy_for_rare_class
    return (
        f"Only a constant predictor has {wanted}: it gives every row the same "
        f"{listing(constant.constant)} (if one class is rare, train with {remedy})."
    )


def _about_clusters(attempt: Attempt, task: Task) -> str:
    count = (
        f"The {attempt.rows:,} held-out rows count as only {attempt.draws:,} independent draws, "
        "since many are alike or share an entity."
    )
    flags = "--independent-rows"
    if task.entity_column:
        flags = f"--categorical {shlex.quote(task.entity_column)} or {flags}"
    return f"{count} If the same ones will recur in new rows, train with {flags}."


def _cause(
    attempt: Attempt, task: Task, usable: Sequence[RayScores], wanted: str, at_fault: Sequence[int]
) -> tuple[str, list[str], dict[str, Any]]:
    """The error's code, its sentences and its details."""
    limits = attempt.bounds.limits
    within = [each for each in usable if holds(each, limits, risk=None)]
    if not (attempt.risk and usable):
        return "bounds_not_met", [f"No ray has {wanted}."], {}
    faulty = [limits[at] for at in at_fault] or limits
    # Even where no estimate meets a bound on a gap, a small group's noise may be why.
    growth, scores, bound = min(
        (
            max(((_growth(s, b, attempt.risk, bool(within)), s, b) for b in faulty), key=_first)
            for s in within or usable
        ),
        key=_first,
    )
    group = scores.scarcest.get(bound.metric)
    if not (within or (group and 1 < growth < math.inf)):
        return "bounds_not_met", [f"No ray has {wanted}."], {}

    rows = group.rows if group else attempt.rows
    is_hopeless = growth > _HOPELESS_GROWTH and rows * growth > _HOPELESS_ROWS
    if is_hopeless and bound.metric in scores.limits:
        return "bounds_not_met", [_at_noise_floor(wanted)], {}
    details: dict[str, Any] = {"rows": rows}
    which = f"{rows:,} held-out rows"
    if group:
        details |= {"column": group.column, "group": group.group}
        which += f" of the group {quote(group.group)} of column {quote(group.column)}"
        which = f"The {which} {group.among}".rstrip()
    sentences = [f"{which} are too few to show {wanted}."]
    if 1 < growth < math.inf:
        details["rows_needed"] = needed = int(_rounded(rows * growth, sign=1, digits=2))
        end = "."
        if group and _can_pool(task, group.column):
            end = ", or train with --min-group, which pools small groups."
            if group.group == POOL:
                end = ", or train with a --min-group so large that the next smallest joins them."
        sentences.append(
            f"It would take about {needed:,}{'' if within else ', even with the groups level'}: "
            f"give more rows to `sepnet recalibrate`{end}"
        )
    return "too_few_rows", sentences, details


def _at_noise_floor(wanted: str) -> str:
    return (
        f"No ray can be shown to have {wanted}. The bound leaves so little room for noise that "
        "more rows are unlikely to help."
    )


def _can_pool(task: Task, column: str) -> bool:
    """Two groups, once pooled, would leave no gap to bound."""
    return any(each.name == column and len(each.groups) > 2 for each in task.groupings)


def _first(values: tuple[float, RayScores, Bound]) -> float:
    return values[0]


def _growth(scores: RayScores, bound: Bound, risk: float, is_within: bool) -> float:
    """By what factor the rows must grow for the margin to fit between the estimate and the bound.

    If the estimate is not within the bound, the groups are taken to be level.
    """
    value = worst_case(scores, bound, None)
    margin = abs(worst_case(scores, bound, risk) - value)
    room = -bound.excess(value if is_within else float(bound.sign < 0))
    return (margin / room) ** 2 if room > 0 and not math.isnan(margin) else math.inf


def _eased(attempt: Attempt, usable: Sequence[RayScores]) -> dict[int, float]:
    """By position, the limit that must give least for a ray to be found; or else all of them."""
    limits = attempt.bounds.limits
    ends = [_ends(usable, each, attempt.risk) for each in limits]
    if any(math.isnan(loose) for loose, _ in ends):
        return {}
    alone = {
        at: value
        for at, (loose, tight) in enumerate(ends)
        if (value := _tightest(attempt, {}, at, loose, tight)) is not None
    }

    def yielded(at: int) -> float:
        loose, tight = ends[at]
        return limits[at].excess(alone[at]) / (abs(loose - tight) or 1)

    if alone:
        at = min(alone, key=yielded)
        return {at: alone[at]}
    # The first limits are kept as tight as they can be, and the later ones give way.
    eased = {
        at: b.sign * max(b.sign * b.value, b.sign * ends[at][0]) for at, b in enumerate(limits)
    }
    for at, bound in enumerate(limits):
        if attempt.found(eased | {at: bound.value}):
            del eased[at]
        elif (value := _tightest(attempt, eased, at, *ends[at])) is not None:
            eased[at] = value
    return eased


def _ends(scores: Sequence[RayScores], bound: Bound, risk: float | None) -> tuple[float, float]:
    """A limit that every ray meets, and the best of the estimates. NaN if there are none."""
    pairs = [[worst_case(each, bound, r) for r in (risk and _LEAST_RISK, None)] for each in scores]
    values = bound.sign * np.reshape(pairs, (-1, 2))
    values = values[np.isfinite(values).all(axis=1)]
    if not len(values):
        return math.nan, math.nan
    return _rounded(bound.sign * values[:, 0].max(), bound.sign), bound.sign * values[:, 1].min()


def _tightest(
    attempt: Attempt, others: Mapping[int, float], at: int, loose: float, tight: float
) -> float | None:
    """The last value that succeeds on the way from `loose` to `tight`.

    The order of the tests depends on the limits, so a success need not mean that every looser value
    succeeds. The way is the same whatever was asked for, and so is the answer.
    """
    bound = attempt.bounds.limits[at]

    def succeeds(value: float) -> bool:
        return attempt.found({**others, at: value}) is not None

    if not succeeds(good := loose):
        return None
    for step in np.linspace(loose, tight, _STEPS + 1)[1:].tolist():
        if not succeeds(bad := _rounded(step, bound.sign)):
            while (middle := _rounded((good + bad) / 2, bound.sign)) != good and middle != bad:
                good, bad = (middle, bad) if succeeds(middle) else (good, middle)
                if abs(good - bad) < 1e-6 * abs(loose - tight):  # the digits never run out near 0
                    break
            break
        good = bad
    if bound.excess(good) > 0:
        return good
    # What was asked for has failed between two steps that succeed.
    is_new = bound.value != tight and bound.excess(loose) > 0
    return _tightest(attempt, others, at, loose, bound.value) if is_new else None


def _rounded(value: float, sign: int, digits: int = _DIGITS) -> float:
    """Outwards, so that it can be typed back as a bound."""
    rounding = ROUND_CEILING if sign > 0 else ROUND_FLOOR
    return float(Context(digits, rounding).create_decimal(repr(float(value))))
