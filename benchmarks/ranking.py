"""`sepnet rank`: the speed of the exact search, and the speed and honesty of the estimate."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.plain_search import plain_search
from benchmarks.report import print_header, print_row
from sepnet.ranking import rank

_UCI = {"maximize": ["acc", "auc"], "dominance": "all"}
_TABLES: dict[str, tuple[str, dict[str, Any]]] = {
    "DeepOBS": ("deepobs.csv", {}),
    "MOEA": ("moea.csv", {}),
    "UCI": ("uci.csv", _UCI),
    "BBOB, as published": ("bbob_dim2.csv", {}),
    "BBOB, corrected": ("bbob_dim2.csv", {"maximize": "levels_reached"}),
    "BBOB, all dimensions": ("bbob_alldims.csv", {}),
}
_REPEATS = 5
_WIDTH = 2 * 1.96  # of a 95% interval, in standard errors


def ranking(seeds: int = 20) -> None:
    """Compare the search with a plain one, and the estimate with the exact depths."""
    folder = os.environ.get("SEPNET_DATA")
    if not folder:
        raise SystemExit("SEPNET_DATA must name the folder of public data sets.")
    tables = {
        name: {"table": Path(folder, "rankings", file), **settings}
        for name, (file, settings) in _TABLES.items()
    }
    _exact(tables)
    _large()
    _coverage({**tables, "Random, 30 x 6": {"table": _random_table(30, 6)}}, seeds)


def _exact(tables: dict[str, dict[str, Any]]) -> None:
    columns = ("Size", "ufg sets", "Seconds", "Plain search", "Ratio", "Largest difference")
    print_header(f"Exact ranking, median of {_REPEATS}", "Table", *columns)
    for name, settings in tables.items():
        times = []
        for _ in range(_REPEATS):
            result, seconds = _timed(rank, **settings)
            (sets, depths), plain = _timed(plain_search, result)
            times.append((seconds, plain))
        if sets != result["ufg_sets"]:
            raise SystemExit(f"{name}: the plain search finds {sets} ufg sets, and rank does not.")
        difference = np.abs(np.subtract(depths, [each["depth"] for each in result["problems"]]))
        size = f"{len(result['problems'])} x {len(result['methods'])}"
        seconds, plain = np.median(times, axis=0)
        figures = f"{seconds:.3f}", f"{plain:.3f}", f"{plain / seconds:.1f}"
        print_row(name, size, f"{sets:,}", *figures, f"{difference.max():.0e}")


def _large() -> None:
    columns = ("Random table", "Seconds", "Sampled from size", "Draws", "Widest 95% interval")
    print_header("Estimated ranking", *columns)
    for problems, methods in ((100, 10), (100, 5), (1_000, 10), (40_000, 10), (900, 64)):
        result, seconds = _timed(rank, _random_table(problems, methods))
        sampling = result["sampling"]
        drawn = (str(sampling["smallest_set"]), f"{sampling['draws']:,}") if sampling else ("", "")
        widest = _WIDTH * max(each["standard_error"] for each in result["problems"])
        print_row(f"{problems:,} x {methods}", f"{seconds:.0f}", *drawn, f"{widest:.1e}")


def _coverage(tables: dict[str, dict[str, Any]], seeds: int) -> None:
    """Budgets too small for these tables force an estimate. With 0, every size is sampled."""
    columns = ("Table", "Budget", "Sampled from size", "Widest 95% interval", "Covered", "Seed 0")
    print_header(f"Estimates against exact depths, over {seeds} seeds", *columns)
    for name, settings in tables.items():
        exact = {each["problem"]: each["depth"] for each in rank(**settings)["problems"]}
        for budget in (0, 0.02):
            runs = [rank(**settings, budget=budget, seed=seed) for seed in range(seeds)]
            if sampling := runs[0]["sampling"]:
                rows = [each for run in runs for each in run["problems"]]
                widths = _WIDTH * np.array([each["standard_error"] for each in rows])
                misses = np.array([abs(each["depth"] - exact[each["problem"]]) for each in rows])
                covered = misses <= widths / 2
                first = f"{covered[: len(exact)].sum()} of {len(exact)}"
                figures = f"{widths.max():.1e}", f"{covered.mean():.1%}", first
                print_row(name, str(budget), str(sampling["smallest_set"]), *figures)


def _timed(work: Callable[..., Any], *arguments: Any, **settings: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    result = work(*arguments, **settings)
    return result, time.perf_counter() - start


def _random_table(problems: int, methods: int) -> dict[str, Any]:
    """Three criteria, which share a method's overall skill and its luck on the problem."""
    rng = np.random.default_rng(0)
    shared = rng.normal(size=methods) + rng.normal(size=(problems, methods))
    return {
        "problem": [f"P{at}" for at in range(problems) for _ in range(methods)],
        "method": [f"M{at}" for at in range(methods)] * problems,
        **{name: rng.normal(shared).ravel() for name in ("error", "time", "size")},
    }
