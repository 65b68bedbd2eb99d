"""Table in, bundle out."""

import os
from pathlib import Path

import torch

from sepnet import Model
from sepnet._arrays import Array, Floats, Tensors
from sepnet._inputs.table_encoder import FEATURES
from sepnet._pareto.phi import PhiValue
from sepnet._reports.terminal import print_table
from sepnet._tables import as_table
from sepnet._task.scorer import Scorer
from sepnet_trainer._config import Config
from sepnet_trainer._export.graph import verify
from sepnet_trainer._export.publish import Export, publish
from sepnet_trainer._export.report import report
from sepnet_trainer._method.seo import Trained, optimise
from sepnet_trainer._method.validation import infer
from sepnet_trainer._running.run import Run, checksum, reproducibly, start_run
from sepnet_trainer._tabular.dataset import Dataset, prepare
from sepnet_trainer._tabular.graph import table_graph
from sepnet_trainer._tabular.network import TAUGHT
from sepnet_trainer._tabular.problem import fit_teachers, table_problem
from sepnet_trainer._tabular.teachers.faculty import Faculty


def train(
    data: object,
    config: Config,
    *,
    out: str | os.PathLike[str],
    validation: object = None,
    test: object = None,
    quiet: bool = False,
) -> Model:
    """Train a SEPNet on a table, write its bundle to the folder `out`, and load it.

    Each of `data`, `validation` and `test` is a pandas or polars data frame, a mapping of column
    names to values, or the path of a file. `test` becomes the bundle's held-out rows. Whichever of
    the last two is left out is split off from `data`.
    """
    others = (None if each is None else as_table(each) for each in (validation, test))
    dataset = prepare(as_table(data), config, *others)
    data_sha256 = checksum([dataset.training, dataset.validation, dataset.holdout])
    # One thread is fastest at this size, and makes the result the same on any number of cores.
    with (
        start_run(config, Path(out), data_sha256, quiet=quiet) as run,
        reproducibly(config.seed, threads=1),
    ):
        _introduce(dataset, run)
        faculty = fit_teachers(dataset, run)
        torch.manual_seed(config.seed)  # a resumed run has not drawn what the teachers drew
        trained = optimise(table_problem(dataset, faculty), run)
        run.world.lead(lambda: publish(_export(dataset, faculty, trained, run), trained, run))
    return report(run)


def _introduce(dataset: Dataset, run: Run) -> None:
    print_table(run.console, ["column", "read as"], dataset.verdicts.items())
    run.say(
        f"\n{len(dataset.training):,} rows to train on, {len(dataset.validation):,} to validate "
        f"on, {len(dataset.holdout):,} held out. Objectives: {', '.join(dataset.task.names)}."
    )
    for note in dataset.notes:
        run.say(f"Warning: {note}")
    run.say()


def _export(dataset: Dataset, faculty: Faculty, trained: Trained, run: Run) -> Export:
    run.say("Exporting to ONNX")
    task, graph = dataset.task, table_graph(faculty, trained.network, len(dataset.encoder.columns))

    def original(rows: Tensors, ray: Floats, phi: PhiValue) -> list[Array]:
        taught = faculty.teach(rows[FEATURES])
        return infer(trained.network, {TAUGHT: taught}, ray, phi, batch=len(taught))

    content = graph.SerializeToString()
    verify(content, original, dataset.holdout.inputs, len(task.objectives), trained.phi)
    return Export(content, dataset.encoder, Scorer(task), dataset.holdout)
