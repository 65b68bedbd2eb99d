"""Does SEO earn its place? Against fixed phi and a grid search, from good and bad starts."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import moocore
import numpy as np
import torch

from benchmarks import harness
from benchmarks.datasets import adult
from benchmarks.report import print_header, print_row
from sepnet._pareto import PhiValue, spread_rays, values_of
from sepnet._tables import as_table
from sepnet._task import Scorer
from sepnet_trainer import Config
from sepnet_trainer._benchmark.report.tables import mean_and_spread
from sepnet_trainer._modalities.table import TabularModality
from sepnet_trainer._run import ProcessGroup, Reporter, Run, reproducibly
from sepnet_trainer._run.checkpoint import Checkpoint
from sepnet_trainer._seo import infer, optimise
from sepnet_trainer._split import Subset

GRID = [PhiValue(*each) for each in product((0.1, 0.5, 2.5), (0.01, 1.0))]
STARTS = [PhiValue(0.5, 0.01), PhiValue(4.0, 30.0), PhiValue(0.5, 100.0), PhiValue(100.0, 100.0)]

# The settings, and the corner of the box that a front is scored in: that of a constant predictor.
PARITY = ({"fair": "sex"}, {"income.error": 0.24, "parity_gap": 0.25})
DECISIONS = {
    "Error, deferral": ({"defer": True}, {"income.error": 0.24, "deferral_rate": 1}),
    "Cost, gap, selection": (
        {
            "cost": ["false_positive=1", "false_negative=5"],
            "fair": "sex",
            "objective": "selection_rate",
        },
        {"income.cost": 0.76, "parity_gap": 0.25, "income.selection_rate": 1},
    ),
}


def seo(*, seeds: int = 5, tuning: bool = False) -> None:
    """Adult under parity. Recovery is how much of a start's loss to the grid SEO wins back."""
    fixed: dict[PhiValue, list[float]] = {phi: [] for phi in (*GRID, *STARTS)}
    evolved: dict[PhiValue, list[float]] = {phi: [] for phi in STARTS}
    for seed in range(seeds):
        with TemporaryDirectory() as folder:
            score_from = _trainer(seed, tuning, Path(folder), *PARITY)
            for scores, fixed_phi in ((fixed, True), (evolved, False)):
                for phi in scores:
                    scores[phi].append(score_from(phi, fixed_phi))

    best = max(GRID, key=lambda phi: np.mean(fixed[phi]))
    columns = ("alpha", "lambda", "Fixed", "Less the best grid point", "SEO", "Recovery")
    print_header(f"SEO, {seeds} random splits", *columns)
    for phi, scores in fixed.items():
        loss = np.subtract(scores, fixed[best])
        cells = [f"{phi.alpha:g}", f"{phi.lambda_:g}", mean_and_spread(scores, ".4f")]
        cells += [mean_and_spread(loss, "+.4f"), "", ""]
        if phi in evolved:
            cells[4] = mean_and_spread(evolved[phi], ".4f")
            if -loss.mean() > loss.std(ddof=1):
                cells[5] = f"{(np.mean(evolved[phi]) - np.mean(scores)) / -loss.mean():.0%}"
        print_row(*cells)


def seo_on_decisions(*, seeds: int = 5, tuning: bool = False) -> None:
    """Adult under decision objectives, where each start is either kept or evolved."""
    columns = ("Objectives", "alpha", "lambda", "Fixed", "SEO", "SEO less fixed")
    print_header(f"SEO on decisions, {seeds} random splits", *columns)
    for name, (settings, reference) in DECISIONS.items():
        scores = defaultdict(list)
        for seed in range(seeds):
            with TemporaryDirectory() as folder:
                score_from = _trainer(seed, tuning, Path(folder), settings, reference)
                for phi, fixed_phi in product(STARTS, (True, False)):
                    scores[phi, fixed_phi].append(score_from(phi, fixed_phi))
        for phi in STARTS:
            fixed = scores[phi, True]
            evolved = scores[phi, False]
            gain = mean_and_spread(np.subtract(evolved, fixed), "+.4f")
            cells = (mean_and_spread(each, ".4f") for each in (fixed, evolved))
            print_row(name, f"{phi.alpha:g}", f"{phi.lambda_:g}", *cells, gain)


def _trainer(
    seed: int, tuning: bool, folder: Path, settings: dict, reference: dict[str, float]
) -> Callable[[PhiValue, bool], float]:
    """The steps of `sepnet train`, with the base models, which phi does not affect, fitted once."""
    data = adult()
    fitted, scored = data.split(seed, tuning=tuning)
    config = Config(target=data.targets, seed=seed, **settings)
    quiet = Reporter(quiet=True)
    table = TabularModality(as_table(fitted), config, {Subset.HOLDOUT: as_table(scored)}, quiet)
    checkpoint = Checkpoint(folder / "model", [str(seed)], resume=True, writes=True)
    run = Run(config, ProcessGroup(torch.device("cpu")), quiet, checkpoint, table.data_sha256)
    task = table.split.task
    rows = table.rows[Subset.HOLDOUT]
    corner = [*reference.values()]

    def score_from(phi: PhiValue, fixed_phi: bool) -> float:
        schedule = config.model_copy(update={**phi._asdict(), "fixed_phi": fixed_phi})
        with reproducibly(seed, table.threads):
            trained = optimise(table.problem(run), replace(run, schedule=schedule, checkpoint=None))
        signals = table.head_training.signals(trained.network, rows.inputs)
        scores = []
        for ray in spread_rays(harness.RAYS, len(task.objectives)):
            outputs = infer(trained.network, signals, ray, trained.phi.found, len(rows))
            scores.append(Scorer(task).score(ray, outputs, rows.labels, [*reference]))
        points = values_of(scores, [*reference])
        return float(moocore.hypervolume(points, ref=corner) / np.prod(corner))

    return score_from
