"""What a user asks of a trade-off: limits on some metrics, and one metric to make best."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple, TypedDict

from pydantic import Field

from .._errors import InputError, WrongTypeError, listing, quote, suggestion
from .._spec import Spec
from .targets import Menu
from .task import Task
from .words import is_fraction

BoundsLike = Mapping[str, float] | str | Sequence[str] | None
ConfidenceLike = float | Literal["none"] | None

DEFAULT_CONFIDENCE = 0.95

_POLICY_NAME = re.compile(r"[\w.-]{1,64}")


class BoundsArguments(TypedDict, total=False):
    """The keywords that choose a trade-off, in Python as on the command line and in a query."""

    max: BoundsLike
    """Upper limits: `{"parity_gap": 0.02}`, `"parity_gap:0.02"`, or a list of such texts."""
    min: BoundsLike
    minimize: str | None
    maximize: str | None
    confidence: ConfidenceLike
    """The probability with which the limits hold on new rows: 0.95 unless it is given. None, or
    "none", asks only that the estimates on the held-out rows meet them."""
    policy: str | None
    """The name of bounds stored in the bundle, in place of all the above."""
    allow: str | Sequence[str] | None
    """The only options that may be chosen, as `"a,b"` or a list. It goes with a ray or a policy."""


class Bound(NamedTuple):
    metric: str
    sign: int
    """1 for an upper limit, and -1 for a lower one."""
    value: float

    def excess(self, value: float) -> float:
        """How far a value is on the wrong side of the limit."""
        return (value - self.value) * self.sign

    def __str__(self) -> str:
        return f"{self.metric} at {'most' if self.sign > 0 else 'least'} {self.value:g}"


class Bounds(Spec):
    max: dict[str, float] = {}
    min: dict[str, float] = {}
    minimize: str | None = None
    maximize: str | None = None
    confidence: float | None = None
    """None if the plain estimates need only meet the limits."""
    allow: tuple[str, ...] = ()
    """Empty if every option is allowed."""
    allows_constant: bool = False
    """Whether a constant predictor meets them. Only a migrated policy allows that."""
    latency_ms: float | None = Field(default=None, exclude_if=lambda latency: latency is None)
    """Of a stored policy: the time within which a server answers, with less compute if need be."""
    pace: bool = Field(default=False, exclude_if=lambda pace: not pace)
    """Of a stored policy: whether a server holds its `paced_limits` on live traffic."""
    explore: float = Field(default=0, exclude_if=lambda explore: not explore)
    """Of a stored policy: the share of rows that get an option at random, within the limits."""
    keeps_ray: bool = Field(default=False, exclude=True)
    """Whether `allow` was all that a caller gave, which asks for no search."""
    policy: str | None = Field(default=None, exclude=True)
    """The name that they are stored under, if the caller asked for them by it."""

    def __hash__(self) -> int:
        goal = self.minimize, self.maximize
        return hash((frozenset(self.limits), goal, self.confidence, self.allow))

    @property
    def is_certified(self) -> bool:
        """Whether they promise something of new rows."""
        return bool(self.confidence and self.limits)

    @property
    def goal(self) -> str | None:
        """The metric to make best."""
        return self.minimize or self.maximize

    @property
    def menu(self) -> Menu:
        return Menu(self.allow, self.explore)

    @property
    def is_live(self) -> bool:
        """Whether a server moves their ray."""
        return self.pace or self.latency_ms is not None

    @property
    def limits(self) -> list[Bound]:
        sides = ((1, self.max), (-1, self.min))
        return [Bound(name, sign, value) for sign, side in sides for name, value in side.items()]

    def with_limits(self, limits: Sequence[Bound]) -> "Bounds":
        """The same goal and confidence, with these limits in place of its own."""
        upper = {each.metric: each.value for each in limits if each.sign > 0}
        lower = {each.metric: each.value for each in limits if each.sign < 0}
        return self.model_copy(update={"max": upper, "min": lower})

    def stated(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"allows_constant"})


def parse_bounds(
    arguments: BoundsArguments, task: Task, policies: Mapping[str, Bounds]
) -> Bounds | None:
    """The bounds under the task's own names and with their goal, or None if there are none."""
    check_keywords(arguments)
    given: dict[str, Any] = {k: v for k, v in arguments.items() if v not in (None, [], (), {})}
    allow = () if arguments.get("allow") is None else _allowed(given.pop("allow", ()), task)
    if "policy" in given:
        if len(given) > 1:
            raise _invalid("A policy stands for all the bounds. Give it or them, not both.")
        stored = find_policy(given["policy"], policies)
        bounds = _under_own_names(stored.stated(), task)
        kept = stored.model_dump(include={"allows_constant", "latency_ms", "pace", "explore"})
        return bounds.model_copy(update={"allow": allow, "policy": given["policy"], **kept})
    if not (confidence := check_confidence(given.get("confidence"))):
        given.pop("confidence", None)
    if not given:
        return Bounds(keeps_ray=True, allow=allow) if allow else None
    bounds = _under_own_names(given, task)
    _refuse_percentages(bounds, task)
    if bounds.limits and "confidence" not in arguments:
        confidence = DEFAULT_CONFIDENCE
    return bounds.model_copy(update={"allow": allow, "confidence": confidence})


def as_policy(
    bounds: Bounds, task: Task, latency_ms: float | None, pace: bool, explore: float | None
) -> Bounds:
    """The bounds with what only a stored policy has. What they have of that already is kept."""
    if explore is not None:
        if not task.options:
            raise _invalid("Only a model that chooses among options can explore.")
        if not (isinstance(explore, Real) and 0 <= explore <= 1):
            raise _invalid(f"The share to explore is {quote(explore)}. For 5%, give 0.05.")
        bounds = bounds.model_copy(update={"explore": float(explore)})
    if latency_ms is not None:
        is_number = isinstance(latency_ms, Real) and not isinstance(latency_ms, bool)
        if not (is_number and 0 < latency_ms < math.inf):
            raise _invalid(f"The latency is {quote(latency_ms)}. Give milliseconds, such as 250.")
        bounds = bounds.model_copy(update={"latency_ms": float(latency_ms)})
    if pace:
        bounds = bounds.model_copy(update={"pace": True})
        if not paced_limits(bounds, task):
            seen = [name for name, metric in task.metrics.items() if metric.kind.spend]
            advice = f"Bound one of {listing(seen)}." if seen else "This model has no such metric."
            raise _invalid(f"Only a metric that a server sees without labels is paced. {advice}")
    return bounds


def paced_limits(bounds: Bounds, task: Task) -> list[Bound]:
    """The limits that a server holds on live traffic."""
    return [each for each in bounds.limits if bounds.pace and task.metrics[each.metric].kind.spend]


def _under_own_names(given: Mapping[str, Any], task: Task) -> Bounds:
    if "minimize" in given and "maximize" in given:
        raise _invalid("Give one of minimize and maximize, not both.")
    goal = {key: task.metric_name(given[key]) for key in ("minimize", "maximize") if key in given}
    upper = _limits(given.get("max"), task, 1)
    lower = _limits(given.get("min"), task, -1)
    if (upper or lower) and not goal:
        bounded = {task.owner(name) for name in (*upper, *lower)}
        free = [axis for index, axis in enumerate(task.axes) if index not in bounded]
        axis = (free or task.axes)[0]
        goal = {"maximize" if task.metrics[axis].kind.maximised else "minimize": axis}
    confidence = given.get("confidence")
    return Bounds.model_validate({"max": upper, "min": lower, "confidence": confidence, **goal})


def _refuse_percentages(bounds: Bounds, task: Task) -> None:
    """An upper limit of 70 on a share would rule nothing out, and be taken for a capacity."""
    for metric, _, value in bounds.limits:
        if value > 1 and is_fraction(task, metric):
            meant = f" For {value:g}%, write {metric}:{value / 100:g}." if value <= 100 else ""
            raise _invalid(f"{metric} runs from 0 to 1, so it cannot be bound at {value:g}.{meant}")


def check_keywords(arguments: Mapping[str, object]) -> None:
    for keyword in arguments.keys() - BoundsArguments.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {keyword!r}")


def check_policy(name: str, arguments: BoundsArguments) -> None:
    """Refuse a name or arguments that a stored policy cannot have."""
    if arguments.get("allow"):
        raise _invalid("A policy cannot hold --allow. Give it with each request.")
    if not (isinstance(name, str) and _POLICY_NAME.fullmatch(name)):
        raise InputError(f"The name {quote(name)} must be up to 64 letters, digits, . _ or -.")


def find_policy(name: str, policies: Mapping[str, Bounds]) -> Bounds:
    if name not in policies:
        advice = suggestion(name, policies) if policies else "`sepnet select --save` stores one."
        raise InputError(f"The model has no policy {quote(name)}. {advice}", code="unknown_policy")
    return policies[name]


def check_confidence(confidence: ConfidenceLike) -> float | None:
    if confidence is None or (isinstance(confidence, str) and confidence.lower() == "none"):
        return None
    if not isinstance(confidence, Real):
        raise WrongTypeError.of("The confidence", confidence, "a number such as 0.95, or None")
    if not 0.5 <= confidence < 1:
        raise InputError(
            f"The confidence is {quote(confidence)}. Give a probability from 0.5 to below 1, "
            "such as 0.95, or none.",
            code="invalid_confidence",
        )
    return float(confidence)


def _limits(given: BoundsLike, task: Task, sign: int) -> dict[str, float]:
    """Of two limits on one metric, the tighter holds."""
    if not isinstance(given, Iterable | None):
        raise WrongTypeError.of("A bound", given, f"a mapping such as {{{task.axes[-1]!r}: 0.02}}")
    texts = [given] if isinstance(given, str) else given or []
    pairs = texts.items() if isinstance(texts, Mapping) else (t.rpartition(":")[::2] for t in texts)
    limits: dict[str, float] = {}
    for name, written in pairs:
        try:
            value = float(written)
        except (TypeError, ValueError):
            value = math.nan
        if not name or not math.isfinite(value):
            raise _invalid(
                f"The bound {quote(f'{name}:{written}' if name else written)} is not a metric, a "
                f"colon and a finite number, such as {task.axes[-1]}:0.02."
            )
        metric = task.metric_name(name)
        limits[metric] = sign * min(sign * value, sign * limits.get(metric, value))
    return limits


def _allowed(given: object, task: Task) -> tuple[str, ...]:
    if not task.options:
        raise _invalid("`allow` is for a model that chooses among options, and this one has none.")
    if not isinstance(given, Iterable):
        raise WrongTypeError.of("`allow`", given, "a list of options")
    written = [given] if isinstance(given, str) else map(str, given)
    names = [name.strip() for each in written for name in each.split(",")]
    offered = task.targets[0].offered
    for name in names:
        if name not in offered:
            message = f"There is no option {quote(name)}. {suggestion(name, offered)}"
            raise InputError(message, code="unknown_option")
    if not names:
        raise _invalid("`allow` is empty, so no option may be chosen. Leave it out to allow all.")
    if {*names}.isdisjoint(task.options):
        raise _invalid(
            f"{listing(names)} has no history, so allow one of {listing(task.options)} too."
        )
    return tuple(option for option in offered if option in names)


def _invalid(message: str) -> InputError:
    return InputError(message, code="invalid_bounds")
