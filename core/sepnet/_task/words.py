"""Metrics and their values in the words of someone who is no engineer."""

from .objectives import AUC, ERROR, LOG_LOSS
from .spelling import figure, percent
from .task import Task

CASES = 1_000
"""A share is also given as a count among this many."""


def title(task: Task, name: str) -> str:
    """A metric's name, to follow "the"."""
    metric = task.metrics[name]
    target = task.target(metric.target)
    positive = f"“{target.positive_class}”" if target.positive_class else target.name
    selected = f"given {positive if target.positive_class else 'each answer'} for {target.name}"
    return (metric.kind.title or metric.kind.meaning + " for {target}").format(
        target=target.name,
        positive=positive,
        selected=selected,
        selection=f"how many are {selected}" if target.class_names else f"average {target.name}",
        decided=" (of those not passed to a person)" if target.can_defer else "",
        column=metric.grouping,
        about=metric.about,
    )


def familiar_axes(task: Task) -> list[str]:
    """The objectives' metrics. People know what an error rate is, and few what a log loss is."""
    errors = {each.target: name for name, each in task.metrics.items() if each.kind is ERROR}
    metrics = ((axis, task.metrics[axis]) for axis in task.axes)
    return [errors[each.target] if each.kind is LOG_LOSS else axis for axis, each in metrics]


def titles(task: Task) -> dict[str, str]:
    return {name: title(task, name) for name in task.metrics}


def units(task: Task) -> dict[str, str]:
    """Each metric's unit, such as share or cost. A numeric target's metrics are left out."""
    named = (
        (name, m)
        for name, m in task.metrics.items()
        if task.target(m.target).class_names or m.option
    )
    return {name: metric.kind.unit for name, metric in named if metric.kind.unit}


def is_fraction(task: Task, name: str) -> bool:
    """Whether the metric lies from 0 to 1, whatever the rows."""
    return units(task).get(name) in ("share", "gap", "ratio") or task.metrics[name].kind is AUC


def amount(task: Task, name: str, value: float) -> str:
    match units(task).get(name):
        case "share" | "work":
            return percent(value)
        case "gap":
            return percent(value).replace("%", " percentage points")
    return figure(value)


def among_many(task: Task, name: str, value: float, before: float | None = None) -> str:
    """What a value, or its change from `before`, comes to in cases or money. It ends a sentence."""
    unit = units(task).get(name)
    fewer = " less" if unit == "cost" else " fewer"
    direction = "" if before is None else " more" if value > before else fewer
    if unit == "cost":
        total = CASES * float(f"{value if before is None else abs(value - before):.3g}")
        return f": {figure(total)}{direction} for every {CASES:,}"
    # Each is rounded first, so that the change agrees with the percentages beside it.
    count = round(CASES * abs(round(value, 3) - round(before or 0, 3)))
    return f": {count:,}{direction} in every {CASES:,}" if unit == "share" and count else ""
