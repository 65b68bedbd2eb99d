"""What users ask of a dial: real ends, and budgets that are used."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from benchmarks import capacity, true_fronts
from benchmarks.datasets import HMDA_FIVE_RACES, adult
from scipy.special import expit
from sklearn.metrics import log_loss
from tests.decisions.test_reviewer import posts

from sepnet_trainer import Config, train

ROWS, HELD_OUT = (posts(4_000, seed).drop(columns="verdict") for seed in (0, 1))


@pytest.fixture
def fit(tmp_path):
    def fit(rows=ROWS, test=HELD_OUT, **settings):
        config = Config(**{"epochs": 2, "independent_rows": True} | settings)
        return train(rows, config, test=test, out=tmp_path / "model", quiet=True)

    return fit


def metrics_at(model, ray):
    return model.front(2, ray=ray)["chosen"]["metrics"]


@pytest.mark.slow
def test_weight_on_false_alarms_lowers_them_beside_deferral(fit):
    model = fit(target="abuse", score="score", objective="recall,false_positive_rate", defer=True)
    rays = (1, 0, 0, 0), (0.75, 0, 0, 0.25)
    before, after = (metrics_at(model, ray)["abuse.false_positive_rate"] for ray in rays)
    assert after < 0.8 * before


@pytest.mark.parametrize("settings", [{"objective": "recall"}, {"split_errors": "abuse"}])
def test_recall_goes_as_far_as_a_threshold_does(fit, settings):
    model = fit(target="abuse", **settings)
    is_abuse = HELD_OUT.abuse == "yes"
    for recall in (0.9, 0.99):
        found = model.select(min={"abuse.recall": recall}, confidence=None)["metrics"]
        threshold = HELD_OUT.score[is_abuse].quantile(1 - found["abuse.recall"])
        best = np.mean(HELD_OUT.score[~is_abuse] >= threshold)
        assert found["abuse.false_positive_rate"] < best + 0.04


def test_a_budget_of_the_cheapest_price_is_met_and_a_tight_one_is_spent(fit):
    def log(seed):
        rng = np.random.default_rng(seed)
        traits = rng.normal(size=(6_000, 3))
        hardness = traits @ [0.7, 0.5, 0.5]
        return pd.DataFrame(traits, columns=[*"abc"]).assign(
            small=1 * (rng.random(6_000) > expit(2 * hardness)),
            large=1 * (rng.random(6_000) > expit(hardness - 2)),
        )

    prices = "cost=small:0.24,large:24.7"
    model = fit(log(0), log(1), option="small,large", maximize="right={option}", minimize=prices)
    assert model.select(max={"cost": 0.24})["metrics"]["cost"] == pytest.approx(0.24)
    for budget in (2, 5):
        assert 0.85 * budget < model.select(max={"cost": budget})["metrics"]["cost"] <= budget


def test_fair_alone_is_shown_and_selected_on_the_error_and_its_probabilities_agree(fit):
    model = fit(target="abuse", fair="group")
    front = model.front()
    assert front["axes"] == ["abuse.error", "parity_gap"]
    assert sum(each["dominated"] for each in front["points"]) <= 8  # by the held-out rows' noise
    losses = [each["metrics"]["abuse.loss"] for each in front["points"]]
    assert (np.maximum.accumulate(losses) - losses).max() < 0.005
    best = log_loss(HELD_OUT.abuse, expit(2 * HELD_OUT.score - 1))
    assert losses[0] == pytest.approx(best, abs=0.006)
    for ray in [(1, 0), (0.5, 0.5), (0, 1)]:
        answers = model.predict_frame(HELD_OUT, ray=ray)
        is_likely = np.stack(answers["abuse.probabilities"])[:, 1] >= 0.5
        assert (is_likely == (answers["abuse.label"] == "yes")).all()


def test_an_overconfident_probability_decides_as_its_logit_does(fit):
    """A tenth of these probabilities are 1 as a float32."""
    rows, test = (each.assign(p=expit(13 * each.score)) for each in (ROWS, HELD_OUT))
    costs = {"false_positive": 20, "false_negative": 1}
    found = []
    for score, other in (("p", "score"), ("score", "p")):
        settings = {"score": score, "drop": other, "cost": costs, "objective": "selection_rate"}
        found.append(metrics_at(fit(rows, test, target="abuse", **settings), (1, 0))["abuse.cost"])
    assert found[0] == pytest.approx(found[1], abs=0.005)
    assert found[0] < (test.abuse == "yes").mean()  # the cost of selecting nobody


@pytest.mark.slow
def test_adults_gap_between_races_closes_to_within_its_noise(fit, shared_data):
    test = adult("test").frame
    model = fit(adult().frame, test, target="income", fair="race", min_group=300, epochs=10)
    selected = model.predict_frame(test, ray=(0, 1))["income.label"].astype(int)
    rates = selected.groupby(test.race.replace("Amer-Indian-Eskimo", "Other")).agg(["mean", "sem"])
    assert (abs(rates["mean"] - selected.mean()) < 2.5 * rates["sem"]).all()


@pytest.mark.slow
def test_hmdas_fair_end_approves_as_many_as_the_cheapest_rule_whatever_the_seed(shared_data):
    data = HMDA_FIVE_RACES.dataset()
    fitted, scored = data.split(0, tuning=True)
    settings = {"cost": capacity.COSTS, "objective": "selection_rate"}
    decisions = []
    for seed in (0, 1):
        fit = true_fronts.fit_with_chances
        model, chances = fit(replace(data, frame=fitted), scored, seed=seed, **settings)
        answers = model.predict(scored, ray=(0, 1, 0))["predictions"]
        decisions.append(np.array([int(each["approved"]["label"]) for each in answers]))
    gaps = np.abs(decisions[1] @ true_fronts.differences(chances, "parity"))
    assert decisions[1].mean() == pytest.approx(
        capacity.cheapest(chances, gaps, 1).mean(), abs=0.03
    )
    assert np.mean(decisions[0] != decisions[1]) <= 0.02


@pytest.mark.slow
@pytest.mark.parametrize("name", true_fronts.POPULATIONS)
def test_a_known_front_is_reached(name):
    scores = true_fronts.measure(true_fronts.POPULATIONS[name], seed=0)
    assert scores.sepnet >= 0.97 * scores.own_best


def test_an_option_that_is_ruled_out_takes_nothing_from_a_budget(fit):
    log = ROWS[["score", "dialect"]].assign(small=ROWS.abuse == "no", medium=ROWS.group == "a")
    prices = "cost=small:1,medium:5,large:1000"
    settings = {"option": "small,medium,large", "maximize": "right={option}", "minimize": prices}
    model = fit(log.assign(large=True), None, **settings)
    assert 1.2 < model.select(max={"cost": 1.6}, allow="small,medium")["metrics"]["cost"] <= 1.6


def test_fairness_among_three_classes_costs_little_log_loss(fit):
    def banded(rows):
        noisy = rows.score + np.random.default_rng(len(rows)).normal(size=len(rows))
        return rows.assign(abuse=np.array([*"abc"])[np.digitize(noisy, [-0.6, 0.6])])

    model = fit(banded(ROWS), banded(HELD_OUT[:3_000]), target="abuse", fair="group")
    accurate, halfway = (metrics_at(model, ray) for ray in ((1, 0), (0.5, 0.5)))
    assert halfway["parity_gap"] < 0.7 * accurate["parity_gap"]
    assert halfway["abuse.loss"] < accurate["abuse.loss"] + 0.02
