"""A front as a picture: one scatter for two objectives, pairs for three, parallel axes beyond."""

import io
import textwrap
import threading
import warnings
from collections.abc import Sequence
from itertools import combinations
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sepnet._arrays import Array, Floats
from sepnet._documents import Front
from sepnet._reports.terminal import summarise

_STYLE: Any = {
    "text.parse_math": False,  # a column may be called $\frac$
    "svg.fonttype": "none",
    "svg.hashsalt": "sepnet",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}
_GREY = "0.35"
_drawing = threading.Lock()  # matplotlib's style is global


def plot_front(front: Front, format: Literal["png", "svg"]) -> bytes:
    points = front["points"]
    rays = np.array([point["ray"] for point in points])
    values = np.array([point["values"] for point in points])
    beaten = np.array([point["dominated"] for point in points])
    draw = {2: _draw_two, 3: _draw_pairs}.get(len(front["axes"]), _draw_parallel)
    picture = io.BytesIO()
    with _drawing, mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = draw(front, rays, values, beaten)
        title = f"Pareto front of {_label(front['model'], 60)}\n{summarise(front)}"
        figure.suptitle(title, fontsize=10.5, linespacing=1.5)
        figure.savefig(picture, format=format, dpi=150, metadata={"Date": None})
    return picture.getvalue()


def _draw_two(front: Front, rays: Floats, values: Floats, beaten: Array) -> Figure:
    figure = Figure(figsize=(7.2, 5))
    axes = figure.subplots()
    scale = ScalarMappable(Normalize(0, 1), "viridis")
    _scatter(axes, values, scale.to_rgba(rays[:, 1]), beaten, front["axes"])
    figure.colorbar(scale, ax=axes, label=f"weight on {_label(front['objectives'][1], 40)}")

    # The view stays on the points; the shading runs on towards a reference that may be far away.
    axes.margins(0.07)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    right, top = front["reference"]
    steps = values[~beaten & (values < front["reference"]).all(axis=1)]
    x, y = steps[steps[:, 0].argsort()].T
    area = axes.fill_between(
        [*x, right], [*y, top], top, step="post", color="#dfe8f3", label="hypervolume", zorder=0
    )
    axes.legend(handles=[*_marker_key(), area], loc="upper right", frameon=True, framealpha=1)
    return figure


def _draw_pairs(front: Front, rays: Floats, values: Floats, beaten: Array) -> Figure:
    figure = Figure(figsize=(11, 4.9))
    for axes, (i, j) in zip(figure.subplots(1, 3), combinations(range(3), 2), strict=True):
        names = [front["axes"][i], front["axes"][j]]
        _scatter(axes, values[:, [i, j]], _blend(rays), beaten, names)
        axes.locator_params(nbins=5)
    figure.legend(handles=_colour_key(front) + _marker_key(), loc="outside lower center", ncols=3)
    return figure


def _draw_parallel(front: Front, rays: Floats, values: Floats, beaten: Array) -> Figure:
    count = len(front["axes"])
    figure = Figure(figsize=(max(9, 1.45 * count), 5.8))
    axes = figure.subplots()
    best, worst = values.min(axis=0), values.max(axis=0)
    heights = (values - best) / np.where(worst > best, worst - best, 1)
    for height, colour, is_beaten in zip(heights, _blend(rays), beaten, strict=True):
        axes.plot(height, ":" if is_beaten else "-", color=colour, alpha=0.8, marker=".")
    for position in range(count):
        axes.axvline(position, ymin=0.07, ymax=0.93, color=_GREY, linewidth=0.8, zorder=0)
        axes.text(position, -0.06, f"{best[position]:.4g}", ha="center", va="top")
        axes.text(position, 1.06, f"{worst[position]:.4g}", ha="center", va="bottom")
    axes.set_xticks(range(count), [_label(name, 17) for name in front["axes"]], fontsize=9)
    axes.set(ylim=(-0.13, 1.13), yticks=[], ylabel="best to worst, on each axis")
    axes.tick_params(length=0)
    axes.grid(visible=False)
    axes.spines[:].set_visible(False)
    styles = [
        Line2D([], [], color=_GREY, label="on the front"),
        Line2D([], [], color=_GREY, linestyle=":", label="dominated"),
    ]
    figure.legend(handles=_colour_key(front) + styles, loc="outside lower center", ncols=3)
    return figure


def _scatter(axes: Axes, xy: Floats, colours: Array, beaten: Array, names: Sequence[str]) -> None:
    x, y, kept = *xy.T, ~beaten
    axes.scatter(x[beaten], y[beaten], c=colours[beaten], marker="x", s=36, zorder=2)
    axes.scatter(x[kept], y[kept], c=colours[kept], s=52, edgecolors="white", lw=0.6, zorder=3)
    axes.set(xlabel=_label(names[0], 44), ylabel=_label(names[1], 40))
    axes.ticklabel_format(useOffset=False)


def _blend(rays: Floats) -> Floats:
    """Each objective has a colour, and a ray mixes them by its weights."""
    palette = mpl.colormaps["tab10"](np.arange(rays.shape[1]))[:, :3]
    return np.asarray((rays @ palette).clip(0, 1))


def _colour_key(front: Front) -> list[Line2D]:
    colours = _blend(np.eye(len(front["objectives"])))
    return [
        Line2D([], [], color=colour, marker="s", ls="", label=f"weight on {_label(name, 32)}")
        for name, colour in zip(front["objectives"], colours, strict=True)
    ]


def _marker_key() -> list[Line2D]:
    return [
        Line2D([], [], color=_GREY, marker=marker, ls="", label=label)
        for marker, label in (("o", "on the front"), ("x", "dominated"))
    ]


def _label(name: str, width: int) -> str:
    """A user's name for something, printable and wrapped to at most three lines."""
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    if len(printable) > width:
        printable = printable.replace(".", "\n.", 1)  # between the target and its metric
    lines = [line for part in printable.split("\n") for line in textwrap.wrap(part, width)]
    return "\n".join(lines[:3]) + ("…" if len(lines) > 3 else "")
