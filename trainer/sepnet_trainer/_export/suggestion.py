"""A first bound to suggest for a new model, which its held-out rows are known to prove."""

from collections.abc import Sequence
from typing import Any

from sepnet import Front, Model, SepnetError
from sepnet._documents import Point
from sepnet._reports import best_points
from sepnet._task import CHANGED, Task, familiar_axes

_FEW_CHANGED = (0.02, 0.05, 0.1)
_SHARES_OF_RANGE = (0.4, 0.7, 1)  # from a metric's best value on the front to its worst
_POINTLESS = ("constant_predictor", "nothing_saved")
_MAX_BOUNDS = 2  # in one command

_Flag = tuple[str, str]
"""A keyword of `Model.select`, and its value as it is typed."""


def provable_bound(model: Model, front: Front, task: Task) -> list[str] | None:
    """The flags of `sepnet select` for the tightest of a few bounds that it would accept."""
    for flags in _candidates(front, task):
        arguments: dict[str, Any] = {"max": [], "min": []}
        for name, value in flags:
            arguments[name] = [*arguments[name], value] if name in arguments else value
        try:
            selection = model.select(**arguments)
        except SepnetError:
            continue
        if not any(each["code"] in _POINTLESS for each in selection["warnings"]):
            return [word for name, value in flags for word in (f"--{name}", value)]
    return None


def _candidates(front: Front, task: Task) -> list[tuple[_Flag, ...]]:
    """From the tightest to the loosest."""
    if task.trades_compute:
        goal = ("minimize", task.axes[-1])
        return [(("max", f"{CHANGED.name}:{share}"), goal) for share in _FEW_CHANGED]
    names = familiar_axes(task)
    points = best_points(front["points"], names, task)
    # People bound what they pay for quality: a gap, deferrals or a price.
    paid = [n for n in names if task.metrics[n].kind.by_group or task.metrics[n].kind.spend]
    bounded = paid[-min(_MAX_BOUNDS, len(names) - 1) :] or names[-1:]
    return [*dict.fromkeys(zip(*(_limits(points, name, task) for name in bounded), strict=False))]


def _limits(points: Sequence[Point], name: str, task: Task) -> list[_Flag]:
    is_maximised = task.metrics[name].kind.maximised
    values = [each["metrics"][name] for each in points if name in each["metrics"]]
    if not values:
        return []
    best, worst = sorted((min(values), max(values)), reverse=is_maximised)
    span = worst - best
    limits = (_rounded(best + share * span, abs(span)) for share in _SHARES_OF_RANGE)
    return [("min" if is_maximised else "max", f"{name}:{limit}") for limit in limits]


def _rounded(value: float, span: float) -> str:
    """The value with the fewest digits that move it by no more than a tenth of the span."""
    roundings = (float(f"{value:.{digits}g}") for digits in range(1, 6))
    return f"{next((each for each in roundings if abs(each - value) <= span / 10), value):.12g}"
