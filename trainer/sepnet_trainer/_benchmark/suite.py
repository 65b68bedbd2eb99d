"""From what the command was asked for to its trials, and running those that are not yet saved."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import torch
from filelock import FileLock, Timeout

from sepnet._errors import InputError, quote, suggestion
from sepnet._reports import console, now_and_then
from .._run import reproducibly
from .datasets import DATASETS, TableSet
from .defaults import (
    DEFAULTS,
    LESSER_DEFAULTS,
    defaults_on_images,
    defaults_on_table,
    with_default_recipe,
)
from .methods import METHODS, Bench
from .protocol import TEST_RAYS, volume
from .results import Trial, TrialResult, read_result

COMPARED = ("sepnet", "cosmos", "phn-ls", "phn-epo", "pmtl", "single-task")
ABLATIONS = ("sepnet-continuous", "sepnet-alpha", "sepnet-lambda", "sepnet-literal", DEFAULTS)
ON_DEFAULT_RECIPE = {"cosmos-recipe": "cosmos", "single-task-recipe": "single-task"}
"""Baselines that train as the defaults do, so that only the method differs."""
EQUAL_RECIPES = (*ON_DEFAULT_RECIPE, *LESSER_DEFAULTS)
HYPERNETWORKS = ("phn-ls", "phn-epo")
ALPHAS = (0.5, 1.0, 1.5)
LAMBDAS = (0.01, 1.0, 3.0, 5.0)
ODDS = (0.25, 1.0, 4.0)


class Variant(NamedTuple):
    method: str
    settings: dict[str, float] = {}


STUDIES = {
    "ablations": [*map(Variant, ("sepnet", *ABLATIONS))],
    "recipes": [*map(Variant, (DEFAULTS, *EQUAL_RECIPES))],
    "sensitivity": [
        *(Variant(method, {"alpha": alpha}) for method in HYPERNETWORKS for alpha in ALPHAS),
        *(Variant("cosmos", {"alpha": a, "lambda_": each}) for each in LAMBDAS for a in ALPHAS),
    ],
    "conflict": [Variant(m, {"odds": odds}) for m in ("cosmos", *HYPERNETWORKS) for odds in ODDS],
    "correlation": [Variant("separate")],
}


def plan(
    datasets: Sequence[str],
    methods: Sequence[str],
    studies: Sequence[str],
    *,
    seeds: int,
    epochs: int | None,
    full: bool,
    backbone: str | None,
) -> list[Trial]:
    """Seed by seed, so that a suite that is stopped early has every method equally often."""
    _check(datasets, DATASETS, "data set")
    _check(methods, [*METHODS, DEFAULTS, *EQUAL_RECIPES], "method")
    _check(studies, STUDIES, "study")
    variants = [*map(Variant, methods), *(each for study in studies for each in STUDIES[study])]
    trials: list[Trial] = []
    for seed in range(seeds):
        for name in datasets:
            setup = DATASETS[name].setup
            unfit = () if setup.phn_network else HYPERNETWORKS
            for method, settings in variants or [Variant(m) for m in COMPARED if m not in unfit]:
                if method in unfit:
                    raise InputError(f"{method} cannot run on {name}, whose network is too large.")
                if method in EQUAL_RECIPES and isinstance(DATASETS[name], TableSet):
                    raise InputError(f"{method} is for images, and {name} is a table.")
                length = epochs or (setup.epochs if full else setup.short_epochs)
                trial = Trial(
                    dataset=name,
                    method=method,
                    seed=seed,
                    epochs=length,
                    settings=settings,
                    backbone=backbone if setup.backbone else None,
                )
                if trial not in trials:
                    trials.append(trial)
    return trials


def _check(names: Iterable[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"There is no {what} {quote(name)}. {suggestion(name, known)}")


def run_suite(
    trials: Sequence[Trial], data_dir: Path, out: Path, device: torch.device
) -> list[TrialResult]:
    """Commands that share a folder share the work: each leaves the others' trials until last."""
    results: dict[int, TrialResult] = {}
    for waits in (False, True):
        for number, trial in enumerate(trials):
            if number not in results:
                with suppress(Timeout):
                    heading = f"[{number + 1}/{len(trials)}] {trial.dataset}, {trial.label}"
                    results[number] = _result_of(trial, heading, data_dir, out, device, waits)
    return [results[number] for number in range(len(trials))]


def _result_of(
    trial: Trial, heading: str, data_dir: Path, out: Path, device: torch.device, waits: bool
) -> TrialResult:
    file = trial.file_in(out)
    with FileLock(file.with_name(f".{file.name}.lock"), blocking=waits):
        if saved := file.exists():
            result = read_result(file)
        else:
            # One thread makes the result and the processor time independent of the number of cores.
            with reproducibly(trial.seed, threads=1):
                result = _run(trial, data_dir, out, device)
    outcome = "as saved" if saved else f"in {result.seconds:.0f} s"
    line = f"{heading}, seed {trial.seed}: hypervolume {result.hypervolume:.3f}, {outcome}"
    console(stderr=True).print(line)
    return result


def _run(trial: Trial, data_dir: Path, out: Path, device: torch.device) -> TrialResult:
    dataset = DATASETS[trial.dataset]
    setup = dataset.setup.on_timm(trial.backbone) if trial.backbone else dataset.setup
    if trial.method == DEFAULTS and isinstance(dataset, TableSet):
        result = defaults_on_table(*dataset.rows(data_dir, trial.seed), setup, trial, device.type)
        result.save(out)
        return result
    data = dataset.splits(data_dir, trial.seed)
    if trial.method in ON_DEFAULT_RECIPE:
        setup = with_default_recipe(setup, data)
    bench = Bench(setup, data, trial, device, now_and_then(console(stderr=True)), out)
    assert bench.checkpoint
    if bench.checkpoint.exists():
        console(stderr=True).print(f"  {trial.label}: carrying on from its last saved epoch")
    is_defaults = trial.method in (DEFAULTS, *LESSER_DEFAULTS)
    result = defaults_on_images(bench) if is_defaults else _by_protocol(bench)
    result.save(out)
    bench.checkpoint.discard()
    return result


def _by_protocol(bench: Bench) -> TrialResult:
    trial = bench.trial
    method = METHODS[ON_DEFAULT_RECIPE.get(trial.method, trial.method)](bench, **trial.settings)
    history = method.to(bench.device).fit()
    seconds = bench.seconds
    front = method.front(bench.data.test, TEST_RAYS)
    return TrialResult(
        trial=trial,
        hypervolume=volume(front),
        front=front,
        seconds=seconds,
        step_seconds=bench.step_seconds,
        timed_on=bench.timed_on,
        parameters=sum(each.numel() for each in method.parameters() if each.requires_grad),
        models=method.models,
        history=history,
        findings=method.findings(),
    )
