"""Metrics and their values in the words of someone who is no engineer."""

from .objectives import AUC, CHANGED, COMPUTE, ERROR, LOG_LOSS
from .spelling import figure, named, percent
from .task import Metric, Task

CASES = 1_000
"""A share is also given as a count among this many."""


def label(task: Task, name: str) -> str:
    """A metric's short name, to follow "the"."""
    metric = task.metrics[name]
    text = _filled(task, metric, metric.kind.label or metric.kind.name.replace("_", " "))
    is_of_one = len(task.targets) > 1 and metric.kind not in (COMPUTE, CHANGED)
    return f"{text} for {metric.target}" if is_of_one else text


def title(task: Task, name: str) -> str:
    """What a metric is, in one line, to follow "the"."""
    kind = task.metrics[name].kind
    return _filled(task, task.metrics[name], kind.title or kind.meaning + " for {target}")


def _filled(task: Task, metric: Metric, template: str) -> str:
    target = task.target(metric.target)
    positive = named(target.positive_class) if target.positive_class else target.name
    selected = f"given {positive if target.positive_class else 'each answer'} for {target.name}"
    return template.format(
        target=target.name,
        positive=positive,
        selected=selected,
        selection=f"share {selected}" if target.class_names else f"average {target.name} predicted",
        rate="selection rate" if target.class_names else "average prediction",
        own="model's own " if target.can_defer else "",
        decided=", among the cases that are not passed to a person" if target.can_defer else "",
        column=metric.grouping,
        about=metric.about,
    )


def familiar_axes(task: Task) -> list[str]:
    """The objectives' metrics. People know what an error rate is, and few what a log loss is."""
    return [familiar(task, axis) for axis in task.axes]


def familiar(task: Task, name: str) -> str:
    metric = task.metrics[name]
    return metric.model_copy(update={"kind": ERROR}).full_name if metric.kind is LOG_LOSS else name


def labels(task: Task) -> dict[str, str]:
    return {name: label(task, name) for name in task.metrics}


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
    if unit == "work":
        return " of the full model's"
    if unit == "cost":
        total = CASES * float(f"{value if before is None else abs(value - before):.3g}")
        return f": {figure(total)}{direction} for every {CASES:,} cases"
    # Each is rounded first, so that the change agrees with the percentages beside it.
    count = round(CASES * abs(round(value, 3) - round(before or 0, 3)))
    return f": {count:,}{direction} in every {CASES:,}" if unit == "share" and count else ""
