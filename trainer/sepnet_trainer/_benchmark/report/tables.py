"""The report's tables. A figure in brackets is the paper's."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import TypeVar

import numpy as np

from sepnet_trainer._benchmark.methods.rays import CONFLICTING_RAYS
from sepnet_trainer._benchmark.plan import (
    ABLATIONS,
    ALPHAS,
    COMPARED,
    DEFAULTS,
    HYPERNETWORKS,
    LAMBDAS,
    ODDS,
)
from sepnet_trainer._benchmark.report import published
from sepnet_trainer._benchmark.report.markdown import Table, mean_and_spread
from sepnet_trainer._benchmark.report.runs import Budget, Runs
from sepnet_trainer._benchmark.results import Result

Key = TypeVar("Key")


def hypervolumes(runs: Runs) -> Table:
    def cell(budget: Budget, method: str) -> str:
        paper = published.HYPERVOLUMES.get(method, {}).get(budget.dataset)
        return _figure([each.hypervolume for each in runs.of(budget, method)], ".3f", paper)

    return _by_budget(runs, {method: method for method in (*COMPARED, DEFAULTS)}, cell)


def margins(runs: Runs) -> Table:
    pairs = [*product(["sepnet", DEFAULTS], ["cosmos", "single-task"])]
    return _differences(runs, {" - ".join(pair): pair for pair in pairs})


def ablations(runs: Runs) -> Table:
    return _differences(runs, {method: (method, "sepnet") for method in ABLATIONS})


def parameters(runs: Runs) -> Table:
    def cell(budget: Budget, method: str) -> str:
        if not (results := runs.of(budget, method)):
            return ""
        models, each = results[0].models, results[0].parameters // results[0].models
        paper = published.THOUSANDS_OF_PARAMETERS.get(method, {}).get(budget.dataset)
        return f"{models} x " * (models > 1) + f"{each:,}" + (f" ({paper:,}k)" if paper else "")

    return _by_budget(runs, {method: method for method in (*COMPARED, DEFAULTS)}, cell)


def overheads(runs: Runs) -> Table:
    def cell(budget: Budget, key: tuple[str, str]) -> str:
        method, time = key
        pairs = runs.pairs(budget, method, "single-task")
        ratios = [getattr(own, time) / getattr(plain, time) * plain.models for own, plain in pairs]
        return f"{np.median(ratios):.2f}" if ratios else ""

    in_all = {method: (method, "seconds") for method in (*COMPARED[:-1], DEFAULTS)}
    return _by_budget(runs, {"sepnet, steps alone": ("sepnet", "step_seconds"), **in_all}, cell)


def sensitivity(runs: Runs) -> Table:
    variants = {
        **{method: (method, {}) for method in HYPERNETWORKS},
        **{f"cosmos lambda={each:g}": ("cosmos", {"lambda_": each}) for each in LAMBDAS},
    }
    rows = []
    for budget, (name, (method, settings)) in product(runs.budgets, variants.items()):
        each_alpha = (runs.of(budget, method, {"alpha": alpha, **settings}) for alpha in ALPHAS)
        cells = [_figure([each.hypervolume for each in results], ".3f") for results in each_alpha]
        paper = ", ".join(f"{each:.2f}" for each in published.SENSITIVITY.get(name, ()))
        rows += [[str(budget), name, *cells, paper]] * any(cells)
    return Table(["", "", *(f"alpha={each:g}" for each in ALPHAS), "Table 1, multi-mnist"], rows)


def conflict(runs: Runs) -> Table:
    def weighted_loss(result: Result, ray: int) -> float:
        return float(CONFLICTING_RAYS[ray] @ result.history[-1].front[ray])

    rows = []
    for budget, method, ray in product(runs.budgets, ("cosmos", *HYPERNETWORKS), (0, 1)):
        each_odds = (runs.of(budget, method, {"odds": odds}) for odds in ODDS)
        cells = [_figure([weighted_loss(r, ray) for r in results], ".4f") for results in each_odds]
        rows += [[str(budget), method, "ab"[ray], *cells]] * any(cells)
    return Table(["", "", "ray", *(f"b gets {odds:g} x a's steps" for odds in ODDS)], rows)


def _differences(runs: Runs, columns: dict[str, tuple[str, ...]]) -> Table:
    def cell(budget: Budget, pair: tuple[str, ...]) -> str:
        own, other = (published.HYPERVOLUMES.get(each, {}).get(budget.dataset) for each in pair)
        gains = [one.hypervolume - two.hypervolume for one, two in runs.pairs(budget, *pair)]
        return _figure(gains, "+.3f", own - other if own and other else None)

    return _by_budget(runs, columns, cell)


def _by_budget(runs: Runs, columns: dict[str, Key], cell: Callable[[Budget, Key], str]) -> Table:
    """Without the rows and columns that have nothing in them."""
    cells = {name: [cell(budget, key) for budget in runs.budgets] for name, key in columns.items()}
    filled = {name: column for name, column in cells.items() if any(column)}
    rows: Iterable[tuple[str, ...]] = zip(map(str, runs.budgets), *filled.values(), strict=True)
    return Table(["", *filled], [[*each] for each in rows if any(each[1:])])


def _figure(values: Sequence[float], style: str, paper: float | None = None) -> str:
    if not values:
        return ""
    theirs = "" if paper is None else f" ({format(paper, style).removesuffix('0')})"
    return f"{mean_and_spread(values, style)}{theirs} n={len(values)}"
