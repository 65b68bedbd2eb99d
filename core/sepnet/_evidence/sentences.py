"""What a trade-off comes to, in sentences for someone who is no engineer."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from .._documents import Change, GroupReport, Point
from .._task import CASES, Task, among_many, amount, figure, title

_MAX_OPTIONS = 4


def traded(task: Task, axes: Sequence[str], is_one_point: bool) -> str:
    first, *others = (f"the {title(task, name)}" for name in axes)
    if is_one_point:
        return (
            f"There is nothing to trade here. {_joined([first, *others], capital=True)} come out "
            "about the same at every setting, so any will do."
        )
    return f"This model trades {first} against {_joined(others)}."


def gives(task: Task, axes: Sequence[str], point: Point) -> Iterator[str]:
    for name in axes:
        value = point["metrics"][name]
        shown = amount(task, name, value) + among_many(task, name, value)
        yield f"The {title(task, name)} is {shown}."
    yield from filter(None, map(_extremes, point["groups"]))
    if shares := point.get("shares"):
        most = Counter(shares).most_common(_MAX_OPTIONS)
        parts = [f"{round(CASES * share):,} go to {name}" for name, share in most if share]
        yield f"Of every {CASES:,} cases, {_joined(parts)}."


def _extremes(report: GroupReport) -> str | None:
    """The groups at either end."""
    label = report.get("label")
    rate = "mean_prediction" if label is None else "selection_rate"
    rates = Counter({group: own[rate] for group, own in report["rates"].items()}).most_common()
    if len(rates) < 2:
        return None
    (first, high), *_, (last, low) = rates
    where = f"Where {report['column']} is “{first}”,"
    if label is None:
        mean = f"the average prediction of {report['target']} is {figure(high)}"
        return f"{where} {mean}; where it is “{last}”, {figure(low)}."
    given = f"in every {CASES:,} are given “{label}” for {report['target']}"
    return f"{where} {round(CASES * high):,} {given}; where it is “{last}”, {round(CASES * low):,}."


def changes(task: Task, axes: Sequence[str], before: Point, after: Point) -> list[Change]:
    """The gains first. A change too small to show is left out."""
    found = []
    for name in axes:
        old, new = before["metrics"][name], after["metrics"][name]
        if amount(task, name, old) == amount(task, name, new):
            continue
        verb = "falls" if new < old else "rises"
        start = amount(task, name, old).removesuffix(" percentage points")
        detail = among_many(task, name, new, before=old)
        message = (
            f"The {title(task, name)} {verb} from {start} to {amount(task, name, new)}{detail}."
        )
        is_gain = (new - old) * task.metrics[name].kind.sign < 0
        found.append(Change(metric=name, before=old, after=new, is_gain=is_gain, message=message))
    return sorted(found, key=lambda each: not each["is_gain"])


def _joined(parts: Iterable[str], capital: bool = False) -> str:
    *rest, last = parts
    text = f"{', '.join(rest)} and {last}" if rest else last
    return text[0].upper() + text[1:] if capital else text
