"""What each bound costs, and fairness as a whole. Each comes from a second selection."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._choice import holds
from .._documents import Point, Price
from .._errors import InputError
from .._pareto import PhiValue
from .._runtime import Predictor
from .._task import DEFERRAL_RATE, Bound, Bounds, Task, amount, familiar, familiar_axes, label
from . import sentences


class Scoring(NamedTuple):
    """How an audit scores other rays than the chosen one."""

    point_at: Callable[[Sequence[float]], Point]
    is_chance: Callable[[str, Point], bool]
    """Whether chance could explain how a point differs from the chosen one in a metric."""


class Rival(NamedTuple):
    """The setting that an audit compares the chosen one with."""

    ray: Sequence[float]
    name: str
    bounds: Bounds | None = None


def rival_of(predictor: Predictor, bounds: Bounds, ray: Sequence[float], phi: PhiValue) -> Rival:
    """What is chosen without fairness. Where there is none to give up, the plain model."""
    task = predictor.task
    if not any(map(task.is_fairness, task.axes)):
        return _plain_model(task)
    if bounds.goal:
        others = bounds.with_limits([b for b in bounds.limits if not task.is_fairness(b.metric)])
        name = "the setting chosen without the bounds on fairness"
        if task.is_fairness(bounds.goal):
            others = others.model_copy(update={"minimize": task.axes[0], "maximize": None})
            name = f"the setting chosen for the lowest {label(task, task.axes[0])} instead"
        if others != bounds and (found := _selected(predictor, others, phi)):
            return Rival(found, name, others)
    return Rival(task.without_fairness(ray), "the same setting with no weight on fairness")


def _plain_model(task: Task) -> Rival:
    kinds = [each.metric.kind for each in task.objectives]
    if DEFERRAL_RATE in kinds:
        ray = task.ray({task.names[kinds.index(DEFERRAL_RATE)]: 1})
        return Rival(ray, "passing no case to a person")
    name = f"caring only about the {label(task, familiar_axes(task)[0])}"
    is_full_model = task.trades_compute and len(task.targets) == 1
    return Rival(task.ray({task.names[0]: 1}), "the full model" if is_full_model else name)


def _selected(predictor: Predictor, bounds: Bounds, phi: PhiValue) -> list[float] | None:
    """Fewer bounds are tested at other rays, and so may fail where all of them passed."""
    try:
        return predictor.selector.select(bounds, phi).ray
    except InputError:
        return None


def as_query(bounds: Bounds) -> dict[str, object]:
    """The bounds, without what only a server's policy has."""
    return bounds.model_copy(update={"latency_ms": None, "pace": False}).stated()


def prices_of(
    predictor: Predictor, bounds: Bounds, chosen: Point, phi: PhiValue, scoring: Scoring
) -> list[Price]:
    found = []
    for bound in bounds.limits:
        others = bounds.with_limits([each for each in bounds.limits if each != bound])
        ray = _selected(predictor, others, phi)
        point = scoring.point_at(ray) if ray else None
        message = "The search finds no setting for the other bounds alone, so this has no price."
        if point:
            held_out = predictor.selector.select(others, phi)
            risk = 1 - bounds.confidence if bounds.confidence else None
            binds = not holds(held_out, [bound], risk)
            message = _price(predictor.task, bounds, bound, point, chosen, scoring, binds=binds)
        price = Price(
            metric=bound.metric,
            limit=bound.value,
            bounds=as_query(others),
            point=point,
            message=message,
        )
        found.append(price)
    return found


def _price(
    task: Task,
    bounds: Bounds,
    bound: Bound,
    without: Point,
    chosen: Point,
    scoring: Scoring,
    *,
    binds: bool,
) -> str:
    if without["ray"] == chosen["ray"]:
        return "It costs nothing: the search chooses the same setting without it."
    assert bounds.goal is not None  # bounds with a limit have one
    goal, name = familiar(task, bounds.goal), bound.metric
    old, new = (each["metrics"].get(goal) for each in (without, chosen))
    if old is None or new is None:
        return f"These rows do not give the {label(task, goal)}, so they cannot show its price."
    loose = f"These rows do not give the {label(task, name)}, but they do show this bound's price. "
    if name in without["metrics"]:
        value = amount(task, name, without["metrics"][name])
        loose = f"Without this bound, the {label(task, name)} would be {value}. "
    both = (
        f"the {label(task, goal)} is {amount(task, goal, new)} with it, and "
        f"{amount(task, goal, old)} without"
    )
    if not binds:
        cause = "On the held-out rows it does not bind, and only has the search test other settings"
        return f"{loose}{cause}: {both}."
    if (new > old) == bool(bounds.maximize) or amount(task, goal, old) == amount(task, goal, new):
        return f"{loose}These rows show no price: {both}."
    price = f"With it, the {label(task, goal)} {sentences.moves(task, goal, old, new)}."
    return loose + price + (sentences.BY_CHANCE if scoring.is_chance(goal, without) else "")
