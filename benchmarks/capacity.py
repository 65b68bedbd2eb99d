"""A lender with five race groups and a capacity, against the cheapest rule that does the same."""

from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import linprog

from benchmarks.datasets import HMDA_FIVE_RACES
from benchmarks.report import print_header, print_row
from benchmarks.true_fronts import differences, fit_with_chances
from sepnet import Model
from sepnet_trainer._benchmark.report.tables import mean_and_spread

COSTS = {"false_positive": 3, "false_negative": 1}
CAPACITY = 0.6
_LARGE = 1_000  # test rows
CHOICES = {
    "The cheapest end": {"ray": (1, 0, 0)},
    "The fair end": {"ray": (0, 1, 0)},
    "Within the capacity and a gap of 0.15": {
        "max": {"approved.selection_rate": CAPACITY, "parity_gap": 0.15},
        "confidence": None,
    },
}


def capacity(*, seeds: int = 3) -> None:
    """One split of HMDA, and a training for each seed. The seed does not move the held-out rows.

    Another order of the rows does, so a second table shows how much the choice of rows matters.
    """
    data = HMDA_FIVE_RACES.dataset()
    fitted, scored = data.split(0)
    fit = partial(fit_with_chances, scored=scored, cost=COSTS, objective="selection_rate")
    by_seed = [fit(replace(data, frame=fitted), seed=seed) for seed in range(seeds)]
    _print_table(f"{seeds} seeds", by_seed, scored)
    orders = (fitted.sample(frac=1, random_state=seed) for seed in range(seeds))
    _print_table(f"{seeds} orders", [fit(replace(data, frame=each)) for each in orders], scored)


def _print_table(title: str, fits: list[tuple[Model, np.ndarray]], scored: pd.DataFrame) -> None:
    columns = ("Approved", "Gap", "Gap among the large groups", "Cost")
    peers = ("Over the cheapest rule with that gap", "With each pair's gap")
    print_header(f"HMDA with five race groups, {title}", "Trade-off", *columns, *peers, "Differ")
    truth = scored.approved.to_numpy()
    is_large = scored.race.value_counts() >= _LARGE

    def cost(approved: np.ndarray) -> float:
        return float(np.mean(_costs(truth) * approved + truth * COSTS["false_negative"]))

    for name, choice in CHOICES.items():
        decisions, figures = [], []
        for model, chances in fits:
            answers = model.predict(scored, **choice)["predictions"]
            approved = np.array([int(each["approved"]["label"]) for each in answers])
            rates = scored.assign(approved=approved).groupby("race").approved.mean()
            gaps = np.abs(approved @ differences(chances, "parity"))
            most = approved.mean() if "max" in choice else 1
            limits = np.full_like(gaps, gaps.max()), gaps
            excesses = (cost(approved) / cost(cheapest(chances, each, most)) - 1 for each in limits)
            decisions.append(approved)
            figures.append(
                [approved.mean(), np.ptp(rates), np.ptp(rates[is_large]), cost(approved), *excesses]
            )
        *plain, overall, by_pair = np.transpose(figures)
        differing = max(np.mean(a != b) for a, b in combinations(decisions, 2))
        cells = (f"{each:+.1%}" for each in (overall.max(), by_pair.max()))
        print_row(name, *map(mean_and_spread, plain), *cells, f"{differing:.1%}")


def _costs(positive: np.ndarray) -> np.ndarray:
    """What approving each row adds to the cost, from its chance of being positive."""
    return COSTS["false_positive"] * (1 - positive) - COSTS["false_negative"] * positive


def cheapest(chances: np.ndarray, gaps: np.ndarray, most: float) -> np.ndarray:
    """The rule of the least expected cost, within an expected gap for each pair of groups."""
    rows = np.vstack([differences(chances, "parity").T, np.ones(len(chances))])
    limits = [*gaps, most * len(chances)]
    costs = _costs(chances[:, 1].sum(axis=1))
    return linprog(costs, rows, limits, bounds=(0, 1), options={"presolve": False}).x
