"""Who gets which e-mail under a budget, in Hillstrom's randomised trial."""

from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from benchmarks.datasets import data_file
from benchmarks.report import print_header, print_row
from sepnet_trainer import Config, train
from sepnet_trainer._benchmark.report.tables import mean_and_spread

COSTS = {"No E-Mail": 0, "Mens E-Mail": 1, "Womens E-Mail": 1}
_BUDGETS = 0.1, 0.25, 0.5, 0.75
_PARTS = 0.55, 0.7  # where the rows that are fitted end, and those that sepnet holds out
_PEERS = {
    "Logistic": lambda: LogisticRegression(),
    "LightGBM": lambda: LGBMClassifier(num_leaves=6, learning_rate=0.04, verbose=-1, n_jobs=1),
}


def hillstrom(*, splits: int = 5) -> None:
    """The peers fit one model an option, on sepnet's held-out rows too, and mail by the uplift."""
    table = pd.read_csv(data_file("hillstrom/hillstrom.csv.gz"))
    table = table.drop(columns=["conversion", "spend"])
    config = Config(chosen="segment", maximize="visits=visit", minimize={"mails": COSTS})
    found: defaultdict[tuple[float, str], list[float]] = defaultdict(list)
    for split in range(splits):
        rows = table.sample(frac=1, random_state=split).reset_index(drop=True)
        first, second = (int(each * len(rows)) for each in _PARTS)
        held_out, test = rows[first:second], rows[second:]
        uplifts = {name: _uplifts(name, rows, second) for name in _PEERS}
        with TemporaryDirectory() as folder:
            model = train(rows[:first], config, test=held_out, out=Path(folder, "m"), quiet=True)
            for budget in _BUDGETS:
                selection = model.select(max={"mails": budget})
                own, made = (
                    model.predict_frame(each, ray=selection["ray"])["option.label"].to_numpy()
                    for each in (held_out, test)
                )
                (gain,) = (
                    each["value"]
                    for each in selection["gains"]
                    if (each["outcome"], each["over"]) == ("visits", "No E-Mail")
                )
                figures = {
                    "sepnet": _visits(test, made),
                    **{
                        name: _visits(test, _mailed(e, second, budget))
                        for name, e in uplifts.items()
                    },
                    "Mailed": np.mean(made != "No E-Mail"),
                    "sepnet's gain": gain,
                    "By hand, same rows": _visits(held_out, own) - _visits(held_out, "No E-Mail"),
                    "By hand, test rows": _visits(test, made) - _visits(test, "No E-Mail"),
                }
                for name, value in figures.items():
                    found[budget, name].append(value)
    print_header(f"Hillstrom, {splits} splits", "Budget", *figures, "Most mailed")
    for budget in _BUDGETS:
        cells = (mean_and_spread(found[budget, name], ".4f") for name in figures)
        print_row(f"{budget:g}", *cells, f"{max(found[budget, 'Mailed']):.4f}")


def _visits(rows: pd.DataFrame, choices: np.ndarray | str) -> float:
    """Each option's share, at the rate of those of its rows that the trial gave it too."""
    chosen = pd.Series(choices, rows.index)
    agreeing = rows[rows.segment == chosen]
    return float(
        (agreeing.groupby("segment").visit.mean() * chosen.value_counts(normalize=True)).sum()
    )


def _uplifts(peer: str, rows: pd.DataFrame, fitted: int) -> np.ndarray:
    """`[rows, options]`: the chance of a visit, less that with no e-mail."""
    inputs = StandardScaler().fit_transform(pd.get_dummies(rows.drop(columns=["segment", "visit"])))
    chances = []
    for option in COSTS:
        own = (rows.segment == option) & (rows.index < fitted)
        chances.append(_PEERS[peer]().fit(inputs[own], rows.visit[own]).predict_proba(inputs)[:, 1])
    return np.column_stack(chances) - chances[0][:, None]


def _mailed(uplifts: np.ndarray, fitted: int, budget: float) -> np.ndarray:
    """The test rows' options, at the price of a mail that spends the budget on the fitted rows."""
    price = max(0, np.quantile(uplifts[:fitted, 1:].max(axis=1), 1 - budget))
    return np.array([*COSTS])[
        (uplifts[fitted:] - price * np.array([*COSTS.values()])).argmax(axis=1)
    ]
