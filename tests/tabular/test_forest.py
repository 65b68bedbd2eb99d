import lightgbm
import numpy as np
import pytest
from onnx import TensorProto, helper

from sepnet._runtime.builder import Builder
from sepnet._runtime.session import Session
from sepnet_trainer._losses.lessons import Lesson
from sepnet_trainer._tabular.teachers.boosting import boosting
from sepnet_trainer._tabular.teachers.forest import Forest, Member


def graph_of(forest):
    op = Builder()
    x, out = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
        for name in ("x", forest.as_node(op, "x"))
    )
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 5)]
    graph = helper.make_graph(op.nodes, "g", [x], [out], op.constants)
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


@pytest.mark.parametrize(("classes", "rows"), [(0, 600), (2, 600), (3, 600), (2, 15)])
def test_onnx_computes_what_lightgbm_does_on_missing_unseen_and_borderline_values(classes, rows):
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(rows, 2)), rng.integers(-1, 5, rows)].astype(np.float32)
    signal = x[:, 0] + x[:, 1] + 2 * (x[:, 2] == 3)
    x[:, 1:][rng.random((rows, 2)) < 0.1] = np.nan
    truth = np.digitize(signal, [0, 1][: classes - 1]) if classes else signal
    lesson = Lesson.of("y", classes, truth.astype(float), np.ones(rows))
    with boosting(x, [2], [lesson], np.arange(rows) % 5, seed=0) as texts:
        boosters = [lightgbm.Booster(model_str=text) for text in texts]
    forest = Forest([Member(booster, 1, 0.2) for booster in boosters], 1 + lesson.width)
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
