"""Whether bounds hold at a ray, and how surely."""

from collections.abc import Iterable

from .._documents import PolicyCheck, Verdict
from .._errors import InputError
from .._pareto import PhiValue, RayScores
from .._task import Bound, Bounds, Task, amount, title
from .evaluator import Evaluator
from .predictor import Predictor

DEFAULT_CONFIDENCE = 0.95


def verdicts(
    task: Task, bounds: Bounds, scores: RayScores, confidence: float, *, is_fresh: bool
) -> list[Verdict]:
    """`is_fresh` says that the scores are of other rows than those the ray was selected on."""
    return [_verdict(task, each, scores, confidence, bounds, is_fresh) for each in bounds.limits]


def _verdict(
    task: Task, bound: Bound, scores: RayScores, confidence: float, bounds: Bounds, is_fresh: bool
) -> Verdict:
    name = bound.metric
    value = scores.metrics.get(name)
    side = "at most" if bound.sign > 0 else "at least"
    asked = f"The {title(task, name)} must be {side} {amount(task, name, bound.value)}."
    verdict = Verdict(metric=name, limit=bound.value, value=value, status="broken", message="")
    if value is None:
        return {**verdict, "message": f"{asked} It is undefined. {scores.why_undefined(name)}"}

    level = f"{100 * confidence:g}% confidence"
    ends = scores.limits[name](1 - confidence)[:: bound.sign] if name in scores.limits else None
    if bound.excess(value) > 0:
        is_sure = ends and bound.excess(ends[0]) > 0
        outcome = "which breaks the bound"
        if ends:
            outcome += f", with {level}" if is_sure else ", though by no more than chance could"
    elif not (is_fresh or bounds.confidence):
        verdict["status"] = "unproven"
        outcome = "but the setting was picked to fit these rows, so new ones may break the bound"
    elif ends and bound.excess(ends[1]) <= 0:
        verdict["status"] = "holds"
        outcome = f"and with {level} it is {side} {amount(task, name, ends[1])}"
    else:
        verdict["status"] = "unproven"
        outcome = f"but these rows cannot show that with {level}"
    return {**verdict, "message": f"{asked} It is {amount(task, name, value)}, {outcome}."}


def check_policies(
    predictor: Predictor, names: Iterable[str], evaluator: Evaluator | None, phi: PhiValue
) -> dict[str, PolicyCheck]:
    """Each policy's ray, as the held-out rows select it, on the evaluator's rows."""
    checks = {}
    for name in names:
        bounds = predictor.bounds({"policy": name}) or Bounds()
        try:
            scores = predictor.selector.select(bounds, phi)
        except InputError:
            checks[name] = PolicyCheck(ray=None, broken=True, verdicts=[])
            continue
        (scores,) = evaluator.sweep([scores.ray], phi) if evaluator else [scores]
        level = bounds.confidence or DEFAULT_CONFIDENCE
        is_fresh = evaluator is not predictor.holdout
        found = verdicts(predictor.task, bounds, scores, level, is_fresh=is_fresh)
        is_broken = any(each["status"] == "broken" for each in found)
        checks[name] = PolicyCheck(ray=scores.ray, broken=is_broken, verdicts=found)
    return checks
