"""Populations on which confidence limits are hard to get right, and their true metrics.

A population is a large table, and a draw takes rows from it with replacement. Its true metrics
come from scikit-learn and NumPy, and none from sepnet.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

from benchmarks import datasets

SIZE = 300_000
REVIEWER_ERROR = 0.1
TWO_GROUPS = (0.65, 0.35)
SMALL_GROUPS = (0.8, 0.15, 0.03, 0.02)


@dataclass(frozen=True)
class Population:
    truth: np.ndarray
    accurate: np.ndarray
    """The most accurate model's output: a logit, or a predicted value."""
    groups: np.ndarray
    weights: np.ndarray
    threshold: float | None = None
    """None for a numeric target."""

    @cached_property
    def fair(self) -> np.ndarray:
        """A noisier output, whose mean is the same in every group."""
        totals = np.bincount(self.groups, self.weights * self.accurate)
        centred = self.accurate - (totals / np.bincount(self.groups, self.weights))[self.groups]
        noise = np.random.default_rng(1).normal(0, centred.std(), len(centred))
        return totals.sum() / self.weights.sum() + 0.7 * centred + 2 * noise

    def output(self, fairness: float, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The output of the model that gives the gap this weight."""
        return (1 - fairness) * self.accurate[rows] + fairness * self.fair[rows]

    def true_metrics(self, fairness: float) -> dict[str, float]:
        output = self.output(fairness)
        weighted = {"sample_weight": self.weights}
        if self.threshold is None:
            return {
                "y.rmse": metrics.root_mean_squared_error(self.truth, output, **weighted),
                "y.mae": metrics.mean_absolute_error(self.truth, output, **weighted),
                "parity_gap": np.ptp(self._by_group(output, True)),
            }
        selected = expit(output) >= self.threshold
        positive = self.truth == 1
        selection_rates = self._by_group(selected, True)
        opportunity_gap = np.ptp(self._by_group(selected, positive))
        return {
            "y.loss": metrics.log_loss(self.truth, expit(output), **weighted),
            "y.error": self._mean(selected != positive, True),
            "y.false_positive_rate": self._mean(selected, ~positive),
            "y.false_negative_rate": self._mean(~selected, positive),
            "y.auc": metrics.roc_auc_score(self.truth, output, **weighted),
            "parity_gap": np.ptp(selection_rates),
            "opportunity_gap": opportunity_gap,
            "odds_gap": max(opportunity_gap, np.ptp(self._by_group(selected, ~positive))),
            "parity_ratio": min(selection_rates) / max(selection_rates),
        }

    def _mean(self, values: np.ndarray, among: np.ndarray | bool) -> float:
        return np.average(values, weights=self.weights * among)

    def _by_group(self, values: np.ndarray, among: np.ndarray | bool) -> list[float]:
        groups = range(self.groups.max() + 1)
        return [self._mean(values, among & (self.groups == group)) for group in groups]


@dataclass(frozen=True)
class Decisions(Population):
    """Its models decide, and defer their least sure rows: the accurate model defers most."""

    amounts: np.ndarray | None = None
    """What a false positive costs in each row. A false negative costs 1."""

    def output(self, fairness: float, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        logits = super().output(fairness, rows)
        margins = logits - logit(self.threshold)
        return np.column_stack([logits, margins, 1 - 0.7 * fairness - np.abs(margins)])

    def true_metrics(self, fairness: float) -> dict[str, float]:
        _, margins, deferral = self.output(fairness).T
        selected = margins >= 0
        decided = deferral <= 0
        positive = self.truth == 1
        scored = partial(_weighted, self.truth, selected, self.weights)
        costs = (selected & ~positive) * self.amounts + (~selected & positive)
        return {
            "y.cost": self._mean(costs, decided),
            "y.error": self._mean(selected != positive, decided),
            "deferral_rate": self._mean(~decided, True),
            "y.selection_rate": self._mean(selected, True),
            "y.precision": scored(metrics.precision_score),
            "y.recall": scored(metrics.recall_score),
            "y.f1": scored(metrics.f1_score),
            "y.balanced_error": 1 - scored(metrics.balanced_accuracy_score),
            "y.worst_group_recall": min(self._by_group(selected, positive)),
        }


@dataclass(frozen=True)
class Reviewed(Decisions):
    """A reviewer decides the deferred rows: as `verdicts` records, or with random errors."""

    verdicts: np.ndarray | None = None

    def true_metrics(self, fairness: float) -> dict[str, float]:
        _, margins, deferral = self.output(fairness).T
        positive = self.truth == 1
        reviews = np.abs(self.truth - REVIEWER_ERROR) if self.verdicts is None else self.verdicts
        selected = np.where(deferral > 0, reviews, margins >= 0)
        wrong = np.abs(selected - self.truth)
        return {
            "y.final_cost": self._mean(wrong * np.where(positive, 1, self.amounts), True),
            "y.final_error": self._mean(wrong, True),
            "y.selection_rate": self._mean(selected, True),
            "y.precision": self._mean(self.truth, selected),
            "y.recall": self._mean(selected, positive),
            "y.false_positive_rate": self._mean(selected, ~positive),
            "parity_gap": np.ptp(self._by_group(selected, True)),
            "opportunity_gap": np.ptp(self._by_group(selected, positive)),
        }


def reviewed(population: Callable[[], Decisions], *, is_recorded: bool) -> Reviewed:
    """The recorded reviewer is wrong three times as often in every second group."""
    rows = population()
    errs = np.random.default_rng(4).random(SIZE) < REVIEWER_ERROR * (0.5 + rows.groups % 2)
    return Reviewed(**vars(rows), verdicts=np.abs(rows.truth - errs) if is_recorded else None)


def _weighted(
    truth: np.ndarray, selected: np.ndarray, weights: np.ndarray, metric: Callable
) -> float:
    return metric(truth, selected, sample_weight=weights)


def deciding(population: Callable[[], Population], spread: float = 0) -> Decisions:
    """A false positive costs 5, times a lognormal amount with this sigma."""
    amounts = 5 * np.random.default_rng(3).lognormal(0, spread, SIZE)
    return Decisions(**vars(population()), amounts=amounts)


def classes(
    positives: float = 0.3,
    shares: tuple[float, ...] = TWO_GROUPS,
    *,
    separation: float = 1.5,
    bias: float = 0.8,
    hidden: float = 0,
) -> Population:
    """Scores are normal in each class, and lower by `bias` in every second group.

    A share `hidden` of the positives score as negatives do, so the model is sure and wrong of them.
    """
    rng = np.random.default_rng(0)
    groups = rng.choice(len(shares), SIZE, p=shares)
    truth = rng.random(SIZE) < positives
    shown = truth & (rng.random(SIZE) >= hidden)
    score = rng.normal(separation * (shown - 0.5) - bias * (groups % 2 - 0.5))
    threshold = min(0.5, 2 * positives)
    logits = separation * score + logit(positives)
    return Population(truth.astype(float), logits, groups, np.ones(SIZE), threshold)


def numbers(
    errors: str, shares: tuple[float, ...] = TWO_GROUPS, *, predictions: str = "normal"
) -> Population:
    rng = np.random.default_rng(0)
    draw = {
        "normal": partial(rng.normal, size=SIZE),
        "lognormal": lambda: rng.lognormal(size=SIZE) - np.exp(0.5),
        "student": partial(rng.standard_t, 4, SIZE),
    }
    groups = rng.choice(len(shares), SIZE, p=shares)
    predicted = 2 * draw[predictions]() + 2 * (groups % 2)
    return Population(predicted + draw[errors](), predicted, groups, np.ones(SIZE))


def residuals(read: Callable[[], datasets.Dataset], target: str) -> Population:
    """Real rows, with a ridge regression's out-of-fold predictions of one column."""
    data = read()
    frame = data.frame
    features, _ = datasets.Dataset(frame, [target, *data.targets]).matrices(frame, frame[:0])
    truth = frame[target].to_numpy(float)
    predicted = cross_val_predict(Ridge(), features, truth)
    groups = frame[data.sensitive].factorize()[0] if data.sensitive else np.arange(len(frame)) % 2
    return Population(truth, predicted, groups, np.ones(len(frame)))


def lognormal_weights(population: Population) -> Population:
    return replace(population, weights=np.random.default_rng(2).lognormal(size=SIZE))


def heavy_mistakes(population: Population) -> Population:
    """Lognormal weights, five times as large on the rows that the model gets most wrong."""
    is_numeric = population.threshold is None
    predicted = population.accurate if is_numeric else expit(population.accurate)
    mistakes = np.abs(predicted - population.truth)
    factors = np.where(mistakes > np.quantile(mistakes, 0.9), 5, 1)
    return replace(population, weights=factors * np.random.default_rng(2).lognormal(0, 0.75, SIZE))


def heavy_stratum(population: Population) -> Population:
    """A survey's thinly sampled stratum: 6% of the positives and 2% of the rest weigh 20."""
    is_heavy = np.random.default_rng(2).random(SIZE) < 0.02 + 0.04 * population.truth
    return replace(population, weights=np.where(is_heavy, 20.0, 1.0))


@dataclass(frozen=True)
class Case:
    rows: int
    """In each draw."""
    population: Callable[[], Population]


CLASS_CASES = {
    "Nothing hard": Case(2_000, classes),
    "50 positives": Case(2_000, lambda: classes(0.025)),
    "15 positives": Case(1_000, lambda: classes(0.015)),
    "50 positives, 5 hidden": Case(1_000, lambda: classes(0.05, separation=3, hidden=0.1)),
    "Groups of 20 and 30": Case(1_000, lambda: classes(shares=SMALL_GROUPS)),
    "Such groups, no gap": Case(1_000, lambda: classes(shares=SMALL_GROUPS, bias=0)),
    "Lognormal weights": Case(1_000, lambda: lognormal_weights(classes())),
    "Heavy mistakes": Case(1_000, lambda: heavy_mistakes(classes())),
    "A heavy stratum": Case(1_000, lambda: heavy_stratum(classes())),
    "50 weighted positives": Case(1_000, lambda: lognormal_weights(classes(0.05))),
}
NUMERIC_CASES = {
    "Normal errors": Case(1_000, lambda: numbers("normal")),
    "Lognormal errors": Case(1_000, lambda: numbers("lognormal")),
    "Lognormal errors, few rows": Case(200, lambda: numbers("lognormal")),
    "Student's t, 4 degrees": Case(1_000, lambda: numbers("student")),
    "Skewed groups of 20 and 30": Case(
        1_000, lambda: numbers("normal", SMALL_GROUPS, predictions="lognormal")
    ),
    "Lognormal errors and weights": Case(1_000, lambda: lognormal_weights(numbers("lognormal"))),
    "Heavy large errors": Case(1_000, lambda: heavy_mistakes(numbers("normal"))),
    "Adult, hours worked": Case(1_000, lambda: residuals(datasets.adult, "hours_per_week")),
    "Default, credit limit": Case(1_000, lambda: residuals(datasets.default, "LIMIT_BAL")),
    "Default, last bill": Case(1_000, lambda: residuals(datasets.default, "BILL_AMT1")),
    "Jura, cadmium": Case(100, lambda: residuals(datasets.jura, "Cd")),
}
DECISION_CASES = {
    f"{name}, deciding": Case(case.rows, partial(deciding, case.population))
    for name, case in CLASS_CASES.items()
} | {
    "Lognormal costs": Case(2_000, lambda: deciding(classes, spread=1)),
    "Lognormal costs, 50 positives": Case(2_000, lambda: deciding(lambda: classes(0.025), 1)),
}
REVIEW_CASES = {
    f"{name.removesuffix(', deciding')}, {reviewer}": Case(
        case.rows, partial(reviewed, case.population, is_recorded=reviewer == "a column")
    )
    for name, case in DECISION_CASES.items()
    if name.startswith(("Nothing", "50 positives, dec", "Groups", "Heavy", "Lognormal costs,"))
    for reviewer in ("a column", "a rate")
}
TABLES = {
    "classes": CLASS_CASES,
    "numbers": NUMERIC_CASES,
    "decisions": DECISION_CASES,
    "reviews": REVIEW_CASES,
}
CASES = {name: case for cases in TABLES.values() for name, case in cases.items()}
