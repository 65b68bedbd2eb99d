"""The public tables, read from the folder that SEPNET_DATA names, and their random splits."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import arff

EXAMPLE = Path(__file__).parents[1] / "exported_models" / "adult"
TRAINING_SHARE = 0.7


@dataclass(frozen=True)
class Dataset:
    frame: pd.DataFrame
    targets: list[str]
    sensitive: str | None = None

    def split(self, seed: int, *, tuning: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Rows to fit on and rows to score. Tuning sets the latter aside and splits the former."""
        order = np.random.default_rng(seed).permutation(len(self.frame))
        if tuning:
            order = order[: int(TRAINING_SHARE * len(order))]
        fitted, scored = np.split(order, [int(TRAINING_SHARE * len(order))])
        return self.frame.iloc[fitted], self.frame.iloc[scored]

    def matrices(self, fitted: pd.DataFrame, scored: pd.DataFrame) -> list[np.ndarray]:
        """The features as scikit-learn takes them: one-hot, and standardised on `fitted`."""
        both = pd.concat([fitted, scored]).drop(columns=self.targets)
        both = both.drop(columns=[self.sensitive] if self.sensitive else [])
        parts = np.split(pd.get_dummies(both).to_numpy(float), [len(fitted)])
        return [(part - parts[0].mean(axis=0)) / parts[0].std(axis=0).clip(1e-3) for part in parts]


def data_file(name: str) -> Path:
    folder = os.environ.get("SEPNET_DATA")
    if not folder:
        raise SystemExit("Set SEPNET_DATA to the folder of data sets; see docs/benchmarks.md.")
    return Path(folder) / name


def adult(part: str = "train") -> Dataset:
    frame = pd.read_csv(data_file(f"adult/{part}.csv"))
    return Dataset(frame.assign(income=(frame.income == ">50K").astype(int)), ["income"], "sex")


def default() -> Dataset:
    frame = pd.read_csv(data_file("credit/UCI_Credit_Card.csv")).drop(columns="ID")
    return Dataset(frame, ["default.payment.next.month"], "SEX")


def compas() -> Dataset:
    """The rows and columns of the SEPNet paper's protocol, less `is_recid`, which leaks."""
    frame = pd.read_csv(data_file("compas/compas-scores-two-years.csv"))
    frame = frame[frame.days_b_screening_arrest.abs() <= 30]
    in_jail = pd.to_datetime(frame.c_jail_out) - pd.to_datetime(frame.c_jail_in)
    columns = ["age", "c_charge_degree", "race", "age_cat", "score_text", "priors_count"]
    columns += ["days_b_screening_arrest", "decile_score", "sex", "two_year_recid"]
    frame = frame[columns].assign(hours_in_jail=in_jail.dt.total_seconds() / 3600)
    return Dataset(frame, ["two_year_recid"], "sex")


def student() -> Dataset:
    return Dataset(pd.read_csv(data_file("student/student-mat.csv"), sep=";"), ["G1", "G2", "G3"])


def jura() -> Dataset:
    return _arff("jura/jura.arff", targets=3)


def emotions() -> Dataset:
    return _arff("emotions/emotions.arff", targets=6)


def _arff(name: str, targets: int) -> Dataset:
    frame = pd.DataFrame(arff.loadarff(data_file(name))[0]).astype(float)
    return Dataset(frame, list(frame.columns[-targets:]))


FAIRNESS: dict[str, Callable[[], Dataset]] = {"adult": adult, "default": default, "compas": compas}
MULTI_TARGET: dict[str, Callable[[], Dataset]] = {
    "student": student,
    "jura": jura,
    "emotions": emotions,
}
