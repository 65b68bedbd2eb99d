"""Routers that learn from one outcome a row, judged by the outcomes that were hidden from them."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict

from benchmarks.report import print_header, print_row
from benchmarks.text.data import Log, read_log
from benchmarks.text.quality import choices_of, true_front
from benchmarks.text.routers import PENALTIES, sweep
from sepnet import Model
from sepnet_trainer import Config, train

OLD_ROUTERS = {"uniform": None, "7 in 10": 0.7, "9 in 10": 0.9, "deterministic": 1.0}
_RAYS = 5
_FOLDS = KFold(shuffle=True, random_state=0)


def hidden_outcomes(
    logs: Sequence[str] = ("routerbench", "mmlu"), *, draws: int = 30, seed: int = 0
) -> None:
    """Each cell trains once, on a log made of the published training rows.

    Args:
        draws: Fresh logs, of test rows drawn with replacement, on which the limits are checked.
    """
    columns = "Score", "One model an option", "Quality covered", "Cost covered", "Too good"
    for name in logs:
        log = read_log(name)
        log = log._replace(fitted=log.fitted.dropna())
        old = OldRouter(log)
        title = f"{name}, {draws} draws of {_RAYS} rays"
        print_header(title, "Old router", "Propensities", *columns, "Withheld", "Width")
        for (router, favour), is_given in product(OLD_ROUTERS.items(), (True, False)):
            rng = np.random.default_rng(seed)
            fitted, held_out = (old.logged(part, favour, rng) for part in (0, 1))
            dropped = [] if is_given else ["p"]
            config = Config(
                text="prompt",
                chosen="model",
                propensity="p" if is_given else None,
                maximize="quality=ok",
                minimize="cost=paid",
                independent_rows=True,  # or a prompt that is drawn twice would widen the limits
            )
            with TemporaryDirectory() as folder:
                rows, test = (each.drop(columns=dropped) for each in (fitted, held_out))
                model = train(rows, config, out=Path(folder, "m"), test=test, quiet=True)
                fresh = (
                    old.logged(1, favour, rng, is_drawn=True).drop(columns=dropped)
                    for _ in range(draws)
                )
                limits = np.array([_limits(model, each) for each in fresh])
                positions = np.array([*map(log.options.index, model._predictor.task.options)])
                choices = [positions[each] for each in choices_of(model, log)]
                truths = _truths(model, log)
            scores = (_score(log, each) for each in (choices, old.peer_choices(fitted)))
            kind = "given" if is_given else "estimated"
            print_row(router, kind, *scores, *_coverage(limits, truths))


class OldRouter:
    """It favours the cheapest option for the half of the prompts that suit it, else the best."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._parts = log.fitted, log.scored
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
        self._words = words.fit_transform(log.fitted.prompt), words.transform(log.scored.prompt)
        outcomes = log.outcomes(log.fitted)
        quality, cost = outcomes.mean(axis=0).T
        cheapest, ridge = outcomes[:, cost.argmin(), 0], Ridge(3)
        ease = (  # Out of fold, since no router knows the outcome of the prompt at hand.
            cross_val_predict(ridge, self._words[0], cheapest, cv=_FOLDS),
            ridge.fit(self._words[0], cheapest).predict(self._words[1]),
        )
        middle = np.median(ease[0])
        self._favourites = [np.where(e > middle, cost.argmin(), quality.argmax()) for e in ease]

    def logged(
        self, part: int, favour: float | None, rng: np.random.Generator, *, is_drawn: bool = False
    ) -> pd.DataFrame:
        table, options = self._parts[part], np.array(self._log.options)
        rows = rng.integers(len(table), size=len(table)) if is_drawn else np.arange(len(table))
        favour = favour or 1 / len(options)
        is_favourite = rng.random(len(rows)) < favour
        shifts = np.where(is_favourite, 0, rng.integers(1, len(options), len(rows)))
        chosen = (self._favourites[part][rows] + shifts) % len(options)
        ok, paid = self._log.outcomes(table)[rows, chosen].T
        chances = np.where(is_favourite, favour, (1 - favour) / (len(options) - 1))
        columns = {"model": options[chosen], "p": chances, "ok": ok, "paid": paid}
        return pd.DataFrame({"prompt": table.prompt.to_numpy()[rows], **columns})

    def peer_choices(self, fitted: pd.DataFrame) -> list[np.ndarray]:
        """A ridge on tf-idf for each outcome of each option, on the rows that got that option."""
        known, new = self._words
        ridge = GridSearchCV(
            Ridge(), {"alpha": PENALTIES}, scoring="neg_mean_squared_error", cv=_FOLDS
        )
        positions = np.flatnonzero(np.isin(self._log.options, fitted.model))
        own = [(fitted.model == self._log.options[each]).to_numpy() for each in positions]
        expected = (
            np.column_stack([ridge.fit(known[r], fitted[outcome][r]).predict(new) for r in own])
            for outcome in ("ok", "paid")
        )
        return [positions[each] for each in sweep(*expected)]


def _score(log: Log, choices: Sequence[np.ndarray]) -> str:
    return f"{true_front(log.outcomes(log.scored), choices)[2].mean():.4f}"


def _limits(model: Model, rows: pd.DataFrame) -> list[list[list[float]]]:
    """`[rays, (quality, cost), (low, high)]`, and NaN where they are withheld."""
    points = model.front(_RAYS, data=rows, confidence=0.95)["points"]
    found = [point.get("intervals", {}) for point in points]
    return [[own.get(name, [np.nan] * 2) for name in ("quality", "cost")] for own in found]


def _truths(model: Model, log: Log) -> np.ndarray:
    outcomes = log.outcomes(log.scored)
    rays = (point["ray"] for point in model.front(_RAYS)["points"])
    made = (model.predict_frame(log.scored[["prompt"]], ray=ray)["option.label"] for ray in rays)
    choices = [[*map(log.options.index, each)] for each in made]
    return np.asarray(outcomes[np.arange(len(outcomes)), choices].mean(axis=1))


def _coverage(limits: np.ndarray, truths: np.ndarray) -> list[str]:
    """Too good is a quality's lower limit above the truth, or a cost's upper limit below it."""
    low, high = np.moveaxis(limits, 3, 0)
    slack = 1e-6 * truths  # for a cost that is a constant
    is_above, is_below, is_given = low > truths + slack, high < truths - slack, ~np.isnan(low)
    counts = is_given.sum(axis=(0, 1))
    missed = (is_above | is_below).sum(axis=(0, 1))
    covered = [f"{1 - m / n:.1%}" if n else "" for m, n in zip(missed, counts, strict=True)]
    flattering = (is_above[..., 0].sum() + is_below[..., 1].sum()) / max(1, counts.sum())
    widths = (high - low)[..., 0][is_given[..., 0]]
    width = f"{np.median(widths):.3f}" if len(widths) else ""
    return [*covered, f"{flattering:.1%}", f"{1 - is_given.mean():.0%}", width]
