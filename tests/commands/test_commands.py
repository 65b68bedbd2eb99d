import json
import subprocess
import sys

import pandas as pd
import pytest
from tests.processes import HTTP, check_readme_request, serving
from tests.samples import EXAMPLE

from sepnet._inputs import Encoder

# An import of a module that is None in sys.modules fails as if it were not installed.
WITHOUT_TORCH = [
    sys.executable,
    "-c",
    "import sys; sys.modules['torch'] = None; from sepnet._cli.main import main; main()",
]


@pytest.fixture
def rows_file(tmp_path, adult_rows):
    adult_rows.to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


def test_predict_streams_the_document_of_the_route(run, client, rows_file, monkeypatch):
    expected = client.post("/predict?ray=3,7", content=rows_file.read_bytes()).json()
    monkeypatch.setattr(Encoder, "rows_at_once", 1_024)
    status, out, errors = run("predict", EXAMPLE, rows_file, "--ray", "3,7", "--json")
    assert (status, json.loads(out)) == (0, expected)
    assert "Column 'workclass' has no value." in errors


def test_predict_writes_a_table_with_the_columns_to_keep(run, adult, adult_rows, rows_file):
    out = rows_file.with_name("out.csv")
    assert run("predict", EXAMPLE, rows_file, "--keep", "sex", "--out", out)[0] == 0
    table, expected = pd.read_csv(out), adult.predict(adult_rows)["predictions"]
    assert list(table) == ["sex", "income", "income.probability.<=50K", "income.probability.>50K"]
    assert table.sex.equals(adult_rows.sex)
    assert table.income.tolist() == [each["income"]["label"] for each in expected]


def test_a_failed_predict_leaves_the_old_output_and_never_overwrites_its_input(run, rows_file):
    out, rows = rows_file.with_name("out.csv"), rows_file.read_text()
    out.write_text("old")
    assert run("predict", EXAMPLE, rows_file, "--ray", "0,0", "--out", out)[0] == 1
    assert run("predict", EXAMPLE, rows_file, "--out", rows_file)[0] == 1
    assert (out.read_text(), rows_file.read_text()) == ("old", rows)


def test_front_prints_the_document_of_the_route_and_writes_a_plot(run, client, tmp_path):
    _, out, _ = run("front", EXAMPLE, "--rays", 5, "--json", "--out", tmp_path / "front.svg")
    assert json.loads(out) == client.get("/front?rays=5&format=json").json()
    assert (tmp_path / "front.svg").read_bytes() == client.get("/front?rays=5&format=svg").content


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["front", "nowhere"], "nowhere is not a folder"),
        (["front", EXAMPLE, "--rays", "many"], "many"),
        (["front", EXAMPLE, "--out", "front.pdf"], "png, svg, json, csv"),
        (["predict", EXAMPLE, "nowhere.csv"], "nowhere.csv"),
        (["serve", "nowhere"], "nowhere is not a folder"),
        (["serve", "--workers", "0"], "workers is 0"),
        (["serve", "--default-model", "adlt"], "Did you mean 'adult'"),
        (["train", "rows.csv", "--target", "y"], "--out"),
        (["train", "rows.csv", "--out", "m", "--epochs", "0"], "epochs"),
        (
            ["select", EXAMPLE, "--max", "parity_gap:-1"],
            "The nearest that can be shown is parity_gap",
        ),
        (["select", EXAMPLE, "--forget", "fair"], "no policy 'fair'"),
        (["freeze", EXAMPLE, "--out", "m.onnx"], "--ray"),
        (["freeze", EXAMPLE, "--ray", "1,1", "--out", EXAMPLE / "model.onnx"], "is the input"),
        (["frnt"], "frnt"),
    ],
)
def test_an_error_is_a_line_or_two(run, arguments, cause):
    status, out, errors = run(*arguments)
    assert status != 0
    assert out == ""
    assert cause in errors
    assert len(errors.splitlines()) <= 2


def test_without_torch_help_works_and_train_names_the_extra():
    for command in ([], ["train"]):
        shown = subprocess.run([*WITHOUT_TORCH, *command, "--help"], capture_output=True, text=True)
        assert (shown.returncode, "SEPNet" in shown.stdout) == (0, True)
    refused = subprocess.run([*WITHOUT_TORCH, "train", "rows.csv"], capture_output=True, text=True)
    assert (refused.returncode, "extra `train`" in refused.stderr) == (1, True)


def test_a_real_server_without_torch_gives_the_readmes_answer(tmp_path):
    with serving([*WITHOUT_TORCH, "serve"], cwd=tmp_path) as server:
        check_readme_request(server.address)
        front = HTTP.get(f"{server.address}/front")
        assert front.content.startswith(b"\x89PNG")
        assert server.status("/model?ray=1,1") == 200
