"""The one training pipeline, and the two public ways into it."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from torch import nn

from sepnet import Model
from sepnet._bundle import storage_of, stored_manifest
from sepnet._errors import WrongTypeError
from sepnet._tables import as_table
from ._config import Config, Schedule
from ._export import publish, report
from ._migrate import earlier_module, earlier_tables
from ._modalities import (
    TABLE_MODALITIES,
    Modality,
    ModuleModality,
    Objective,
    check_arguments,
    is_celeba,
    read_celeba,
)
from ._run import Reporter, reproducibly, start_run
from ._seo import optimise
from ._split import Subset


def _run_pipeline(
    prepare: Callable[[], Sequence[Modality]], schedule: Schedule, out: object, reporter: Reporter
) -> Model:
    """Prepare the data, optimise a SEPNet on them, export it to ONNX, and publish its bundle.

    After the data as a new run has them, `prepare` gives any that a checkpoint may have instead.
    """
    if not isinstance(out, str | os.PathLike):
        raise WrongTypeError.of("`out`", out, "the path of a folder")
    storage_of(out).check_destination()
    # A bundle that is too new to pass its policies on stops the run now.
    stored_manifest(storage_of(out))
    with reporter:
        with reproducibly(schedule.seed):
            prepared = prepare()
        checksums = [each.data_sha256 for each in prepared]
        first = prepared[0]
        with (
            start_run(
                schedule, storage_of(out).local_path, checksums, first.identity, reporter
            ) as run,
            reproducibly(schedule.seed, first.threads),
        ):
            data = prepared[checksums.index(run.data_sha256)]
            trained = optimise(data.problem(run), run)
            reporter.begin("Exporting to ONNX")
            refusal = run.group.on_rank_zero(
                lambda: publish(data.export(trained, run), trained, run, out)
            )
        if refusal:  # the run is finished and its model is kept, so there is nothing to resume
            raise refusal
        return report(run, out)


def train(
    data: object,
    config: Config,
    *,
    out: str | os.PathLike[str],
    validation: object = None,
    test: object = None,
    quiet: bool = False,
    verbose: bool = False,
) -> Model:
    """Train a SEPNet on a table, write its bundle to the folder or address `out`, and load it.

    Each of `data`, `validation` and `test` is a pandas or polars data frame, a mapping of column
    names to values, or the path of a file. `test` becomes the bundle's held-out rows. Whichever of
    the last two is left out is split off from `data`. If a column holds the paths of images,
    the model reads those. `data` may also be CelebA's folder, which brings its own split.

    A bundle at `out` passes its policies on. If the new model cannot meet one, that bundle stays
    and a SepnetError says where the new model is kept, unless `config` has `force=True`.

    It prints any warnings, and then what the model trades. Progress goes to standard error.
    `verbose` adds every column, each epoch's figures and the whole front. `quiet` prints nothing,
    whatever `verbose` is.
    """
    if not isinstance(config, Config):
        raise WrongTypeError.of("`config`", config, "a Config")
    reporter = Reporter(quiet=quiet, verbose=verbose)

    def prepare() -> list[Modality]:
        if isinstance(data, str | os.PathLike) and is_celeba(Path(data)):
            table, *others = read_celeba(Path(data))
            tables = dict(zip((Subset.VALIDATION, Subset.HOLDOUT), others, strict=True))
        else:
            table = as_table(data)
            tables = {}
        for part, given in ((Subset.VALIDATION, validation), (Subset.HOLDOUT, test)):
            if given is not None:
                tables[part] = as_table(given)

        def modality(settings: Config) -> Modality:
            tried = (each(table, settings, tables, reporter) for each in TABLE_MODALITIES)
            return next(filter(None, tried))

        current = modality(config)
        return [current, *earlier_tables(modality, config)] if config.resume else [current]

    return _run_pipeline(prepare, config, out, reporter)


def train_module(
    module: nn.Module,
    *,
    condition: Sequence[str],
    objectives: Sequence[Objective],
    training: Iterable[object],
    validation: Iterable[object],
    test: Iterable[object],
    out: str | os.PathLike[str],
    schedule: Schedule = Schedule(),
    quiet: bool = False,
    verbose: bool = False,
) -> Model:
    """Train a copy of `module` as a SEPNet, write its bundle to the folder `out`, and load it.

    `condition` names the layers, as `module.named_modules()` does, whose outputs the ray scales
    and shifts. The loaders yield `(inputs, labels)`: the module is called with the inputs by name,
    and its outputs and the labels are matched to the objectives by key, or else in order. `test`
    becomes the bundle's held-out rows. Whatever cannot be exported is refused before training.
    A bundle at `out` is replaced as in `train`, and `schedule` holds `force`. `quiet` and
    `verbose` are as in `train`.
    """
    loaders = {"training": training, "validation": validation, "test": test}
    condition = [condition] if isinstance(condition, str) else condition
    check_arguments(module, condition, objectives, loaders, schedule)
    reporter = Reporter(quiet=quiet, verbose=verbose)

    def prepare() -> list[Modality]:
        data = ModuleModality(module, condition, objectives, loaders, schedule, reporter)
        return [data, earlier_module(data)] if schedule.resume else [data]

    return _run_pipeline(prepare, schedule, out, reporter)
