"""Does SEO earn its place? Against fixed phi and a grid search, from good and bad starts."""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import harness
from benchmarks.datasets import Dataset, adult
from benchmarks.report import print_header, print_row
from sepnet._inputs.table_encoder import FEATURES
from sepnet._pareto.phi import PhiValue
from sepnet._pareto.rays import spread_rays
from sepnet._tables import as_table
from sepnet_trainer import Config
from sepnet_trainer._benchmark.report.markdown import mean_and_spread
from sepnet_trainer._dataset.splits import HOLDOUT
from sepnet_trainer._method.seo import optimise
from sepnet_trainer._method.validation import infer
from sepnet_trainer._running.run import reproducibly, start_run
from sepnet_trainer._tabular.dataset import prepare
from sepnet_trainer._tabular.network import TAUGHT
from sepnet_trainer._tabular.problem import fit_teachers, table_problem

GRID = [PhiValue(*each) for each in product((0.1, 0.5, 2.5), (0.01, 1.0))]
STARTS = [PhiValue(0.5, 0.01), PhiValue(4.0, 30.0), PhiValue(0.5, 100.0), PhiValue(100.0, 100.0)]


def seo(*, seeds: int = 5, tuning: bool = False) -> None:
    """Adult under parity. Recovery is how much of a start's loss to the grid SEO wins back."""
    fixed: dict[PhiValue, list[float]] = {phi: [] for phi in (*GRID, *STARTS)}
    evolved: dict[PhiValue, list[float]] = {phi: [] for phi in STARTS}
    for seed in range(seeds):
        score_from = _trainer(adult(), seed, tuning)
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


def _trainer(data: Dataset, seed: int, tuning: bool) -> Callable[[PhiValue, bool], float]:
    """The steps of `sepnet train`, with the teachers, which phi does not affect, fitted once."""
    fitted, scored = data.split(seed, tuning=tuning)
    config = Config(target=data.targets, fair=[str(data.sensitive)], seed=seed)
    dataset = prepare(as_table(fitted), config, {HOLDOUT: as_table(scored)})

    def in_run(config: Config, work: Callable) -> object:
        with (
            TemporaryDirectory() as folder,
            start_run(config, Path(folder, "model"), "", quiet=True) as run,
            reproducibly(seed, threads=1),
        ):
            return work(run)

    faculty = in_run(config, lambda run: fit_teachers(dataset, run))
    inputs = {TAUGHT: faculty.teach(dataset.holdout.inputs[FEATURES])}

    def score_from(phi: PhiValue, fixed_phi: bool) -> float:
        settings = config.model_copy(update={**phi._asdict(), "fixed_phi": fixed_phi})
        trained = in_run(settings, lambda run: optimise(table_problem(dataset, faculty), run))
        logits = [
            infer(trained.network, inputs, ray, trained.phi.found, len(scored))[0]
            for ray in spread_rays(harness.RAYS, 2)
        ]
        labels = [(each[:, 0] >= 0).astype(int) for each in logits]
        return harness.score(harness.errors_and_gaps(labels, data, scored, "parity"), data, scored)

    return score_from
