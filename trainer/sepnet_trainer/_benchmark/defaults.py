"""The product with its own defaults, on the protocol's rows and under its score."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch

from sepnet._arrays import Array
from sepnet._bundle import GRAPH
from sepnet._inputs import PIXELS
from sepnet._runtime import Predictor
from sepnet._tables import as_table
from sepnet._task import LOG_LOSS, ClassTarget, LabelledRows, Labels, Task
from .._config import Config, Schedule
from .._modalities import MAX_VALIDATION_ROWS, Recipe, end_to_end_problem, image_recipe
from .._objectives import own_objective
from .._pipeline import train
from .._seo import DefaultStrategy, SEPNet, infer, optimise
from .datasets import Columns
from .methods import Bench
from .protocol import TEST_RAYS, Setup, Splits, volume
from .results import Trial, TrialResult

DEFAULTS = "sepnet-defaults"
"""What `sepnet train` does, with its own networks, losses and batches."""
NO_FILM = "defaults-no-film"
CONTINUOUS = "defaults-continuous"
NO_SEO = "defaults-no-seo"
LESSER_DEFAULTS = (NO_FILM, CONTINUOUS, NO_SEO)
"""The defaults on images, each without one part of the paper's method."""


def defaults_on_table(
    columns: Columns, parts: Sequence[Array], setup: Setup, trial: Trial, device: str
) -> TrialResult:
    """`sepnet train --fairness opportunity`. It closes a gap in rates, which this DEO is not."""
    training, validation, test = (
        {name: values[rows] for name, values in columns.items()} for rows in parts
    )
    label, sex, *_ = columns
    settings = {"target": label, "fair": sex, "fairness": "opportunity", "device": device}
    # The paper's split is taken as it is, and nothing is certified on the validation rows.
    config = Config.model_validate({**settings, "seed": trial.seed, "independent_rows": True})
    with TemporaryDirectory() as folder:
        out = Path(folder) / "model"
        start = time.process_time()
        train(training, config, out=out, validation=validation, test=validation, quiet=True)
        seconds = time.process_time() - start
        predictor = Predictor(out, "cpu")
        parameters = _numbers_in(onnx.load(out / GRAPH).graph)
    at_ray = predictor.network.over(predictor.encoder.encode(as_table(test)).tensors)
    outputs = (at_ray(ray, predictor.manifest.phi.found) for ray in TEST_RAYS)
    labels = np.stack([test[label], test[sex]], axis=1)
    return _result(trial, setup, outputs, labels, seconds, device, parameters)


def with_default_recipe(setup: Setup, data: Splits) -> Setup:
    """The batches, learning rates, weight decay, clipping and averaging of `sepnet train`."""
    recipe = _recipe(setup, data)
    return replace(
        setup, batch=recipe.batch, learning_rate=recipe.learning_rate, is_papers_recipe=False
    )


def defaults_on_images(bench: Bench) -> TrialResult:
    """What `sepnet train` does once it has read the labels, for as many epochs as the others."""
    setup = bench.setup
    data = bench.data
    trial = bench.trial
    targets = [
        ClassTarget(name=name, classes=[*map(str, range(max(2, width)))])
        for name, width in zip(setup.axes, setup.widths, strict=True)
    ]
    task = Task(targets=[*targets], objectives=[own_objective(each, LOG_LOSS) for each in targets])

    def labels(classes: Array) -> Labels:
        columns = dict(zip(task.names, classes.T.astype(float), strict=True))
        return Labels(columns, {}, np.ones(len(classes)))

    chosen = np.arange(len(data.validation.labels))[:MAX_VALIDATION_ROWS]
    pixels = {PIXELS: data.validation.inputs[chosen]}
    validation = LabelledRows(pixels, labels(data.validation.labels[chosen]))
    recipe = _recipe(setup, data)
    schedule = Schedule(seed=trial.seed, epochs=trial.epochs, fixed_phi=trial.method == NO_SEO)
    run = bench.run(schedule, quiet=False)
    images, classes = data.training
    problem = end_to_end_problem(
        task, lambda rows: {PIXELS: images[rows]}, labels(classes), validation, recipe, run
    )
    if trial.method == NO_FILM:
        blind = SEPNet(problem.network.backbone, {}, len(targets), problem.probe[0].inputs)
        problem = replace(problem, network=blind)
    with run.reporter:
        trained = optimise(problem, run, DefaultStrategy(run, sparse=trial.method != CONTINUOUS))
    seconds = bench.seconds
    network = trained.network.to(bench.device)
    test = {PIXELS: data.test.inputs[np.arange(len(data.test.labels))]}
    outputs = (infer(network, test, ray, trained.phi.found, recipe.batch) for ray in TEST_RAYS)
    parameters = sum(each.numel() for each in network.parameters())
    return _result(trial, setup, outputs, data.test.labels, seconds, bench.timed_on, parameters)


def _recipe(setup: Setup, data: Splits) -> Recipe:
    height, width, channels = data.training.inputs.shape[1:]
    return image_recipe(setup.backbone, lambda _: (height, width, channels))[1]


def _result(
    trial: Trial,
    setup: Setup,
    outputs: Iterable[Sequence[Array]],
    labels: Array,
    seconds: float,
    timed_on: str,
    parameters: int,
) -> TrialResult:
    truth = torch.as_tensor(labels)
    front = [setup.scores([*map(torch.as_tensor, each)], truth).tolist() for each in outputs]
    return TrialResult(
        trial=trial,
        hypervolume=volume(front),
        front=front,
        seconds=seconds,
        timed_on=timed_on,
        parameters=parameters,
    )


def _numbers_in(graph: onnx.GraphProto) -> int:
    """The weights, and the trees' thresholds and leaves."""
    in_nodes = [each.t for node in graph.node for each in node.attribute if each.HasField("t")]
    tensors = [*graph.initializer, *in_nodes]
    return sum(prod(each.dims) for each in tensors if each.data_type == onnx.TensorProto.FLOAT)
