"""Choosing among options, against figures from pandas and a truth that is known."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from tests.text.samples import COSTS, ROUTING, logs

import sepnet
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config, train


@pytest.fixture(scope="module")
def router(router_folder):
    return sepnet.load(router_folder)


def chosen(model, rows, **query):
    answer = model.predict(rows, **query)
    return pd.Series([each["option"]["label"] for each in answer["predictions"]], rows.index)


def outcomes(choices, rows):
    quality = np.mean([rows.at[row, f"{option}_score"] for row, option in choices.items()])
    shares = {f"option.share.{option}": np.mean(choices == option) for option in COSTS}
    return {"quality": quality, "cost": choices.map(COSTS).mean(), **shares}


def test_the_front_is_the_mean_outcome_of_the_options_chosen(router):
    rows = logs(1_000, 1)
    front = router.front(rays=5)
    for point in front["points"]:
        choices = chosen(router, rows, ray=point["ray"])
        assert point["metrics"] == pytest.approx(outcomes(choices, rows))
        assert point["shares"] == pytest.approx({o: np.mean(choices == o) for o in COSTS})
    for option, cost in COSTS.items():
        alone = {"quality": rows[f"{option}_score"].mean(), "cost": cost}
        assert {name: front["options"][option][name] for name in alone} == pytest.approx(alone)


def test_a_budget_sends_each_topic_to_the_cheapest_option_that_can_answer_it(router):
    rows = logs(2_000, 2)
    choices = chosen(router, rows, max={"cost": 2.6}, confidence=0.95)
    commonest = choices.groupby(rows.team).agg(lambda own: own.mode()[0])
    assert commonest.to_dict() == {"billing": "small", "login": "medium", "shipping": "large"}
    reached = outcomes(choices, rows)
    assert reached["cost"] <= 2.6
    assert reached["quality"] > 0.85


def test_no_prompt_gets_a_cheaper_option_as_quality_gains_weight(router):
    rows = logs(200, 3)
    weights = [0, *np.sort(np.random.default_rng(0).random(30)), 1]
    costs = np.array([chosen(router, rows, ray=[w, 1 - w]).map(COSTS) for w in weights])
    assert (np.diff(costs, axis=0) >= 0).all()
    assert (costs[0] == 0.2).all()
    assert costs[-1].mean() > 2


def test_allow_rules_options_out_in_answers_in_budgets_and_when_frozen(router, router_folder):
    rows = logs(1_000, 1)
    choices = chosen(router, rows, ray=[1, 0], allow="small,medium")
    assert {*choices} == {"small", "medium"}
    selection = router.select(max={"cost": 2}, allow=["small", "large"])
    choices = chosen(router, rows, max={"cost": 2}, allow=["small", "large"])
    assert "medium" not in {*choices}
    assert selection["metrics"] == pytest.approx(outcomes(choices, rows))
    assert selection["metrics"]["cost"] <= 2

    client = TestClient(create_app(Settings(path=router_folder)))
    prompt = {"prompt": "my parcel is delayed"}
    for query, option in (("", "large"), ("&allow=medium", "medium"), ("&allow=small", "small")):
        answer = client.post(f"/predict?ray=0.9,0.1{query}", json=prompt).json()
        assert answer["predictions"][0]["option"]["label"] == option
    assert client.post("/predict?allow=larg", json=prompt).json() == {
        "error": "There is no option 'larg'. Did you mean 'large'?",
        "code": "unknown_option",
    }
    frozen = client.get("/model?ray=1,0&allow=medium").content
    session = onnxruntime.InferenceSession(frozen, providers=["CPUExecutionProvider"])
    feeds = {"input_ids": [[1]], "attention_mask": [[1]]}
    assert session.run(["option.label"], feeds)[0].tolist() == ["medium"]


def test_an_empty_or_misplaced_allow_is_named(router, router_folder):
    prompt = {"prompt": "my parcel is delayed"}
    with pytest.raises(sepnet.SepnetError, match="`allow` is empty"):
        router.predict(prompt, allow=[])
    client = TestClient(create_app(Settings(path=router_folder)))
    refusal = client.post("/predict", json=prompt | {"allow": ["small"]}).json()
    assert "Put 'allow' in the address" in refusal["error"]


def test_an_outcome_in_words_is_not_to_be_left_empty(tmp_path):
    rows = logs(200).assign(small_score=np.linspace(0, 1, 200).astype(object))
    rows.loc[7, "small_score"] = "timeout"
    with pytest.raises(sepnet.SepnetError, match=r"'timeout'(.|\n)*the worst for a failure"):
        train(rows, Config(text="prompt", **ROUTING), out=tmp_path / "m")


def test_carriers_route_from_columns_and_a_log_with_one_outcome_for_each_row(run, tmp_path):
    """By air takes a day; by road, a day for each 500 km. Each parcel went one way, at random."""
    rng = np.random.default_rng(0)
    km = rng.uniform(100, 3_000, 2_000).round()
    flew = rng.random(len(km)) < 0.3
    days = {"air_days": np.where(flew, 1, np.nan), "road_days": np.where(flew, np.nan, km / 500)}
    pd.DataFrame({"km": km, **days}).to_csv(tmp_path / "log.csv", index=False)
    outcome = ["--minimize", "price=air:9,road:2", "--minimize", "days={option}_days"]
    flags = ["--option", "air,road", *outcome, "--epochs", 5, "--out", tmp_path / "m"]
    status, printed, _ = run("train", tmp_path / "log.csv", *flags)
    assert (status, "Chosen most" in printed, "doubly robust" in printed) == (0, True, True)
    for more in ([], ["--verbose"], ["--save", "knee"]):
        assert ("doubly robust" in run("select", tmp_path / "m", *more)[2]) == bool(more)

    point = json.loads(run("select", tmp_path / "m", "--max", "price:5.5", "--json")[1])
    assert point["objectives"] == ["price", "days"]
    assert "unlogged_outcomes" in [each["code"] for each in point["warnings"]]
    new = pd.DataFrame({"km": np.linspace(100, 3_000, 300)})
    by_air = chosen(sepnet.load(tmp_path / "m"), new, ray=point["ray"]) == "air"
    assert by_air.is_monotonic_increasing
    assert by_air.mean() == pytest.approx(0.5, abs=0.1)
    true_days = np.where(by_air, 1, new.km / 500).mean()
    assert point["metrics"]["days"] == pytest.approx(true_days, abs=0.15)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"option": ["small"]}, "two options or more"),
        ({"maximize": "quality={option}_scor"}, "gives 'small_scor', .* no such column"),
        ({"maximize": "quality"}, "takes a name of letters and digits, and then a pattern"),
        ({"minimize": "cost=small:1,medium:2,huge:3"}, "there is no option 'huge'"),
        ({"minimize": "cost=small:1,medium:2"}, "no value for 'large'"),
        ({"minimize": "cost=small:1,medium:2,large:$3"}, "is not OPTION:NUMBER"),
        ({"minimize": []}, "Add a --maximize or a --minimize"),
        ({"target": "team"}, "--target is for a model that predicts"),
    ],
)
def test_slips_are_named(settings, message, tmp_path):
    with pytest.raises(sepnet.SepnetError, match=message):
        train(logs(100), Config(text="prompt", **ROUTING | settings), out=tmp_path / "m")
