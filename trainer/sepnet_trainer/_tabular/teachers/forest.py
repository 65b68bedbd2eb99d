"""All the lessons' boosted trees as one function, which ONNX's TreeEnsemble can compute too."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import onnx
from onnx import helper, numpy_helper

from sepnet._arrays import Array
from sepnet_trainer._tabular.teachers.boosting import raw_scores

_MODES = {"<=": 0, "==": 4}  # BRANCH_LEQ and BRANCH_EQ
_TENSOR_ATTRIBUTES = {
    "nodes_modes": np.uint8,
    "nodes_splits": np.float32,
    "leaf_weights": np.float32,
}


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

    def splice_into(self, model: onnx.ModelProto, *, reads: str, replaces: str) -> None:
        """Compute the graph's input `replaces` inside it, from its input `reads`."""
        tables: dict[str, Any] = defaultdict(list)
        for booster, first, weight in self.members:
            dump = booster.dump_model()
            for index, tree in enumerate(dump["tree_info"]):
                output = first + index % dump["num_tree_per_iteration"]
                tables["tree_roots"].append(_add(tables, _root(tree), output, weight))
        for name, dtype in _TENSOR_ATTRIBUTES.items():
            tables[name] = numpy_helper.from_array(np.array(tables[name], dtype))
        node = helper.make_node(
            "TreeEnsemble",
            [reads],
            [replaces],
            domain="ai.onnx.ml",
            n_targets=self.outputs,
            **tables,
        )
        model.graph.node.insert(0, node)
        model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 5))
        (replaced,) = (each for each in model.graph.input if each.name == replaces)
        model.graph.value_info.append(replaced)
        model.graph.input.remove(replaced)


def _root(tree: dict[str, Any]) -> dict[str, Any]:
    """ONNX has no tree that is only a leaf, so such a tree gets a split that changes nothing."""
    root: dict[str, Any] = tree["tree_structure"]
    if "leaf_value" not in root:
        return root
    split = {"split_feature": 0, "decision_type": "<=", "threshold": 0.0, "missing_type": "None"}
    return {**split, "left_child": root, "right_child": root}


def _add(tables: dict[str, list[Any]], node: dict[str, Any], output: int, weight: float) -> int:
    """Append a subtree, children first, and return its place among the leaves or the nodes."""
    if "leaf_value" in node:
        tables["leaf_targetids"].append(output)
        tables["leaf_weights"].append(weight * node["leaf_value"])
        return len(tables["leaf_weights"]) - 1
    children = {"true": node["left_child"], "false": node["right_child"]}
    places = {branch: _add(tables, child, output, weight) for branch, child in children.items()}
    for branch, child in children.items():
        tables[f"nodes_{branch}nodeids"].append(places[branch])
        tables[f"nodes_{branch}leafs"].append(int("leaf_value" in child))
    tables["nodes_featureids"].append(node["split_feature"])
    tables["nodes_modes"].append(_MODES[node["decision_type"]])
    tables["nodes_splits"].append(_rounded_down(float(node["threshold"])))
    tables["nodes_missing_value_tracks_true"].append(int(_missing_goes_left(node)))
    return len(tables["nodes_splits"]) - 1


def _rounded_down(threshold: float) -> np.float32:
    """The float32 that splits float32 values exactly as the double does."""
    near = np.float32(min(threshold, float(np.finfo(np.float32).max)))
    return near if float(near) <= threshold else np.nextafter(near, np.float32(-np.inf))


def _missing_goes_left(node: dict[str, Any]) -> bool:
    if node["decision_type"] == "==":
        return False
    # Where training saw no missing value, LightGBM reads one as 0, which is the column's median.
    return bool(node["default_left"] if node["missing_type"] == "NaN" else node["threshold"] >= 0)
