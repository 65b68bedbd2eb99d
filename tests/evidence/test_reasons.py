"""Reasons, against Shapley values computed here from their definition and plain predictions."""

import csv
import io
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from tests.samples import EXAMPLE, applicants, records_of

import sepnet
from sepnet_trainer import Config, train

RAY = (3, 1, 1, 2, 1, 1)


def shapley(worth, record, background):
    """The mean, over every order of the columns, of what each adds when it joins."""
    orders = [*permutations(background)]
    rows = [
        background | {name: record[name] for name in order[:size]}
        for order in orders
        for size in range(len(order) + 1)
    ]
    gains = np.diff(np.reshape(worth(rows), (len(orders), -1)))
    return {
        n: np.mean([g[o.index(n)] for g, o in zip(gains, orders, strict=True)]) for n in background
    }


def effects(prediction):
    return {each["column"]: each["effect"] for each in prediction["reasons"]}


@pytest.mark.parametrize("record", records_of(applicants(40, seed=3).drop(columns="weight"))[9:12])
def test_effects_are_the_exact_shapley_values(mixed, record):
    background = mixed.describe()["background"]
    record = record | {"years": None, "district": "Nowhere"} if record["owner"] == "yes" else record
    (explained,) = mixed.predict(record, RAY, reasons=99)["predictions"]
    measures = {
        "approved": lambda own: own["probabilities"]["yes"],
        "band": lambda own: own["probabilities"][explained["band"]["label"]],
        "amount": lambda own: own["value"],
    }
    for target, measure in measures.items():

        def worth(rows, target=target, measure=measure):
            return [measure(each[target]) for each in mixed.predict(rows, RAY)["predictions"]]

        own = explained[target]
        exact = shapley(worth, record, background)
        noise = 1e-6 * max(worth([record, background]))
        assert dict.fromkeys(exact, 0) | effects(own) == pytest.approx(exact, abs=noise)
        assert [own["explained"][key] for key in ("value", "background")] == worth(
            [record, background]
        )
        assert [*effects(own)] == sorted(effects(own), key=lambda name: -abs(exact[name]))
        assert all(each["value"] == record[each["column"]] for each in own["reasons"])


def test_the_background_is_the_typical_training_row(mixed):
    rows = applicants(3_000)
    background = mixed.describe()["background"]
    assert background["score"] == pytest.approx(rows.score.median(), abs=0.05)
    assert (background["owner"], background["district"]) == (False, "North")
    assert mixed.predict(background, reasons=3)["predictions"][0]["approved"]["reasons"] == []


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """A rule on a score, with 15 more columns that only tell the group."""
    rng = np.random.default_rng(0)
    group = rng.random(2_000) < 0.5
    rows = pd.DataFrame({f"x{at}": rng.normal(group * (at < 3)) for at in range(15)})
    rows["score"] = rng.normal(group)
    rows = rows.assign(group=group, good=rng.logistic(size=2_000) < 2 * rows.score - 1)
    config = Config(target="good", score="score", fair="group", epochs=2)
    return train(rows, config, out=tmp_path_factory.mktemp("wide") / "m", quiet=True), rows[:3]


def test_a_column_that_the_decision_does_not_use_is_never_named(wide):
    model, rows = wide
    for prediction in model.predict(rows, (1, 0), reasons=99)["predictions"]:
        assert [*effects(prediction["good"])] == ["score"]
    fair = model.predict(rows, (0, 1), reasons=4)["predictions"]
    assert all({"x0", "x1", "x2"} & effects(each["good"]).keys() for each in fair)


def test_estimated_effects_add_up_and_are_the_same_alone_and_among_others(wide):
    model, rows = wide
    together = model.predict(rows, reasons=99)["predictions"]
    assert together[2] == model.predict(records_of(rows)[2], reasons=99)["predictions"][0]
    for own in (each["good"] for each in together):
        explained = own["explained"]
        assert explained["estimated"]
        assert (explained["value"] >= 0) == (own["label"] == "true")
        whole = explained["value"] - explained["background"]
        assert sum(effects(own).values()) == pytest.approx(whole, abs=1e-5)


def test_a_text_is_one_column_and_a_lone_option_has_no_reasons(router_folder):
    router = sepnet.load(router_folder)
    record = {"prompt": "the courier lost my parcel"}
    own = router.predict(record, (3, 1), reasons=3)["predictions"][0]["option"]
    assert [(e["column"], e["value"], e["background"]) for e in own["reasons"]] == [
        ("prompt", record["prompt"], "")
    ]
    assert own["explained"]["measure"].startswith(f"margin of '{own['label']}' over")
    alone = router.predict(record, allow="small", reasons=3)["predictions"][0]["option"]
    assert alone["reasons"] == []


def test_the_command_and_the_server_give_the_same_reasons(run, client, adult, adult_rows, tmp_path):
    rows = adult_rows[:3]
    expected = adult.predict(rows, "3,7", reasons=2)["predictions"]
    for body in ({"json": records_of(rows)}, {"content": rows.to_csv(index=False)}):
        assert client.post("/predict?ray=3,7&reasons=2", **body).json()["predictions"] == expected
    rows.to_csv(tmp_path / "rows.csv", index=False)
    out = run("predict", EXAMPLE, tmp_path / "rows.csv", "--ray", "3,7", "--reasons", 2)[1]
    for line, prediction in zip(csv.DictReader(io.StringIO(out)), expected, strict=True):
        second = prediction["income"]["reasons"][1]
        cells = [line[f"income.reason.2.{part}"] for part in ("column", "value", "effect")]
        assert cells == [str(second[part]) for part in ("column", "value", "effect")]
    out = run("predict", EXAMPLE, tmp_path / "rows.csv", "--reasons", 99)[1]
    assert all(line.endswith(",,,") for line in out.splitlines()[1:])


def test_refusals(client, adult, record, tiler, tiles_folder):
    assert client.post("/predict?reasons=1", json=[record] * 101).status_code == 413
    assert client.post("/predict?reasons=-1", json=record).status_code == 422
    for bad in (-1, 1.5, "3", True):
        with pytest.raises(sepnet.SepnetError, match="number of columns"):
            adult.predict(record, reasons=bad)
    with pytest.raises(sepnet.SepnetError, match="an image of this model has no columns"):
        tiler.predict(tiles_folder / "tiles" / "1-0.png", reasons=1)
