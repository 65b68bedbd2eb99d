"""Paths and labels in, bundle out."""

from collections.abc import Mapping
from itertools import chain
from math import prod
from pathlib import Path

from sepnet import Model
from sepnet._arrays import in_chunks
from sepnet._bundle.holdout import MAX_HOLDOUT_ROWS
from sepnet._errors import InputError
from sepnet._inputs.picture_encoder import PIXELS, PictureEncoder
from sepnet._inputs.picture_files import PictureFiles, paths_in
from sepnet._reports.progress import track
from sepnet._reports.terminal import console
from sepnet._tables import Table
from sepnet._task.labels import LabelledRows
from sepnet_trainer._config import Config
from sepnet_trainer._dataset.division import divide
from sepnet_trainer._dataset.roles import assign_roles
from sepnet_trainer._dataset.splits import HOLDOUT, TRAINING, VALIDATION
from sepnet_trainer._export.graph import verified_graph
from sepnet_trainer._export.publish import Export, publish
from sepnet_trainer._export.report import introduce, report
from sepnet_trainer._method.seo import optimise
from sepnet_trainer._pictures.problem import MOST_VALIDATION_ROWS, picture_problem
from sepnet_trainer._pictures.recipe import choose_recipe
from sepnet_trainer._running.run import checksum, reproducibly, start_run

_HELD_OUT_BYTES, _FEWEST_HELD_OUT = 2**24, 200
_CHECKED_AT_ONCE = 256


def train_pictures(
    table: Table, column: str, config: Config, given: Mapping[str, Table], out: Path, *, quiet: bool
) -> Model:
    if config.fair_input:
        raise InputError("A picture model reads only the picture, so --fair-input does not apply.")
    roles = assign_roles(table, config)
    recipe = choose_recipe(config, paths_in(table, column))
    encoder = PictureEncoder(name=column, shape=recipe.shape)
    held_out = min(MAX_HOLDOUT_ROWS, max(_FEWEST_HELD_OUT, _HELD_OUT_BYTES // prod(recipe.shape)))
    caps = {VALIDATION: min(MOST_VALIDATION_ROWS, held_out), HOLDOUT: held_out}
    data = divide(table, roles, config, given, caps)

    files = PictureFiles(paths_in(data.tables[TRAINING], column), recipe.shape)
    labels = data.labels[TRAINING]
    validation, holdout = (
        LabelledRows(encoder.encode_table(data.tables[part]).tensors, data.labels[part])
        for part in (VALIDATION, HOLDOUT)
    )
    # The checksum reads every picture, so a broken one stops the run before any training.
    parts = in_chunks(len(labels), _CHECKED_AT_ONCE)
    chunks = track(console(quiet=quiet), parts, len(parts), "checking pictures: batch")
    training = (LabelledRows({PIXELS: files[rows]}, labels.take(rows)) for rows in chunks)
    data_sha256 = checksum(chain(training, [validation, holdout]))

    with start_run(config, out, data_sha256, quiet=quiet) as run, reproducibly(config.seed):
        height, width, channels = recipe.shape
        kind = f"{'grey' if channels == 1 else 'colour'} pictures, at {width} x {height}"
        verdicts = {column: f"{kind}: the only input", **data.verdicts}
        sizes = [len(labels), len(validation), len(holdout)]
        introduce(run, data.task, verdicts, sizes, data.notes)
        problem = picture_problem(
            data.task, files, labels, validation, recipe, run.world, config.batch_size
        )
        trained = optimise(problem, run)

        def export() -> None:
            run.say("Exporting to ONNX")
            graph = verified_graph(trained.network, trained.phi, holdout.inputs, recipe.batch)
            publish(Export(graph, encoder, problem.scorer, holdout), trained, run)

        run.world.lead(export)
    return report(run)
