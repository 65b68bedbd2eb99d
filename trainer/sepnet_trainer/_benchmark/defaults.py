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
from sepnet._bundle.bundle import GRAPH
from sepnet._inputs.picture_encoder import PIXELS
from sepnet._reports.terminal import console
from sepnet._runtime.engine import Engine
from sepnet._tables import as_table
from sepnet._task.labels import LabelledRows, Labels
from sepnet._task.targets import ClassTarget
from sepnet._task.task import Task
from sepnet_trainer._benchmark.datasets.tables import Columns
from sepnet_trainer._benchmark.protocol import TEST_RAYS, Setup, Splits, volume
from sepnet_trainer._benchmark.results import Result, Trial
from sepnet_trainer._config import Config, Schedule
from sepnet_trainer._dataset.objectives import objectives_of
from sepnet_trainer._method.seo import optimise
from sepnet_trainer._method.validation import infer
from sepnet_trainer._pictures.problem import MOST_VALIDATION_ROWS, picture_problem
from sepnet_trainer._pictures.recipe import recipe_for
from sepnet_trainer._running.run import start_run
from sepnet_trainer._train import train


def defaults_on_table(
    columns: Columns, parts: Sequence[Array], setup: Setup, trial: Trial, device: str
) -> Result:
    """`sepnet train --fairness opportunity`. It closes a gap in rates, which this DEO is not."""
    training, validation, test = (
        {name: values[rows] for name, values in columns.items()} for rows in parts
    )
    label, sex, *_ = columns
    settings = {"target": label, "fair": sex, "fairness": "opportunity", "device": device}
    config = Config.model_validate({**settings, "seed": trial.seed})
    with TemporaryDirectory() as folder:
        out, start = Path(folder) / "model", time.process_time()
        train(training, config, out=out, validation=validation, test=validation, quiet=True)
        seconds, engine = time.process_time() - start, Engine(out, "cpu")
        parameters = _numbers_in(onnx.load(out / GRAPH).graph)
    at_ray = engine.network.over(engine.encode(as_table(test)).tensors)
    outputs = (at_ray(ray, engine.manifest.phi.found) for ray in TEST_RAYS)
    labels = np.stack([test[label], test[sex]], axis=1)
    return _result(trial, setup, outputs, labels, seconds, parameters)


def defaults_on_pictures(data: Splits, setup: Setup, trial: Trial, device: str) -> Result:
    """What `sepnet train` does once it has read the labels, for as many epochs as the others."""
    targets = [
        ClassTarget(name=name, classes=[*map(str, range(max(2, width)))])
        for name, width in zip(setup.axes, setup.widths, strict=True)
    ]
    task = Task(targets=[*targets], objectives=objectives_of(targets))

    def labels(classes: Array) -> Labels:
        columns = dict(zip(task.names, classes.T.astype(float), strict=True))
        return Labels(columns, {}, np.ones(len(classes)))

    chosen = np.arange(len(data.validation.labels))[:MOST_VALIDATION_ROWS]
    validation = LabelledRows(
        {PIXELS: data.validation.inputs[chosen]}, labels(data.validation.labels[chosen])
    )
    height, width, channels = data.training.inputs.shape[1:]
    recipe = recipe_for(setup.backbone, lambda _: (height, width, channels))
    schedule = Schedule.model_validate(
        {"seed": trial.seed, "epochs": trial.epochs, "device": device}
    )
    with (
        TemporaryDirectory() as folder,
        start_run(schedule, Path(folder) / "model", "", quiet=True) as run,
    ):
        start, training = time.process_time(), data.training
        problem = picture_problem(
            task, training.inputs, labels(training.labels), validation, recipe, run.world
        )
        trained = optimise(problem, replace(run, console=console(stderr=True)))
        seconds, network = time.process_time() - start, trained.network.to(run.world.device)
    test = {PIXELS: data.test.inputs[np.arange(len(data.test.labels))]}
    outputs = (infer(network, test, ray, trained.phi.found, recipe.batch) for ray in TEST_RAYS)
    parameters = sum(each.numel() for each in network.parameters())
    return _result(trial, setup, outputs, data.test.labels, seconds, parameters)


def _result(
    trial: Trial,
    setup: Setup,
    outputs: Iterable[Sequence[Array]],
    labels: Array,
    seconds: float,
    parameters: int,
) -> Result:
    truth = torch.as_tensor(labels)
    front = [setup.scores([*map(torch.as_tensor, each)], truth).tolist() for each in outputs]
    return Result(
        trial=trial, hypervolume=volume(front), front=front, seconds=seconds, parameters=parameters
    )


def _numbers_in(graph: onnx.GraphProto) -> int:
    """The weights, and the trees' thresholds and leaves."""
    in_nodes = [each.t for node in graph.node for each in node.attribute if each.HasField("t")]
    tensors = [*graph.initializer, *in_nodes]
    return sum(prod(each.dims) for each in tensors if each.data_type == onnx.TensorProto.FLOAT)
