"""scikit-learn estimators. Each `fit` is one call of `train`, whose model is `model_`."""

import os
import warnings
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from sepnet import Model, SepnetWarning
from sepnet._arrays import Array, Floats
from sepnet._errors import InputError, listing
from sepnet._model import frame_like
from sepnet._pareto import RayLike
from sepnet._tables import MAX_WHOLE, as_table, check_width, text_of
from sepnet._task import DEFAULT_CONFIDENCE
from ._config import Config
from ._pipeline import train
from ._split import MIN_ROWS

Columns = dict[str, pl.Series]
Settings = dict[str, Any]

_POLICY = "bounds"


class _Pareto(BaseEstimator):  # type: ignore[misc]
    _score: str

    def __init__(
        self,
        estimator: Any = None,
        *,
        fairness: str = "parity",
        ray: RayLike = None,
        max: Mapping[str, float] | None = None,
        min: Mapping[str, float] | None = None,
        confidence: float | None = DEFAULT_CONFIDENCE,
        config: Config | None = None,
        epochs: int = 20,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        """Store the settings, which `fit` checks.

        Args:
            estimator: Your own fitted model, which is never fitted again, not by `clone` either.
                A saved bundle needs its prediction as the column `score` (`score_` if X has a
                `score`): the second column of `predict_proba`, or else `decision_function`, or a
                regressor's `predict`.
            fairness: The gap to close between groups: parity, opportunity or odds.
            ray: The trade-off that `predict` and `score` use. Default: what `max`, `min` and
                `confidence` select; or equal weights; or, with nothing to trade, the best fit.
            max: Upper limits on metrics, such as `{"parity_gap": 0.05}`. The limits become the
                default policy of `model_`, named `bounds`, and `fit` fails if no ray meets them.
            min: Lower limits.
            confidence: The probability with which those should hold on new rows, or None for
                the plain estimate.
            config: Any other settings of `train`, such as `Config(defer=True)`. They come first.
            epochs: Rounds of training.
            random_state: One seed gives one model.
            verbose: Print how the columns are read, training's progress, and the front.
        """
        self.estimator = estimator
        self.fairness = fairness
        self.ray = ray
        self.max = max
        self.min = min
        self.confidence = confidence
        self.config = config
        self.epochs = epochs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_clone__(self) -> Self:
        without = copy(self)
        without.estimator = None
        twin: Self = BaseEstimator.__sklearn_clone__(without)
        twin.estimator = self.estimator
        return twin

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> Self:
        """Train a model, which becomes `model_`.

        Part of the rows validate and are held out. Under 30 rows none is, and it warns. A weight of
        2 is not quite a repeated row, since the two are split differently.

        Args:
            X: An array or sparse matrix of numbers, or a frame, which may also hold text, dates,
                durations and empty cells.
            y: The labels. Metrics such as `income.error` take its name, or else are named `y`.
            sample_weight: One weight for each row.
            sensitive_features: One column or several, whose combinations are the groups. A column
                of X with the same name is not an input.
        """
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if self.ray is not None and (self.max or self.min):
            raise InputError("Give `ray`, or `max` and `min`, not both.")
        if self.fairness != "parity" and sensitive_features is None:
            raise InputError(f"fairness={self.fairness!r} needs `sensitive_features` in `fit`.")
        columns = self._inputs(X, reset=True)
        check_consistent_length(next(iter(columns.values())), y, sample_weight, sensitive_features)
        inputs = [*columns]
        settings: Settings = {"epochs": self.epochs, "seed": _seed(self.random_state)}
        settings["numeric"] = [name for name, cells in columns.items() if _holds_quantities(cells)]

        settings["target"] = self._target = _unused(getattr(y, "name", None) or "y", columns)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        columns[self._target] = self._labels(y)
        if sample_weight is not None:
            settings["weight"] = _unused("sample_weight", columns)
            columns[settings["weight"]] = pl.Series(_weights(sample_weight))
        groups = {} if sensitive_features is None else _groups(sensitive_features)
        if groups:
            columns |= groups
            settings |= {"fair": "+".join(groups), "fairness": self.fairness}
            settings["numeric"] = [name for name in settings["numeric"] if name not in groups]

        given = self.config.model_dump(exclude_unset=True) if self.config else {}
        has_trade_off = "fair" in settings or _names_a_trade_off(self.config or Config())
        usual_ray = self._add_settings(settings, has_trade_off)
        settings["numeric"] = [n for n in settings["numeric"] if n not in _declared(given)]
        for kind in ("numeric", "categorical", "monotone"):
            given[kind] = [*settings.get(kind, ()), *given.get(kind, ())]
        config = Config(**settings | given)
        self.model_ = self._at_trade_off(self._train(pl.DataFrame(columns), config), usual_ray)

        read = {each["name"] for each in self.model_.describe()["inputs"]}
        unread = [name for name in inputs if name not in {*read, *groups, *config.drop}]
        if unread and not config.score:
            message = f"The model leaves out {listing(unread)}. With verbose=True, fit says why."
            warnings.warn(message, SepnetWarning, stacklevel=2)
        return self

    def predict_frame(self, X: Any, ray: RayLike = None, **options: Any) -> Any:
        """Predict for X as `Model.predict_frame` does, with the same `ray` and `options`.

        That also shows which rows are deferred. The frame is pandas's if X is, and otherwise
        polars's.
        """
        predicted = self._predicted(X, ray, **options)
        if not hasattr(X, "iloc"):
            return predicted
        return frame_like(X, {each.name: each.to_numpy() for each in predicted}, [])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `model_` to `path`, as a bundle that by default predicts as this estimator does."""
        check_is_fitted(self)
        self.model_.save(path)

    def _predicted(self, X: Any, ray: RayLike, **options: Any) -> pl.DataFrame:
        check_is_fitted(self)
        return self.model_.predict_frame(pl.DataFrame(self._inputs(X, reset=False)), ray, **options)

    def _at_trade_off(self, model: Model, usual_ray: RayLike) -> Model:
        """The model itself holds the trade-off, so that it is not lost on the way to a server."""
        if self.max or self.min:  # a default ray would stay behind when a recalibration moves this
            return model.with_policy(
                _POLICY, default=True, max=self.max, min=self.min, confidence=self.confidence
            )
        ray = usual_ray if self.ray is None else self.ray
        return model if ray is None else model.with_default_ray(ray)

    def _labels(self, y: Array) -> pl.Series:
        raise NotImplementedError

    def _add_settings(self, settings: Settings, has_trade_off: bool) -> RayLike:
        """Say what the target is, and what to trade if nothing else does. Returns the usual ray."""
        raise NotImplementedError

    def _score_of(self, X: Any) -> Array:
        raise NotImplementedError

    def _inputs(self, X: Any, *, reset: bool) -> Columns:
        """A frame keeps its own types, text included. Columns go by position, as is usual here."""
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            table = as_table(X)
            cells = [table.cells(name) for name in table.names]
        else:
            _check_no_times(X, "X")
            matrix = validate_data(
                self,
                X,
                reset=reset,
                accept_sparse="csc",
                dtype=float,
                ensure_all_finite="allow-nan",
            )
            check_width(matrix.shape[1], "X")  # before a wide sparse matrix fills the memory
            matrix = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
            cells = [*map(pl.Series, matrix.T)]
        if reset:
            has_names = hasattr(self, "feature_names_in_")
            self._names = [each.name if has_names else f"x{at}" for at, each in enumerate(cells)]
        columns = dict(zip(self._names, cells, strict=True))
        if self.estimator is not None:
            check_is_fitted(self.estimator, msg="`estimator` must be fitted already.")
            self._score = _unused("score", columns) if reset else self._score
            columns[self._score] = pl.Series(np.asarray(self._score_of(X), float))
        return columns

    def _train(self, rows: pl.DataFrame, config: Config) -> Model:
        others = None
        if len(rows) < MIN_ROWS:
            message = (
                f"{len(rows)} rows are too few to hold any out, so the front flatters the model."
            )
            warnings.warn(message, SepnetWarning, stacklevel=3)
            others = rows = pl.concat([rows] * MIN_ROWS)
            config = config.model_copy(update={"no_holdout": True, "independent_rows": True})
        with TemporaryDirectory() as folder:
            out = Path(folder, "model")
            quiet = not self.verbose
            return train(rows, config, out=out, validation=others, test=others, quiet=quiet)


class ParetoClassifier(ClassifierMixin, _Pareto):  # type: ignore[misc]
    """A classifier that holds every trade-off between its error and fairness.

    Without `sensitive_features` or objectives in `config`, it trades its error against the recall
    of the second class, or with more classes against the share of rows that it defers. By default
    it then gives the lowest error, or defers nothing.
    """

    def predict(self, X: Any, ray: RayLike = None, *, sensitive_features: Any = None) -> Array:
        """Predict the class of each row of X at `ray`. `sensitive_features` are ignored."""
        labels = self._predicted(X, ray)[f"{self._target}.label"]
        return np.asarray(self.classes_[[*map(self._texts.index, labels)]])

    def predict_proba(
        self, X: Any, ray: RayLike = None, *, sensitive_features: Any = None
    ) -> Floats:
        """Predict the probabilities of `classes_`, with the arguments of `predict`.

        Under a decision rule, the ray and the costs move `predict` and leave these as they are.
        """
        probabilities = self._predicted(X, ray)[f"{self._target}.probabilities"].to_numpy()
        classes = self.model_.describe()["targets"][0]["classes"]
        return probabilities[:, [*map(classes.index, self._texts)]]

    def _labels(self, y: Array) -> pl.Series:
        if y.dtype.kind in "mM" and np.isnat(y).any():
            raise InputError("y holds NaT, which is no class. Leave those rows out.")
        check_classification_targets(y)
        self.classes_, positions = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds only one class, so there is nothing to learn.")
        self._texts = [*map(text_of, self.classes_.tolist())]
        if len({*self._texts} - {""}) < len(self._texts):
            self._texts = [*map(repr, self.classes_.tolist())]
        return pl.Series(self._texts).gather(positions)

    def _add_settings(self, settings: Settings, has_trade_off: bool) -> RayLike:
        is_binary = len(self.classes_) == 2
        settings["categorical"] = [self._target]
        if is_binary:
            settings["positive"] = {self._target: self._texts[1]}
        if self.estimator is not None:
            settings["score"] = self._score
        if has_trade_off:
            return None
        settings |= {"objective": "recall"} if is_binary else {"defer": True}
        return (1, 0) if is_binary else (0, 1)

    def _score_of(self, X: Any) -> Array:
        own = self.estimator
        scores = own.predict_proba(X) if hasattr(own, "predict_proba") else own.decision_function(X)
        return np.reshape(scores, (len(scores), -1))[:, -1]


class ParetoRegressor(RegressorMixin, _Pareto):  # type: ignore[misc]
    """A regressor that holds every trade-off between its error and the gap in groups' predictions.

    Without `sensitive_features`, it trades overestimates against underestimates, and at equal
    weights predicts the mean. Its prediction never falls as that of `estimator` rises.
    """

    def predict(self, X: Any, ray: RayLike = None, *, sensitive_features: Any = None) -> Floats:
        """Predict the value of each row of X at `ray`. `sensitive_features` are ignored."""
        return self._predicted(X, ray)[f"{self._target}.value"].to_numpy(writable=True)

    def _labels(self, y: Array) -> pl.Series:
        if len(y) == 1:
            raise InputError("There is only 1 sample, so there is nothing to learn.")
        _check_no_times(y, "y")
        return pl.Series(check_array(y, ensure_2d=False, dtype=float, input_name="y"))

    def _add_settings(self, settings: Settings, has_trade_off: bool) -> RayLike:
        settings["numeric"].append(self._target)
        if self.estimator is not None:
            settings["monotone"] = [f"{self._score}:up"]
        if not has_trade_off:
            settings["split_errors"] = self._target
        return None

    def _score_of(self, X: Any) -> Array:
        return np.ravel(self.estimator.predict(X))


def _holds_quantities(cells: pl.Series) -> bool:
    """Integers too long for a float may be codes, which training decides."""
    if cells.dtype.is_integer():
        return not (cells.cast(pl.Float64).abs() >= MAX_WHOLE).any()
    return cells.dtype.is_numeric()


def _names_a_trade_off(config: Config) -> bool:
    return bool(
        config.fair or config.split_errors or config.objective or config.defer or config.reviewer
    )


def _declared(given: Settings) -> set[str]:
    return {name for kind in ("categorical", "boolean", "date") for name in given.get(kind, ())}


def _seed(random_state: Any) -> int:
    if isinstance(random_state, int):
        return random_state % 2**31
    return int(check_random_state(random_state).randint(2**31))


def _unused(name: object, columns: Columns) -> str:
    text = text_of(name)
    return _unused(f"{text}_", columns) if text.casefold() in map(str.casefold, columns) else text


def _check_no_times(values: Any, name: str) -> None:
    """scikit-learn would count them in whichever unit they have, and take NaT for -2**63."""
    if not hasattr(values, "toarray") and np.asarray(values).dtype.kind in "mM":
        raise InputError(
            f"{name} holds durations or dates. Give numbers, such as `.dt.total_seconds()`."
        )


def _weights(sample_weight: Any) -> Floats:
    _check_no_times(sample_weight, "sample_weight")
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.ndim != 1 or not weights.any():
        raise InputError("sample_weight must be one weight for each row, and not all zero.")
    return np.asarray(weights)


def _groups(features: Any) -> Columns:
    """By their own names, so that a column of X with such a name is not also an input."""
    if not (hasattr(features, "columns") or isinstance(features, Mapping)):
        if hasattr(features, "name") and features.name:
            features = {features.name: features}
        else:
            matrix = np.asarray(features, object).reshape(len(features), -1)
            features = {f"sensitive_feature_{at}": each for at, each in enumerate(matrix.T)}
    table = as_table(features)
    return {name: table.cells(name) for name in table.names}
