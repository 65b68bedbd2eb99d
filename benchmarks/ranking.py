"""`sepnet rank`: the speed of the exact search, and the speed and honesty of the estimate."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import print_header, print_row
from sepnet.ranking import Ranking, rank

_UCI = {"maximize": ["acc", "auc"], "dominance": "all"}
_TABLES: dict[str, tuple[str, dict[str, Any]]] = {
    "DeepOBS": ("deepobs.csv", {}),
    "MOEA": ("moea.csv", {}),
    "UCI": ("uci.csv", _UCI),
    "BBOB, as published": ("bbob_dim2.csv", {}),
    "BBOB, corrected": ("bbob_dim2.csv", {"maximize": "levels_reached"}),
    "BBOB, all dimensions": ("bbob_alldims.csv", {}),
}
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
    columns = (
        "Table",
        "Size",
        "ufg sets",
        "Seconds",
        "Plain search",
        "Ratio",
        "Largest difference",
    )
    print_header("Exact ranking", *columns)
    for name, settings in tables.items():
        result, seconds = _timed_rank(**settings)
        start = time.perf_counter()
        sets, depths = _plain_search(result)
        plain = time.perf_counter() - start
        if sets != result["ufg_sets"]:
            raise SystemExit(f"{name}: the plain search finds {sets} ufg sets, and rank does not.")
        difference = np.abs(np.subtract(depths, [each["depth"] for each in result["problems"]]))
        size = f"{len(result['problems'])} x {len(result['methods'])}"
        times = f"{seconds:.2f}", f"{plain:.2f}", f"{plain / seconds:.1f}"
        print_row(name, size, f"{sets:,}", *times, f"{difference.max():.0e}")


def _large() -> None:
    columns = ("Random table", "Seconds", "Sampled from size", "Draws", "Widest 95% interval")
    print_header("Estimated ranking", *columns)
    for problems, methods in ((100, 10), (100, 5), (1_000, 10), (40_000, 10), (900, 64)):
        result, seconds = _timed_rank(table=_random_table(problems, methods))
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


def _timed_rank(**settings: Any) -> tuple[Ranking, float]:
    start = time.perf_counter()
    result = rank(**settings)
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


def _plain_search(result: Ranking) -> tuple[int, list[float]]:
    """The baseline: one set at a time, with the same pruning, and a poset as one integer."""
    size = len(result["methods"])
    at = {name: index for index, name in enumerate(result["methods"])}
    observed = [
        sum(1 << at[a] * size + at[b] for a, b in each["edges"]) for each in result["problems"]
    ]
    shares = {poset: count / len(observed) for poset, count in Counter(observed).items()}
    posets = list(shares)
    row, column = (1 << size) - 1, sum(1 << index * size for index in range(size))

    def has_witness(poset: int, upper: int, has: list[int], lacks: list[int]) -> bool:
        unserved = (
            own for own, gap in zip(has, lacks, strict=True) if not own & poset | gap & ~poset
        )
        options = min(unserved, key=int.bit_count, default=None)
        if options is None:
            return True
        while options:
            a, b = divmod(options.bit_length() - 1, size)
            options ^= 1 << a * size + b
            grown = poset | (poset >> a & column | 1 << a * size) * (
                poset >> b * size & row | 1 << b
            )
            if not grown & ~upper and has_witness(grown, upper, has, lacks):
                return True
        return False

    def extend(
        start: int, lower: int, upper: int, has: list[int], lacks: list[int], weight: float
    ) -> Iterator[tuple[int, int, float]]:
        for index in range(start, len(posets)):
            new = posets[index]
            owns = [own & ~new for own in has] + [new & ~upper]
            gaps = [gap & new for gap in lacks] + [lower & ~new]
            if all(map(int.__or__, owns, gaps)):
                bounds, product = (lower & new, upper | new), weight * shares[new]
                if has and has_witness(*bounds, owns, gaps):
                    yield *bounds, product
                yield from extend(index + 1, *bounds, owns, gaps, product)

    sets = list(extend(0, -1, 0, [], [], 1))
    total = sum(weight for _, _, weight in sets)
    holding = {
        poset: sum(w for lower, upper, w in sets if not lower & ~poset and not poset & ~upper)
        for poset in posets
    }
    return len(sets), [holding[poset] / total for poset in observed]
