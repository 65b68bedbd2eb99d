"""Running trials. Each is saved as it ends, and one that is saved does not run again."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from sepnet._reports.progress import Progress, now_and_then
from sepnet._reports.terminal import console
from sepnet_trainer._benchmark.datasets import DATASETS, TableSet
from sepnet_trainer._benchmark.defaults import defaults_on_pictures, defaults_on_table
from sepnet_trainer._benchmark.loop import fit
from sepnet_trainer._benchmark.methods import METHODS
from sepnet_trainer._benchmark.methods.method import Bench
from sepnet_trainer._benchmark.plan import DEFAULTS
from sepnet_trainer._benchmark.results import Result, Trial, read_result
from sepnet_trainer._running.run import reproducibly


def run_suite(
    trials: Sequence[Trial], data_dir: Path, out: Path, device: torch.device
) -> list[Result]:
    results, errors = [], console(stderr=True)
    for number, trial in enumerate(trials, start=1):
        name = f"[{number}/{len(trials)}] {trial.dataset}, {trial.label}, seed {trial.seed}"
        if saved := trial.file_in(out).exists():
            result = read_result(trial.file_in(out))
        else:
            # One thread gives the same result on any machine, and makes processor time comparable.
            with reproducibly(trial.seed, threads=1):
                result = _run(trial, data_dir, device, now_and_then(errors))
            result.save(out)
        outcome = "as saved" if saved else f"in {result.seconds:.0f} s"
        errors.print(f"{name}: hypervolume {result.hypervolume:.3f}, {outcome}")
        results.append(result)
    return results


def _run(trial: Trial, data_dir: Path, device: torch.device, progress: Progress) -> Result:
    dataset = DATASETS[trial.dataset]
    setup = dataset.setup.on_timm(trial.backbone) if trial.backbone else dataset.setup
    if trial.method == DEFAULTS and isinstance(dataset, TableSet):
        return defaults_on_table(*dataset.rows(data_dir, trial.seed), setup, trial, device.type)
    data = dataset.splits(data_dir, trial.seed)
    if trial.method == DEFAULTS:
        return defaults_on_pictures(data, setup, trial, device.type)
    bench = Bench(setup, data, np.random.default_rng(trial.seed), device)
    return fit(METHODS[trial.method](bench, **trial.settings), trial, progress)
