"""The figures of a model and its reviewer together, against those worked out from its answers."""

import numpy as np
import pandas as pd
import pytest
from benchmarks.review import least_review
from scipy.special import expit

from sepnet import SepnetError
from sepnet_trainer import Config, train

COSTS = {"false_positive": 3, "false_negative": 1}


def posts(rows, seed):
    """`verdict` is a moderator's, who misses a fifth of the abuse and raises no false alarm."""
    rng = np.random.default_rng(seed)
    score, dialect = rng.normal(size=(2, rows))
    is_abuse = rng.random(rows) < expit(2 * score - 1)
    return pd.DataFrame({"score": score, "dialect": dialect}).assign(
        group=np.where(rng.random(rows) < expit(score + 2 * dialect), "a", "b"),
        abuse=np.where(is_abuse, "yes", "no"),
        verdict=np.where(is_abuse & (rng.random(rows) > 0.2), "yes", "no"),
    )


HELD_OUT = posts(5_000, 1)


@pytest.fixture
def fit(tmp_path):
    def fit(rows=None, test=HELD_OUT, quiet=True, **settings):
        settings = {"drop": [] if settings.get("reviewer") == "verdict" else "verdict"} | settings
        config = Config(target="abuse", score="score", epochs=2, independent_rows=True, **settings)
        rows = posts(6_000, 0) if rows is None else rows
        return train(rows, config, test=test, out=tmp_path / "model", quiet=quiet)

    return fit


@pytest.mark.slow
@pytest.mark.parametrize("reviewer", ["perfect", "0.1", "verdict"])
def test_rates_costs_and_gaps_are_those_of_model_and_reviewer_together(fit, reviewer):
    model = fit(reviewer=reviewer, cost=COSTS, fair="group")
    assert model.describe()["objectives"] == ["abuse", "deferral_rate", "parity_gap"]
    ray = (0.5, 0.3, 0.2)
    answers = model.predict_frame(HELD_OUT.drop(columns=["verdict", "abuse"]), ray=ray)
    deferred, said = answers["abuse.deferred"], answers["abuse.label"] == "yes"
    assert 0.05 < deferred.mean() < 0.95

    truth = HELD_OUT.abuse == "yes"
    reviews = {"perfect": truth, "0.1": 0.1 + 0.8 * truth, "verdict": HELD_OUT.verdict == "yes"}
    flagged = pd.Series(np.where(deferred, reviews[reviewer], said), dtype=float)
    expected = {
        "abuse.recall": flagged[truth].mean(),
        "abuse.false_positive_rate": flagged[~truth].mean(),
        "abuse.selection_rate": flagged.mean(),
        "abuse.precision": flagged[truth].sum() / flagged.sum(),
        "abuse.final_error": np.abs(flagged - truth).mean(),
        "abuse.final_cost": np.where(truth, 1 - flagged, 3 * flagged).mean(),
        "abuse.error": (said != truth)[~deferred].mean(),
        "deferral_rate": deferred.mean(),
        "parity_gap": np.ptp(flagged.groupby(HELD_OUT.group).mean()),
        "opportunity_gap": np.ptp(flagged[truth].groupby(HELD_OUT.group).mean()),
    }
    metrics = model.front(2, ray=ray)["chosen"]["metrics"]
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


@pytest.mark.slow
def test_bounds_on_recall_and_false_alarms_take_the_review_of_two_thresholds(fit):
    model = fit(
        reviewer="perfect", objective=["recall", "false_positive_rate"], drop=["verdict", "group"]
    )
    scores, truth = HELD_OUT.score.to_numpy(), HELD_OUT.abuse.to_numpy() == "yes"
    # A confidence takes a margin on both bounds, which is worth about 0.04 of review.
    for confidence, allowance in [(None, 0.015), (0.95, 0.08)]:
        excesses = []
        for recall, alarms in [(0.85, 0.1), (0.95, 0.05), (0.7, 0.02), (0.9, 0.1)]:
            bounds = {"min": {"abuse.recall": recall}, "max": {"abuse.false_positive_rate": alarms}}
            chosen = model.select(**bounds, minimize="deferral_rate", confidence=confidence)
            found = chosen["metrics"]
            reached = found["abuse.recall"], found["abuse.false_positive_rate"]
            assert found["deferral_rate"] < least_review(scores, truth, *reached) + 0.015
            excesses.append(found["deferral_rate"] - least_review(scores, truth, recall, alarms))
        assert np.mean(excesses) < allowance
    half = {"abuse.false_positive_rate": 0.1, "deferral_rate": 0.5}
    assert model.select(min={"abuse.recall": 0.85}, max=half)["metrics"]["abuse.recall"] >= 0.85


def test_rows_that_the_model_decides_better_are_kept_from_a_poor_reviewer(fit):
    """Even with review for free. This one is wrong in a fifth of the rows."""
    answers = fit(reviewer="0.2").predict_frame(HELD_OUT, ray=(1, 0))
    risks = np.stack(answers["abuse.probabilities"]).min(axis=1)
    assert (answers["abuse.deferred"] == (risks > 0.2)).mean() > 0.999


def test_training_asks_for_a_reviewer_where_deferral_meets_a_rate(fit, capfd):
    fit(defer=True, objective="recall", quiet=False)
    assert "Say who does, with --reviewer perfect" in " ".join(capfd.readouterr().out.split())


@pytest.mark.parametrize(
    ("reviewer", "message"),
    [("5%", "for 5%, write 0.05"), ("0.95", "from 0 to 0.5"), ("verdit", "verdict")],
)
def test_a_reviewer_that_cannot_be_read_is_refused(fit, reviewer, message):
    with pytest.raises(SepnetError, match=message):
        fit(reviewer=reviewer)


def test_a_reviewers_column_with_gaps_is_refused(fit):
    """Rows that nobody reviewed say nothing of what a reviewer would have decided there."""
    rows = posts(2_000, 0)
    with pytest.raises(SepnetError, match="train with --reviewer as a rate"):
        fit(rows.assign(verdict=rows.verdict.where(rows.score.abs() < 1)), reviewer="verdict")


@pytest.mark.slow
@pytest.mark.parametrize("fair_input", [False, True])
def test_a_gap_closes_by_degrees_even_where_review_is_free(fit, fair_input):
    model = fit(reviewer="perfect", fair="group", fair_input=fair_input)
    rays = np.linspace([1, 0, 0], [0, 0, 1], 11)
    gaps = np.array([model.front(2, ray=ray)["chosen"]["metrics"]["parity_gap"] for ray in rays])
    assert (gaps - np.minimum.accumulate(gaps)).max() < 0.04
    assert gaps[-1] < 0.04 < 0.1 < gaps[0]


@pytest.mark.parametrize("settings", [{"reviewer": "perfect"}, {"defer": True}])
@pytest.mark.slow
def test_a_recall_that_needs_no_review_is_met_with_little(fit, settings):
    model = fit(objective="recall", **settings)
    found = model.select(min={"abuse.recall": 0.8}, minimize="deferral_rate")["metrics"]
    assert found["deferral_rate"] < (0.01 if "reviewer" in settings else 0.08)
    assert found["abuse.false_positive_rate"] < 0.6
