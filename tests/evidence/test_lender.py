"""A lender's monthly check: labels for the approved only, none yet, or the training file itself."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from tests.samples import records_of

import sepnet
from sepnet._cli import main
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config, train

FAIR = {"max": {"repaid.selection_rate": 0.7}, "min": {"parity_ratio": 0.7}}


def applicants(rows, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    is_young = rng.random(rows) < 0.4
    income, debt = rng.normal(size=(2, rows))
    income += shift - 0.5 * is_young
    is_repaid = 1.5 * income - debt + 1.5 + rng.logistic(size=rows) > 0
    tenure = rng.normal(size=rows) - 2 * is_young
    frame = pd.DataFrame({"income": income, "debt": debt, "tenure": tenure}).round(4)
    return frame.assign(
        age=np.where(is_young, "young", "old"), repaid=np.where(is_repaid, "yes", "no")
    )


def approves(model, rows, **trade_off):
    return model.predict_frame(rows, **trade_off)["repaid.label"] == "yes"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lender")
    applicants(4_000, 0).to_csv(folder / "past.csv", index=False)
    flags = "--target repaid --cost false_positive=3 --cost false_negative=1 --fair age --epochs 4"
    out = ["--objective", "selection_rate", "--out", str(folder / "lender")]
    main(["train", str(folder / "past.csv"), *flags.split(), *out])
    model = sepnet.load(folder / "lender").with_policy("fair", **FAIR, default=True)
    model.with_policy("cheap", max={"repaid.cost": 0.6}).save(folder / "lender")
    return folder


@pytest.fixture(scope="module")
def lender(trained):
    return sepnet.load(trained / "lender")


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained / "lender", tmp_path / "lender")


@pytest.fixture(scope="module")
def month(lender):
    """With the decisions that the default policy made."""
    rows = applicants(3_000, 1)
    return rows, approves(lender, rows)


@pytest.fixture
def check(run, folder, tmp_path):
    def check(rows, policy):
        rows.to_csv(tmp_path / "month.csv", index=False)
        flags = ["--data", tmp_path / "month.csv", "--policy", policy, "--check", "--json"]
        status, out, _ = run("front", folder, *flags, "--rays", 3)
        return status, json.loads(out)

    return check


def codes(answer):
    return {each["code"]: each for each in answer["warnings"]}


@pytest.mark.parametrize("labels", ["of the approved", "empty", "no column"])
def test_metrics_without_labels_count_every_applicant_and_the_rest_get_no_verdict(
    check, month, labels
):
    rows, approved = month
    rows = rows.assign(repaid=rows.repaid.where(approved & (labels == "of the approved")))
    rows = rows.drop(columns=["repaid"] if labels == "no column" else [])
    status, front = check(rows, "fair")
    rates = approved.groupby(rows.age).mean()
    metrics = front["chosen"]["metrics"]
    assert metrics["repaid.selection_rate"] == pytest.approx(approved.mean())
    assert metrics["parity_ratio"] == pytest.approx(rates.min() / rates.max())
    assert metrics.keys() == {"repaid.selection_rate", "parity_gap", "parity_ratio"}
    assert front["hypervolume"] is None
    labelled = check(month[0], "fair")
    assert (status, front["policies"]) == (labelled[0], labelled[1]["policies"])
    assert ("selective_labels" in codes(front)) == (labels == "of the approved")

    status, front = check(rows, "cheap")
    (verdict,) = front["policies"]["cheap"]["verdicts"]
    assert (status, verdict["status"], verdict["value"]) == (4, "unproven", None)


def test_labels_that_are_missing_at_random_are_used(check, month):
    rows, _ = month
    status, front = check(rows.assign(repaid=rows.repaid.where(rows.index % 3 > 0)), "cheap")
    assert (status, "selective_labels" in codes(front)) == (0, False)


def test_a_file_of_only_the_approved_proves_nothing(run, folder, lender, month, tmp_path):
    rows, approved = month
    audit = lender.audit(min={"parity_ratio": 0.7}, data=rows[approved], rays=3)
    assert audit["verdicts"][0]["status"] == "unproven"
    rows[approved].to_csv(tmp_path / "approved.csv", index=False)
    assert "add the others" in run("recalibrate", folder, tmp_path / "approved.csv")[2]


@pytest.mark.parametrize(("rows", "kept"), [(3_000, 0), (3_000, 0.1), (3_000, 0.3), (150, 0)])
def test_a_file_that_one_policy_filtered_proves_nothing_of_another(lender, month, rows, kept):
    everyone, approved = (each[:rows] for each in month)
    is_kept = approved | (np.random.default_rng(0).random(rows) < kept)
    lax = {"max": {"repaid.cost": 2}, "rays": 3}
    assert lender.audit(data=everyone, **lax)["verdicts"][0]["status"] == "holds"
    audit = lender.audit(data=everyone[is_kept], **lax)
    (verdict,) = audit["verdicts"]
    assert (verdict["status"], "left out" in verdict["message"]) == ("unproven", True)
    assert {"filtered_rows", "one_decision"} & codes(audit).keys()


@pytest.mark.slow
def test_a_thinned_file_fails_the_check_and_is_held_out_only_by_force(
    run, folder, lender, check, month, tmp_path
):
    rows, approved = month
    status, front = check(rows[approved | (rows.index % 10 == 0)], "cheap")
    assert status == 4
    assert "'fair': the cases that narrowly are not" in codes(front)["filtered_rows"]["message"]
    audit = lender.audit(policy="fair", data=tmp_path / "month.csv", rays=3)
    assert "breaks the bound, but cases seem" in audit["verdicts"][0]["message"]

    status, _, error = run("recalibrate", folder, tmp_path / "month.csv")
    assert (status, "add the others" in error) == (1, True)
    assert sepnet.load(folder).version == lender.version
    forced = json.loads(run("recalibrate", folder, tmp_path / "month.csv", "--force", "--json")[1])
    assert (forced["written"], "filtered_rows" in codes(forced)) == (True, True)


@pytest.mark.parametrize("share", [0.25, 0.6])
def test_a_file_that_the_lenders_own_cut_off_filtered_proves_nothing(lender, month, share):
    rows, _ = month
    audit = lender.audit(
        data=rows[rows.income > rows.income.quantile(share)], policy="fair", rays=3
    )
    assert "holds" not in [each["status"] for each in audit["verdicts"]]
    assert {"filtered_rows", "one_decision"} & codes(audit).keys()


def test_a_file_of_mostly_the_declined_is_filtered_too(lender, month):
    rows, approved = month
    front = lender.front(3, data=rows[~approved | (rows.index % 10 == 0)])
    assert "the cases that narrowly are given 'yes'" in codes(front)["filtered_rows"]["message"]


@pytest.mark.parametrize("change", ["lower", "higher", "wider", "fewer repay", "fewer young"])
def test_smooth_drift_still_gets_a_verdict(lender, change):
    rows = applicants(4_000, 4, shift={"lower": -1.5, "higher": 1.5}.get(change, 0))
    if change == "wider":
        rows[["income", "debt"]] *= 2
    is_thinned = {"fewer repay": rows.repaid == "yes", "fewer young": rows.age == "young"}
    rows = rows[~(is_thinned.get(change, False) & (rows.index % 10 > 0))]
    audit = lender.audit(max={"repaid.cost": 2}, data=rows, rays=3)
    assert audit["verdicts"][0]["status"] == "holds"


def test_selective_labels_cannot_be_held_out(run, folder, lender, month, tmp_path):
    rows, approved = month
    rows.assign(repaid=rows.repaid.where(approved)).to_csv(tmp_path / "month.csv", index=False)
    status, _, error = run("recalibrate", folder, tmp_path / "month.csv", "--force")
    assert (status, "follows the decision" in error) == (1, True)
    assert sepnet.load(folder).version == lender.version


def test_an_audit_without_labels_is_served_as_a_page_and_as_json(folder, month):
    client = TestClient(create_app(Settings(path=folder)))
    records = records_of(month[0].drop(columns="repaid")[:1_000])
    audit = client.post("/audit?policy=fair&format=json&rays=3", json=records).json()
    assert all(each["value"] for each in audit["verdicts"])
    assert "labels to show what becomes of the cost per decision" in audit["comparison"]["message"]
    assert "need no label" in client.post("/audit?policy=fair&rays=3", json=records).text
    assert client.post("/front?policy=fair&rays=3", json=records).status_code == 422  # as a plot


def test_rows_that_the_model_trained_on_are_left_out_and_counted(run, trained, folder, lender):
    held_out = lender.describe()["holdout_rows"]
    past = pd.read_csv(trained / "past.csv")
    shuffled = past.sample(frac=1, random_state=0)[past.columns[::-1]]
    for data in (trained / "past.csv", records_of(shuffled)):
        front = lender.front(3, data=data)
        assert (front["rows"], codes(front)["trained_rows"]["count"]) == (
            held_out,
            4_000 - held_out,
        )
        assert front["hypervolume"] == pytest.approx(lender.front(3)["hypervolume"])
    mixed = lender.audit(policy="fair", data=pd.concat([past[:50], applicants(500, 5)]), rays=3)
    assert mixed["rows"] + codes(mixed)["trained_rows"]["count"] == 550 > mixed["rows"] >= 500
    result = json.loads(run("recalibrate", folder, trained / "past.csv", "--json")[1])
    assert result["new"]["rows"] == held_out


def test_a_file_of_copies_counts_each_once(lender):
    rows = applicants(200, 2)
    once, copied = (
        lender.audit(policy="cheap", data=each, rays=3) for each in (rows, pd.concat([rows] * 10))
    )
    assert codes(copied)["dependent_rows"]["count"] == 2_000
    for name, ends in once["chosen"]["intervals"].items():
        assert copied["chosen"]["intervals"][name] == pytest.approx(ends, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "shift"), [(1_500, 0), (400, 0), (3_000, 1.2)])
def test_every_command_gives_one_verdict(run, folder, lender, check, tmp_path, rows, shift):
    frame = applicants(rows, 3, shift)
    audit = lender.audit(policy="fair", data=frame, rays=3)
    status, front = check(frame, "fair")
    checked = front["policies"]["fair"]
    assert checked["verdicts"] == audit["verdicts"]
    assert status == {"holds": 0, "broken": 3, "unproven": 4}[checked["status"]]
    is_approved = approves(lender, frame, policy="fair")
    rates = is_approved.groupby(frame.age).mean()
    is_broken = is_approved.mean() > 0.7 or rates.min() / rates.max() < 0.7
    assert (checked["status"] == "broken") == is_broken >= bool(shift)

    run("select", folder, "--forget", "cheap")
    result = json.loads(run("recalibrate", folder, tmp_path / "month.csv", "--json")[1])
    change = result["policies"]["fair"]
    assert change["old"]["verdicts"] == audit["verdicts"]
    assert result["written"] or checked["status"] != "holds"
    if result["written"]:
        model = sepnet.load(folder)
        assert model.select(**FAIR)["ray"] == change["new"]["ray"]
        assert check(frame, "fair")[0] == run("front", folder, "--check", "--rays", 3)[0] == 0


def test_the_nearest_bound_succeeds_and_is_the_same_however_much_is_asked(lender):
    def nearest(ratio):
        with pytest.raises(sepnet.SepnetError) as refusal:
            lender.select(max=FAIR["max"], min={"parity_ratio": ratio})
        assert refusal.value.details["at_fault"] == ["parity_ratio"]
        return refusal.value.details["nearest"]["parity_ratio"]

    best = nearest(0.99)
    assert nearest(0.96) == nearest(best + 0.001) == best
    assert (
        lender.select(max=FAIR["max"], min={"parity_ratio": best})["metrics"]["parity_ratio"] > best
    )


def test_a_call_without_a_trade_off_gets_the_default_policy_or_is_refused(run, folder, lender):
    record = lender.describe()["example"]["inputs"]
    answer = lender.predict(record)
    assert (answer["policy"], answer["ray"]) == ("fair", lender.select(policy="fair")["ray"])
    run("select", folder, "--forget", "fair")
    assert sepnet.load(folder).predict(record)["policy"] == "cheap"
    assert "is refused" in run("select", folder, "--max", "parity_gap:0.5", "--save", "lax")[2]
    with pytest.raises(sepnet.SepnetError) as refusal:
        sepnet.load(folder).predict(record)
    assert refusal.value.code == "no_trade_off"
    run("select", folder, "--policy", "lax", "--save", "lax", "--default")
    assert sepnet.load(folder).predict(record)["policy"] == "lax"
    assert run("freeze", folder, "--out", folder.parent / "frozen.onnx")[0] == 0
    assert (folder.parent / "frozen.onnx").read_bytes() == sepnet.load(folder).freeze(policy="lax")


def test_a_history_with_labels_for_the_accepted_is_certified_on_all_applicants(tmp_path):
    past = applicants(5_000, 7)
    was_accepted = past.income - past.debt + np.random.default_rng(0).normal(size=5_000) > 0
    past["repaid"] = past.repaid.where(was_accepted)
    costs = ["false_positive=3", "false_negative=1"]
    config = Config(target="repaid", cost=costs, objective="selection_rate", drop="age", epochs=3)
    model = train(past, config, out=tmp_path / "m", quiet=True)
    chosen = model.select(max={"selection_rate": 0.3})
    future = applicants(20_000, 8)
    assert approves(model, future, ray=[1, 0]).mean() > 0.4  # so the bound binds
    assert approves(model, past[was_accepted], ray=chosen["ray"]).mean() > 0.4
    low, high = chosen["intervals"]["repaid.selection_rate"]
    assert 0.2 < low < approves(model, future, ray=chosen["ray"]).mean() < min(high, 0.3)
    with pytest.raises(sepnet.SepnetError, match="follows the decision"):
        model.select(max={"repaid.cost": 5})
    assert model.front(2, data=past, ray=[1, 0])["rows"] == chosen["rows"]
