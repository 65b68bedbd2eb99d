"""The other settings that an audit lists, and whether any looks better than the chosen one."""

from collections.abc import Sequence

import numpy as np

from .._documents import Alternative, Front, Point
from .._pareto import RayScores, values_of
from .._task import Bounds, Task, amount

_MAX_ALTERNATIVES = 9
_CLEAR_LEAD = 0.05  # of a metric's range along the front


def alternatives_to(
    front: Front, chosen: Point, bounds: Bounds, shown: Sequence[str]
) -> list[Alternative]:
    """The chosen point among a few that no other beats, spread along the front."""
    if front["hypervolume"] is None or not shown:
        return []
    names = [*dict.fromkeys([*shown, *filter(None, [bounds.goal])])]

    def score(point: Point) -> float:
        return point["metrics"].get(shown[0], np.inf)

    def listed(point: Point) -> Alternative:
        metrics = point["metrics"]
        broken = (b for b in bounds.limits if not b.excess(metrics.get(b.metric, np.nan)) <= 0)
        return Alternative(
            ray=point["ray"],
            metrics={name: metrics[name] for name in names if name in metrics},
            is_chosen=point is chosen,
            broken=[each.metric for each in broken],
        )

    others = (p for p in front["points"] if not p["dominated"] and p["ray"] != chosen["ray"])
    best = sorted({(*each["values"],): each for each in others}.values(), key=score)
    spread = np.linspace(0, len(best) - 1, min(len(best), _MAX_ALTERNATIVES)).round().astype(int)
    points = [chosen, *(best[at] for at in spread)]
    # The best within the bounds is the one that a reviewer would ask about.
    if meeting := [p for p in best if bounds.goal in p["metrics"] and not listed(p)["broken"]]:
        extreme = max if bounds.maximize else min
        rival = extreme(meeting, key=lambda point: point["metrics"][bounds.goal or ""])
        points += [] if rival in points else [rival]
    return [*map(listed, sorted(points, key=score))]


def passed_over(task: Task, bounds: Bounds, alternatives: Sequence[Alternative]) -> str:
    """What to say of an alternative that looks better than the chosen point, if one does."""
    goal, sign = bounds.goal or "", -1 if bounds.maximize else 1
    scored = [each for each in alternatives if goal in each["metrics"]]
    own = next((each["metrics"][goal] for each in scored if each["is_chosen"]), None)
    meeting = (each["metrics"][goal] for each in scored if not each["broken"])
    best = min(meeting, key=lambda value: sign * value, default=None)
    if own is None or best is None or sign * best >= sign * own:
        return ""
    if amount(task, goal, best) == amount(task, goal, own):
        return ""
    found = (
        f" Another has {amount(task, goal, best)} on these rows, against {amount(task, goal, own)}"
    )
    if not bounds.is_certified:
        return f"{found}."
    return (
        f"{found}, and meets the bounds here. The search did not certify it, so a bound's price "
        "includes that of being sure. More held-out rows lower that."
    )


def is_clearly_beaten(task: Task, axes: Sequence[str], scores: RayScores, front: Front) -> bool:
    """Whether the front clearly beats these scores. A neighbour often leads by a row or two."""
    signs = task.signs(axes)
    others = (
        np.array([[each["metrics"][name] for name in axes] for each in front["points"]]) * signs
    )
    lead = values_of([scores], axes) * signs - others
    is_clear = (lead > _CLEAR_LEAD * np.ptp(others, axis=0)).any(axis=1)
    return bool(((lead >= 0).all(axis=1) & is_clear).any())
