"""What the benchmarks share: training as a user does, and the score."""

import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import moocore
import numpy as np
import pandas as pd

from benchmarks.datasets import Dataset
from sepnet import Model
from sepnet_trainer import Config, train

RAYS = 25


def fit_sepnet(
    data: Dataset, fitted: pd.DataFrame, scored: pd.DataFrame | None, **settings: Any
) -> tuple[Model, float]:
    """The model and the processor seconds it took, export included."""
    fair = [data.sensitive] if data.sensitive else []
    config = Config(target=data.targets, fair=fair, **settings)
    with TemporaryDirectory() as folder:
        start = time.process_time()
        model = train(fitted, config, out=Path(folder, "m"), test=scored, quiet=True)
        return model, time.process_time() - start


def labels_along_front(
    model: Model, data: Dataset, rows: pd.DataFrame, rays: int = RAYS
) -> list[np.ndarray]:
    """From the most accurate end to the fair end. The base models run once."""
    predictor = model._predictor
    phi = predictor.manifest.phi.found
    at_ray = predictor.network.over(predictor.runner.score(predictor.encoder.encode(rows).tensors))
    (target,) = predictor.task.targets
    outputs = (at_ray(ray, phi)[0] for ray in np.linspace([1, 0], [0, 1], rays))
    return [target.predict(each)["label"].astype(int) for each in outputs]


def errors_and_gaps(
    labels: Sequence[np.ndarray], data: Dataset, rows: pd.DataFrame, fairness: str
) -> np.ndarray:
    """`[models, 2]`"""
    truth, groups = rows[data.targets[0]].to_numpy(), rows[data.sensitive].to_numpy()
    counted = truth == 1 if fairness == "opportunity" else True
    members = [(groups == group) & counted for group in set(groups)]
    return np.array([[np.mean(y != truth), np.ptp([y[m].mean() for m in members])] for y in labels])


def score(points: np.ndarray, data: Dataset, rows: pd.DataFrame) -> float:
    """The share of the box up to (the majority class's error, 0.25) that the points dominate."""
    positives = rows[data.targets[0]].mean()
    reference = [min(positives, 1 - positives), 0.25]
    return float(moocore.hypervolume(points, ref=reference) / np.prod(reference))
