"""The MLflow flavour, in a real store."""

import json
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx2
import pandas as pd
import polars as pl
import pytest
import yaml
from tests.processes import HTTP, eventually, free_port
from tests.released.stored import SECOND
from tests.samples import ROOT, records_of

import sepnet

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning:mlflow"),
]


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.chdir(tmp_path)
    import mlflow

    return mlflow


def test_a_logged_model_gives_the_local_predictions(mlflow, adult, adult_rows, tmp_path):
    model = adult.with_policy("fair", max={"parity_gap": 0.05})
    with mlflow.start_run():
        options = {"input_example": adult_rows[:2], "registered_model_name": "lender"}
        sepnet.mlflow.log_model(model, "lender", policy="fair", **options)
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


def test_pyfunc_takes_the_only_policy_and_among_several_needs_one(mlflow):
    sepnet.mlflow.save_model(SECOND / "scored", "only")
    only = mlflow.pyfunc.load_model("only")
    assert only.metadata.flavors["sepnet"]["default"] == {"policy": "sure"}
    rows = pd.DataFrame({"score": [step / 10 for step in range(-20, 20)]})
    scored = sepnet.load(SECOND / "scored")
    assert only.predict(rows).equals(scored.predict_frame(rows, policy="sure"))
    assert not only.predict(rows).equals(scored.predict_frame(rows, (1, 1)))

    sepnet.mlflow.save_model(SECOND / "router", "several")
    several, rows = mlflow.pyfunc.load_model("several"), pd.DataFrame({"prompt": ["my parcel"]})
    with pytest.raises(sepnet.SepnetError, match="none is the default"):
        several.predict(rows)
    assert len(several.predict(rows, {"policy": "sure"})) == 1


@pytest.mark.parametrize("form", ["pandas", "polars", "records", "record", "with params"])
def test_an_input_example_is_a_request_that_works(mlflow, adult, adult_rows, form):
    rows = adult_rows[:1]
    example = {
        "pandas": rows,
        "polars": pl.DataFrame(records_of(rows)),
        "records": records_of(rows),
        "record": records_of(rows)[0],
        "with params": (rows, {"ray": "0,1"}),
    }[form]
    sepnet.mlflow.save_model(adult, "model", input_example=example)
    request = json.loads(Path("model", "serving_input_example.json").read_text())
    sent = pd.DataFrame(**request["dataframe_split"])
    answer = mlflow.pyfunc.load_model("model").predict(sent, request.get("params"))
    expected = adult.predict_frame(rows, (0, 1) if form == "with params" else None)
    pd.testing.assert_frame_equal(answer, expected)


def test_an_example_that_the_model_cannot_read_leaves_no_folder(mlflow, adult, adult_rows):
    with pytest.raises(sepnet.SepnetError, match="no column 'age'"):
        sepnet.mlflow.save_model(adult, "model", input_example=adult_rows.drop(columns="age"))
    assert not Path("model").exists()


@pytest.mark.parametrize("given", [None, ["numpy", "sepnet"], ["SepNet[mlflow]==0.1.0"]])
def test_the_name_sepnet_is_answered_by_a_wheel_of_this_code(mlflow, adult, given):
    sepnet.mlflow.save_model(adult, "model", pip_requirements=given)
    requirements = Path("model", "requirements.txt").read_text().splitlines()
    assert requirements[1:] == (given or [])
    assert {"pip": requirements} in yaml.safe_load(Path("model", "conda.yaml").read_text())[
        "dependencies"
    ]
    with zipfile.ZipFile(Path("model", requirements[0].removesuffix("[mlflow]"))) as wheel:
        assert wheel.read("sepnet/mlflow.py") == (ROOT / "core/sepnet/mlflow.py").read_bytes()


def test_requirements_that_say_where_sepnet_is_stay_as_they_are(mlflow, adult):
    given = "sepnet[mlflow] @ file:///wheels/sepnet-0.1.0-py3-none-any.whl"
    sepnet.mlflow.save_model(adult, "model", pip_requirements=[given])
    assert Path("model", "requirements.txt").read_text() == given + "\n"


@pytest.mark.skipif(sys.platform == "win32", reason="it stops the server by its process group")
def test_mlflow_serves_it_in_a_new_environment(mlflow, adult, adult_rows, tmp_path):
    """With uv, which is the quickest. MLflow gives `virtualenv` the same files."""
    sepnet.mlflow.save_model(adult, "model", ray=(0.3, 0.7), input_example=adult_rows[:3])
    pip = [sys.executable, "-m", "pip", "install", "--quiet"]
    subprocess.run([*pip, "--target", "tools", "uv"], check=True)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    folders = [
        str(tmp_path / "tools" / "bin"),
        str(Path(sys.executable).parent),
        os.environ["PATH"],
    ]
    variables |= {
        "PATH": os.pathsep.join(folders),
        "MLFLOW_ENV_ROOT": str(tmp_path / "environments"),
        "UV_NATIVE_TLS": "1",  # the certificates that the system trusts
    }
    port = free_port()
    serve = [sys.executable, "-m", "mlflow", "models", "serve", "--model-uri", "model"]
    flags = ["--env-manager", "uv", "--host", "127.0.0.1", "--port", str(port)]

    def listens():
        assert server.poll() is None, "MLflow exited"
        try:
            return HTTP.get(f"http://127.0.0.1:{port}/ping").is_success
        except httpx2.TransportError:
            return False

    with subprocess.Popen([*serve, *flags], env=variables, start_new_session=True) as server:
        try:
            eventually(listens, seconds=600)
            request = json.loads(Path("model", "serving_input_example.json").read_text())
            answer = HTTP.post(f"http://127.0.0.1:{port}/invocations", json=request).json()
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGTERM)
    expected = adult.predict_frame(adult_rows[:3], (0.3, 0.7))["income.probabilities"]
    for served, own in zip(answer["predictions"], expected, strict=True):
        assert served["income.probabilities"] == pytest.approx(own, abs=1e-5)
    (origin,) = tmp_path.glob("environments/*/lib/*/site-packages/sepnet-*/direct_url.json")
    assert "/wheels/" in json.loads(origin.read_text())["url"]
