import lightgbm
import numpy as np
import pytest
from onnx import helper

from sepnet._arrays import TensorSpec
from sepnet._onnx import Builder, Session
from sepnet_trainer._base_models.trees import Boosting, Forest, Member
from sepnet_trainer._objectives import LabelColumn


def graph_of(forest):
    op = Builder()
    features = op.input(TensorSpec("x", np.float32, ["columns"]))
    op.output(TensorSpec("y", np.float32, [forest.outputs]), forest.as_node(op, features))
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 5)]
    return helper.make_model(op.graph("g"), ir_version=10, opset_imports=opsets)


@pytest.mark.parametrize(("classes", "rows"), [(0, 600), (2, 600), (3, 600), (2, 15)])
def test_onnx_computes_what_lightgbm_does_on_missing_unseen_and_borderline_values(classes, rows):
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(rows, 2)), rng.integers(-1, 5, rows)].astype(np.float32)
    signal = x[:, 0] + x[:, 1] + 2 * (x[:, 2] == 3)
    x[:, 1:][rng.random((rows, 2)) < 0.1] = np.nan
    truth = np.digitize(signal, [0, 1][: classes - 1]) if classes else signal
    column = LabelColumn.of("y", classes, truth.astype(float), np.ones(rows))
    with Boosting(x, [2], {}, np.arange(rows) % 5).by_fold([column]) as texts:
        boosters = [lightgbm.Booster(model_str=text) for text in texts]
    forest = Forest([Member(booster, 1, 0.2) for booster in boosters], 1 + column.width)
    model = graph_of(forest)

    splits = next(
        a.t for node in model.graph.node for a in node.attribute if a.name == "nodes_splits"
    )
    borders = np.frombuffer(splits.raw_data, np.float64).clip(-1e30, 1e30).astype(np.float32)
    beside = [np.nextafter(borders, np.float32(side)) for side in (-9, 9)]
    values = np.r_[borders, *beside, [np.nan] * len(borders)]
    values[np.abs(values) < 1e-30] = 0  # LightGBM reads anything that small as 0
    queries = np.c_[
        rng.choice(values, (3_000, 2)), rng.choice([-1, 0, 3, 9, np.nan], 3_000)
    ].astype(np.float32)
    (got,) = Session(model.SerializeToString()).run({"x": queries})
    np.testing.assert_allclose(got, forest(queries), atol=1e-4)
