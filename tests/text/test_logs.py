"""Logs with one outcome a row, made from tables whose every outcome is known."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from tests.processes import eventually

import sepnet
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config, train

PRICES = {"small": 1.0, "large": 5.0}
LOGGED = {"chosen": "model", "maximize": "quality=ok", "minimize": {"cost": PRICES}}


def requests(count, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"hardness": rng.random(count), "noise": rng.normal(size=count)}).round(3)


def quality(rows, options):
    """The chance of a right answer. `new` is as good as `large`."""
    return np.where(np.asarray(options) == "small", 0.95 - 0.8 * rows.hardness, 0.85)


def log_of(count, seed, favour=0.9):
    """The old router mostly gave easy requests to `small`, which so looks better than it is."""
    rows, rng = requests(count, seed), np.random.default_rng([seed, 1])
    is_favourite = rng.random(count) < favour
    rows["model"] = np.where((rows.hardness < 0.5) == is_favourite, "small", "large")
    rows["p"] = np.where(is_favourite, favour, 1 - favour)
    rows["ok"] = rng.random(count) < quality(rows, rows.model)
    return rows


def true_quality(model, **query):
    rows = requests(5_000, 99)
    return quality(rows, model.predict_frame(rows, **query)["option.label"]).mean()


def fit(rows, out, **settings):
    return train(rows, Config(**LOGGED | settings), out=out, quiet=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("models") / "router"
    fit(log_of(8_000, 0), out, propensity="p")
    return out


@pytest.fixture(scope="module")
def router(folder):
    return sepnet.load(folder)


@pytest.mark.parametrize("dropped", [[], ["p"]])
def test_an_option_is_scored_on_all_rows_and_not_on_those_that_suited_it(router, dropped):
    rows = log_of(6_000, 1).drop(columns=dropped)
    assert rows.ok[rows.model == "small"].mean() > 0.68
    front = router.front(3, data=rows, confidence=0.99)
    assert front["options"]["small"]["quality"] == pytest.approx(0.55, abs=0.04)
    for point in front["points"]:
        low, high = point["intervals"]["quality"]
        assert low <= true_quality(router, ray=point["ray"]) <= high < low + 0.15


def test_gains_are_over_each_option_and_over_the_logged_rule(router):
    selection = router.select(max={"cost": 2.5})
    own = true_quality(router, ray=selection["ray"])
    truths = {"small": 0.55, "large": 0.85, None: 0.9 * 0.8 + 0.1 * 0.6}
    gains = {each["over"]: each for each in selection["gains"] if each["outcome"] == "quality"}
    assert gains.keys() == truths.keys()
    for over, truth in truths.items():
        low, high = gains[over]["interval"]
        assert low <= own - truth <= high
    assert gains["small"]["interval"][0] > 0
    assert not selection["dominated"]


def test_one_options_share_can_be_capped(router):
    made = router.predict_frame(requests(5_000, 2), max={"option.share.large": 0.2})
    assert 0.15 < (made["option.label"] == "large").mean() <= 0.2


@pytest.mark.parametrize("settings", [{"propensity": "p"}, {"drop": "p"}])
def test_a_router_that_never_explored_gets_no_false_claim(tmp_path, settings):
    model = fit(log_of(4_000, 3, favour=1), tmp_path / "m", **settings)
    front = model.front(7, confidence=0.95)
    for point in front["points"]:
        assert point["metrics"]["quality"] <= true_quality(model, ray=point["ray"]) + 0.04
        assert point["intervals"].get("quality", [0])[0] <= true_quality(model, ray=point["ray"])
    messages = [each["message"] for each in front["warnings"] if each["code"] == "never_tried"]
    kept = model.select(min={"quality": 0.7}, minimize="cost")
    assert kept["metrics"]["quality"] == pytest.approx(
        true_quality(model, ray=kept["ray"]), abs=0.05
    )
    assert [each["over"] for each in kept["gains"] if each.get("is_worst")][:2] == [*PRICES]
    assert "hardness is over 0." in messages[0]
    assert "hardness is at most 0." in messages[1]


def test_a_logged_cost_is_not_bounded_where_its_option_was_never_tried(tmp_path):
    """On the requests that it never got, `large` would cost more than any row did."""
    rows = log_of(2_000, 3, favour=1)
    rows["paid"] = rows.model.map(PRICES) * 10 * (1 - rows.hardness) ** 4
    model = fit(rows, tmp_path / "m", propensity="p", minimize="cost=paid")
    best = model.select(allow="large", maximize="quality", confidence=0.95)
    assert "quality" in best["intervals"]
    assert "cost" not in best["intervals"]


def test_a_wide_log_with_empty_cells_is_scored_as_the_long_one(tmp_path):
    rows = log_of(8_000, 0)
    wide = rows[["hardness", "noise"]].assign(
        **{name: rows.ok.astype(float).where(rows.model == name) for name in PRICES}
    )
    model = fit(wide, tmp_path / "m", chosen=None, option=[*PRICES], maximize="quality={option}")
    assert model.front(2)["options"]["small"]["quality"] == pytest.approx(0.55, abs=0.06)


def test_a_cost_may_be_a_price_times_a_column(tmp_path, run):
    rows = log_of(2_000, 4).assign(tokens=np.random.default_rng(0).integers(10, 500, 2_000))
    fit(rows, tmp_path / "m", propensity="p", minimize="cost=small:1*tokens,large:5*tokens")
    assert run("recalibrate", tmp_path / "m", "--minimize", "cost=small:1,large:2")[0] == 1
    for prices in (PRICES, {"small": 2, "large": 3}):
        written = ",".join(f"{name}:{price}*tokens" for name, price in prices.items())
        assert run("recalibrate", tmp_path / "m", "--minimize", f"cost={written}")[0] == 0
        made = sepnet.load(tmp_path / "m").predict(rows[:50])["predictions"]
        for name, price in prices.items():
            expected = [each["option"]["expected"][name]["cost"] for each in made]
            assert expected == pytest.approx([*price * rows.tokens[:50]], rel=1e-5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"p": 0}, "above 0, and at most 1"),
        ({"p": 1.5}, "above 0, and at most 1"),
        ({"model": "small"}, "two options or more"),
    ],
)
def test_a_log_that_cannot_be_right_is_refused(tmp_path, change, cause):
    with pytest.raises(sepnet.SepnetError, match=cause):
        fit(log_of(300, 0).assign(**change), tmp_path / "m", propensity="p")


def test_a_chat_reads_as_its_text_in_a_file_and_in_a_request(tmp_path):
    rows = log_of(600, 5, favour=0.5)
    texts = np.where(rows.hardness < 0.5, "add two numbers", "prove this theorem")
    chats = [[{"role": "user", "content": [{"type": "text", "text": each}]}] for each in texts]
    log = rows[["model", "ok"]].assign(prompt=chats)
    log.to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    of_chats = fit(tmp_path / "log.jsonl", tmp_path / "chats", text="prompt")
    of_texts = fit(log.assign(prompt=texts), tmp_path / "texts", text="prompt")
    expected = of_texts.predict([{"prompt": texts[0]}])["predictions"]
    assert of_chats.predict([{"prompt": texts[0]}])["predictions"] == expected
    client = TestClient(create_app(Settings(path=tmp_path / "chats")))
    assert client.post("/predict", json={"prompt": chats[0]}).json()["predictions"] == expected


@pytest.mark.slow
def test_a_served_router_explores_learns_a_new_option_and_takes_a_new_price(router, tmp_path, run):
    folder, budget, rng = tmp_path / "router", 2.5, np.random.default_rng(0)
    prices = PRICES | {"new": 2.0}
    router.save(folder)
    assert run("recalibrate", folder, "--minimize", "cost=small:1,large:5,new:2")[0] == 0
    flags = "--max", f"cost:{budget}", "--save", "budget", "--explore", "0.15"
    assert run("select", folder, *flags)[0] == 0
    settings = Settings(path=folder, decision_log=tmp_path / "log", reload_seconds=0.05)
    with TestClient(create_app(settings)) as client:

        def serve(count, seed):
            rows = requests(count, seed).assign(id=[f"{seed}-{row}" for row in range(count)])
            for start in range(0, count, 250):
                part = rows[start : start + 250]
                body = {"inputs": part[["hardness", "noise"]].to_dict("records"), "ids": [*part.id]}
                answer = client.post("/predict?policy=budget", json=body).raise_for_status().json()
                rows.loc[part.index, "got"] = [p["option"]["label"] for p in answer["predictions"]]
            assert rows.got.map(prices).mean() <= budget
            return rows

        def swap_in():
            def version():
                answer = client.post("/predict?policy=budget&trial=true", json=one)
                return answer.raise_for_status().json()["version"]

            one, new = {"hardness": 0.5, "noise": 0}, sepnet.load(folder).version
            eventually(lambda: version() == new)

        first = serve(8_000, 10)
        assert (first.got == "new").mean() == pytest.approx(0.05, abs=0.01)
        outcomes = first[["id"]].assign(ok=rng.random(len(first)) < quality(first, first.got))

        def lines():
            files = Path(settings.decision_log).glob("*.jsonl")
            return [json.loads(line) for file in files for line in file.read_text().splitlines()]

        eventually(lambda: len(lines()) == len(first))
        log = pd.DataFrame(lines()).merge(outcomes, on="id")
        assert sorted(log.propensity.round(6).unique()) == [0.05, 0.9]
        log.to_json(tmp_path / "joined.jsonl", orient="records", lines=True)
        settings_of_log = {"chosen": "option", "minimize": {"cost": prices}}
        fit(tmp_path / "joined.jsonl", folder, **settings_of_log)
        swap_in()
        second = serve(3_000, 11)
        assert (second.got == "new").mean() > 0.5
        assert quality(second, second.got).mean() > quality(first, first.got).mean() + 0.05

        prices["new"] = 4.0
        assert run("recalibrate", folder, "--minimize", "cost=new:4")[0] == 0
        swap_in()
        assert serve(3_000, 12).got.map(prices).mean() > 0.9 * budget
