"""All the lessons' boosted trees as one function, which ONNX's TreeEnsemble can compute too."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from onnx import TensorProto, numpy_helper

from sepnet._arrays import Array
from sepnet._runtime.builder import Builder
from sepnet_trainer._tabular.teachers.boosting import raw_scores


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
        inputs = trees.inputs(op, op("Cast", features, to=TensorProto.DOUBLE))
        sums = op(
            "TreeEnsemble",
            inputs,
            domain="ai.onnx.ml",
            n_targets=self.outputs,
            **trees.attributes(),
        )
        return op("Cast", sums, to=TensorProto.FLOAT)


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
        parts = [op("Where", missing, end, features) for end in (-np.inf, np.inf)]
        if self._categories:
            columns, codes = zip(*self._categories, strict=True)
            has = op("Equal", op("Gather", features, columns, axis=1), codes)
            parts.append(op("Cast", op("Not", has), to=TensorProto.DOUBLE))
        return op("Concat", *parts, axis=1)

    def attributes(self) -> dict[str, Any]:
        lists = self._lists
        tensors = {
            name: np.array(lists[name], np.float64) for name in ("nodes_splits", "leaf_weights")
        }
        tensors["nodes_modes"] = np.zeros(len(lists["nodes_splits"]), np.uint8)  # BRANCH_LEQ
        return lists | {name: numpy_helper.from_array(each) for name, each in tensors.items()}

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
        column, threshold = node["split_feature"], float(node["threshold"])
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
