"""The estimators, as scikit-learn and fairlearn use them."""

import json
import pickle

import numpy as np
import pytest
from fairlearn.metrics import MetricFrame, selection_rate
from fastapi.testclient import TestClient
from sklearn import config_context
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks
from tests.samples import applicants, records_of

import sepnet
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config, ParetoClassifier, ParetoRegressor

INPUTS = ["score", "years", "owner", "district"]
TRAINING, TEST = applicants(2_000), applicants(3_000, seed=1)
EXPECTED_FAILURES = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "Rows are split at random, so a row of weight 2 is not split as two copies of it are.",
)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sepnet.SepnetWarning")
@parametrize_with_checks(
    [ParetoClassifier(epochs=1), ParetoRegressor(epochs=1)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_sparse_matrix_is_fitted_as_the_same_dense_one():
    sparse = OneHotEncoder().fit_transform(TRAINING[["owner", "district"]][:300])
    dense, y = sparse.toarray(), TRAINING.approved[:300]
    expected = ParetoClassifier(epochs=1).fit(dense, y).predict_proba(dense)
    assert (ParetoClassifier(epochs=1).fit(sparse, y).predict_proba(sparse) == expected).all()
    with pytest.raises(sepnet.SepnetError, match="2,000 columns"):
        ParetoClassifier().fit(OneHotEncoder().fit_transform(TEST[["score"]]), TEST.approved)


def test_fairlearn_reads_the_output_and_the_saved_bundle_gives_the_same(tmp_path):
    fair = ParetoClassifier(max={"parity_gap": 0.2}, epochs=6)
    fair.fit(TRAINING[INPUTS], TRAINING.approved, sensitive_features=TRAINING.group)
    by_group = {"y_true": TEST.approved, "sensitive_features": TEST.group}

    def gap(labels):
        rates = MetricFrame(
            metrics=lambda y, p: selection_rate(y, p, pos_label="yes"), y_pred=labels, **by_group
        )
        return rates.difference()

    assert fair.confidence == 0.95
    labels = fair.predict(TEST[INPUTS])
    assert gap(labels) < 0.2 < 0.35 < gap(fair.predict(TEST[INPUTS], ray=(1, 0)))
    assert (fair.classes_[fair.predict_proba(TEST[INPUTS]).argmax(axis=1)] == labels).all()
    fair.save(tmp_path / "m")
    saved = sepnet.load(tmp_path / "m").predict_frame(TEST)
    assert saved["approved.label"].tolist() == labels.tolist()
    assert fair.predict_frame(TEST[INPUTS][5:9])["approved.label"].equals(
        saved["approved.label"][5:9]
    )
    assert json.loads((tmp_path / "m" / "manifest.json").read_text())["format_version"] == 4
    served = TestClient(create_app(Settings(path=tmp_path / "m")))
    for query in ("", "?policy=bounds"):
        answer = served.post(f"/predict{query}", json=records_of(TEST[:200])).json()
        assert answer["policy"] == "bounds"
        assert [each["approved"]["label"] for each in answer["predictions"]] == labels[
            :200
        ].tolist()
    assert (pickle.loads(pickle.dumps(fair)).predict(TEST[INPUTS]) == labels).all()


@pytest.mark.slow
def test_cross_validation_of_a_pipeline_on_arrays_is_near_a_peers():
    numbers = TRAINING[["score", "years"]].to_numpy()
    approved = (TRAINING.approved == "yes").to_numpy(int)
    ours = make_pipeline(SimpleImputer(), ParetoClassifier(ray=(1, 0), epochs=3))
    groups = {"paretoclassifier__sensitive_features": TRAINING[["group", "owner"]].to_numpy()}
    scores = cross_val_score(ours, numbers, approved, cv=2, params=groups, error_score="raise")
    theirs = cross_val_score(
        make_pipeline(SimpleImputer(), LogisticRegression()), numbers, approved, cv=2
    )
    assert scores.mean() > theirs.mean() - 0.03


@pytest.mark.slow
def test_a_fitted_estimator_is_kept_as_the_score_through_a_clone():
    columns = ["score", "weight"]
    own = LogisticRegression().fit(TEST[columns], TEST.approved == "yes")
    wrapped = clone(ParetoClassifier(own, epochs=4, config=Config(objective="selection_rate")))
    assert wrapped.estimator is own
    wrapped.fit(TRAINING[columns], TRAINING.approved == "yes")
    chosen, scores = wrapped.predict(TEST[columns]), own.decision_function(TEST[columns])
    assert scores[chosen].min() > scores[~chosen].max()
    assert chosen.mean() < wrapped.predict(TEST[columns], ray=(1, 0)).mean()
    with pytest.raises(ValueError, match="must be fitted already"):
        ParetoClassifier(LogisticRegression()).fit(TRAINING[columns], TRAINING.approved)


@pytest.mark.slow
def test_a_regressors_ray_runs_from_underestimates_through_the_mean_to_overestimates():
    known = [each.dropna() for each in (TRAINING, TEST)]
    (inputs, amounts), (new, truth) = ((each[["score", "years"]], each.amount) for each in known)
    regressor = ParetoRegressor().fit(inputs, amounts)
    assert (
        regressor.score(new, truth)
        > LinearRegression().fit(inputs, amounts).score(new, truth) - 0.02
    )
    low, middle, high = (
        np.mean(regressor.predict(new, ray) > truth) for ray in ((9, 1), None, (1, 9))
    )
    # The expectiles 0.1 and 0.9 of a normal variable are its quantiles 0.19 and 0.81.
    assert (low, middle, high) == pytest.approx((0.19, 0.5, 0.81), abs=0.06)


@pytest.mark.slow
def test_a_regressor_closes_a_gap_on_top_of_a_fitted_one():
    numbers = [
        each.assign(north=each.district == "North")[["score", "north"]] for each in (TRAINING, TEST)
    ]
    own = LinearRegression().fit(numbers[0], TRAINING.amount)
    regressor = ParetoRegressor(own, epochs=6)
    regressor.fit(numbers[0], TRAINING.amount, sensitive_features=TRAINING.group)
    gaps = [
        TEST.assign(p=regressor.predict(numbers[1], ray))
        .groupby("group")
        .p.mean()
        .diff()
        .abs()
        .max()
        for ray in ((1, 0), (0, 1))
    ]
    assert gaps[1] < gaps[0] / 4


def test_a_clone_keeps_its_requests_and_slips_are_refused_before_training():
    with config_context(enable_metadata_routing=True):
        asking = ParetoClassifier().set_fit_request(sensitive_features=True)
        assert clone(asking).get_metadata_routing().fit.requests["sensitive_features"] is True
    for settings, words in (
        ({"fairness": "odds"}, "needs `sens"),
        ({"ray": (0, 1), "max": {"a": 1}}, "not both"),
    ):
        with pytest.raises(ValueError, match=words):
            ParetoClassifier(**settings).fit(TRAINING[INPUTS], TRAINING.approved)


DAYS = np.arange(40) % 3 * np.timedelta64(1, "D")
NUMBERS = np.arange(40.0)[:, None]


@pytest.mark.parametrize(
    ("estimator", "arguments", "words"),
    [
        (ParetoRegressor, (NUMBERS, DAYS), "y holds durations"),
        (
            ParetoRegressor,
            (NUMBERS, np.datetime64("2024-01-01") + DAYS),
            "y holds durations or dates",
        ),
        (ParetoRegressor, (DAYS[:, None], NUMBERS[:, 0]), "X holds durations"),
        (ParetoRegressor, (NUMBERS, NUMBERS[:, 0], DAYS), "sample_weight holds durations"),
        (
            ParetoClassifier,
            (NUMBERS, np.append(DAYS[1:], np.timedelta64("NaT", "D"))),
            "y holds NaT",
        ),
    ],
)
def test_times_are_not_taken_for_their_ticks(estimator, arguments, words):
    with pytest.raises(sepnet.SepnetError, match=words):
        estimator().fit(*arguments)
