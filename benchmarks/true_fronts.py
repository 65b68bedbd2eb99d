"""Made-up populations whose true front is known, and how near sepnet's comes to it.

A rule is scored by each row's true chance of each label and group, so its figures have no noise.
"""

from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import moocore
import numpy as np
import pandas as pd
from scipy.optimize import linprog
from scipy.special import expit, softmax

from benchmarks import harness
from benchmarks.datasets import Dataset
from benchmarks.report import print_header, print_row
from sepnet import Model
from sepnet_trainer._modalities.headed import HeadTraining

TRAINING_ROWS = 20_000
SCORED_ROWS = 20_000
RAYS = 101
_MAX_OVERSHOOT = 1.5


class Population(NamedTuple):
    gap: str
    group_logits: Callable[[np.ndarray], list]
    """From six standard normal inputs, `[6, rows]`, to a logit for each group."""
    label_logit: Callable[[np.ndarray], np.ndarray]
    by_group: tuple[float, ...]
    """What each group adds to the label's logit."""
    inputs: int = 6
    levels: int = 0
    """If not 0, each input is one of so many categories."""

    def draw(self, rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
        """Labelled rows, and each one's true chances `[rows, labels, groups]`."""
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(6, rows))
        frame = pd.DataFrame(x[: self.inputs].T).add_prefix("x")
        if self.levels:
            codes = rng.integers(self.levels, size=x.shape)
            effects = np.random.default_rng(0).normal(size=(6, self.levels))
            x = np.take_along_axis(effects, codes, axis=1)
            frame = pd.DataFrame(np.array([*"abcdefgh"])[codes.T]).add_prefix("x")
        groups = softmax(np.column_stack(np.broadcast_arrays(*self.group_logits(x))), axis=1)
        positive = expit(self.label_logit(x)[:, None] + self.by_group)
        chances = np.stack([1 - positive, positive], axis=1) * groups[:, None]
        cell = (rng.random((rows, 1)) > chances.reshape(rows, -1).cumsum(axis=1)[:, :-1]).sum(
            axis=1
        )
        label, group = np.divmod(cell, groups.shape[1])
        return frame.assign(y=label, group=[f"g{each}" for each in group]), chances


POPULATIONS = {
    "collinear": Population(
        "parity",
        lambda x: [0, 0.6 * x[0] + 0.5 * x[1] + 0.2 * x[2]],
        lambda x: 0.4 * x[0] + 0.3 * x[1] + 0.3 * x[2],
        (0, 0),
        inputs=3,
    ),
    "a group of 3%": Population(
        "parity",
        lambda x: [0, -4.3 + x[0] + x[3]],
        lambda x: x[1] + x[2] - 0.8 * x[0] - 0.3,
        (0, -0.3),
    ),
    "five groups": Population(
        "parity",
        lambda x: [1, x[0] + x[3], x[4] - x[1], 0.8 * x[5] - 0.7, x[2] - x[3] - 1.5],
        lambda x: x[0] + 0.7 * x[1] + 0.5 * x[2] * x[4] + 0.4 * x[5] - 0.5,
        (0, 0.3, -0.3, 0, 0),
    ),
    "opportunity": Population(
        "opportunity",
        lambda x: [0, 1.5 * x[0] + x[3]],
        lambda x: x[0] + x[1] + np.abs(x[2]) - 1.5,
        (0, 0.5),
    ),
    "odds": Population(
        "odds",
        lambda x: [0, x[0] + 1.5 * x[3] - 0.5],
        lambda x: 0.8 * x[0] + 1.2 * x[1] + 0.3 * x[3] - 0.4,
        (0, 0.6),
    ),
    "categories only": Population(
        "opportunity",
        lambda x: [0, 1.2 * x[0] + x[3]],
        lambda x: 1.2 * x[0] + 1.5 * x[1] + x[2],
        (0, 0),
        levels=5,
    ),
}


class Scores(NamedTuple):
    """Normalised hypervolumes, as `fairness` has them."""

    sepnet: float
    own_best: float
    """Of the best rule on sepnet's own probabilities."""
    true: float


def true_fronts(*, seeds: int = 3) -> None:
    """Each population's front under `sepnet train --fair`."""
    columns = ("sepnet", "Best rule on its probabilities", "True front", "Shares of those two")
    print_header(f"Known fronts, {seeds} seeds", "Population", *columns)
    for name, population in POPULATIONS.items():
        scores = np.array([measure(population, seed) for seed in range(seeds)])
        shares = scores[:, :1] / scores[:, 1:]
        cells = (f"{each.mean():.1%} (least {each.min():.1%})" for each in shares.T)
        print_row(name, *(f"{each:.3f}" for each in scores.mean(axis=0)), ", ".join(cells))


def measure(population: Population, seed: int) -> Scores:
    training, _ = population.draw(TRAINING_ROWS, 2 * seed + 1)
    scored, truth = population.draw(SCORED_ROWS, 2 * seed + 2)
    data = Dataset(training, ["y"], "group")
    settings = {"fairness": [population.gap], "independent_rows": True, "seed": seed}
    model, own = fit_with_chances(data, scored, **settings)
    fronts = (
        harness.labels_along_front(model, data, scored, RAYS),
        best_rules(own, population.gap),
        best_rules(truth, population.gap),
    )
    reference = [truth.sum(axis=2).mean(axis=0).min(), 0.25]
    points = (errors_and_gaps(np.array(each), truth, population.gap) for each in fronts)
    return Scores(
        *(moocore.hypervolume(each, ref=reference) / np.prod(reference) for each in points)
    )


def fit_with_chances(
    data: Dataset, scored: pd.DataFrame, **settings: Any
) -> tuple[Model, np.ndarray]:
    """A model of all the data, and its base models' chances `[scored rows, labels, groups]`."""
    # Their guess at the groups is in no answer, so it is taken from training.
    with mock.patch.object(
        HeadTraining, "export", autospec=True, side_effect=HeadTraining.export
    ) as spy:
        model, _ = harness.fit_sepnet(data, data.frame, None, **settings)
    features = model._predictor.encoder.encode(scored).tensors["features"]
    logits = spy.call_args.args[0].base.predict(features)
    groups = softmax(logits[:, 1:] * [0, 1] if logits.shape[1] == 2 else logits[:, 1:], axis=1)
    return model, expit(logits[:, :1] * [-1, 1])[:, :, None] * groups[:, None]


def errors_and_gaps(selected: np.ndarray, chances: np.ndarray, gap: str) -> np.ndarray:
    """`[rules, 2]`, from which rows each rule selects."""
    negative, positive = chances.sum(axis=2).T
    errors = np.where(selected, negative, positive).mean(axis=1)
    return np.column_stack(
        [errors, (selected @ differences(chances, gap)).max(axis=1) / len(chances)]
    )


def differences(chances: np.ndarray, gap: str) -> np.ndarray:
    """`[rows, differences]`: what selecting a row adds to one group's rate less another's."""
    among = {"parity": [[1, 1]], "opportunity": [[0, 1]], "odds": [[0, 1], [1, 0]]}[gap]
    rates = np.einsum("kl,rlg->rkg", among, chances)
    rates /= rates.mean(axis=0)
    return (rates[..., None] - rates[:, :, None]).reshape(len(rates), -1)


def best_rules(chances: np.ndarray, gap: str) -> list[np.ndarray]:
    """The rules that a linear programme finds, from the widest gap to none and some way beyond.

    Estimated chances may close a gap too soon, and the hypervolume then credits the true end.
    """
    gains = np.diff(chances.sum(axis=2))[:, 0]
    terms = differences(chances, gap)
    widest = np.max((gains > 0) @ terms)
    path = []
    for limit in np.linspace(widest, 1e-3 * widest, 11):
        limits = np.full(terms.shape[1], limit)
        solved = linprog(-gains, terms.T, limits, bounds=(0, 1), options={"presolve": False})
        path.append(-solved.ineqlin.marginals)
    path.append(_MAX_OVERSHOOT * path[-1])
    knots = [*np.linspace(0, 0.8, 11), 1]
    multipliers = (np.interp(np.linspace(0, 1, RAYS), knots, each) for each in np.transpose(path))
    return [*(gains[:, None] > terms @ np.array([*multipliers])).T]
