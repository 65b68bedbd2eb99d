"""The report's plots, each with a panel for every data set that has the runs for it."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sepnet._reports import drawing, saved
from ..datasets import DATASETS
from ..defaults import DEFAULTS
from ..methods import SEPARATE_WEIGHTS
from ..suite import COMPARED, ON_DEFAULT_RECIPE
from .runs import Regime, Runs

Panel = Callable[[Axes], None]

_METHODS = (*COMPARED, DEFAULTS, *ON_DEFAULT_RECIPE)
_MAX_COLUMNS = 4
_PANEL_INCHES = (3.7, 3.2)
_EPOCHS_SHOWN = 5


def fronts_by_method(runs: Runs) -> bytes | None:
    def draw(regime: Regime, axes: Axes) -> None:
        ends = []
        for colour, method in enumerate(_METHODS):
            if results := runs.of(regime, method):
                front = np.mean([each.front for each in results], axis=0)
                has_rays = results[0].models == 1 and len(front) > 1
                style = f"{'.-' if has_rays else 'D'}C{colour}"
                axes.plot(*front.T, style, label=method, ms=4, lw=1)
                ends += [front.max(axis=0)] * has_rays
        _label_front(axes, regime)
        if ends:  # a model at PMTL's edge can be far out
            right, top = 1.15 * np.max(ends, axis=0)
            axes.set_xlim(right=min(right, axes.get_xlim()[1]))
            axes.set_ylim(top=min(top, axes.get_ylim()[1]))

    shown = [r for r in runs.regimes if any(runs.of(r, each) for each in _METHODS)]
    return _sheet([partial(draw, regime) for regime in shown], shared_key=True)


def fronts_across_phi(runs: Runs) -> bytes | None:
    def draw(regime: Regime, axes: Axes) -> None:
        result = runs.of(regime, "sepnet")[0]
        axes.plot(*np.transpose(result.front), color="black", lw=1, label="as found")
        for phi, front in result.findings.items():
            axes.plot(*np.transpose(front), ".--", lw=0.8, label=phi)
        _label_front(axes, regime)
        axes.legend(fontsize=8)

    return _sheet([partial(draw, regime) for regime in runs.having("sepnet")])


def fronts_over_training(runs: Runs) -> bytes | None:
    def draw(regime: Regime, axes: Axes) -> None:
        history = runs.of(regime, "sepnet")[0].history
        epochs = np.unique(np.geomspace(1, len(history), _EPOCHS_SHOWN).round().astype(int))
        for order, epoch in enumerate(epochs):
            colour = colormaps["viridis_r"]((1 + order) / len(epochs))
            points = np.transpose(history[epoch - 1].front)
            axes.plot(*points, ".-", color=colour, lw=1, label=f"epoch {epoch}")
        _label_front(axes, regime)
        axes.legend(fontsize=8)

    return _sheet([partial(draw, regime) for regime in runs.having("sepnet")])


def phi_trends(runs: Runs) -> bytes | None:
    def draw(regime: Regime, part: int, axes: Axes) -> None:
        for method, colour in (("sepnet-literal", "0.7"), ("sepnet", "C0")):
            for result in runs.of(regime, method):
                values = [each.phi[part] for each in result.history if each.phi]
                axes.plot(range(1, len(values) + 1), values, color=colour, lw=1, label=method)
        axes.set(title=str(regime), xlabel="epoch", ylabel=("alpha", "lambda")[part])

    panels = [partial(draw, regime, part) for regime in runs.having("sepnet") for part in (0, 1)]
    return _sheet(panels, shared_key=True)


def correlation(runs: Runs) -> bytes | None:
    def draw(regime: Regime, name: str, axes: Axes) -> None:
        values = np.mean([each.findings[name] for each in runs.of(regime, "separate")], axis=0)
        mesh = axes.pcolormesh(SEPARATE_WEIGHTS, SEPARATE_WEIGHTS, values)
        axes.figure.colorbar(mesh, label=name)
        label = "weight on the first objective"
        axes.set(title=str(regime), xlabel=label, ylabel=label)

    regimes = runs.having("separate")
    panels = [partial(draw, r, n) for r in regimes for n in runs.of(r, "separate")[0].findings]
    return _sheet(panels)


def _label_front(axes: Axes, regime: Regime) -> None:
    across, up = DATASETS[regime.dataset].setup.axes
    axes.set(title=str(regime), xlabel=across, ylabel=up)


def _sheet(panels: Sequence[Panel], *, shared_key: bool = False) -> bytes | None:
    if not panels:
        return None
    columns = min(len(panels), _MAX_COLUMNS)
    rows = -(-len(panels) // columns)
    with drawing():
        figure = Figure(np.multiply(_PANEL_INCHES, (columns, rows)).tolist())
        key: dict[str, Line2D] = {}
        for place, draw in enumerate(panels, start=1):
            draw(axes := figure.add_subplot(rows, columns, place))
            axes.title.set_fontsize("medium")
            axes.locator_params(axis="x", nbins=5)
            key |= {str(line.get_label()): line for line in axes.lines}
        if shared_key:
            figure.legend(key.values(), key, loc="outside lower center", ncols=2 * columns)
        return saved(figure, "png", dpi=100)
