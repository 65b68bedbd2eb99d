"""Boosted trees, one model for each fold."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product
from threading import Event
from typing import Any

import lightgbm
import numpy as np

from sepnet._arrays import Array
from sepnet._cpus import available_cpus
from sepnet_trainer._losses.lessons import Lesson
from sepnet_trainer._tabular.teachers import FOLDS

_MOST_CLASSES = 12  # each costs its own trees, in training and in every prediction
_MOST_ROWS = 200_000  # for one fold's model; the folds between them still see a larger table
_MOST_ROUNDS = 400
_PATIENCE = 20
# The folds run side by side, and no result depends on the number of cores. On macOS, LightGBM
# also brings a second OpenMP runtime, whose worker threads crash beside torch's.
_THREADS = 1
_SETTINGS = {
    "learning_rate": 0.2,  # with five folds averaged, as good as 0.1, and half the trees to serve
    "num_leaves": 12,
    "feature_fraction": 0.4,
    "min_data_in_leaf": 10,
    "lambda_l2": 3,
    "max_cat_to_onehot": 1024,  # every categorical split is then one equality, as ONNX has it
    "num_threads": _THREADS,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


@contextmanager
def boosting(
    features: Array, categorical: Sequence[int], lessons: Sequence[Lesson], folds: Array, seed: int
) -> Iterator[Iterator[str]]:
    """Start fitting in the background. Yields the models as text, by lesson and then by fold."""
    abandoned = Event()

    def unless_abandoned(_: object) -> None:
        if abandoned.is_set():
            raise KeyboardInterrupt

    def fit(job: tuple[Lesson, int]) -> str:
        """Without one fold, and stopped early on it."""
        lesson, fold = job
        rng = np.random.default_rng([seed, fold])

        def dataset(among: Array, most: int) -> lightgbm.Dataset:
            rows = np.sort(rng.permutation(np.flatnonzero(among & (lesson.weights > 0)))[:most])
            return lightgbm.Dataset(
                features[rows],
                lesson.truth[rows],
                weight=lesson.weights[rows],
                categorical_feature=list(categorical),
            )

        return lightgbm.train(
            {**_SETTINGS, **_goal(lesson), "seed": int(rng.integers(2**31))},
            dataset(folds != fold, _MOST_ROWS),
            _MOST_ROUNDS,
            valid_sets=[dataset(folds == fold, _MOST_ROWS // FOLDS)],
            callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False), unless_abandoned],
        ).model_to_string()

    pool = ThreadPoolExecutor(max(1, available_cpus() - 1))  # the MLPs train on the other one
    try:
        yield pool.map(fit, product(lessons, range(FOLDS)))
    finally:
        abandoned.set()  # so that Ctrl-C need not wait for the threads
        pool.shutdown(cancel_futures=True)


def suits_trees(lesson: Lesson, folds: Array) -> bool:
    return lesson.classes <= _MOST_CLASSES and len(np.unique(folds[lesson.weights > 0])) == FOLDS


def _goal(lesson: Lesson) -> dict[str, Any]:
    if lesson.classes > 2:
        return {"objective": "multiclass", "num_class": lesson.classes}
    return {"objective": "binary" if lesson.classes else "regression"}


def load_booster(text: str) -> lightgbm.Booster:
    # Loading takes no settings, and uses as many threads as the last call that did.
    lightgbm.Dataset(np.zeros((1, 1)), params=_SETTINGS).construct()
    return lightgbm.Booster(model_str=text)


def raw_scores(booster: lightgbm.Booster, features: Array) -> Array:
    """`[rows, width]`, in logits or standardised units."""
    scores = booster.predict(features, raw_score=True, num_threads=_THREADS)
    return np.asarray(scores, dtype=np.float32).reshape(len(features), -1)
