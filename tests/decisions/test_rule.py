"""Trained decision rules, against figures worked out from their predictions."""

import io

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from tests.samples import applicants, records_of, run_frozen

import sepnet
from sepnet._bundle import TrainingScores, read_bundle
from sepnet._choice.plan import plan_tests
from sepnet._task import parse_bounds
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config, train

COSTS = {"false_positive": 5, "false_negative": 1}


@pytest.fixture(scope="module")
def lender(lender_folder):
    return sepnet.load(lender_folder)


@pytest.fixture
def fit(tmp_path):
    def fit(rows, test=None, target="approved", epochs=6, **settings):
        config = Config(target=target, epochs=epochs, **settings)
        return train(rows, config, test=test, out=tmp_path / "model", quiet=True)

    return fit


def answers(document, target="approved"):
    return pd.json_normalize([each[target] for each in document["predictions"]])


def sweep(rows, column, values):
    """Each row once for each value, as `[rows, values]` in row-major order."""
    repeated = rows.loc[rows.index.repeat(len(values))]
    return repeated.assign(**{column: np.tile(values, len(rows))})


def test_the_objectives_come_in_a_fixed_order(lender):
    assert lender.objectives == ("approved", "deferral_rate", "parity_gap", "selection_rate")
    axes = ["approved.cost", "deferral_rate", "parity_gap", "approved.selection_rate"]
    assert lender.describe()["axes"] == axes


@pytest.mark.parametrize("ray", [(1, 1, 1, 1), (5, 4, 1, 0), (0, 1, 0, 0)])
def test_a_front_scores_the_decisions_that_are_served(lender, loans, ray):
    rows = loans[1].reset_index()
    said = answers(lender.predict(rows, ray))
    is_good, is_selected, is_decided = rows.approved == "yes", said.label == "yes", ~said.deferred
    costs = np.where(is_selected, np.where(is_good, -0.1, 0.5) * rows.amount, 100 * is_good)
    expected = {
        "approved.cost": costs[is_decided].mean(),
        "approved.error": (is_good != is_selected)[is_decided].mean(),
        "deferral_rate": said.deferred.mean(),
        "approved.selection_rate": is_selected.mean(),
        "parity_gap": np.ptp(is_selected.groupby(rows.group).mean()),
    }
    for data in (None, rows):
        point = lender.front(2, ray=ray, data=data)["chosen"]
        assert {name: point["metrics"][name] for name in expected} == pytest.approx(expected)
    deferred = {name: own["deferral_rate"] for name, own in point["groups"][0]["rates"].items()}
    assert deferred == pytest.approx(said.deferred.groupby(rows.group).mean().to_dict())


def test_the_ray_moves_the_decision_and_never_the_probability(lender, loans):
    rows = loans[1].reset_index()
    cheapest, fairest = (answers(lender.predict(rows, ray)) for ray in ("1,1,0,0", "0,0,1,0"))
    p = cheapest["probabilities.yes"]
    assert p.equals(fairest["probabilities.yes"])
    assert p.mean() == pytest.approx((rows.approved == "yes").mean(), abs=0.02)
    pays = p * (100 + 0.1 * rows.amount) >= (1 - p) * 0.5 * rows.amount
    assert (pays != (cheapest.label == "yes")).sum() <= 1
    gaps = [
        np.ptp((each.label == "yes").groupby(rows.group).mean()) for each in (cheapest, fairest)
    ]
    assert gaps[0] > 0.2
    assert gaps[1] < 0.04


def test_a_better_score_never_gets_a_worse_decision(lender, lender_folder, loans):
    rng = np.random.default_rng(0)
    scores = np.sort([*np.exp(rng.normal(0, 3, 95)), 0, 1e-30, 1e30, -5, 1])[::-1]
    rows = sweep(loans[1][:30], "risk", scores)
    client = TestClient(create_app(Settings(path=lender_folder)))
    flips = 0
    for ray in rng.dirichlet(np.full(4, 0.5), 4).tolist():
        query = {"ray": ",".join(map(str, ray))}
        served = answers(client.post("/predict", params=query, json=records_of(rows)).json())
        frozen = run_frozen(lender.freeze(ray), rows)
        assert frozen["approved.deferred"].tolist() == served.deferred.tolist()
        for labels in (served.label.to_numpy(), frozen["approved.label"]):
            steps = np.diff((labels == "yes").astype(int).reshape(30, -1))
            assert (steps >= 0).all()
            flips += steps.sum()
    assert flips > 100


@pytest.mark.parametrize("settings", [{"fair": "group"}, {"objective": "selection_rate"}])
def test_a_base_model_is_kept_and_needs_no_score_in_a_request(fit, loans, tmp_path, settings):
    names = ["risk", "amount"]
    training, test = (each.astype(dict.fromkeys(names, np.float32)) for each in loans)
    matrix = training[names].to_numpy()
    own = GradientBoostingClassifier(n_estimators=20).fit(matrix, training.approved == "yes")
    pipeline = make_pipeline(make_column_transformer(("passthrough", names)).fit(training), own)
    (tmp_path / "own.onnx").write_bytes(to_onnx(pipeline, training[names][:1]).SerializeToString())
    model = fit(training, base=tmp_path / "own.onnx", cost=COSTS, **settings)

    rows = (
        test[:500].drop(columns=["approved", "group"]) if "fair" in settings else test[names][:500]
    )
    scores = own.predict_proba(rows[names].to_numpy())[:, 1]
    labels = answers(model.predict(rows, ray=(1, 0))).label
    assert 0 < (labels == "yes").sum() < len(rows)
    assert scores[labels == "yes"].min() > scores[labels == "no"].max()
    served = answers(model.predict(rows, ray=(1, 2))).label
    assert (served != labels).any()
    assert run_frozen(model.freeze((1, 2)), rows)["approved.label"].tolist() == served.tolist()

    # Reasons and drift reach through the model to its own columns.
    for prediction in model.predict(rows[:3], ray=(1, 0), reasons=9)["predictions"]:
        assert (
            {"risk"} <= {each["column"] for each in prediction["approved"]["reasons"]} <= {*names}
        )
    drifted = model.drift(rows.assign(**{names[0]: rows[names[0]] * 100}))["drifted"]
    assert (names[0] in drifted, names[1] in drifted) == (True, False)


def test_a_row_gets_the_same_answer_alone_and_as_a_table(
    lender, lender_folder, loans, run, tmp_path
):
    rows = loans[1][:40].assign(risk=[np.nan, *loans[1].risk[1:40]])
    together = lender.predict(rows)
    assert "risk" in [each["column"] for each in together["warnings"]]
    assert [lender.predict(r)["predictions"][0] for r in records_of(rows)] == together[
        "predictions"
    ]
    rows.to_csv(tmp_path / "rows.csv", index=False)
    written = pd.read_csv(io.StringIO(run("predict", lender_folder, tmp_path / "rows.csv")[1]))
    assert written["approved.deferred"].tolist() == answers(together).deferred.tolist()


def test_neither_the_scale_nor_the_direction_of_a_score_matters(fit, loans):
    rows, test = (each[["risk", "approved", "district"]] for each in loans)
    is_good = (test.approved == "yes").to_numpy()[test.risk.argsort()]
    best_cut = (5 * (~is_good).cumsum() + is_good.sum() - is_good.cumsum()).min() / len(test)
    labels = []
    for rescale in (np.positive, lambda risk: 700 - 40 * np.log(risk)):
        own, new = (each.assign(risk=rescale(each.risk)) for each in (rows, test))
        model = fit(own, new, epochs=1, score="risk", cost=COSTS, objective="precision")
        assert [each["name"] for each in model.describe()["inputs"]] == ["risk"]
        assert model.front(2)["points"][0]["values"][0] < 1.03 * best_cut
        labels.append(answers(model.predict(new, "1,0")).label)
    assert (labels[0] != labels[1]).mean() < 0.002


@pytest.mark.parametrize(
    ("settings", "metric", "least"),
    [
        ({"objective": "precision"}, "precision", 0.9),
        ({"objective": "recall"}, "recall", 0.97),
        ({"objective": "worst_group_recall", "fair": "group"}, "worst_group_recall", 0.95),
    ],
)
def test_weight_on_an_objective_raises_it(fit, loans, settings, metric, least):
    model = fit(*loans, score="risk", **settings)
    first, last = (
        model.front(2, ray={name: 1})["chosen"]["metrics"] for name in ("approved", metric)
    )
    assert first[f"approved.{metric}"] < 0.8
    assert last[f"approved.{metric}"] > least


def test_of_several_classes_the_least_sure_rows_are_deferred(fit):
    rows = applicants(3_000)[["years", "owner", "band"]]
    model = fit(rows[:1_500], rows[1_500:], target="band", defer=True)
    assert model.describe()["axes"] == ["band.error", "deferral_rate"]
    extremes = pd.DataFrame({"years": [np.nan, 10, 20, 1e9], "owner": ["no", "yes", None, "no"]})
    assert not answers(model.predict(extremes, "0,1"), "band").deferred.any()
    said = answers(model.predict(rows[1_500:], "0.5,0.5"), "band")
    sureness = said.filter(like="probabilities").max(axis=1)
    assert sureness[said.deferred].max() <= sureness[~said.deferred].min() + 1e-6
    assert run_frozen(model.freeze("0.5,0.5"), rows[1_500:])["band.label"].tolist() == [*said.label]
    chosen = model.select(max={"band.error": 0.15}, confidence=0.95)["metrics"]
    assert chosen["band.error"] < 0.15
    assert 0.1 < chosen["deferral_rate"] < 0.8


def test_a_matrix_of_costs_gives_the_class_of_least_expected_cost(fit):
    rows = applicants(1_500)[["years", "district", "group", "band"]]
    costs = {
        "low": {"mid": 1, "high": 9},
        "mid": {"low": 4, "high": 1},
        "high": {"low": 6, "mid": 2},
    }
    model = fit(rows, target="band", cost=costs, fair="group", epochs=2)
    said = answers(model.predict(rows, "1,0"), "band")
    p = said.filter(like="probabilities").rename(columns=lambda name: name.partition(".")[2])
    assert (p @ pd.DataFrame(costs).T.fillna(0)).idxmin(axis=1).tolist() == said.label.tolist()


@pytest.mark.parametrize(
    "settings",
    [{"target": ["approved", "amount"]}, {"cost": COSTS, "drop": "amount"}, {"drop": "amount"}],
    ids=["two targets", "costs", "fairness"],
)
@pytest.mark.slow
def test_a_monotone_column_never_moves_a_prediction_the_wrong_way(fit, settings):
    """`years` really raises both targets, and `score` tells the group. Neither may show."""
    rows = applicants(1_500).drop(columns=["band", "weight", "joined"])
    model = fit(rows, fair="group", monotone={"score": "up", "years": "down"}, epochs=3, **settings)
    rng = np.random.default_rng(0)
    rises = 0
    for ray in rng.dirichlet(np.full(len(model.objectives), 0.5), 2):
        frozen = model.freeze(ray)
        for column, values in (("score", np.linspace(-4, 4, 40)), ("years", np.arange(35, -5, -1))):
            swept = sweep(rows[:25], column, values)
            document = model.predict(swept, ray)
            said = answers(document)
            outputs = run_frozen(frozen, swept)
            curves = [said.label == "yes", said["probabilities.yes"]]
            curves += [outputs["approved.label"] == "yes", outputs["approved.probabilities"][:, 1]]
            if "amount.value" in outputs:
                curves += [answers(document, "amount").value, outputs["amount.value"]]
            steps = np.diff(np.array(curves, float).reshape(-1, len(values)))
            assert (steps >= 0).all()
            rises += (steps > 0).sum()
    assert rises > 500


def test_a_number_far_outside_its_training_range_is_named_alone_and_in_a_table(lender, loans):
    rows = loans[0].dropna()[:4].assign(amount=[500, -1, 1e7, 1.2 * loans[0].amount.max()])

    def flagged(given):
        warnings = lender.predict(given)["warnings"]
        return [(w["column"], w["rows"]) for w in warnings if w["code"] == "out_of_range"]

    assert flagged(rows) == flagged(records_of(rows)) == [("amount", [1, 2])]
    assert [bool(flagged([each])) for each in records_of(rows)] == [False, True, True, False]


def test_with_deferral_the_first_ray_is_the_one_with_most_evidence(lender_folder):
    task = read_bundle(lender_folder).manifest.task
    rays = [[*ray, 0, 0] for ray in ([1, 0], [0.75, 0.25], [0.5, 0.5], [0.25, 0.75], [0, 1])]
    # The margins to 4 are 4, 3, 1.5, 0 and -2, and the roots of the shares decided .1, .5, .7, ….
    metrics = {"approved.cost": [0, 1, 2.5, 4, 6], "deferral_rate": [0.99, 0.75, 0.51, 0.2, 0]}
    bounds = parse_bounds({"max": {"approved.cost": 4}, "confidence": 0.9}, task, {})
    order, shares = plan_tests(
        bounds, task, np.array(rays), TrainingScores(rays=rays, metrics=metrics)
    )
    assert order[0, 0] == pytest.approx(0.87)  # the first on the path that is nearest to 0.75
    assert (shares[0], len(np.unique(order, axis=0))) == (0.9, 101)
