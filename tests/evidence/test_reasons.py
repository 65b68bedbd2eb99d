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
    """Of the columns that are named, on either side."""
    named = prediction["reasons"] + prediction["explained"]["despite"]
    return {each["column"]: each["effect"] for each in named}


def parts(prediction):
    explained = prediction["explained"]
    return sum(effects(prediction).values()) + explained.get("fairness", 0) + explained["rest"]


def background_of(model, target, prediction):
    described, position = model.describe(), prediction["explained"].get("stronger_background")
    if position is None:
        return described["background"]
    return described["stronger_backgrounds"][target][position]


@pytest.mark.parametrize("record", records_of(applicants(40, seed=3).drop(columns="weight"))[9:12])
def test_effects_are_the_exact_shapley_values_without_fairness(mixed, record):
    record = record | {"years": None, "district": "Nowhere"} if record["owner"] == "yes" else record
    (explained,) = mixed.predict(record, RAY, reasons=99)["predictions"]
    measures = {
        "approved": lambda own: own["probabilities"]["yes"],
        "band": lambda own: own["probabilities"][explained["band"]["label"]],
        "amount": lambda own: own["value"],
    }
    for target, measure in measures.items():

        def worth(rows, target=target, measure=measure):
            answers = mixed.predict(rows, (*RAY[:3], 0, 0, 0))["predictions"]
            return [measure(each[target]) for each in answers]

        own = explained[target]
        background = background_of(mixed, target, own)
        exact = shapley(worth, record, background)
        blind, usual = worth([record, background])
        noise = 1e-5 * max(blind, usual)
        assert effects(own) == pytest.approx({n: exact[n] for n in effects(own)}, abs=noise)
        assert max(exact, key=lambda name: abs(exact[name])) in effects(own)
        figures = [own["explained"][key] for key in ("value", "background", "fairness")]
        assert figures == pytest.approx([measure(own), usual, measure(own) - blind], abs=noise)
        assert parts(own) == pytest.approx(measure(own) - usual, abs=noise)
        sizes = [abs(each["effect"]) for each in own["reasons"]]
        assert sizes == sorted(sizes, reverse=True)
        assert all(each["value"] == record[each["column"]] for each in own["reasons"])


def test_each_reason_of_300_refusals_counts_against_it_and_the_parts_add_up(mixed):
    rows = applicants(900, seed=4)[[*mixed.describe()["background"]]]
    refused = records_of(rows[mixed.predict_frame(rows, RAY)["approved.label"] == "no"][:300])
    answers = [each["approved"] for each in mixed.predict(refused, RAY, reasons=2)["predictions"]]
    assert len(answers) == 300
    swaps = [
        (record, record | {each["column"]: each["background"]}, side)
        for record, own in zip(refused, answers, strict=True)
        for side, listed in ((1, own["reasons"]), (-1, own["explained"]["despite"]))
        for each in listed
    ]
    own, swapped, sides = zip(*swaps, strict=True)
    before, after = (
        np.stack(
            mixed.predict_frame(pd.DataFrame(each), (3, 1, 1, 0, 0, 0))["approved.probabilities"]
        )
        for each in (own, swapped)
    )
    assert ((after - before)[:, 1] * sides > 0).all()
    assert np.mean([bool(each["reasons"]) for each in answers]) > 0.95
    for each in answers:
        explained = each["explained"]
        assert all(reason["effect"] < 0 for reason in each["reasons"])
        assert explained["shortfall"] == pytest.approx(0.3 - each["probabilities"]["yes"])
        assert 0.3 - explained["background"] - parts(each) == pytest.approx(explained["shortfall"])


def test_a_refusal_gives_the_chance_at_which_a_better_score_is_approved(lender_folder):
    lender = sepnet.load(lender_folder)
    scores = np.arange(600, 760, 0.05)
    for limit in (150, 3_000):
        record = {"score": 640, "limit": limit}
        own = lender.predict(record, reasons=3)["predictions"][0]["repaid"]
        better = lender.predict_frame(pd.DataFrame({"score": scores, "limit": limit}))
        needed = better["repaid.probabilities"][(better["repaid.label"] == "yes").idxmax()][1]
        chance, explained = own["probabilities"]["yes"], own["explained"]
        if own["label"] == "no":
            assert explained["shortfall"] == pytest.approx(needed - chance, abs=5e-4)
        assert explained["needed"] == pytest.approx(needed, abs=5e-4)
        assert explained["text"].startswith(
            f"The decision on repaid is “{own['label']}”. The chance that it is truly “yes” is "
            f"{chance:.1%}, and {explained['needed']:.1%} was needed: "
        )
    # A high limit only makes the case look old. It is no risk, and so no reason.
    assert ([*effects(own)], own["label"]) == (["score"], "no")
    assert explained["fairness"] < -0.01
    assert "the fairness adjustment counted against “yes”" in explained["text"]
    edge = {"score": scores[(better["repaid.label"] == "yes").idxmax() - 5], "limit": limit}
    text = lender.predict(edge, reasons=1)["predictions"][0]["repaid"]["explained"]["text"]
    assert text.endswith("Without it, the answer would have been “yes”.")


def test_under_a_strict_policy_a_refusal_is_compared_with_a_case_that_passes(lender_folder):
    lender = sepnet.load(lender_folder)
    typical = lender.describe()["background"]
    record = typical | {"score": typical["score"] + 5}
    own = lender.predict(record, max="selection_rate:0.25", reasons=1)["predictions"][0]["repaid"]
    (reason,) = own["reasons"]
    assert (own["label"], reason["column"]) == ("no", "score")
    assert reason["background"] > record["score"]
    assert own["explained"]["background"] >= 0


def test_columns_are_grouped_and_worded_by_the_user(run, bundle, adult_rows):
    names = ["Investments=capital_*", "Schooling=education,education_num", "Age, in years=age"]
    assert "capital_gain, capital_loss" in run("wording", bundle, *names)[1]
    model, plain = sepnet.load(bundle), sepnet.load(EXAMPLE)
    record = plain.describe()["background"] | {"education": "Masters", "education_num": 14}
    own, apart = (
        each.predict(record | {"age": 50}, "1,0", reasons=9)["predictions"][0]["income"]
        for each in (model, plain)
    )
    assert effects(own).keys() == {"Schooling", "Age, in years"}
    assert parts(own) == pytest.approx(parts(apart))
    assert own["reasons"][0]["value"] == {"education": "Masters", "education_num": 14}
    assert "\n- Schooling: " in own["explained"]["text"]
    for bad, cause in (
        (["Pay=wage"], "reads no column 'wage'"),
        (["A=age", "B=age"], "already part of 'A'"),
        (["age=race"], "name of another column"),
        (["age"], "not NAME=COLUMN"),
    ):
        assert cause in run("wording", bundle, *bad)[2]
    assert sepnet.load(bundle).version == model.version
    run("wording", bundle, "--clear")
    assert sepnet.load(bundle).version == plain.version


def test_the_background_is_the_typical_training_row(mixed):
    rows = applicants(3_000)
    background = mixed.describe()["background"]
    assert background["score"] == pytest.approx(rows.score.median(), abs=0.05)
    assert (background["owner"], background["district"]) == (False, "North")
    assert mixed.predict(background, reasons=3)["predictions"][0]["amount"]["reasons"] == []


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
    for ray in ((1, 0), (0, 1)):
        for prediction in model.predict(rows, ray, reasons=99)["predictions"]:
            assert [*effects(prediction["good"])] == ["score"]
            assert ("fairness" in prediction["good"]["explained"]) == bool(ray[1])


def test_estimated_effects_add_up_and_are_the_same_alone_and_among_others(wide):
    model, rows = wide
    together = model.predict(rows, reasons=99)["predictions"]
    assert together[2] == model.predict(records_of(rows)[2], reasons=99)["predictions"][0]
    for own in (each["good"] for each in together):
        explained = own["explained"]
        assert explained["estimated"]
        assert (explained["value"] >= 0) == (own["label"] == "true")
        whole = explained["value"] - explained["background"]
        assert parts(own) == pytest.approx(whole, abs=1e-5)
        assert explained["rest"] == pytest.approx(0, abs=1e-5)


def test_a_text_names_its_words_and_a_lone_option_has_no_reasons(router_folder):
    router = sepnet.load(router_folder)
    record = {"prompt": "Please, the Courier! " + "please " * 9 + "courier"}
    own = router.predict(record, (3, 1), reasons=3)["predictions"][0]["option"]
    first = own["reasons"][0]
    assert (first["column"], first["value"], first["background"]) == ("prompt", "Courier", "")
    long = " ".join(f"w{n}" for n in range(300)) + " courier parcel"
    far = router.predict({"prompt": long}, (3, 1), reasons=1)["predictions"][0]["option"]
    assert "courier" in far["reasons"][0]["value"]
    assert own["explained"]["measure"].startswith(f"margin of '{own['label']}' over")
    alone = router.predict(record, allow="small", reasons=3)["predictions"][0]["option"]
    assert alone["reasons"] == []


def test_the_command_and_the_server_give_the_same_reasons(run, client, adult, adult_rows, tmp_path):
    rows = adult_rows[:3].assign(age=19, hours_per_week=10)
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
    for line in csv.DictReader(io.StringIO(out)):
        assert line["income.reason.13.column"] == line["income.reason.13.effect"] == ""
        assert "What counted against “>50K”, most important first: " in line["income.explanation"]


def test_refusals(client, adult, record, tiler, tiles_folder):
    assert client.post("/predict?reasons=1", json=[record] * 101).status_code == 413
    assert client.post("/predict?reasons=-1", json=record).status_code == 422
    for bad in (-1, 1.5, "3", True):
        with pytest.raises(sepnet.SepnetError, match="number of columns"):
            adult.predict(record, reasons=bad)
    with pytest.raises(sepnet.SepnetError, match="an image of this model has no columns"):
        tiler.predict(tiles_folder / "tiles" / "1-0.png", reasons=1)
