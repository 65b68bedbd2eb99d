"""Deferral on Adult, against passing on the rows that a boosted model is least sure of."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks import harness, specialists
from benchmarks.datasets import adult
from benchmarks.report import print_header, print_row
from sepnet_trainer._benchmark.report.tables import mean_and_spread

_BOUND = {"max": {"income.error": 0.05}}
CHOICES = {
    **{f"`ray={n / 10:g},{(10 - n) / 10:g}`": {"ray": (n, 10 - n)} for n in range(11)},
    "`max=income.error:0.05`, `confidence=none`": _BOUND | {"confidence": None},
    "`max=income.error:0.05`": _BOUND,
}


def deferral(*, seeds: int = 5) -> None:
    """At each ray, the peer defers exactly as many test rows as sepnet does."""
    data = adult()
    _compare(f"{seeds} random splits", [data.split(seed) for seed in range(seeds)])
    _compare(f"published split, {seeds} seeds", [(data.frame, adult("test").frame)] * seeds)


def _compare(title: str, splits: Sequence[tuple[pd.DataFrame, pd.DataFrame]]) -> None:
    results = np.array([_measure(*split, seed) for seed, split in enumerate(splits)])
    columns = ("Decided", "sepnet's error", "Boosting's error", "sepnet less boosting")
    print_header(f"Deferral, {title}", "Trade-off", *columns)
    for name, by_seed in zip(CHOICES, results.swapaxes(0, 1), strict=True):
        decided, own, peer = by_seed.T
        errors = (mean_and_spread(each, ".4f") for each in (own, peer))
        print_row(name, mean_and_spread(decided), *errors, mean_and_spread(own - peer, "+.4f"))


def _measure(fitted: pd.DataFrame, scored: pd.DataFrame, seed: int) -> list[list[float]]:
    """For each choice, the share decided and the two errors. Neither model reads sex."""
    data = adult()
    ungrouped = replace(data, sensitive=None)
    model, _ = harness.fit_sepnet(ungrouped, fitted, None, defer=True, drop="sex", seed=seed)
    truth = scored.income.to_numpy()
    positive = specialists.estimate(data, fitted, scored, seed).scored[:, 0]
    peer_is_wrong = ((positive >= 0.5) != truth)[np.argsort(-np.abs(positive - 0.5))]
    results = []
    for choice in CHOICES.values():
        answers = [each["income"] for each in model.predict(scored, **choice)["predictions"]]
        decided = np.array([not each["deferred"] for each in answers])
        is_wrong = np.array([int(each["label"]) for each in answers]) != truth
        errors = is_wrong[decided].mean(), peer_is_wrong[: decided.sum()].mean()
        results.append([decided.mean(), *errors])
    return results
