"""How often drift is reported of rows that have not moved, and how often a change is named."""

from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.report import print_header, print_row
from sepnet import Model
from sepnet_trainer import Config, train

_SHAPES = ((1_000, 8, 8), (10_000, 8, 3), (3_000, 100, 2))  # training rows, columns and models
_DRAWS = {200: 40, 2_000: 20, 20_000: 4, 100_000: 2}  # for each model, by their rows
_CHANGES: dict[str, tuple[str, pl.Expr]] = {
    "Cents for dollars": ("income", pl.col("income") * 100),
    "A mean up by half a deviation": ("age", pl.col("age") + 6),
    "A new category in a tenth": (
        "region",
        pl.when(pl.int_range(pl.len()) % 10 == 0).then(pl.lit("Atlantis")).otherwise("region"),
    ),
    "A column gone empty": ("tenure", pl.lit(None, pl.Float64)),
}


def population(rows: int, columns: int, rng: np.random.Generator) -> pl.DataFrame:
    """Columns that trouble a test: heavy tails, ties, gaps, and more categories than are kept."""
    age = rng.normal(40, 12, rows).round()
    income = rng.lognormal(10, 1, rows).round()
    group = rng.random(rows) < 0.4
    logit = (age - 40) / 12 + np.log(income) - 10 + group
    features = {
        "age": age,
        "income": income,
        "gain": rng.pareto(1.5, rows).round(2) * (rng.random(rows) < 0.08),
        "tenure": np.where(rng.random(rows) < 0.2, np.nan, rng.poisson(3, rows)),
        "region": rng.choice(["North", "South", "East", "West"], rows, p=[0.6, 0.3, 0.09, 0.01]),
        "shop": np.char.add("s", rng.zipf(1.3, rows).clip(max=5_000).astype(str)),
        "owner": rng.random(rows) < 0.3 + 0.4 * group,
        "joined": np.datetime64("2020-01-01") + rng.integers(0, 1_000, rows),
    }
    noise = {f"x{at}": rng.standard_t(3, rows) for at in range(columns - len(features))}
    labels = {"group": group, "good": rng.logistic(size=rows) < logit}
    return pl.DataFrame(features | noise | labels, nan_to_null=True)


def drift() -> None:
    """Each model is trained afresh, since an unlucky training sample would raise every alarm."""
    rng = np.random.default_rng(0)
    alarms: dict[str, list[str]] = {}
    named: dict[str, Counter[tuple[int, str]]] = defaultdict(Counter)
    for rows, columns, models in _SHAPES:
        raised = Counter[int]()
        for seed in range(models):
            with TemporaryDirectory() as folder:
                config = Config(
                    target="good", fair="group", categorical="shop", epochs=2, seed=seed
                )
                model = train(
                    population(rows, columns, rng), config, out=Path(folder, "m"), quiet=True
                )
            for size, draws in _DRAWS.items():
                samples = (population(size, columns, rng) for _ in range(draws))
                raised[size] += sum(bool(model.drift(each)["drifted"]) for each in samples)
            _try_changes(model, lambda size, wide=columns: population(size, wide, rng), named)
        label = f"{models} models of {columns} columns, on {rows:,} rows"
        alarms[label] = [f"{raised[size]} of {models * draws}" for size, draws in _DRAWS.items()]

    print_header("False alarms", "Models", *(f"{size:,} rows" for size in _DRAWS))
    for label, cells in alarms.items():
        print_row(label, *cells)
    sizes = [*_DRAWS][:2]
    titles = (
        f"{what}, {size:,} rows" for size in sizes for what in ("Named", "Another input named")
    )
    print_header("Changes", "Change", *titles)
    for change, counts in named.items():
        cells = (f"{counts[s, k]} of {counts[s, 'all']}" for s in sizes for k in ("own", "other"))
        print_row(change, *cells)


def _try_changes(
    model: Model, draw: Callable[[int], pl.DataFrame], named: dict[str, Counter[tuple[int, str]]]
) -> None:
    for change, (column, expression) in _CHANGES.items():
        for size in [*_DRAWS][:2] * 5:
            report = model.drift(draw(size).with_columns(expression.alias(column)))
            inputs = {e["name"] for e in report["columns"] if e["drifted"] and e["role"] == "input"}
            named[change][size, "all"] += 1
            named[change][size, "own"] += column in inputs
            named[change][size, "other"] += bool(inputs - {column})
