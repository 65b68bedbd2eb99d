"""What is inferred from a table, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from tests.samples import applicants
from tests.tabular.prepared import prepare

from sepnet import SepnetError
from sepnet._tables import as_table
from sepnet_trainer import Config
from sepnet_trainer._targets import label_columns_of

ROWS = 600
FRAME = applicants(ROWS)
COUNT = np.arange(ROWS)


def prepared(frame=FRAME, test=None, **settings):
    config = Config(**{"target": "approved", "fair": "group", **settings})
    return prepare(as_table(frame), config, {} if test is None else {"held-out": as_table(test)})


@pytest.mark.parametrize(
    ("name", "values", "verdict"),
    [
        ("x", COUNT % 7, "numeric"),
        ("x", np.sqrt(COUNT), "numeric"),
        ("x", ["none" if i % 9 == 0 else i % 50 for i in COUNT], "numeric"),
        ("x", COUNT % 2, "boolean"),
        ("x", [["M", "F"][i % 2] for i in COUNT], "categorical, 2 values"),
        ("x", [["0", "1", "2", "3+"][i % 4] for i in COUNT], "categorical, 4 values"),
        ("x", [f"0{i % 30}" for i in COUNT], "categorical, 30 values"),
        ("x", FRAME.joined, "date, with its weekday, month"),
        ("x", COUNT[::-1] + 1_000, "left out: an identifier"),
        ("orderId", COUNT % 300 * 977, "left out: an identifier"),
        ("paid", COUNT % 300 * 977, "numeric"),
        ("x", [f"C-{i}" for i in COUNT], "left out: an identifier"),
        ("x", [f"she rang about order {i} again" for i in COUNT], "left out: free text"),
        ("x", ["same"] * ROWS, "left out: constant"),
        ("x", [None] * ROWS, "left out: empty"),
        ("score_2", FRAME.score, "left out: the same as score"),
    ],
)
def test_inference(name, values, verdict):
    assert prepared(FRAME.assign(**{name: values})).verdicts[name] == verdict


def test_flags_override_inference():
    data = prepared(FRAME.assign(id=COUNT), numeric="ID", categorical="years", drop="score,joined")
    assert [(column.name, column.kind) for column in data.encoder.columns][:1] == [
        ("years", "categorical")
    ]
    assert (data.verdicts["id"], data.verdicts["joined"]) == ("numeric", "not an input: dropped")


def test_the_sensitive_column_is_an_input_only_when_asked():
    assert "group" not in prepared().encoder.names
    assert "group" in prepared(fair_input=True).encoder.names


def test_categories_are_bounded():
    frame = applicants(3_000).assign(shop=[f"s{i % 700}" for i in range(3_000)])
    assert len(prepared(frame).encoder.columns[-1].categories) == 250


def test_the_encoder_knows_only_the_training_rows():
    late = COUNT >= 500
    frame = FRAME.assign(
        t=COUNT,
        score=np.where(late, 1e6, COUNT % 3),
        district=np.where(late, "New", FRAME.district),
    )
    score, _, _, district, *_ = prepared(frame, split_time="t").encoder.columns
    assert (score.centre, round(score.scale, 2)) == (1, 0.82)
    assert "New" not in district.categories


def test_splits_by_time_and_by_entity_do_not_mix():
    frame = FRAME.assign(key=COUNT // 10, amount=COUNT // 10 + 0.5)
    for split in ("split_time", "split_entity"):
        data = prepared(frame, target="approved,amount", **{split: "key"})
        parts = [
            set(p.labels.targets["amount"]) for p in (data.training, data.validation, data.holdout)
        ]
        assert [len(part) for part in parts] == [45, 6, 9]
        assert len(set.union(*parts)) == 60
        in_order = max(parts[0]) < min(parts[1]) <= max(parts[1]) < min(parts[2])
        assert in_order == (split == "split_time")


@pytest.mark.parametrize(
    ("values", "settings", "classes"),
    [
        (["yes", "yes", "no"], {}, ["no", "yes"]),
        (["stay", "stay", "leave"], {}, ["stay", "leave"]),
        ([2, 2, 1], {}, ["1", "2"]),
        ([2, 0, 1], {}, ["0", "1", "2"]),
        (["None", "Mild", "severe"], {}, ["Mild", "None", "severe"]),
        (["<=5", "<=5", ">5"], {"positive": "<=5"}, [">5", "<=5"]),
        (["<=5", "<=5", ">5"], {"positive": {"approved": "<=5"}}, [">5", "<=5"]),
    ],
)
def test_classes_end_with_the_positive_one(values, settings, classes):
    task = prepared(FRAME.assign(approved=values * (ROWS // 3)), **settings).task
    assert task.targets[0].classes == classes


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"target": "approved,amount"}, ["approved", "amount", "parity_gap"]),
        ({"target": "amount"}, ["amount", "parity_gap"]),
        ({"fairness": ["odds", "parity"]}, ["approved", "odds_gap", "parity_gap"]),
        (
            {"fair": ["group", "group+owner"]},
            ["approved", "approved.parity_gap.group", "approved.parity_gap.group+owner"],
        ),
        ({"fair": [], "split_errors": "approved"}, ["false_positive_rate", "false_negative_rate"]),
    ],
)
def test_objectives_are_named_and_ordered_by_the_contract(settings, names):
    assert prepared(**settings).task.names == names


def test_intersections_and_pooled_groups():
    assert prepared(fair="group+owner").task.groupings[0].groups == [
        "a + no",
        "a + yes",
        "b + no",
        "b + yes",
    ]
    frame = FRAME.assign(group=np.where(COUNT < 20, COUNT.astype(str), FRAME.group))
    assert prepared(frame, min_group=5).task.groupings[0].groups == ["a", "b", "(small groups)"]


def test_a_row_that_lacks_one_target_still_trains_the_other():
    frame = FRAME.assign(
        amount=FRAME.amount.where(COUNT % 2 == 0), approved=FRAME.approved.where(COUNT >= 100)
    )
    data = prepared(frame, target="approved,amount")
    has_label = [~np.isnan([*each.labels.targets.values()]).all(axis=0) for each in data.parts]
    assert sum(each.sum() for each in has_label) == ROWS - 50
    assert np.concatenate(has_label[:2]).all()  # only a held-out gap counts the rows without one
    assert "300 of 600 rows have no value for 'amount'" in " ".join(data.notes)


def test_a_leak_is_named_and_an_honest_feature_is_not():
    frame = FRAME.assign(
        paid_out=(FRAME.approved == "yes") ^ (COUNT % 40 == 0), cents=FRAME.amount * 100
    )
    leaks = [note.split(":")[0] for note in prepared(frame, target="approved,amount").notes]
    assert leaks == [
        "'paid_out' nearly determines 'approved'",
        "'cents' nearly determines 'amount'",
    ]


def test_a_targets_units_do_not_reach_training():
    datasets = (
        prepared(FRAME.assign(amount=FRAME.amount * k + c), target="amount")
        for k, c in [(1, 0), (1e-6, 5)]
    )
    first, second = (
        label_columns_of(data.task, data.training.labels)[0].truth for data in datasets
    )
    np.testing.assert_allclose(first, second, atol=1e-9)


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (FRAME[:1], {}, "has 1 row, too few .* at least 30"),
        (FRAME, {"target": "aproved"}, "no column 'aproved' .* Did you mean 'approved'"),
        (FRAME, {"target": []}, "--target"),
        (FRAME, {"fair": []}, "two objectives or more, not 1. Add a second --target"),
        (FRAME.assign(approved="yes"), {}, "'approved' holds only the value 'yes'"),
        (FRAME.assign(group="a"), {}, "'group' holds only the group 'a'"),
        (
            FRAME.assign(approved=FRAME.approved.where(FRAME.group == "a", "no")),
            {"fairness": "opportunity"},
            "Group 'b' of column 'group' has no row whose 'approved' is 'yes'",
        ),
        (
            FRAME.assign(score=["oops", *FRAME.score[1:]]),
            {},
            "row 1 .* 'score' holds 'oops' among numbers.\\n.* --missing score=oops$",
        ),
        (
            FRAME.assign(amount=["oops", *FRAME.amount[1:]]),
            {"target": "amount"},
            "'amount' holds 'oops'",
        ),
        (FRAME.assign(weight=-1), {"weight": "weight"}, "a weight of 0 or more"),
        (FRAME, {"threshold": 1.5}, "between 0 and 1"),
        (FRAME, {"positive": "yess"}, "Did you mean 'yes'"),
        (FRAME, {"target": "amount", "fairness": "odds"}, "'amount' is numeric"),
        (FRAME, {"fair": "approved"}, "both a target and sensitive"),
        (FRAME[["approved", "group"]], {}, "No column .* is left"),
        (FRAME.assign(approved=[f"c{i}" for i in COUNT]), {}, "600 classes; the limit is 500"),
        (FRAME.assign(group=COUNT), {}, "600 groups; the limit is 200"),
        (
            FRAME,
            {"fair": "group,owner,band,weight", "fairness": ["parity", "odds", "opportunity"]},
            "13 objectives .* limit is 10",
        ),
    ],
)
def test_a_refusal_says_what_to_do(frame, settings, message):
    with pytest.raises(SepnetError, match=message):
        prepared(pd.DataFrame(frame), **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"targt": "y"}, "no setting 'targt'. Did you mean 'target'"), ({"epochs": 0}, "epochs is 0")],
)
def test_a_bad_setting_is_an_error_of_sepnets_and_a_value_error(settings, message):
    for kind in (SepnetError, ValueError):
        with pytest.raises(kind, match=message):
            Config(**settings)
