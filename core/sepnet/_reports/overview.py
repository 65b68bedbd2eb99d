"""A front at a glance: a few of its rays, under titles that need no knowledge of sepnet."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from rich.console import Console

from .._arrays import Floats
from .._documents import Front, Point
from .._pareto import dominated
from .._task import USER_SCORE, Task, amount, familiar_axes, label
from .terminal import COLUMN_GAP, most_chosen, print_table

_SETTINGS = 5
_WIDTH = 80
_MIN_TITLE_WIDTH = 14
_MAX_TITLE_WIDTH = 30


class _Column(NamedTuple):
    header: str
    cells: list[str]

    @property
    def width(self) -> int:
        return COLUMN_GAP + max(map(cell_len, [*self.header.splitlines(), *self.cells]))


def print_overview(out: Console, front: Front, task: Task) -> None:
    """Print what the model trades, and what a few rays along its front give."""
    names = familiar_axes(task)
    points = _representatives(front["points"], names, task)
    *others, last = names
    out.print(f"The model trades {', '.join(others)} {'and' if others[1:] else 'against'} {last}.")
    out.print(f"Some of its settings, on {front['rows']:,} held-out rows:")

    rays = [",".join(f"{round(weight, 2):g}" for weight in each["ray"]) for each in points]
    ray = _Column("ray", rays)
    shares = [_Column("Chosen most", [*map(most_chosen, points)])] if task.options else []
    room = _WIDTH - sum(each.width for each in (ray, *shares))
    width = min(max(room // len(names) - COLUMN_GAP, _MIN_TITLE_WIDTH), _MAX_TITLE_WIDTH)
    scores = [
        _Column(_header(task, name, width), [_cell(task, name, each) for each in points])
        for name in names
    ]
    for group in _side_by_side([*scores, *shares], _WIDTH + COLUMN_GAP - ray.width):
        headers, cells = zip(ray, *group, strict=True)
        out.print()
        print_table(out, headers, zip(*cells, strict=True), justify="right")
    out.print()


def best_points(points: Sequence[Point], names: Sequence[str], task: Task) -> list[Point]:
    """The points that no other beats on these metrics."""
    beaten = dominated(_minimised(points, names, task))
    return [point for point, is_beaten in zip(points, beaten, strict=True) if not is_beaten]


def _minimised(points: Sequence[Point], names: Sequence[str], task: Task) -> Floats:
    """`[points, metrics]`, from 0 for the best to 1 for the worst or an undefined one."""
    values = np.array([[each["metrics"].get(name, np.nan) for name in names] for each in points])
    values *= task.signs(names)
    values -= np.fmin.reduce(values)
    spans = np.fmax.reduce(values)
    return np.asarray(np.nan_to_num(values / np.where(spans > 0, spans, 1), nan=1))


def _representatives(points: Sequence[Point], names: Sequence[str], task: Task) -> list[Point]:
    """The best point on each metric, the knee, and then those that differ most from these."""
    points = best_points(points, names, task)
    values = _minimised(points, names, task)
    totals = values.sum(axis=1)
    chosen = {int(np.lexsort((totals, own))[0]) for own in (*values.T, totals)}
    for _ in range(_SETTINGS - len(chosen)):
        distances = np.linalg.norm(values[:, None] - values[[*chosen]], axis=2).min(axis=1)
        chosen.add(int(distances.argmax()))
    # Two rays that read the same are one setting.
    distinct: dict[tuple[str, ...], Point] = {}
    for point in (points[index] for index in sorted(chosen)):
        distinct.setdefault(tuple(_cell(task, name, point) for name in names), point)
    return [*distinct.values()]


def _header(task: Task, name: str, width: int) -> str:
    kind = task.metrics[name].kind
    words = label(task, name)
    # Only its author's name for it says what a user's own score is.
    words = name if kind is USER_SCORE else words[0].upper() + words[1:]
    if kind.maximised:
        words += " (higher is better)"
    return textwrap.fill(words, width, break_long_words=False)


def _cell(task: Task, name: str, point: Point) -> str:
    if name not in point["metrics"]:
        return "undefined"
    return amount(task, name, point["metrics"][name]).replace("percentage points", "points")


def _side_by_side(columns: Sequence[_Column], room: int) -> Iterator[list[_Column]]:
    """The columns in groups that each fit on a line."""
    group: list[_Column] = []
    for column in columns:
        if group and sum(each.width for each in (*group, column)) > room:
            yield group
            group = []
        group.append(column)
    yield group
