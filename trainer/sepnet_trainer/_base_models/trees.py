"""Boosted trees, one model for each fold and label column, and their export as one ONNX node."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from threading import Event
from typing import Any, NamedTuple

import lightgbm
import numpy as np

from sepnet._arrays import Array
from sepnet._cpus import available_cpus
from sepnet._onnx import Builder
from .._objectives import LabelColumn
from .logit_model import pick_columns
from .mlps import FOLDS

_MAX_CLASSES = 12  # each costs its own trees, in training and in every prediction
_MAX_ROWS = 200_000  # for one fold's model; the folds between them still see a larger table
_MAX_ROUNDS = 400
_PATIENCE = 10
# The folds stop where little is left to gain, since they only score the training rows. The model
# that is served has more rows, and goes on for longer.
_MIN_GAIN = 3e-4
_MORE_ROUNDS = 1.25
_FEW_TREES = 200  # so few are cheap, and come of few rows, where their average is worth the most
# The folds run side by side, and no result depends on the number of cores. On macOS, LightGBM
# also brings a second OpenMP runtime, whose worker threads crash beside torch's.
_THREADS = 1
_SETTINGS = {
    "learning_rate": 0.2,  # with five folds averaged, as good as 0.1, and half the trees to serve
    "num_leaves": 12,
    "feature_fraction": 0.4,
    "min_data_in_leaf": 10,
    "lambda_l2": 3,
    "max_cat_to_onehot": 1024,  # every categorical split is then one equality, as ONNX has it
    "num_threads": _THREADS,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


@dataclass(frozen=True)
class Boosting:
    """Its draws of rows and columns follow no seed, which would only tip the close decisions."""

    features: Array
    categorical: Sequence[int]
    monotone: Mapping[int, int]
    """By feature, the direction of its effect."""
    folds: Array

    @contextmanager
    def by_fold(self, columns: Sequence[LabelColumn]) -> Iterator[Iterator[str]]:
        """Start fitting in the background. Yields the models as text, by column and then fold."""
        abandoned = Event()

        def unless_abandoned(_: object) -> None:
            if abandoned.is_set():
                raise KeyboardInterrupt

        def fit(job: tuple[LabelColumn, int]) -> str:
            """Without one fold, and stopped early on it."""
            column, fold = job
            rng = np.random.default_rng(fold)
            return lightgbm.train(
                self._settings(column, rng),
                self._dataset(column, self.folds != fold, _MAX_ROWS, rng),
                _MAX_ROUNDS,
                valid_sets=[self._dataset(column, self.folds == fold, _MAX_ROWS // FOLDS, rng)],
                callbacks=[
                    lightgbm.early_stopping(_PATIENCE, verbose=False, min_delta=_MIN_GAIN),
                    unless_abandoned,
                ],
            ).model_to_string()

        pool = ThreadPoolExecutor(available_cpus())
        try:
            yield pool.map(fit, product(columns, range(FOLDS)))
        finally:
            abandoned.set()  # so that Ctrl-C need not wait for the threads
            pool.shutdown(cancel_futures=True)

    def to_serve(
        self, column: LabelColumn, by_fold: Sequence[lightgbm.Booster]
    ) -> Sequence[lightgbm.Booster]:
        """The folds' models, or if they are large one on all rows, which costs a fifth to run."""
        if sum(each.num_trees() for each in by_fold) <= _FEW_TREES:
            return by_fold
        rounds = round(_MORE_ROUNDS * np.mean([each.current_iteration() for each in by_fold]))
        rng = np.random.default_rng(FOLDS)
        everything = self._dataset(column, True, _MAX_ROWS, rng)
        return [lightgbm.train(self._settings(column, rng), everything, rounds)]

    def _settings(self, column: LabelColumn, rng: np.random.Generator) -> dict[str, Any]:
        settings = {**_SETTINGS, **_goal(column), "seed": int(rng.integers(2**31))}
        if self.monotone:
            features = range(self.features.shape[1])
            settings["monotone_constraints"] = [self.monotone.get(each, 0) for each in features]
        return settings

    def _dataset(
        self, column: LabelColumn, among: Array | bool, most: int, rng: np.random.Generator
    ) -> lightgbm.Dataset:
        rows = np.sort(rng.permutation(np.flatnonzero(among & (column.weights > 0)))[:most])
        return lightgbm.Dataset(
            self.features[rows],
            column.truth[rows],
            weight=column.weights[rows],
            categorical_feature=list(self.categorical),
        )


def suits_trees(column: LabelColumn, folds: Array) -> bool:
    return column.classes <= _MAX_CLASSES and len(np.unique(folds[column.weights > 0])) == FOLDS


def _goal(column: LabelColumn) -> dict[str, Any]:
    if column.classes > 2:
        return {"objective": "multiclass", "num_class": column.classes}
    return {"objective": "binary" if column.classes else "regression"}


def load_booster(text: str) -> lightgbm.Booster:
    # Loading takes no settings, and uses as many threads as the last call that did.
    lightgbm.Dataset(np.zeros((1, 1)), params=_SETTINGS).construct()
    return lightgbm.Booster(model_str=text)


def raw_scores(booster: lightgbm.Booster, features: Array) -> Array:
    """`[rows, width]`, in logits or standardised units."""
    scores = booster.predict(features, raw_score=True, num_threads=_THREADS)
    return np.asarray(scores, dtype=np.float32).reshape(len(features), -1)


class Member(NamedTuple):
    booster: lightgbm.Booster
    first_output: int
    weight: float


@dataclass(frozen=True)
class Forest:
    members: Sequence[Member]
    outputs: int

    def __call__(self, features: Array) -> Array:
        total = np.zeros((len(features), self.outputs), dtype=np.float32)
        for booster, first, weight in self.members:
            scores = raw_scores(booster, features)
            total[:, first : first + scores.shape[1]] += weight * scores
        return total

    def as_node(self, op: Builder, features: str) -> str:
        trees = _Tables(self.members[0].booster.num_feature())
        for booster, first, weight in self.members:
            dump = booster.dump_model()
            for index, tree in enumerate(dump["tree_info"]):
                trees.add_tree(_root(tree), first + index % dump["num_tree_per_iteration"], weight)
        # In double precision, so that the sum does not depend on how threads share the trees.
        inputs = op.cast(trees.inputs(op, features), float)
        sums = op(
            "TreeEnsemble",
            inputs,
            domain="ai.onnx.ml",
            n_targets=self.outputs,
            **trees.attributes(),
        )
        return op.cast(sums, np.float32)


class _Tables:
    """Trees in which every split is a plain `<=`, which ONNX Runtime walks much faster.

    They read the columns with NaN as -inf, the columns with NaN as +inf, and for each category
    that a split asks about, a column that is 0 where a row has it.
    """

    def __init__(self, columns: int) -> None:
        self._columns = columns
        self._categories: dict[tuple[int, float], int] = {}
        self._lists: dict[str, list[Any]] = defaultdict(list)

    def add_tree(self, root: dict[str, Any], output: int, weight: float) -> None:
        self._lists["tree_roots"].append(self._add(root, output, weight))

    def inputs(self, op: Builder, features: str) -> str:
        missing = op("IsNaN", features)
        parts = [op("Where", missing, np.float32(end), features) for end in (-np.inf, np.inf)]
        if self._categories:
            columns, codes = zip(*self._categories, strict=True)
            has = op("Equal", pick_columns(op, features, columns), np.array(codes, np.float32))
            parts.append(op.cast(op("Not", has), np.float32))
        return op("Concat", *parts, axis=1)

    def attributes(self) -> dict[str, Any]:
        lists = self._lists
        tensors = {
            name: np.array(lists[name], np.float64) for name in ("nodes_splits", "leaf_weights")
        }
        tensors["nodes_modes"] = np.zeros(len(lists["nodes_splits"]), np.uint8)  # BRANCH_LEQ
        return lists | tensors

    def _add(self, node: dict[str, Any], output: int, weight: float) -> int:
        """Append a subtree, children first, and return its place among the leaves or the nodes."""
        lists = self._lists
        if "leaf_value" in node:
            lists["leaf_targetids"].append(output)
            lists["leaf_weights"].append(weight * node["leaf_value"])
            return len(lists["leaf_weights"]) - 1
        children = {"true": node["left_child"], "false": node["right_child"]}
        places = {branch: self._add(child, output, weight) for branch, child in children.items()}
        for branch, child in children.items():
            lists[f"nodes_{branch}nodeids"].append(places[branch])
            lists[f"nodes_{branch}leafs"].append(int("leaf_value" in child))
        position, threshold = self._split(node)
        lists["nodes_featureids"].append(position)
        lists["nodes_splits"].append(threshold)
        return len(lists["nodes_splits"]) - 1

    def _split(self, node: dict[str, Any]) -> tuple[int, float]:
        column = node["split_feature"]
        threshold = float(node["threshold"])
        if node["decision_type"] == "==":
            known = self._categories
            return 2 * self._columns + known.setdefault((column, threshold), len(known)), 0.5
        # Where training saw no missing value, LightGBM reads one as 0, the column's median.
        goes_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
        return column if goes_left else self._columns + column, threshold


def _root(tree: dict[str, Any]) -> dict[str, Any]:
    """ONNX has no tree that is only a leaf, so such a tree gets a split that changes nothing."""
    root: dict[str, Any] = tree["tree_structure"]
    if "leaf_value" not in root:
        return root
    split = {"split_feature": 0, "decision_type": "<=", "threshold": 0.0, "missing_type": "None"}
    return {**split, "left_child": root, "right_child": root}
