import json

import numpy as np
import pandas as pd
import pytest
from tests.samples import ROOT

from sepnet import SepnetError
from sepnet.ranking import rank

WIDE = pd.read_csv(ROOT / "docs" / "ranking.csv")
LONG = WIDE.melt(["dataset", "method"], var_name="criterion")


def spread(role):
    keys = [name for name in ("dataset", "method", "criterion") if name != role]
    return LONG.pivot(index=keys, columns=role, values="value").reset_index()


def duel(first, second, **settings):
    """The ranking of methods a and b on one problem, from their scores x and y."""
    x, y = zip(first, second, strict=True)
    return rank({"problem": ["P", "P"], "method": ["a", "b"], "x": x, "y": y}, **settings)


def codes(ranking):
    return [each["code"] for each in ranking["warnings"]]


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        (LONG, {}),
        (LONG.assign(note="any text"), {}),
        (LONG.set_axis(["Task", "Algorithm", "Metric", "Score"], axis=1), {}),
        (spread("method"), {}),
        (spread("dataset"), {}),
        (WIDE.sort_values(["method", "dataset"], ascending=[False, True]), {}),
        (WIDE.assign(method=[*WIDE.method[:3], *WIDE.method[3:].str.upper()]), {}),
        (WIDE.reset_index(names=""), {}),
        (WIDE.assign(note="any text"), {"criteria": ["Accuracy", "seconds"]}),
        (
            pd.concat([LONG, LONG[:1].assign(criterion="size", value="big")]),
            {"criteria": ["accuracy", "seconds"]},
        ),
        (WIDE.rename(columns={"dataset": "p", "method": "m"}), {"problem": "p", "method": "m"}),
    ],
)
def test_every_shape_of_a_table_gives_the_same_ranking(table, settings):
    assert rank(table, maximize="accuracy", **settings) == rank(WIDE, maximize="accuracy")


def test_a_column_of_remarks_is_left_out_with_a_warning():
    ranking = rank(WIDE.assign(remarks=["run 2 of 3", *[None] * 17]), maximize="accuracy")
    assert ranking["problems"] == rank(WIDE, maximize="accuracy")["problems"]
    assert "'remarks'" in ranking["warnings"][0]["message"]


def test_a_benchmark_document_has_a_problem_for_each_seed_and_known_directions(tmp_path):
    runs = [
        {"dataset": "adult", "method": method, "seed": seed, "hypervolume": volume}
        | {"seconds": 5.0, "parameters": 100, "epochs": extra}
        for method, extra, volumes in (("sepnet", 9, (3.3, 3.1)), ("cosmos", 1, (3.2, 3.2)))
        for seed, volume in enumerate(volumes)
    ]
    (tmp_path / "runs.json").write_text(json.dumps({"results": runs}, indent=1))
    ranking = rank(tmp_path / "runs.json")
    assert {each["problem"]: each["edges"] for each in ranking["problems"]} == {
        "adult, seed 0": [["sepnet", "cosmos"]],
        "adult, seed 1": [["cosmos", "sepnet"]],
    }
    assert list(ranking["criteria"]) == ["hypervolume", "seconds", "parameters"]


@pytest.mark.parametrize(
    ("a", "b", "settings", "edges", "ties"),
    [
        ((1, 1), (1, 2), {}, [["a", "b"]], []),
        ((1, 1), (1, 2), {"maximize": "y"}, [["b", "a"]], []),
        ((1, 1), (1, 2), {"dominance": "all"}, [], []),
        ((0, 1), (1, 2), {"dominance": "all"}, [["a", "b"]], []),
        ((2, 1), (1, 2), {}, [], []),
        ((1, np.inf), (1, np.inf), {}, [], [["a", "b"]]),
        ((1, 1), (1, "∞"), {}, [["a", "b"]], []),
        ((1, 1), (1, np.inf), {"maximize": "y"}, [["a", "b"]], []),
        ((1, 0.3), (1, 0.1 + 0.2), {}, [["a", "b"]], []),
        ((1, 0.3), (1, 0.1 + 0.2), {"digits": 12}, [], [["a", "b"]]),
        ((1, 1e-20), (1, 2e-20), {"digits": 12}, [["a", "b"]], []),
    ],
)
def test_who_beats_whom(a, b, settings, edges, ties):
    (problem,) = duel(a, b, **settings)["problems"]
    assert (problem["edges"], problem["ties"]) == (edges, ties)


def test_doubtful_rankings_come_with_a_warning():
    assert codes(rank(WIDE)) == []
    assert codes(duel((1, 1), (1, np.inf))) == ["no_ufg_sets"]
    assert "rounding_noise" in codes(duel((1, 0.3), (1, 0.1 + 0.2)))
    assert "infinite_value" in codes(duel((1, 1), (1, np.inf), maximize="y"))


def grid(problems, methods):
    problem, method = np.indices((problems, methods)).reshape(2, -1)
    return {"problem": problem, "method": method, "x": method}


@pytest.mark.parametrize(
    ("table", "settings", "cause"),
    [
        (LONG.drop(4), {}, "no value for problem 'credit', method 'forest', criterion 'accuracy'"),
        (LONG[:-1], {}, "no value for problem 'wine', method 'linear', criterion 'seconds'"),
        (WIDE[1:], {}, "'churn', method 'boosting', criterion 'accuracy', nor for 1 more"),
        (WIDE.replace(30, None), {}, "row 8 .* 'fraud', method 'forest', criterion 'seconds'"),
        (WIDE.replace(30, "-"), {}, "row 8 .* no value"),
        (pd.concat([LONG, LONG[2:3]]), {}, "two values .*'churn', method 'linear'.* 3 .*row 37"),
        (WIDE.replace(30, "slow"), {}, "row 8 .* 'seconds' has 'slow', which is not a number"),
        (LONG.rename(columns={"criterion": "what"}), {}, "'what' has .* head it 'criterion'"),
        (WIDE.assign(size="4 MB"), {}, "'size' has '4 MB', which is not a number"),
        (WIDE.replace("text", None), {}, "row 13 .* 'dataset' names no problem"),
        (WIDE.rename(columns={"method": "solver"}), {}, "with --method"),
        (LONG.rename(columns={"dataset": "file"}), {}, "with --problem"),
        (WIDE[["dataset", "method"]], {}, "no values"),
        (WIDE.rename(columns={"seconds": "accuracy"}), {}, "Two columns are named 'accuracy'"),
        (WIDE[WIDE.method == "linear"], {}, "only one method"),
        (grid(1, 65), {}, "65 methods .* The most is 64"),
        (grid(993, 64), {}, "993 problems .* the most is 992"),
        (WIDE, {"maximize": "acuracy"}, "no criterion 'acuracy'. Did you mean 'accuracy'"),
        (WIDE, {"orders": [[("linear", "tree")]]}, "no method 'tree'"),
        (WIDE, {"orders": [("linear", "forest")]}, "An edge is a pair"),
        (WIDE, {"orders": [[("linear", "forest"), ("forest", "linear")]]}, "cycle"),
        (WIDE, {"dominance": "weak"}, "dominance is 'weak'"),
        (WIDE, {"digits": 0}, "digits is 0"),
        (WIDE, {"budget": np.nan}, "budget is nan"),
        (WIDE, {"seed": -1}, "seed is -1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(table, settings, cause):
    with pytest.raises(SepnetError, match=cause):
        rank(table, **settings)
