"""Whether a caller's rows were picked by some decision, as the approved cases are.

Such rows say nothing of all the cases, at any ray. So every ray that the bundle serves is tried.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from statistics import NormalDist
from typing import NamedTuple

from .._choice import Evaluator
from .._documents import Notice
from .._errors import InputError, quote
from .._pareto import PhiValue, format_numbers
from .._runtime import Predictor
from .._task import SELECTION_RATE, Bounds, density_jump
from .cut_offs import cut_offs

_FALSE_ALARM = 1e-4  # for one file, over all the boundaries
_VANISHED = 0.1  # of a decision's share of the held-out rows
_MIN_EXPECTED = 20  # rows
_ROUNDING = 1e-9
_ADVICE = "If the file has mainly one decision's cases, add the others, with their labels empty."


class _Setting(NamedTuple):
    ray: tuple[float, ...]
    phi: PhiValue
    name: str


def signs_of_filtering(
    predictor: Predictor, given: Evaluator | None, phi: PhiValue, checked: Sequence[Sequence[float]]
) -> list[Notice]:
    """One warning, if there is any sign. `checked` are the rays that the caller asks about."""
    if given is None or given is predictor.holdout:
        return []
    asked = [_Setting(tuple(ray), phi, f"ray {format_numbers(ray)}") for ray in checked]
    # Of two names for one setting, the later is kept.
    settings = {(each.ray, each.phi): each for each in (*asked, *_served(predictor))}.values()
    jumps = {each: _jumps(predictor.holdout, given, each) for each in settings}
    if sign := _clearest_jump(jumps):
        return [sign]
    for setting in settings:
        # Strong drift leaves a strict policy few cases, which must not cost another its verdict.
        is_checked = any((each.ray, each.phi) == (setting.ray, setting.phi) for each in asked)
        remnant = _VANISHED if is_checked or not jumps[setting] else 0
        if sign := _one_decision(predictor, given, setting, remnant):
            return [sign]
    for cut_off in cut_offs(predictor, given.rows.inputs):
        message = f"These rows seem to have been picked by a rule: {cut_off}. {_ADVICE}"
        return [Notice(code="filtered_rows", message=message)]
    return []


def _served(predictor: Predictor) -> Iterator[_Setting]:
    manifest = predictor.manifest
    phi = manifest.phi.found
    ray = manifest.default_ray or predictor.task.ray(None)
    yield _Setting(tuple(ray), phi, f"ray {format_numbers(ray)}")
    for name in manifest.policies:
        with suppress(InputError):  # a policy that no ray meets has decided nothing
            bounds = predictor.bounds({"policy": name}) or Bounds()
            ray = predictor.selector.select(bounds, phi).ray
            yield _Setting(tuple(ray), phi, f"the policy {quote(name)}")


def _jumps(held_out: Evaluator | None, given: Evaluator, setting: _Setting) -> dict[str, float]:
    """By decision, of those whose boundary can be tested."""
    if held_out is None:
        return {}
    old, new = (each.margins(setting.ray, setting.phi) for each in (held_out, given))
    found = {decision: density_jump(old[decision], new[decision]) for decision in old}
    return {decision: size for decision, size in found.items() if size is not None}


def _clearest_jump(jumps: Mapping[_Setting, Mapping[str, float]]) -> Notice | None:
    """Policies that are alike share a jump. It is greatest for the one that picked the rows."""
    found = [(size, each, decision) for each in jumps for decision, size in jumps[each].items()]
    if not found:
        return None
    size, setting, decision = max(found, key=lambda each: abs(each[0]))
    if abs(size) < -NormalDist().inv_cdf(_FALSE_ALARM / (2 * len(found))):
        return None
    scarce, common = ("are not", "are") if size > 0 else ("are", "are not")
    message = (
        f"These rows seem to have been picked by the decisions of {setting.name}: the cases that "
        f"narrowly {scarce} {decision} are far scarcer than those that narrowly {common}, unlike "
        f"in the held-out rows. {_ADVICE}"
    )
    return Notice(code="filtered_rows", message=message)


def _one_decision(
    predictor: Predictor, given: Evaluator, setting: _Setting, remnant: float
) -> Notice | None:
    """A warning if a decision keeps no more than this `remnant` of its held-out share."""
    (scores,) = given.sweep([setting.ray], setting.phi)
    held_out = predictor.selector.score(setting.ray, setting.phi)
    for name, metric in predictor.task.metrics.items():
        if metric.kind is not SELECTION_RATE or name not in scores.metrics:
            continue
        now = scores.metrics[name]
        before = held_out.metrics.get(name, now)
        for new, old in ((now, before), (1 - now, 1 - before)):
            if new <= remnant * old + _ROUNDING and old * len(given.rows) >= _MIN_EXPECTED:
                message = (
                    f"On these rows, {name} is {now:.1%} with {setting.name}, where it was "
                    f"{before:.1%}. {_ADVICE}"
                )
                return Notice(code="one_decision", message=message)
    return None
