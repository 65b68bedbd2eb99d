"""The report's tables. A figure in brackets is the paper's."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np

from ..defaults import DEFAULTS
from ..methods import CONFLICTING_RAYS
from ..results import TrialResult
from ..suite import ABLATIONS, ALPHAS, COMPARED, EQUAL_RECIPES, HYPERNETWORKS, LAMBDAS, ODDS
from . import published
from .runs import Regime, Runs

Key = TypeVar("Key")


class MarkdownTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        rows = [self.header, ["---"] * len(self.header), *self.rows]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def mean_and_spread(values: Sequence[float], style: str = ".3f") -> str:
    spread = f" ± {np.std(values, ddof=1):{style.lstrip('+')}}" if len(values) > 1 else ""
    return f"{np.mean(values):{style}}{spread}"


def hypervolumes(runs: Runs) -> MarkdownTable:
    def cell(regime: Regime, method: str) -> str:
        paper = published.HYPERVOLUMES.get(method, {}).get(regime.dataset)
        return _figure([each.hypervolume for each in runs.of(regime, method)], ".3f", paper)

    return _by_regime(runs, {method: method for method in (*COMPARED, DEFAULTS)}, cell)


def margins(runs: Runs) -> MarkdownTable:
    pairs = [*product(["sepnet", DEFAULTS], ["cosmos", "single-task"])]
    return _differences(runs, {" - ".join(pair): pair for pair in pairs})


def ablations(runs: Runs) -> MarkdownTable:
    return _differences(runs, {method: (method, "sepnet") for method in ABLATIONS})


def equal_recipes(runs: Runs) -> MarkdownTable:
    return _differences(runs, {method: (DEFAULTS, method) for method in EQUAL_RECIPES})


def parameters(runs: Runs) -> MarkdownTable:
    def cell(regime: Regime, method: str) -> str:
        if not (results := runs.of(regime, method)):
            return ""
        models = results[0].models
        each = results[0].parameters // models
        paper = published.THOUSANDS_OF_PARAMETERS.get(method, {}).get(regime.dataset)
        return f"{models} x " * (models > 1) + f"{each:,}" + (f" ({paper:,}k)" if paper else "")

    return _by_regime(runs, {method: method for method in (*COMPARED, DEFAULTS)}, cell)


def overheads(runs: Runs) -> MarkdownTable:
    def cell(regime: Regime, key: tuple[str, str]) -> str:
        method, time = key
        pairs = runs.pairs(regime, method, "single-task")
        ratios = [
            getattr(own, time) / getattr(plain, time) * plain.models
            for own, plain in pairs
            if own.timed_on == plain.timed_on
        ]
        return f"{np.median(ratios):.2f}" if ratios else ""

    in_all = {method: (method, "seconds") for method in (*COMPARED[:-1], DEFAULTS)}
    return _by_regime(runs, {"sepnet, steps alone": ("sepnet", "step_seconds"), **in_all}, cell)


def sensitivity(runs: Runs) -> MarkdownTable:
    variants = {
        **{method: (method, {}) for method in HYPERNETWORKS},
        **{f"cosmos lambda={each:g}": ("cosmos", {"lambda_": each}) for each in LAMBDAS},
    }
    rows = []
    for regime, (name, (method, settings)) in product(runs.regimes, variants.items()):
        each_alpha = (runs.of(regime, method, {"alpha": alpha, **settings}) for alpha in ALPHAS)
        cells = [_figure([each.hypervolume for each in results], ".3f") for results in each_alpha]
        paper = ", ".join(f"{each:.2f}" for each in published.SENSITIVITY.get(name, ()))
        rows += [[str(regime), name, *cells, paper]] * any(cells)
    return MarkdownTable(
        ["", "", *(f"alpha={each:g}" for each in ALPHAS), "Table 1, multi-mnist"], rows
    )


def conflict(runs: Runs) -> MarkdownTable:
    def weighted_loss(result: TrialResult, ray: int) -> float:
        return float(CONFLICTING_RAYS[ray] @ result.history[-1].front[ray])

    rows = []
    for regime, method, ray in product(runs.regimes, ("cosmos", *HYPERNETWORKS), (0, 1)):
        each_odds = (runs.of(regime, method, {"odds": odds}) for odds in ODDS)
        cells = [_figure([weighted_loss(r, ray) for r in results], ".4f") for results in each_odds]
        rows += [[str(regime), method, "ab"[ray], *cells]] * any(cells)
    return MarkdownTable(["", "", "ray", *(f"b gets {odds:g} x a's steps" for odds in ODDS)], rows)


def _differences(runs: Runs, columns: dict[str, tuple[str, ...]]) -> MarkdownTable:
    def cell(regime: Regime, pair: tuple[str, ...]) -> str:
        own, other = (published.HYPERVOLUMES.get(each, {}).get(regime.dataset) for each in pair)
        gains = [one.hypervolume - two.hypervolume for one, two in runs.pairs(regime, *pair)]
        return _figure(gains, "+.3f", own - other if own and other else None)

    return _by_regime(runs, columns, cell)


def _by_regime(
    runs: Runs, columns: dict[str, Key], cell: Callable[[Regime, Key], str]
) -> MarkdownTable:
    """Without the rows and columns that have nothing in them."""
    cells = {name: [cell(regime, key) for regime in runs.regimes] for name, key in columns.items()}
    filled = {name: column for name, column in cells.items() if any(column)}
    rows: Iterable[tuple[str, ...]] = zip(map(str, runs.regimes), *filled.values(), strict=True)
    return MarkdownTable(["", *filled], [[*each] for each in rows if any(each[1:])])


def _figure(values: Sequence[float], style: str, paper: float | None = None) -> str:
    if not values:
        return ""
    theirs = "" if paper is None else f" ({format(paper, style).removesuffix('0')})"
    return f"{mean_and_spread(values, style)}{theirs} n={len(values)}"
