"""Whether a bound holds on new entities, when a user trains and selects with no flag."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from warnings import catch_warnings

import numpy as np
import pandas as pd

from benchmarks.report import print_header, print_row
from sepnet import Model, SepnetError
from sepnet_trainer import Config, train

SEED = 2027
ROWS = 6_000
FRESH_ROWS = 100_000
ADULT = Path(__file__).parents[1] / "data" / "adult.csv.gz"


class Population(NamedTuple):
    """Entities that keep four traits. Their label hangs on those, and on luck of their own."""

    sizes: Callable[[np.random.Generator, int], np.ndarray]
    jitter: float = 0.0
    """The noise in each row's traits, whose own deviation is 1."""
    visits_differ: bool = False
    """Whether each row also has two columns, and some luck, of its own."""
    id_column: str | None = None
    decimals: int = 3
    """Of the traits. With few, strangers often agree in some of them."""
    creep: float = 0.0
    """How far two of the traits move from each of an entity's rows to the next."""

    def draw(self, rng: np.random.Generator, rows: int) -> pd.DataFrame:
        sizes = self.sizes(rng, rows)
        count = int(np.searchsorted(sizes.cumsum(), rows)) + 1
        entity = np.repeat(np.arange(count), sizes[:count])
        is_a = rng.random(count) < 0.5
        traits = rng.normal(size=(count, 4)) + np.outer(is_a - 0.5, [1, 0, 0, 1.5])
        logit = (traits @ [1.6, -1.2, 0.8, 0] + rng.logistic(size=count))[entity]
        columns = traits[entity] + self.jitter * rng.normal(size=(len(entity), 4))
        visit = np.arange(len(entity)) - np.searchsorted(entity, entity)
        columns[:, :2] += self.creep * visit[:, None]
        frame = pd.DataFrame(columns.round(self.decimals), columns=[*"abcd"])
        if self.visits_differ:
            frame["e"], frame["f"] = rng.normal(size=(2, len(entity)))
            logit = logit + 0.5 * frame["e"] + 0.3 * rng.logistic(size=len(entity))
        frame = frame.round(3).assign(g=np.where(is_a, "a", "b")[entity], y=logit > 0)
        frame["y"] = np.where(frame["y"], "yes", "no")
        if self.id_column:
            frame[self.id_column] = [f"K{each}" for each in rng.permutation(count)[entity]]
        return frame.sample(frac=1, random_state=rng).reset_index(drop=True)


def _alone(_: np.random.Generator, count: int) -> np.ndarray:
    return np.ones(count, int)


def _a_few(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.integers(1, 9, count)


def _uneven(rng: np.random.Generator, count: int) -> np.ndarray:
    """A median of 3, a mean of 5, and about one in 500 with over 50."""
    return np.ceil(rng.lognormal(1, 1, count)).astype(int)


def _regulars(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.where(rng.random(count) < 0.1, 20, 1)


POPULATIONS = {
    "Independent rows": Population(_alone, visits_differ=True),
    "Exact copies": Population(_a_few),
    "Near-copies": Population(_a_few, jitter=0.02),
    "Uneven entities, `customer`": Population(_uneven, visits_differ=True, id_column="customer"),
    "Uneven entities, no id": Population(_uneven, visits_differ=True),
    "Uneven entities, no id, noisy traits": Population(_uneven, jitter=0.05, visits_differ=True),
    "A few regulars, no id, coarse traits": Population(_regulars, visits_differ=True, decimals=1),
    "Creeping traits, no id": Population(_a_few, visits_differ=True, decimals=1, creep=0.1),
}
# Each is tight enough to bind, so that the selected ray lies as near to it as the rows allow.
TASKS = {
    "y.error": ({"defer": True, "drop": "g"}, (0.10, 0.13, 0.16)),
    "parity_gap": ({"fair": "g"}, (0.12, 0.16, 0.20)),
}


class Trial(NamedTuple):
    bound: float
    truth: float | None
    """On fresh entities, or None if the bound was refused."""


def trials(population: Population, metric: str, seed: list[int], **flags) -> Iterator[Trial]:
    """One training, and each of the metric's bounds."""
    rng = np.random.default_rng(seed)
    settings, bounds = TASKS[metric]
    model = _trained(population.draw(rng, ROWS), Config(target="y", **settings, **flags))
    fresh = population.draw(rng, FRESH_ROWS).drop(columns=population.id_column or [])
    if population.id_column:
        fresh[population.id_column] = "new"
    for bound in bounds:
        try:
            ray = model.select(max={metric: bound}, confidence=0.95)["ray"]
        except SepnetError:
            yield Trial(bound, None)
        else:
            yield Trial(bound, _true_value(model, ray, metric, fresh))


def _true_value(model: Model, ray: list[float], metric: str, fresh: pd.DataFrame) -> float:
    with catch_warnings(action="ignore"):  # a few values lie outside the training range
        predicted = model.predict_frame(fresh, ray)
    if metric == "parity_gap":
        return float(np.ptp((predicted["y.label"] == "yes").groupby(fresh["g"]).mean()))
    return float((predicted["y.label"] != fresh["y"])[~predicted["y.deferred"]].mean())


def _trained(rows: pd.DataFrame, config: Config) -> Model:
    with TemporaryDirectory() as folder:
        return train(rows, config, out=Path(folder, "m"), quiet=True)


def end_to_end(*, runs: int = 20, only: str = "") -> None:
    """`runs` trainings for each population and metric, each with three bounds."""
    title = "Bounds at 95% that are broken on new entities, of those asked for (and certified)"
    print_header(title, "Rows", *TASKS)
    for number, (name, population) in enumerate(POPULATIONS.items()):
        if only not in name:
            continue
        cells = []
        for task, metric in enumerate(TASKS):
            seeds = ([SEED, number, task, run] for run in range(runs))
            found = [each for seed in seeds for each in trials(population, metric, seed)]
            certified = [each for each in found if each.truth is not None]
            broken = sum(each.truth > each.bound for each in certified)
            cells.append(f"{broken} of {len(found)} ({len(certified)})")
        print_row(name, *cells)


def small_table(*, rows: int = 2_000, runs: int = 10) -> None:
    """The tightest parity bound that a sample of Adult can show, and what is true of the rest."""
    adult = pd.read_csv(ADULT)
    found = []
    for run in range(runs):
        shuffled = adult.sample(frac=1, random_state=SEED + run)
        model = _trained(shuffled[:rows], Config(target="income", fair="sex"))
        try:
            tightest = 0.0
            ray = model.select(max={"parity_gap": tightest}, confidence=0.95)["ray"]
        except SepnetError as refusal:
            tightest, ray = refusal.details["nearest"]["parity_gap"], refusal.details["ray"]
        rest = shuffled[rows:]
        with catch_warnings(action="ignore"):
            fair, best = (model.predict_frame(rest, r)["income.label"] for r in (ray, [1, 0]))
        gap = np.ptp((fair == ">50K").groupby(rest["sex"]).mean())
        found.append([tightest, gap, (best != rest["income"]).mean()])
    title = f"{rows:,} rows of Adult, over {runs} samples"
    print_header(title, "Tightest bound", "Its true gap", "Error at ray 1,0")
    errors = np.std(found, axis=0, ddof=1) / runs**0.5
    print_row(*(f"{m:.4f} ± {e:.4f}" for m, e in zip(np.mean(found, axis=0), errors, strict=True)))
