"""What a trade-off comes to, in sentences for someone who is no engineer."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from .._documents import Change, GroupReport, Point
from .._task import (
    CASES,
    Bound,
    Task,
    among_many,
    amount,
    capitalised,
    figure,
    joined,
    label,
    named,
)

BY_CHANCE = " Chance could explain a difference of that size."

_MAX_OPTIONS = 4


def traded(task: Task, axes: Sequence[str], is_one_point: bool) -> str:
    first, *others = (f"the {label(task, name)}" for name in axes)
    if is_one_point:
        return (
            f"There is nothing to trade here. {capitalised(joined([first, *others]))} come out "
            "about the same at every setting, so any will do."
        )
    return f"This model trades {first} against {joined(others)}."


def asked(task: Task, bound: Bound) -> str:
    name = bound.metric
    return f"The {label(task, name)} must be {side(bound)} {amount(task, name, bound.value)}."


def side(bound: Bound) -> str:
    return "at most" if bound.sign > 0 else "at least"


def level(confidence: float) -> str:
    return f"{100 * confidence:g}% confidence"


def gives(task: Task, axes: Sequence[str], point: Point) -> Iterator[str]:
    for name in axes:
        value = point["metrics"][name]
        shown = amount(task, name, value) + among_many(task, name, value)
        yield f"The {label(task, name)} is {shown}."
    yield from filter(None, map(_extremes, point["groups"]))
    if shares := point.get("shares"):
        most = Counter(shares).most_common(_MAX_OPTIONS)
        parts = [f"{round(CASES * share):,} go to {name}" for name, share in most if share]
        yield f"Of every {CASES:,} cases, {joined(parts)}."


def _extremes(report: GroupReport) -> str | None:
    """The groups at either end."""
    given = report.get("label")
    rate = "mean_prediction" if given is None else "selection_rate"
    rates = Counter({group: own[rate] for group, own in report["rates"].items()}).most_common()
    if len(rates) < 2:
        return None
    (first, high), *_, (last, low) = rates
    start, end = f"Where {report['column']} is {named(first)},", f"where it is {named(last)},"
    if given is None:
        mean = f"the average prediction of {report['target']} is {figure(high)}"
        return f"{start} {mean}; {end} {figure(low)}."
    among = f"in every {CASES:,} are given {named(given)} for {report['target']}"
    return f"{start} {round(CASES * high):,} {among}; {end} {round(CASES * low):,}."


def changes(
    task: Task, axes: Sequence[str], before: Point, after: Point, levelled: Collection[str]
) -> list[Change]:
    """The gains first. A change too small to show is left out.

    A gap among the `levelled` metrics narrows only because a group gets less, which is no gain.
    """
    found = []
    for name in axes:
        old, new = (each["metrics"].get(name) for each in (before, after))
        if old is None or new is None or amount(task, name, old) == amount(task, name, new):
            continue
        is_better = (new - old) * task.metrics[name].kind.sign < 0
        levels_down = is_better and name in levelled
        change = Change(
            metric=name,
            before=old,
            after=new,
            is_gain=is_better and not levels_down,
            levels_down=levels_down,
            message=f"The {label(task, name)} {moves(task, name, old, new)}.",
        )
        found.append(change)
    return sorted(found, key=lambda each: not (each["is_gain"] or each["levels_down"]))


def moves(task: Task, name: str, old: float, new: float) -> str:
    """What follows a metric's name, to say that it changes."""
    start = amount(task, name, old).removesuffix(" percentage points")
    end = amount(task, name, new) + among_many(task, name, new, before=old)
    return f"{'falls' if new < old else 'rises'} from {start} to {end}"
