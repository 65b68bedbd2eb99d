import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from sklearn import metrics as sk
from tests.bundles import write_bundle
from tests.samples import EXAMPLE, records_of

import sepnet
from sepnet._bundle import GRAPH, read_bundle
from sepnet._onnx import network


def positive_probability(answer, target="income", label=">50K"):
    return np.array([each[target]["probabilities"][label] for each in answer["predictions"]])


def test_the_front_equals_scores_recomputed_from_predictions(mixed, mixed_test_rows):
    rows, front = mixed_test_rows, mixed.front(7)
    assert (front["source"], front["rows"]) == ("computed", len(rows))
    truth, weighted = rows.approved == "yes", {"sample_weight": rows.weight}
    grouped = {"sensitive_features": rows.group, **weighted}
    for point in front["points"]:
        answer = mixed.predict(records_of(rows), point["ray"])
        approved, band, amount = (
            pd.DataFrame(each[target] for each in answer["predictions"])
            for target in ("approved", "band", "amount")
        )
        labels, probability = (
            approved.label == "yes",
            positive_probability(answer, "approved", "yes"),
        )
        assert (labels == (probability >= 0.3)).all()
        assert point["values"] == pytest.approx(
            [
                sk.log_loss(truth, probability, **weighted),
                sk.log_loss(rows.band, pd.DataFrame(list(band.probabilities)), **weighted),
                sk.root_mean_squared_error(rows.amount, amount.value, **weighted),
                fair.demographic_parity_difference(truth, labels, **grouped),
                fair.true_positive_rate_difference(truth, labels, **grouped),
                fair.equalized_odds_difference(truth, labels, **grouped),
            ],
            rel=1e-5,
        )


def test_records_a_frame_and_a_file_give_one_answer(adult, adult_rows, tmp_path):
    adult_rows.to_csv(tmp_path / "rows.csv", index=False)
    expected = adult.predict(records_of(adult_rows), "3,7")
    assert adult.predict(adult_rows, (0.3, 0.7)) == expected
    assert adult.predict(tmp_path / "rows.csv", {"income": 3, "parity_gap": 7}) == expected


def test_rows_past_the_batch_size_are_answered_whole_in_order_each_at_its_own_ray(
    adult, adult_rows
):
    records = records_of(adult_rows)
    rays = [(row % 5, 1) for row in range(len(records))]
    together = positive_probability(adult.predict(records, rays=rays))
    for row in (0, 1, 1_023, 1_024, 1_999):
        alone = positive_probability(adult.predict(records[row], rays[row]))
        assert together[row] == pytest.approx(alone[0], abs=1e-6)


def test_phi_changes_the_front_and_is_refused_outside_its_range(adult):
    low, high = adult.describe()["phi_range"]["lambda"]
    assert adult.front(3, lambda_=low)["points"] != adult.front(3, lambda_=high)["points"]
    with pytest.raises(sepnet.SepnetError, match=f"lambda is 999, .* {low} to {high}"):
        adult.front(lambda_=999)


def test_changing_an_answer_does_not_change_the_next(adult):
    first = adult.front(3)
    expected = repr(first)
    first["points"][0]["metrics"].clear()
    first["reference"].clear()
    assert repr(adult.front(3)) == expected


def test_without_held_out_rows_the_stored_front_is_given_and_named(tmp_path, adult):
    example = read_bundle(EXAMPLE)
    write_bundle(tmp_path / "bare", example.manifest, {GRAPH: example.files[GRAPH]})
    front = sepnet.load(tmp_path / "bare").front(7)
    assert (front["source"], front["warnings"][0]["code"]) == ("stored", "stored_front")
    assert front["hypervolume"] == pytest.approx(adult.front()["hypervolume"], rel=1e-3)


def test_an_output_that_is_nan_is_an_error(bundle, record, monkeypatch):
    model = sepnet.load(bundle)
    monkeypatch.setattr(model._predictor.network, "run", lambda *_: [np.array([[0.0], [np.nan]])])
    with pytest.raises(sepnet.SepnetError, match="'income' is not finite in row 1"):
        model.predict([record, record])


def test_two_onnx_runtimes_are_detected(monkeypatch):
    monkeypatch.setattr(network, "_installed", lambda _: True)
    with pytest.raises(sepnet.SepnetError, match="pip uninstall onnxruntime onnxruntime-gpu"):
        network._onnxruntime.__wrapped__()


def test_the_example_trades_error_for_parity_on_the_published_test_rows(adult, shared_data):
    rows = pd.read_csv(shared_data / "adult" / "test.csv")
    records, errors, gaps = records_of(rows), [], []
    for weight in np.linspace(0, 1, 6):
        predictions = adult.predict(records, (1 - weight, weight))["predictions"]
        labels = pd.Series(each["income"]["label"] for each in predictions)
        errors.append((labels != rows.income).mean())
        gaps.append(np.ptp((labels == ">50K").groupby(rows.sex).mean()))
    assert errors[0] <= 0.15
    assert errors[-1] <= 0.19
    assert gaps[-1] <= 0.02
    assert (np.diff(gaps) < -0.01).all()
