"""Fronts on rows that a caller brings, along any axes."""

import json

import moocore
import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from tests.samples import EXAMPLE, records_of

import sepnet


@pytest.mark.slow
def test_json_csv_a_frame_and_the_command_give_one_front(client, adult, adult_rows, run, tmp_path):
    expected, file = adult.front(4, data=adult_rows), tmp_path / "rows.csv"
    adult_rows.to_csv(file, index=False, sep=";")
    assert expected["rows"] == len(adult_rows)
    for body in (file.read_bytes(), json.dumps({"inputs": records_of(adult_rows)})):
        assert client.post("/front?rays=4&format=json", content=body).json() == expected
    assert json.loads(run("front", EXAMPLE, "--data", file, "--rays", 4, "--json")[1]) == expected
    del expected["points"]
    assert client.post("/hypervolume?rays=4", content=file.read_bytes()).json() == expected


def test_each_groups_rates_and_their_ratios_are_fairlearns(adult, adult_rows):
    (report,) = adult.front(2, data=adult_rows, ray="1,1")["chosen"]["groups"]
    answers = pd.DataFrame(each["income"] for each in adult.predict(adult_rows)["predictions"])
    truth, probability = adult_rows.income == ">50K", answers.probabilities.str[">50K"]
    names = ("selection_rate", "true_positive_rate", "false_positive_rate")
    expected = fair.MetricFrame(
        metrics={name: getattr(fair, name) for name in names},
        y_true=truth,
        y_pred=answers.label == ">50K",
        sensitive_features=adult_rows.sex,
    )
    assert report["ratios"] == pytest.approx(expected.ratio().to_dict())
    for group, rates in expected.by_group.iterrows():
        among = adult_rows.sex == group
        by_bin = (probability - truth)[among].groupby((probability[among] * 10).astype(int)).sum()
        calibration = by_bin.abs().sum() / among.sum()
        assert report["rates"][group] == pytest.approx(
            {**rates, "rows": among.sum(), "calibration_error": calibration}
        )


def test_a_policy_that_no_longer_holds_is_reported(run, bundle, adult_rows):
    run("select", bundle, "--max", "parity_gap:0.05", "--save", "fair")
    model = sepnet.load(bundle)
    drifted = adult_rows[(adult_rows.sex == "Male") | (adult_rows.income == "<=50K")]
    for rows, broken in ((None, False), (drifted, True)):
        front = model.front(2, data=rows, policy="fair")
        assert (front["chosen"]["metrics"]["parity_gap"] > 0.05) == broken
        assert ("policy_not_met" in [warning["code"] for warning in front["warnings"]]) == broken


def test_any_metrics_can_be_the_axes(client):
    query = "axes=income.error,parity_ratio&reference=0.2,0.1&confidence=0.9&ray=1,1"
    front = client.get(f"/front?{query}&format=json").json()
    values = np.array([point["values"] for point in front["points"]])
    assert values.tolist() == [[p["metrics"][n] for n in front["axes"]] for p in front["points"]]
    assert front["maximized"] == ["parity_ratio"]
    assert front["hypervolume"] == pytest.approx(
        moocore.hypervolume(values, ref=[0.2, 0.1], maximise=[False, True])
    )
    kept = moocore.is_nondominated(values, maximise=[False, True], keep_weakly=True)
    assert [not point["dominated"] for point in front["points"]] == kept.tolist()
    assert "90% interval" in client.get(f"/front?{query}&format=svg").text
    assert "parity_ratio.high" in client.get(f"/front?{query}&format=csv").text
    assert client.get("/hypervolume?axes=income.auc,odds_gap").json()["hypervolume"] > 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows.drop(columns="income"), "no column 'income'"),
        (lambda rows: rows.drop(columns="sex"), "no column 'sex'"),
        (lambda rows: rows.assign(sex="Male"), "only the group 'Male'"),
        (lambda rows: rows.assign(income="rich"), "'income' holds 'rich'"),
        (lambda rows: rows.assign(income="<=50K"), "do not define income.auc"),
    ],
)
def test_rows_that_cannot_be_scored_are_refused_with_the_cause(client, adult_rows, change, cause):
    rows = change(adult_rows[:50])
    for body in (rows.to_csv(index=False), json.dumps(records_of(rows))):
        answer = client.post("/hypervolume?axes=income.auc,parity_gap", content=body)
        assert (answer.status_code, cause in answer.json()["error"]) == (422, True), answer.text
