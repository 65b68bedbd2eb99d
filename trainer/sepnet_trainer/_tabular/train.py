"""Table in, bundle out."""

from collections.abc import Mapping
from pathlib import Path

import torch

from sepnet import Model
from sepnet._arrays import Array, Floats, Tensors
from sepnet._inputs.table_encoder import FEATURES
from sepnet._pareto.phi import PhiValue
from sepnet._tables import Table
from sepnet._task.scorer import Scorer
from sepnet_trainer._config import Config
from sepnet_trainer._export.graph import verify
from sepnet_trainer._export.publish import Export, publish
from sepnet_trainer._export.report import introduce, report
from sepnet_trainer._method.seo import Trained, optimise
from sepnet_trainer._method.validation import infer
from sepnet_trainer._running.run import Run, checksum, reproducibly, start_run
from sepnet_trainer._tabular.dataset import Dataset, prepare
from sepnet_trainer._tabular.graph import table_graph
from sepnet_trainer._tabular.network import TAUGHT
from sepnet_trainer._tabular.problem import fit_teachers, table_problem
from sepnet_trainer._tabular.teachers.faculty import Faculty


def train_table(
    table: Table, config: Config, given: Mapping[str, Table], out: Path, *, quiet: bool
) -> Model:
    dataset = prepare(table, config, given)
    data_sha256 = checksum(dataset.parts)
    earlier = dataset.without_calendar() if config.resume else dataset
    earlier_sha256 = [checksum(earlier.parts)] if config.resume else []
    # One thread is fastest at this size, and makes the result the same on any number of cores.
    with (
        start_run(config, out, data_sha256, earlier_sha256=earlier_sha256, quiet=quiet) as run,
        reproducibly(config.seed, threads=1),
    ):
        if run.data_sha256 != data_sha256:
            dataset = earlier
        sizes = map(len, dataset.parts)
        introduce(run, dataset.task, dataset.verdicts, [*sizes], dataset.notes)
        faculty = fit_teachers(dataset, run)
        torch.manual_seed(config.seed)  # a resumed run has not drawn what the teachers drew
        trained = optimise(table_problem(dataset, faculty), run)
        run.world.lead(lambda: publish(_export(dataset, faculty, trained, run), trained, run))
    return report(run)


def _export(dataset: Dataset, faculty: Faculty, trained: Trained, run: Run) -> Export:
    run.say("Exporting to ONNX")
    task = dataset.task
    graph = table_graph(faculty, trained.network, dataset.holdout.inputs[FEATURES].shape[1])

    def original(rows: Tensors, ray: Floats, phi: PhiValue) -> list[Array]:
        taught = faculty.teach(rows[FEATURES])
        return infer(trained.network, {TAUGHT: taught}, ray, phi, batch=len(taught))

    content = graph.SerializeToString()
    verify(content, original, dataset.holdout.inputs, len(task.objectives), trained.phi)
    return Export(content, dataset.encoder, Scorer(task), dataset.holdout)
