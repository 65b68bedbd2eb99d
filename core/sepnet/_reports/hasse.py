"""The most central and the most outlying order of a ranking, as Hasse diagrams."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch
from matplotlib.textpath import text_to_path

from sepnet._arrays import Floats
from sepnet._ranking.document import Problem, Ranking
from sepnet._ranking.orders import from_edges
from sepnet._reports.drawing import FONT_SIZE, drawing, saved
from sepnet._reports.layers import lay_out
from sepnet._reports.ranking import depth_text, extremes, names, printable

_FILLS = ("#dfe8f3", "#fbe6d4")
_KEY = "A method beats those that its lines lead down to."
_MOST_PIXELS = 6_000

# Lengths are in points.
_PADDING = (14, 10)
_GAPS = (14, 30)
_LINE = 12
_MARGIN = 40
_LEAST_WIDTH = 200
_HEADING = 72


def plot_extremes(ranking: Ranking, format: str) -> bytes:
    with drawing(chart=False):
        figure = Figure()
        size = _draw_panels(figure.add_axes((0, 0, 1, 1)), ranking) / 72
        figure.set_size_inches(*size)
        dpi = min(150, _MOST_PIXELS / size.max())
        return saved(figure, format, dpi)


def _draw_panels(axes: Axes, ranking: Ranking) -> Floats:
    """Draw the orders side by side, from the top left, and return the size that they take."""
    labels = [_wrapped(printable(name), 18, lines=3) for name in ranking["methods"]]
    box = np.max([_extent(label) for label in labels], axis=0) + _PADDING
    pitch = box + _GAPS
    left = bottom = 0.0
    for (title, groups), fill in zip(extremes(ranking).items(), _FILLS, strict=False):
        places, paths = lay_out(from_edges(groups[0][0]["edges"], ranking["methods"]))
        heading = _heading(title, groups)
        span = (2 * np.abs(places[:, 0]).max() + 1) * pitch[0]
        width = max(span, _extent(heading)[0], _LEAST_WIDTH) + _MARGIN
        centres = places * pitch + (left + width / 2, _HEADING + box[1] / 2)
        axes.text(left + width / 2, _LINE, heading, ha="center", va="top", linespacing=1.3)
        _draw_order(axes, centres, paths, labels, box, fill)
        left, bottom = left + width, max(bottom, centres[:, 1].max() + pitch[1])
    axes.text(left / 2, bottom, _KEY, ha="center", va="center", color="0.35", fontsize=8)
    axes.set(xlim=(0, left), ylim=(bottom + _LINE, 0))
    axes.set_axis_off()
    return np.array([left, bottom + _LINE])


def _draw_order(
    axes: Axes, centres: Floats, paths: list[list[int]], labels: list[str], box: Floats, fill: str
) -> None:
    # An edge slants only between layers, and runs straight down beside the boxes of each.
    top_and_bottom = np.outer([-0.5, 0.5], [0, box[1]])
    lines = [(centres[path, None] + top_and_bottom).reshape(-1, 2)[1:-1] for path in paths]
    axes.add_collection(LineCollection(lines, colors="0.35", linewidths=0.9))
    (width, height), shape = box, "round,pad=0,rounding_size=4"
    for (x, y), label in zip(centres, labels, strict=False):
        corner = (x - width / 2, y - height / 2)
        axes.add_patch(FancyBboxPatch(corner, width, height, shape, fc=fill, ec="0.35", lw=0.8))
        axes.text(x, y, label, ha="center", va="center")


def _heading(title: str, groups: Sequence[Sequence[Problem]]) -> str:
    problems = groups[0]
    among = f" (one of {len(groups)} as deep)" if len(groups) > 1 else ""
    where = _wrapped(f"on {names(problems)}", 44, lines=2)
    return f"{title}{among}\n{depth_text(problems[0])}\n{where}"


def _wrapped(text: str, width: int, lines: int) -> str:
    wrapped = textwrap.wrap(text, width)
    return "\n".join(wrapped[:lines]) + ("…" if len(wrapped) > lines else "")


def _extent(text: str) -> tuple[float, float]:
    font, lines = FontProperties(size=FONT_SIZE), text.split("\n")
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    return max(widths), _LINE * len(lines)
