"""How the flags about decisions are read, and what they refuse."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from tests.samples import applicants
from tests.tabular.prepared import prepare

from sepnet import SepnetError
from sepnet._tables import as_table
from sepnet_trainer import Config

ROWS = applicants(600).assign(noise=np.tile([1, 2, 2, 1], 150), flat=3)
ROWS["noise"] = ROWS.groupby("approved").cumcount() % 7
ERRORS = ["false_positive=1", "false_negative=1"]


def prepared(rows=ROWS, **settings):
    return prepare(as_table(rows), Config(**{"target": "approved"} | settings), {})


@pytest.mark.parametrize(
    ("fair", "groupings"),
    [
        ("years:10,20", {"years": ["under 10", "10 to under 20", "20 and over"]}),
        ("YEARS: 10, 20.5", {"years": ["under 10", "10 to under 20.5", "20.5 and over"]}),
        (
            "score:-1,0,group",
            {"score": ["under -1", "-1 to under 0", "0 and over"], "group": [*"ab"]},
        ),
        ("group,score:0", {"group": [*"ab"], "score": ["under 0", "0 and over"]}),
        (
            "score:0+owner",
            {
                "score+owner": [
                    f"{a} + {b}" for a in ("under 0", "0 and over") for b in ("no", "yes")
                ]
            },
        ),
    ],
)
def test_bands_are_named_by_their_edges(fair, groupings):
    assert {each.name: each.groups for each in prepared(fair=fair).task.groupings} == groupings


def test_a_row_is_in_the_band_that_pandas_gives_it():
    data = prepared(fair="years:10,20")
    expected = pd.cut(ROWS.years, [-np.inf, 10, 20, np.inf], right=False).cat.codes
    assert data.task.groupings[0].assign(as_table(ROWS)).index.tolist() == expected.tolist()
    assert "years" not in data.encoder.names


def test_a_column_whose_name_looks_like_bands_is_that_column():
    data = prepared(ROWS.rename(columns={"group": "ratio:1"}), fair="ratio:1")
    assert data.task.groupings[0].groups == ["a", "b"]


def test_costs_are_stored_by_true_class_and_decision():
    cost = [
        "false-positive=amount",
        "False_Negative = 2",
        "yes:yes=-0.25 * amount",
        "no:no=weight*-1",
    ]
    costs = prepared(cost=cost, defer=True).task.targets[0].costs
    assert costs.fixed == [[0, 0], [2, 0]]
    assert costs.per_unit == {"amount": [[0, 1], [0, -0.25]], "weight": [[-1, 0], [0, 0]]}


@pytest.mark.parametrize("code", [None, -999, 9999999])
def test_a_code_among_the_scores_is_named(code):
    rows = ROWS.assign(score=ROWS.score.mask((ROWS.index % 25 == 0) & bool(code), code))
    notes = " ".join(prepared(rows, score="score", defer=True).notes)
    assert (f"is '{code}' in many rows" in notes) if code else ("no score" not in notes)


def test_the_scores_auc_is_scikit_learns():
    rows = ROWS.assign(score=-ROWS.score.round(1))
    data = prepare(as_table(rows), Config(target="approved", score="score", defer=True), {})
    training = rows[data.is_training]
    expected = roc_auc_score(training.approved == "yes", -training.score)
    assert data.verdicts["score"].endswith(f"'no' likelier, with an AUC of {expected:.2f}")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"cost": "5"}, "takes KIND=VALUE"),
        ({"cost": "false_positve=5"}, "false_positive"),
        ({"cost": "false_positive=amont"}, "amount"),
        ({"cost": "false_positive=nan"}, "nan"),
        ({"cost": "false_positive=1,000"}, "a plain number"),
        ({"score": "amount", "cost": ["no:yes=amount", "yes:no=1"]}, "--score promises"),
        ({"cost": "false_positive=5"}, "Add a cost for false_negative"),
        ({"cost": ["false_positive=-5", "false_negative=1"]}, "a gain is negative"),
        ({"cost": [*ERRORS, "no:yes=3"]}, "twice"),
        ({"cost": ["false_positive=years", "false_negative=1"]}, "a cost in every labelled row"),
        ({"cost": ["false_positive=district", "false_negative=1"]}, "among numbers"),
        ({"cost": ERRORS, "target": "band"}, "TRUTH:DECISION"),
        ({"cost": ERRORS, "defer": False}, "--objective such as selection_rate"),
        ({"cost": ERRORS, "split_errors": "approved"}, "--split-errors replaces"),
        ({"threshold": 0.2}, "false_positive=0.2 --cost false_negative=0.8"),
        ({"target": "amount"}, "'amount' is numeric"),
        ({"target": ["approved", "band"]}, "one target"),
        ({"score": "score", "target": "band"}, "two classes"),
        ({"score": "approved"}, "cannot also be a score"),
        ({"score": "score", "drop": "score"}, "must read 'score'"),
        ({"score": "flat"}, "no two different values"),
        ({"score": "noise"}, "says too little"),
        ({"score": "score", "monotone": "score:down"}, "contradicts"),
        ({"base": "own.onnx", "score": "score"}, "not both"),
        ({"base": "own.onnx", "monotone": "score:up"}, "cannot change how the model"),
        ({"base": "absent.onnx"}, "Cannot read the base model absent.onnx"),
        ({"objective": "recal"}, "recall"),
        ({"objective": "recall", "target": "band"}, "does not suit"),
        ({"objective": "worst_group_recall"}, "--fair"),
        ({"monotone": "score"}, "COLUMN:up"),
        ({"monotone": ["score:up", "score:down"]}, "both directions"),
        ({"monotone": "district:up"}, "needs numbers"),
        ({"monotone": "score:up", "target": "band"}, "3 classes"),
        ({"monotone": "amount:up", "cost": ["no:yes=amount", "yes:no=1"]}, "its cost depends"),
        ({"fair": "years:20,10"}, "rising numbers"),
        ({"fair": ["years:10", "years:20"]}, "two sets of bands"),
        ({"fair": "years:100"}, "only the group 'under 100'"),
        ({"fair": "district:1"}, "among numbers"),
    ],
)
def test_a_slip_is_refused_before_training(settings, cause):
    with pytest.raises(SepnetError, match=cause):
        prepared(**{"defer": True} | settings)
