"""Whether bounds hold at a ray, and how surely."""

from collections.abc import Iterable

from .._choice import Evaluator, holds, notices, worst_case
from .._documents import PolicyCheck, Status, Verdict
from .._errors import InputError
from .._pareto import PhiValue, RayScores
from .._runtime import Predictor
from .._task import CHANGED, DEFAULT_CONFIDENCE, DEFERRAL_RATE, ERROR, Bound, Bounds, Task, amount
from . import sentences
from .filtering import signs_of_filtering

_PICKED = "the setting was picked to fit these rows, so new ones may break the bound"
_FILTERED = "cases seem to have been left out of these rows by the decision that they got"


def verdicts(
    predictor: Predictor, bounds: Bounds, evaluator: Evaluator | None, phi: PhiValue
) -> list[Verdict]:
    """A verdict on each bound, on the evaluator's rows, at the ray that held-out rows select."""
    task = predictor.task
    selected = predictor.selector.select(bounds, phi)
    confidence = bounds.confidence or DEFAULT_CONFIDENCE
    if evaluator is None or evaluator is predictor.holdout:
        if bounds.is_certified:
            return [_certified(task, each, selected, confidence) for each in bounds.limits]
        return [_verdict(task, each, selected, confidence, _PICKED) for each in bounds.limits]

    (scores,) = evaluator.sweep([selected.ray], phi, bounds.menu)
    doubt = None
    if notices.worse_than_chance(task, [scores], predictor.selector.stored.scores):
        doubt = "the labels of these rows seem to be reversed"
    elif signs_of_filtering(predictor, evaluator, phi, [selected.ray]):
        doubt = _FILTERED
    elif not bounds.is_certified and evaluator.has_held_out_rows:
        doubt = _PICKED
    return [_verdict(task, each, scores, confidence, doubt) for each in bounds.limits]


def overall(found: Iterable[Verdict]) -> Status:
    statuses = {each["status"] for each in found}
    return "broken" if "broken" in statuses else "unproven" if "unproven" in statuses else "holds"


def _verdict(
    task: Task, bound: Bound, scores: RayScores, confidence: float, doubt: str | None
) -> Verdict:
    """`doubt` is any reason why these rows cannot prove the bound."""
    name = bound.metric
    risk = 1 - confidence
    level = sentences.level(confidence)
    status: Status = "unproven"
    if name not in scores.metrics:
        finding = f"These rows give no verdict. {scores.why_undefined(name)}"
        return _stated(task, bound, None, status, finding)
    if not holds(scores, [bound], risk=None):
        status = "broken"
        outcome = "which breaks the bound"
        if doubt == _FILTERED:
            outcome += f", but {doubt}"
        elif name in scores.limits:
            best = worst_case(scores, bound._replace(sign=-bound.sign), risk)
            is_sure = bound.excess(best) > 0
            outcome += f", with {level}" if is_sure else ", though by no more than chance could"
    elif doubt:
        outcome = f"but {doubt}"
    elif holds(scores, [bound], risk):
        status = "holds"
        limit = amount(task, name, worst_case(scores, bound, risk))
        outcome = f"and with {level} it is {sentences.side(bound)} {limit}"
    else:
        outcome = f"but these rows cannot show that with {level}"
        if name in scores.reasons:
            outcome += f". {scores.reasons[name]}".rstrip(".")
    value = scores.metrics[name]
    shown = amount(task, name, value)
    if value != bound.value and shown == amount(task, name, bound.value):
        shown = f"just {'over' if value > bound.value else 'under'} that"
    return _stated(task, bound, value, status, f"It is {shown}, {outcome}.")


def _certified(task: Task, bound: Bound, scores: RayScores, confidence: float) -> Verdict:
    """A recalibration may have shown the bound on more rows than the bundle kept."""
    verdict = _verdict(task, bound, scores, confidence, None)
    if verdict["status"] == "holds":
        return verdict
    finding = (
        f"That was shown with {sentences.level(confidence)}, on all of a recalibration's rows."
    )
    return _stated(task, bound, verdict["value"], "holds", finding)


def _stated(task: Task, bound: Bound, value: float | None, status: Status, finding: str) -> Verdict:
    message = f"{sentences.asked(task, bound)} {finding}"
    if _counts_guesses(task, bound.metric):
        message += " That counts the model's own guess for the cases that a person decides."
    return Verdict(
        metric=bound.metric, limit=bound.value, value=value, status=status, message=message
    )


def _counts_guesses(task: Task, name: str) -> bool:
    """Whether it is a rate in which a deferred row stands as if nobody reviewed it."""
    kind, target = task.metrics[name].kind, task.target(task.metrics[name].target)
    is_rate = kind.unit in ("share", "gap", "ratio") and kind not in (ERROR, DEFERRAL_RATE, CHANGED)
    return is_rate and target.can_defer and not target.has_reviewer


def check_policy_on(
    predictor: Predictor, name: str, evaluator: Evaluator | None, phi: PhiValue
) -> PolicyCheck:
    """A stored policy's ray, as the held-out rows select it, on the evaluator's rows."""
    try:
        bounds = predictor.bounds({"policy": name}) or Bounds()
        ray = predictor.selector.select(bounds, phi).ray
    except InputError:
        return PolicyCheck(ray=None, status="broken", broken=True, verdicts=[])
    found = verdicts(predictor, bounds, evaluator, phi)
    status = overall(found)
    return PolicyCheck(ray=ray, status=status, broken=status == "broken", verdicts=found)
