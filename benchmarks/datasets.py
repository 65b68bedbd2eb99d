"""The public tables, read from the folder that SEPNET_DATA names, and their random splits."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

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


@dataclass(frozen=True)
class Case:
    """One fairness comparison: a table, the column whose groups are compared, and the gap."""

    read: Callable[[], Dataset]
    sensitive: str
    gap: Literal["parity", "opportunity"]
    groups: Callable[[pd.Series], pd.Series] = lambda column: column
    """The sensitive column's values as groups. Rows that it leaves missing are dropped."""
    tunable: bool = True
    """Whether its results may guide a change to the trainer."""

    def dataset(self) -> Dataset:
        data = self.read()
        frame = data.frame.assign(**{self.sensitive: self.groups(data.frame[self.sensitive])})
        return Dataset(frame.dropna(subset=self.sensitive), data.targets, self.sensitive)


def data_file(name: str) -> Path:
    folder = os.environ.get("SEPNET_DATA")
    if not folder:
        raise SystemExit("Set SEPNET_DATA to the folder of data sets; see benchmarks/README.md.")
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


def hmda() -> Dataset:
    """The mortgage applications that state both ratios and the property's value.

    Lenders leave these blank mostly on applications that went no further, so a blank leaks.
    """
    frame = pd.read_csv(data_file("hmda/hmda.csv.gz"), na_values="Exempt")
    frame = frame.dropna(subset=["debt_to_income_ratio", "loan_to_value_ratio", "property_value"])
    frame = frame.rename(columns={"applicant_race-1": "race"})
    # Outside 36 to 49, the ratio is published as a range, such as "20%-<30%".
    ranges = {"<20%": "15", "20%-<30%": "25", "30%-<36%": "33", "50%-60%": "55", ">60%": "65"}
    frame["debt_to_income_ratio"] = frame.debt_to_income_ratio.replace(ranges).astype(float)
    frame = _as_categories(frame, "loan_purpose", "applicant_sex", "occupancy_type")
    return Dataset(frame, ["approved"], "race")


def diabetes() -> Dataset:
    """Whether a patient was readmitted at all. Stays that ended in death or a hospice leak."""
    path = data_file("diabetes/diabetic_data.csv.gz")
    frame = pd.read_csv(path, keep_default_na=False, low_memory=False)
    frame = frame[~frame.discharge_disposition_id.isin([11, 13, 14, 19, 20, 21])]
    frame = frame.drop(columns=["encounter_id", "patient_nbr"])
    frame = frame.loc[:, frame.nunique() > 1]
    frame["age"] = frame.age.str.extract(r"(\d+)", expand=False).astype(int)  # "[70-80)" is 70
    frame["readmitted"] = (frame.readmitted != "NO").astype(int)
    codes = ["admission_type_id", "discharge_disposition_id", "admission_source_id"]
    return Dataset(
        _as_categories(frame, *codes, "diag_1", "diag_2", "diag_3"), ["readmitted"], "age"
    )


def student() -> Dataset:
    return Dataset(pd.read_csv(data_file("student/student-mat.csv"), sep=";"), ["G1", "G2", "G3"])


def jura() -> Dataset:
    return _arff("jura/jura.arff", targets=3)


def emotions() -> Dataset:
    return _arff("emotions/emotions.arff", targets=6)


def _arff(name: str, targets: int) -> Dataset:
    frame = pd.DataFrame(arff.loadarff(data_file(name))[0]).astype(float)
    return Dataset(frame, list(frame.columns[-targets:]))


def _as_categories(frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """Spell numeric codes so that no method takes them for quantities."""
    return frame.assign(**{name: "code " + frame[name].astype(str) for name in columns})


def _keep(*names: str) -> Callable[[pd.Series], pd.Series]:
    """The named groups, and one of all the others."""
    return lambda column: column.where(column.isin(names), "Other")


def _age_bands(middle: int, old: int) -> Callable[[pd.Series], pd.Series]:
    """Three groups, of which the second starts at `middle` and the third at `old`."""
    names = [f"under {middle}", f"{middle} to {old - 1}", f"{old} and over"]
    return lambda age: pd.cut(age, [0, middle, old, np.inf], right=False, labels=names).astype(str)


def _hmda_races(*names: str) -> Callable[[pd.Series], pd.Series]:
    """Only the named groups, from the published codes and their subcodes."""
    codes = {
        "White": [5],
        "Black": [3],
        "Asian": [2, *range(21, 28)],
        "American Indian": [1],
        "Pacific Islander": [4, *range(41, 45)],
    }
    codes["Indigenous"] = codes["American Indian"] + codes["Pacific Islander"]
    return lambda race: race.map({code: name for name in names for code in codes[name]})


# Chosen from group shares and base rates alone. Changing one after seeing results voids the test.
CASES = {
    "adult-sex": Case(adult, "sex", "parity"),
    "adult-sex-opportunity": Case(adult, "sex", "opportunity"),
    "adult-race": Case(adult, "race", "parity", _keep("White", "Black", "Asian-Pac-Islander")),
    "default-sex": Case(default, "SEX", "parity"),
    "default-age": Case(default, "AGE", "parity", _age_bands(25, 50)),
    "compas-race": Case(compas, "race", "parity", _keep("African-American", "Caucasian")),
    "compas-sex-opportunity": Case(compas, "sex", "opportunity"),
    "hmda-race": Case(
        hmda, "race", "parity", _hmda_races("White", "Black", "Asian", "Indigenous"), tunable=False
    ),
    "hmda-race-opportunity": Case(
        hmda, "race", "opportunity", _hmda_races("White", "Black"), tunable=False
    ),
    "diabetes-age": Case(diabetes, "age", "parity", _age_bands(30, 70), tunable=False),
}
HMDA_FIVE_RACES = Case(
    hmda,
    "race",
    "parity",
    _hmda_races("White", "Black", "Asian", "American Indian", "Pacific Islander"),
    tunable=False,
)
MULTI_TARGET: dict[str, Callable[[], Dataset]] = {
    "student": student,
    "jura": jura,
    "emotions": emotions,
}
