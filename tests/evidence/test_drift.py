"""Drift: quiet on rows of the same population, and exact about what moved in others."""

import json
import shutil
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from tests.released.stored import FILES
from tests.samples import EXAMPLE, RELEASED_DIGITS, applicants, borrowers, records_of
from tests.text.samples import logs

import sepnet
from sepnet._bundle import Summary, tally
from sepnet._evidence.movements import movements
from sepnet._series import Series
from sepnet_server._app import create_app
from sepnet_server._settings import Settings


def inputs_of(report):
    return {e["name"] for e in report["columns"] if e["drifted"] and e["role"] == "input"}


def message_of(report, name):
    return next(each["message"] for each in report["columns"] if each["name"] == name)


@pytest.mark.parametrize("rows", [200, 20_000])
def test_rows_of_the_same_population_have_not_drifted(mixed, rows):
    report = mixed.drift(applicants(rows, seed=5))
    assert (report["rows"], report["reference"], report["drifted"]) == (rows, "training", [])
    outputs = {each["name"] for each in report["columns"] if each["role"] == "output"}
    assert {"approved.label", "band.probabilities", "amount.value"} < outputs


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("years", lambda c: c * 12, "Its mean is 17"),
        ("score", lambda c: c + 0.5, "Its mean is 0.5"),
        (
            "district",
            lambda c: c.where(c.index % 10 > 0, "West"),
            "rarely or never in 10.0% of rows",
        ),
        ("owner", lambda c: None, "missing in 100.0% of rows, against 0.0%"),
        ("joined", lambda c: None, "missing in 100.0% of rows"),
    ],
)
def test_a_change_is_named_and_no_other_input_is(mixed, column, change, words):
    rows = applicants(2_000, seed=6)
    report = mixed.drift(rows.assign(**{column: change(rows[column])}))
    assert inputs_of(report) == {column}
    assert words in message_of(report, column)


def test_the_shares_in_a_message_are_those_of_the_rows(mixed):
    rows = applicants(2_000, seed=6)
    rows["score"] += 0.5
    (moved,) = (e for e in mixed.drift(rows)["columns"] if e["name"] == "score")
    _, _, _, side, cut, _, share, *_ = moved["message"].split()
    assert (side, share) == ("above", f"{(rows.score > float(cut)).mean():.1%}")


def test_time_moving_on_is_no_drift(mixed):
    assert inputs_of(mixed.drift(applicants(1_000, seed=6).assign(joined="2031-05-05"))) == set()


@pytest.mark.parametrize(("known", "new", "columns"), [(150, 100_000, 3), (5_000, 200, 40)])
def test_false_alarms_are_rare_whatever_the_two_samples(known, new, columns):
    rng = np.random.default_rng(0)
    kinds = [
        lambda rows: Series("", rng.standard_cauchy(rows)),
        lambda rows: Series("", rng.poisson(0.1, rows)),
        lambda rows: Series(
            "", rng.geometric(0.3, rows).clip(max=20) - 2, [*"abcdefghijklmnopqrs"]
        ),
    ]
    draws = [kinds[at % 3] for at in range(columns)]
    alarms = 0
    for _ in range(60):
        summaries = [Summary.of(d(known)._replace(name=str(n)), False) for n, d in enumerate(draws)]
        tallies = (tally(d(new), each.cuts) for d, each in zip(draws, summaries, strict=True))
        moves = movements([*zip(summaries, tallies, strict=True)])
        alarms += any(each["drifted"] for each in moves)
    assert alarms <= 3


@pytest.mark.parametrize(("categories", "rows"), [(100, 500), (250, 1_000), (250, 100_000)])
def test_half_of_many_categories_vanishing_is_drift(categories, rows):
    rng = np.random.default_rng(0)
    names = [f"shop {n}" for n in range(categories)]

    def compared(open_shops):
        known = Summary.of(Series("shop", rng.integers(categories, size=2_000), names), False)
        new = tally(Series("shop", rng.integers(open_shops, size=rows), names), [])
        return movements([(known, new)])[0]

    assert not any(compared(categories)["drifted"] for _ in range(50))
    moved = compared(categories // 2)
    assert moved["drifted"]
    assert moved["change"] == pytest.approx(-0.5, abs=0.07)


def test_a_text_and_the_options_are_watched(router_folder):
    router = sepnet.load(router_folder)
    fresh = logs(1_000, seed=7)
    assert router.drift(fresh)["drifted"] == []
    drifted = router.drift(fresh[fresh.team == "shipping"])["drifted"]
    assert {"prompt", "option.label", "option.expected"} == set(drifted)


@pytest.mark.slow
def test_images_are_watched_through_their_pixels(tiler, tiles_folder):
    images = [Image.open(path).copy() for path in sorted(tiles_folder.glob("tiles/0-1*.png"))]
    assert tiler.drift(images)["drifted"] == []
    assert "photo" in tiler.drift([each.point(lambda v: v // 2) for each in images])["drifted"]


def test_a_released_bundle_is_compared_with_its_held_out_rows(adult, adult_rows, record):
    report = adult.drift(adult_rows.assign(hours_per_week=adult_rows.hours_per_week * 60))
    assert inputs_of(report) == {"hours_per_week"}
    (warning,) = adult.predict(record | {"age": 500})["warnings"]
    assert (warning["code"], warning["column"]) == ("out_of_range", "age")
    released = sepnet.load(FILES / "table").drift(FILES / "table-rows.csv")
    assert (released["reference"], released["drifted"]) == ("held-out", [])


def test_a_bundle_with_nothing_to_compare_says_so():
    with pytest.raises(sepnet.SepnetError, match="neither summaries nor held-out rows"):
        sepnet.load(RELEASED_DIGITS).drift([Image.new("L", (36, 36))])


def test_check_has_its_own_exit_status(run, adult_rows, tmp_path):
    adult_rows.to_csv(same := tmp_path / "same.csv", index=False)
    adult_rows.assign(race="?").to_csv(moved := tmp_path / "moved.csv", index=False)
    assert run("drift", EXAMPLE, same, "--check")[0] == run("drift", EXAMPLE, moved)[0] == 0
    status, out, error = run("drift", EXAMPLE, moved, "--check", "--json")
    assert (status, json.loads(out)["drifted"]) == (3, ["race"])
    assert "Drift in 'race'" in error
    assert run("drift", EXAMPLE, tmp_path / "absent.csv", "--check")[0] == 1


def test_recalibrating_moves_the_reference_and_keeps_the_background(
    run, mixed_folder, mixed, tmp_path
):
    folder = shutil.copytree(mixed_folder, tmp_path / "mixed")
    old, new = (applicants(1_000, seed).assign(owner="yes") for seed in (8, 9))
    old.to_csv(tmp_path / "new.csv", index=False)
    assert run("recalibrate", folder, tmp_path / "new.csv")[0] == 0
    model = sepnet.load(folder)
    assert (model.drift(new)["reference"], model.drift(new)["drifted"]) == ("recalibration", [])
    assert model.describe()["background"] == mixed.describe()["background"]


def test_few_rows_are_warned_of(adult, adult_rows):
    assert [each["code"] for each in adult.drift(adult_rows[:20])["warnings"]] == ["few_rows"]


def test_the_rates_are_those_of_the_policy_in_use_with_their_time_span(
    run, lender_folder, tmp_path
):
    lender, start = sepnet.load(lender_folder), datetime.now(UTC).replace(microsecond=0)
    rows = borrowers(1_000, 5).drop(columns="repaid")
    worse = rows.assign(score=rows.score - 40, age=rows.age.where(rows.index % 2 > 0, "young"))

    def rates(**trade_off):
        answers = (lender.predict_frame(each, **trade_off) for each in (worse, borrowers(3_000, 1)))
        new, old = ((each["repaid.label"] == "no").mean() for each in answers)
        return {
            f"is 'no' in {new:.1%} of rows, against {old:.1%}.",
            f"is 'yes' in {1 - new:.1%} of rows, against {1 - old:.1%}.",
        }

    def label(report):
        return message_of(report, "repaid.label").removeprefix("The label ")

    with TestClient(create_app(Settings(path=lender_folder, decision_log=tmp_path))) as client:
        empty = client.get("/drift").json()
        assert (empty["rows"], "until" in empty) == (0, False)
        assert datetime.fromisoformat(empty["since"]) >= start
        client.post("/predict", content=worse[:900].to_csv(index=False))
        client.post("/predict", json=records_of(worse[900:].rename(columns={"age": "AGE"})))
        served = client.get("/drift").json()
    logged = json.loads(run("drift", lender_folder, tmp_path, "--json")[1])
    lines = pd.concat(pd.read_json(each, lines=True) for each in tmp_path.glob("*.jsonl"))
    flat = pd.json_normalize(lines.assign(policy=None, ray="[1, 0, 0]").to_dict("records"))
    flat.to_csv(tmp_path / "saved.csv", index=False)
    saved = json.loads(run("drift", lender_folder, tmp_path / "saved.csv", "--json")[1])
    assert (saved["setting"], saved["since"]) == ("ray 1,0,0", logged["since"])
    young = (worse.age == "young").mean()
    for report in (served, logged, lender.drift(worse)):
        assert label(report) in rates(policy="approve")
        assert report["setting"] == "the policy “approve”"
        (age,) = (each for each in report["columns"] if each["role"] == "sensitive")
        assert age["drifted"]
        assert (
            f"'young' in {young:.1%}" in age["message"]
            or f"'old' in {1 - young:.1%}" in age["message"]
        )
    for report in (served, logged):
        since, until = (datetime.fromisoformat(report[end]) for end in ("since", "until"))
        assert start <= since <= until <= datetime.now(UTC)
    assert label(lender.drift(worse, "1,0,0")) in rates(ray="1,0,0")
    assert "age" not in {each["name"] for each in lender.drift(rows.drop(columns="age"))["columns"]}


def test_a_new_trade_off_is_no_drift_and_an_unreadable_group_is_passed_over(lender_folder):
    client = TestClient(create_app(Settings(path=lender_folder)))
    records = records_of(borrowers(900, 6))
    records[0]["age"] = {"not": "a group"}
    client.post("/predict?ray=1,0,2", json=records[:50])
    rays = np.random.default_rng(0).dirichlet([1, 1, 1], 850).tolist()
    client.post("/predict", json={"inputs": records[50:], "rays": rays})
    report = client.get("/drift").json()
    assert (report["rows"], report["drifted"]) == (900, [])
    assert report["setting"] == "the settings that were served"
