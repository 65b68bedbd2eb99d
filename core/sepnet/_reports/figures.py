"""A front as an image: one scatter for two axes, pairs for three, parallel axes beyond."""

import re
import textwrap
from collections.abc import Collection, Mapping
from itertools import combinations
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from .._arrays import Array, Floats
from .._documents import Front, Point
from .._errors import InputError
from .escapes import printable
from .style import drawing, saved
from .terminal import name_selected, summarise

_GREY = "0.35"
_PLAIN_COLOUR = "#2458d3"
_INTERVAL: Any = {"color": "0.72", "linewidth": 0.8, "zorder": 1}
_CHOSEN: Any = {"marker": "o", "ms": 14, "mfc": "none", "mec": "black", "ls": "", "zorder": 4}
_OPTION: Any = {"marker": "s", "ms": 6, "mfc": "none", "mec": "#c0392b", "ls": "", "zorder": 4}
_MIN_SHARE = 0.01
_SCALE = ScalarMappable(Normalize(0, 1), "viridis")


def plot_front(front: Front, format: Literal["png", "svg"]) -> bytes:
    with drawing():
        return saved(front_figure(front), format)


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain figure only once pyplot has been used."""
        with drawing():
            return saved(self, "png", dpi=100)


def front_figure(front: Front) -> Figure:
    """Call it inside `drawing`."""
    if front["hypervolume"] is None:
        raise InputError(
            "These rows lack the labels that a plot of the front needs. Ask for JSON or CSV, or "
            "for axes that need no label.",
            code="undefined_metric",
        )
    draw = {2: _draw_two, 3: _draw_pairs}.get(len(front["axes"]), _draw_parallel)
    figure, key = draw(front)
    _explain_colours(figure, front, key)
    title = f"Pareto front of {_label(front['model'], 60)}\n{summarise(front)}"
    if len(front["positive"]) == 1:
        title += f"\n{_label(name_selected(front), 70)}"
    figure.suptitle(title, fontsize=10.5, linespacing=1.5)
    return figure


def plot_alternatives(front: Front, titles: Mapping[str, str], shares: Collection[str]) -> bytes:
    """For an audit: each axis against the first, under its name in plain words, as SVG."""
    others = range(1, len(front["axes"]))
    across = min(2, len(others))
    down = -(-len(others) // across)
    with drawing():
        figure = Figure(figsize=(7.2, 0.4 + 3.3 * down))
        for position in others:
            axes = figure.add_subplot(down, across, position)
            _scatter(axes, front, 0, position, _PLAIN_COLOUR)
            for axis, name in (
                (axes.xaxis, front["axes"][0]),
                (axes.yaxis, front["axes"][position]),
            ):
                axis.set_label_text(_label(titles[name], 44), fontsize=9)
                if name in shares:
                    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))
            axes.locator_params(nbins=6)
        key = _marker_key(front, ("a setting", "one that another beats"), _PLAIN_COLOUR)
        key[-1].set_label("the setting audited")
        figure.legend(handles=key, loc="outside lower center", ncols=4, fontsize=8.5)
        return saved(figure, "svg")


def _draw_two(front: Front) -> tuple[Figure, list[Artist]]:
    if "shares" in front["points"][0] and len(front["objectives"]) == 2:
        figure = _Figure(figsize=(8.4, 7.8))
        axes, below = figure.subplots(2, height_ratios=[5, 2])
        _draw_shares(below, front)
    else:
        figure = _Figure(figsize=(7.2, 5.2))
        axes = figure.subplots()
    _scatter(axes, front, 0, 1)

    # The view stays on the points; the shading runs on towards a reference that may be far away.
    axes.margins(0.07)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    signs = np.array([-1 if name in front["maximized"] else 1 for name in front["axes"]])
    values = _values(front["points"])
    far_x, far_y = front["reference"]
    inside = ((values - front["reference"]) * signs < 0).all(axis=1)
    steps = values[inside & ~_column(front, "dominated")]
    x, y = steps[(signs[0] * steps[:, 0]).argsort()].T
    area = axes.fill_between(
        [*x, far_x], [*y, far_y], far_y, step="post", color="#dfe8f3", label="hypervolume", zorder=0
    )
    return figure, [*_marker_key(front), area]


def _draw_shares(axes: Axes, front: Front) -> None:
    points = sorted(front["points"], key=lambda point: point["ray"][1])
    shares = np.array([[*point["shares"].values()] for point in points]).T
    palette = mpl.colormaps["tab10" if len(shares) <= 10 else "tab20"]
    colours = palette(np.arange(len(shares)) % palette.N)
    areas = axes.stackplot([point["ray"][1] for point in points], shares, colors=colours)
    used = [index for index, own in enumerate(shares) if own.max() >= _MIN_SHARE]
    names = [_label(name, 32) for name in points[0]["shares"]]
    key = [areas[index] for index in used], [names[index] for index in used]
    axes.legend(*key, loc="upper center", bbox_to_anchor=(0.5, -0.3), ncols=3, fontsize=8)
    xlabel = f"weight on {_label(front['objectives'][1], 32)}"
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=xlabel, ylabel="share of the rows")
    axes.grid(visible=False)


def _draw_pairs(front: Front) -> tuple[Figure, list[Artist]]:
    figure = _Figure(figsize=(11, 4.9))
    for axes, pair in zip(figure.subplots(1, 3), combinations(range(3), 2), strict=True):
        _scatter(axes, front, *pair)
        axes.locator_params(nbins=5)
    return figure, _marker_key(front)


def _draw_parallel(front: Front) -> tuple[Figure, list[Artist]]:
    count = len(front["axes"])
    values = _values(front["points"])
    figure = _Figure(figsize=(max(9, 1.45 * count), 5.8))
    axes = figure.subplots()
    ends = np.fmin.reduce(values), np.fmax.reduce(values)
    best, worst = np.where(np.isin(front["axes"], front["maximized"]), ends[::-1], ends)
    spans = np.where(worst != best, worst - best, 1)
    for point, own, colour in zip(front["points"], values, _colours(front), strict=True):
        style = ":" if point["dominated"] else "-"
        axes.plot((own - best) / spans, style, color=colour, alpha=0.8, marker=".")
    key: list[Artist] = [
        Line2D([], [], color=_GREY, label="on the front"),
        Line2D([], [], color=_GREY, linestyle=":", label="dominated"),
    ]
    if chosen := front.get("chosen"):
        heights = (_values([chosen])[0] - best) / spans
        key += axes.plot(heights, "k", lw=2.5, label=_chosen(chosen))
    for position in range(count):
        axes.axvline(position, ymin=0.07, ymax=0.93, color=_GREY, linewidth=0.8, zorder=0)
        axes.text(position, -0.06, f"{best[position]:.4g}", ha="center", va="top")
        axes.text(position, 1.06, f"{worst[position]:.4g}", ha="center", va="bottom")
    axes.set_xticks(range(count), [_label(name, 17) for name in front["axes"]], fontsize=9)
    axes.set(ylim=(-0.13, 1.13), yticks=[], ylabel="best to worst, on each axis")
    axes.tick_params(length=0)
    axes.grid(visible=False)
    axes.spines[:].set_visible(False)
    return figure, key


def _scatter(axes: Axes, front: Front, first: int, second: int, colour: str | None = None) -> None:
    x, y = _values(front["points"])[:, [first, second]].T
    names = front["axes"][first], front["axes"][second]
    beaten = _column(front, "dominated")
    colours = np.tile(to_rgba(colour), (len(x), 1)) if colour else _colours(front)
    for point, *centre in zip(front["points"], x, y, strict=True):
        across, up = (point.get("intervals", {}).get(name) for name in names)
        if across:
            axes.plot(across, [centre[1]] * 2, **_INTERVAL)
        if up:
            axes.plot([centre[0]] * 2, up, **_INTERVAL)
    kept = ~beaten
    axes.scatter(x[beaten], y[beaten], c=colours[beaten], marker="x", s=36, zorder=2)
    axes.scatter(x[kept], y[kept], c=colours[kept], s=52, edgecolors="white", lw=0.6, zorder=3)
    for name, metrics in front.get("options", {}).items():
        alone = metrics[names[0]], metrics[names[1]]
        axes.plot(*alone, **_OPTION)
        axes.annotate(_label(name, 32), alone, (5, -9), textcoords="offset points", fontsize=7.5)
    if chosen := front.get("chosen"):
        axes.plot(*_values([chosen])[0, [first, second]], **_CHOSEN)
    axes.set(xlabel=_label(names[0], 32), ylabel=_label(names[1], 32))
    axes.ticklabel_format(useOffset=False)


def _values(points: list[Point]) -> Floats:
    """An undefined value becomes NaN, which is not drawn."""
    return np.array([point["values"] for point in points], dtype=np.float64)


def _column(front: Front, key: Literal["ray", "dominated"]) -> Array:
    return np.array([point[key] for point in front["points"]])


def _colours(front: Front) -> Floats:
    rays = _column(front, "ray")
    return np.asarray(_SCALE.to_rgba(rays[:, 1])) if rays.shape[1] == 2 else _blend(rays)


def _blend(rays: Floats) -> Floats:
    """Each objective has a colour, and a ray mixes them by its weights."""
    palette = mpl.colormaps["tab10"](np.arange(rays.shape[1]))[:, :3]
    return np.asarray((rays @ palette).clip(0, 1))


def _explain_colours(figure: Figure, front: Front, key: list[Artist]) -> None:
    names = [f"weight on {_label(name, 32)}" for name in front["objectives"]]
    if len(names) == 2:
        scale = ScalarMappable(_SCALE.norm, _SCALE.cmap)
        figure.colorbar(
            scale,
            ax=figure.axes[0] if "shares" in front["points"][0] else figure.axes,
            label=names[1],
        )
    else:
        colours = zip(names, _blend(np.eye(len(names))), strict=True)
        key = [*(Line2D([], [], color=c, marker="s", ls="", label=n) for n, c in colours), *key]
    figure.legend(handles=key, loc="outside lower center", ncols=3)


def _marker_key(
    front: Front, labels: tuple[str, str] = ("on the front", "dominated"), colour: str = _GREY
) -> list[Artist]:
    key: list[Artist] = [
        Line2D([], [], color=colour, marker=marker, ls="", label=label)
        for marker, label in zip("ox", labels, strict=True)
    ]
    if "options" in front:
        key.append(Line2D([], [], **_OPTION, label="one option for all"))
    if "confidence" in front:
        key.append(Line2D([], [], **_INTERVAL, label=f"{100 * front['confidence']:g}% interval"))
    if chosen := front.get("chosen"):
        key.append(Line2D([], [], **_CHOSEN, label=_chosen(chosen)))
    return key


def _chosen(point: Point) -> str:
    return textwrap.shorten(
        "ray " + ", ".join(f"{w:.2g}" for w in point["ray"]), 40, placeholder="…"
    )


def _label(name: str, width: int) -> str:
    """A user's name for something, printable, and wrapped at dots and spaces to three lines."""
    lines = [""]
    for part in re.findall(rf"[^. ]{{1,{width - 1}}}[. ]?|[. ]", printable(name)):
        if len(lines[-1] + part) > width:
            lines.append("")
        lines[-1] += part
    # A metric's name comes last, and is what tells two axes of one target apart.
    return "\n".join(lines if len(lines) <= 3 else [lines[0] + "…", *lines[-2:]])
