"""The MLflow flavour, in a real store."""

import pandas as pd
import pytest

import sepnet

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning:mlflow"),
]


def test_a_logged_model_gives_the_local_predictions(adult, adult_rows, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.chdir(tmp_path)
    import mlflow

    model = adult.with_policy("fair", max={"parity_gap": 0.05})
    with mlflow.start_run():
        sepnet.mlflow.log_model(model, "lender", policy="fair", registered_model_name="lender")
    loaded = mlflow.pyfunc.load_model("models:/lender/1")
    rows = adult_rows.assign(hours_per_week=adult_rows.hours_per_week.where(adult_rows.age > 20))
    for params, asked in ((None, {"policy": "fair"}), ({"ray": "0.3,0.7"}, {"ray": (0.3, 0.7)})):
        pd.testing.assert_frame_equal(
            loaded.predict(rows, params), model.predict_frame(rows, **asked)
        )
    signature = loaded.metadata.signature
    assert signature.inputs.input_names() == [*model.describe()["example"]["inputs"][0]]
    assert signature.outputs.input_names() == ["income.label", "income.probabilities"]
    with pytest.raises(sepnet.SepnetError, match="no policy"):
        loaded.predict(rows, {"policy": "other"})
    whole = sepnet.mlflow.load_model("models:/lender/1")
    assert whole.describe() == model.describe()
    with pytest.raises(sepnet.SepnetError, match="not empty"):
        sepnet.mlflow.save_model(model, tmp_path)
