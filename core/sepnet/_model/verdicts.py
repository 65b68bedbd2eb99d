"""Whether bounds hold at a ray, and how surely."""

from collections.abc import Iterable, Sequence

from .._documents import Notice, PolicyCheck, Verdict
from .._errors import InputError
from .._pareto import PhiValue, RayScores
from .._task import DEFAULT_CONFIDENCE, Bound, Bounds, Task, amount, title
from .evaluator import Evaluator
from .predictor import Predictor


def verdicts(
    predictor: Predictor,
    bounds: Bounds,
    scores: RayScores,
    confidence: float,
    evaluator: Evaluator | None,
    warnings: Iterable[Notice],
) -> list[Verdict]:
    """`scores` are of the evaluator's rows, and `warnings` are about those."""
    codes = {each["code"] for each in warnings}
    is_fresh = evaluator and not (predictor.holdout and evaluator.has_rows_of(predictor.holdout))

    def doubt(bound: Bound) -> str | None:
        kind = predictor.task.metrics[bound.metric].kind
        if "worse_than_chance" in codes:
            return "the labels of these rows seem to be reversed"
        if "absent_group" in codes and (kind.by_group or kind.needs_groups):
            return "a group is missing from these rows"
        if not (is_fresh or bounds.confidence):
            return "the setting was picked to fit these rows, so new ones may break the bound"
        return None

    return [_verdict(predictor.task, b, scores, confidence, doubt(b)) for b in bounds.limits]


def _verdict(
    task: Task, bound: Bound, scores: RayScores, confidence: float, doubt: str | None
) -> Verdict:
    """`doubt` is any reason why these rows cannot prove the bound."""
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
    elif doubt:
        verdict["status"] = "unproven"
        outcome = f"but {doubt}"
    elif ends and bound.excess(ends[1]) <= 0:
        verdict["status"] = "holds"
        outcome = f"and with {level} it is {side} {amount(task, name, ends[1])}"
    else:
        verdict["status"] = "unproven"
        outcome = f"but these rows cannot show that with {level}"
    return {**verdict, "message": f"{asked} It is {amount(task, name, value)}, {outcome}."}


def check_policies(
    predictor: Predictor,
    names: Iterable[str],
    evaluator: Evaluator | None,
    phi: PhiValue,
    warnings: Sequence[Notice],
) -> dict[str, PolicyCheck]:
    """Each policy's ray, as the held-out rows select it, on the evaluator's rows."""
    for each in warnings:
        if each["code"] == "worse_than_chance":
            raise InputError(each["message"])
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
        found = verdicts(predictor, bounds, scores, level, evaluator, warnings)
        is_broken = any(each["status"] == "broken" for each in found)
        checks[name] = PolicyCheck(ray=scores.ray, broken=is_broken, verdicts=found)
    return checks
