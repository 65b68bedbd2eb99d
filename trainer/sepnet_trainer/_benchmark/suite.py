"""Running trials. Each is saved as it ends, and one that is saved does not run again."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from sepnet._reports.terminal import console
from sepnet_trainer._benchmark.datasets import DATASETS
from sepnet_trainer._benchmark.loop import Progress, fit
from sepnet_trainer._benchmark.methods import METHODS
from sepnet_trainer._benchmark.methods.method import Bench
from sepnet_trainer._benchmark.results import Result, Trial, read_result
from sepnet_trainer._running.run import reproducibly

_SECONDS_BETWEEN_SIGNS_OF_LIFE = 10


def run_suite(
    trials: Sequence[Trial], data_dir: Path, out: Path, device: torch.device
) -> list[Result]:
    results = []
    for number, trial in enumerate(trials, start=1):
        name = f"[{number}/{len(trials)}] {trial.dataset}, {trial.label}, seed {trial.seed}"
        if saved := trial.file_in(out).exists():
            result = read_result(trial.file_in(out))
        else:
            # One thread gives the same result on any machine, and makes processor time comparable.
            with reproducibly(trial.seed, threads=1):
                result = _run(trial, data_dir, device, _now_and_then(name))
            result.save(out)
        outcome = "as saved" if saved else f"in {result.seconds:.0f} s"
        console(stderr=True).print(f"{name}: hypervolume {result.hypervolume:.3f}, {outcome}")
        results.append(result)
    return results


def _run(trial: Trial, data_dir: Path, device: torch.device, progress: Progress) -> Result:
    dataset = DATASETS[trial.dataset]
    data = dataset.splits(data_dir, trial.seed)
    bench = Bench(dataset.setup, data, np.random.default_rng(trial.seed), device)
    return fit(METHODS[trial.method](bench, **trial.settings), trial, progress)


def _now_and_then(name: str) -> Progress:
    last = time.monotonic()

    def report(where: str) -> None:
        nonlocal last
        if time.monotonic() - last > _SECONDS_BETWEEN_SIGNS_OF_LIFE:
            console(stderr=True).print(f"{name}: {where}")
            last = time.monotonic()

    return report
