"""How much review a recall and a rate of false alarms take, against a pair of thresholds.

The reviewer is always right. A row below the first threshold is passed, one above the second is
flagged, and those between are reviewed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union

from benchmarks import harness, specialists
from benchmarks.datasets import Dataset, adult, data_file
from benchmarks.report import print_header, print_row
from sepnet_trainer._benchmark.report.tables import mean_and_spread


class Queue(NamedTuple):
    read: Callable[[], Dataset]
    settings: dict
    peer: Callable[[pd.DataFrame, pd.DataFrame, int], np.ndarray]
    """From the fitted rows, the scored rows and a seed to the scored rows' probabilities."""
    goals: list[tuple[float, float]]
    """Each is the least recall and the most false alarms."""


def _sst2() -> Dataset:
    parts = (pd.read_csv(data_file(f"sst2/{part}.csv.gz")) for part in ("train", "dev", "test"))
    return Dataset(pd.concat(parts, ignore_index=True), ["label"])


def _boosting(fitted: pd.DataFrame, scored: pd.DataFrame, seed: int) -> np.ndarray:
    return specialists.estimate(adult(), fitted, scored, seed).scored[:, 0]


def _regression(fitted: pd.DataFrame, scored: pd.DataFrame, _seed: int) -> np.ndarray:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    regression = GridSearchCV(LogisticRegression(), {"C": [1, 3, 10]}, scoring="neg_log_loss", cv=3)
    model = make_pipeline(make_union(words, characters), regression)
    return model.fit(fitted.text, fitted.label).predict_proba(scored.text)[:, 1]


QUEUES = {
    "Adult": Queue(adult, {"drop": "sex"}, _boosting, [(0.85, 0.10), (0.9, 0.05), (0.95, 0.02)]),
    "SST-2": Queue(_sst2, {"text": "text"}, _regression, [(0.85, 0.10), (0.9, 0.05), (0.95, 0.02)]),
}


def review(*, seeds: int = 3) -> None:
    """The thresholds are set on the test rows, to the recall and false alarms that sepnet has."""
    columns = ("Recall", "False alarms", "Reviewed")
    peers = ("Thresholds on sepnet's probability", "Thresholds on the peer's")
    print_header(f"Review, {seeds} random splits", "Data", "Asked for", *columns, *peers)
    for name, queue in QUEUES.items():
        data = queue.read()
        results = np.array([_measure(queue, data, seed) for seed in range(seeds)])
        for goal, by_seed in zip(queue.goals, results.swapaxes(0, 1), strict=True):
            print_row(name, "{:g} and {:g}".format(*goal), *map(mean_and_spread, by_seed.T))


def _measure(queue: Queue, data: Dataset, seed: int) -> list[list[float]]:
    fitted, scored = data.split(seed)
    (target,) = data.targets
    settings = {"reviewer": "perfect", "objective": ["recall", "false_positive_rate"], "seed": seed}
    model, _ = harness.fit_sepnet(
        Dataset(fitted, data.targets), fitted, None, **settings, **queue.settings
    )
    is_positive, peer = scored[target].to_numpy() == 1, queue.peer(fitted, scored, seed)
    results = []
    for least, most in queue.goals:
        answers = model.predict_frame(
            scored,
            min={f"{target}.recall": least},
            max={f"{target}.false_positive_rate": most},
            minimize="deferral_rate",
            confidence=None,
        )
        deferred = answers[f"{target}.deferred"].to_numpy(bool)
        flagged = np.where(deferred, is_positive, answers[f"{target}.label"].astype(int) == 1)
        reached = flagged[is_positive].mean(), flagged[~is_positive].mean()
        own = np.stack(answers[f"{target}.probabilities"])[:, 1]
        needed = (least_review(each, is_positive, *reached) for each in (own, peer))
        results.append([*reached, deferred.mean(), *needed])
    return results


def least_review(
    scores: np.ndarray, is_positive: np.ndarray, recall: float, false_alarms: float
) -> float:
    """The share of the rows between the nearest two thresholds that reach both figures."""
    positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
    low = positives[int((1 - recall) * len(positives) + 1e-6)]
    high = negatives[-1 - int(false_alarms * len(negatives) + 1e-6)]
    return float(np.mean((scores >= low) & (scores <= high)))
