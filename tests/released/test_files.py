"""What the first release wrote opens whole, and gives the answers that it gave."""

import csv
import io
import json

import numpy as np
import onnxruntime
import pytest
from tests.released.network import train_reader
from tests.released.stored import FILES, assert_includes, epochs_trained, stored

import sepnet

ANSWERS = stored("answers.json")
BUNDLES = ["table", "image", "module"]


def among_metrics_of(released, description):
    """Later releases report more metrics."""
    return description | {
        key: [name for name in description[key] if name in released["metrics"]]
        for key in ("metrics", "maximized")
    }


def upgraded(method, call):
    """The release's arguments, with the two defaults that have since changed spelt out."""
    arguments = call["arguments"]
    if method == "predict" and not arguments:
        return {"ray": [1] * len(call["answer"]["ray"])}
    return arguments | ({"confidence": None} if arguments.keys() & {"max", "min"} else {})


def by_policy(bundle):
    """The release's answer for the bundle's only policy, which is now its default."""
    (call,) = (each for each in ANSWERS[bundle]["predict"] if "policy" in each["arguments"])
    return call["answer"] | call["arguments"]


def records_for(bundle):
    if bundle == "image":
        return sorted(FILES.glob("tiles/*.png"))
    return stored(f"{bundle}-records.json")


@pytest.fixture(scope="module")
def models():
    return {bundle: sepnet.load(FILES / bundle) for bundle in BUNDLES}


@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_bundle_describes_itself_as_it_did(models, bundle):
    released = ANSWERS[bundle]["description"]
    assert_includes(among_metrics_of(released, models[bundle].describe()), released)


@pytest.mark.parametrize("bundle", BUNDLES)
@pytest.mark.parametrize("method", ["predict", "front", "select"])
def test_a_bundle_answers_as_it_did(models, bundle, method):
    records = [records_for(bundle)] if method == "predict" else []
    for call in ANSWERS[bundle][method]:
        answer = getattr(models[bundle], method)(*records, **upgraded(method, call))
        # At the edge of a bound, rounding may select the next ray.
        is_bounded = call["arguments"].keys() & {"max", "min", "policy"}
        assert_includes(answer, call["answer"], tolerance=2e-3 if is_bounded else 1e-4)


@pytest.mark.parametrize("rows", ["table-rows.csv", "table-rows-as-trained.csv", "image-rows.csv"])
def test_a_file_gets_the_released_predictions(run, http, rows):
    bundle = rows.partition("-")[0]
    released = ANSWERS[bundle]["predict"][0]["answer"]
    equal = ",".join("1" * len(released["ray"]))
    printed = run("predict", FILES / bundle, FILES / rows, "--ray", equal, "--json")[1]
    assert_includes(json.loads(printed), released)
    if bundle == "table":
        answer = http.post(f"/predict?ray={equal}", content=(FILES / rows).read_bytes())
        assert_includes(answer.json(), released)


@pytest.mark.parametrize("bundle", ["table", "module"])
def test_served_records_get_the_released_predictions(http, bundle):
    answer = http.post(f"/models/{bundle}/predict", json=records_for(bundle)).json()
    assert_includes(answer, by_policy(bundle), tolerance=2e-3)


def test_predictions_keep_their_csv_columns(run):
    printed = run("predict", FILES / "table", FILES / "table-rows.csv", "--keep", "group")[1]
    assert next(csv.reader(io.StringIO(printed))) == ANSWERS["table"]["csv_header"]


def test_labelled_rows_score_as_they_did(models):
    front = models["table"].front(3, data=FILES / "table-rows.csv")
    assert_includes(front, ANSWERS["table"]["fresh_front"])


@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_policy_is_added_and_the_answers_stay(run, files, bundle):
    released = ANSWERS[bundle]["predict"][0]["answer"]
    assert run("select", bundle, "--save", "knee")[0] == 0
    model = sepnet.load(bundle)
    assert {*model.describe()["policies"]} == {"knee", *ANSWERS[bundle]["description"]["policies"]}
    answer = model.predict(records_for(bundle), released["ray"])
    assert_includes(answer["predictions"], released["predictions"])


@pytest.mark.parametrize("rows", ["table-rows.csv", "table-rows-as-trained.csv"])
def test_a_bundle_that_is_written_in_the_newest_format_reads_cells_as_it_did(
    run, files, models, rows
):
    assert run("select", "table", "--save", "knee")[0] == 0
    assert json.loads((files / "table" / "manifest.json").read_bytes())["format_version"] == 4
    old, new = models["table"], sepnet.load("table")
    for call in (lambda m: m.predict(rows, policy="fair"), lambda m: m.front(3, data=rows)):
        assert call(new) == call(old) | {"version": new.version}


def test_freezing_again_gives_the_released_model(run, tmp_path):
    released = ANSWERS["frozen"]
    run("freeze", FILES / "table", "--ray", "0.5,0.2,0.3", "--out", tmp_path / "again.onnx")
    columns = {
        name: np.array(values, dtype=object if isinstance(values[0], str) else np.float64)
        for name, values in released["inputs"].items()
    }
    for path in (FILES / "table.onnx", tmp_path / "again.onnx"):
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        names = [each.name for each in session.get_outputs()]
        assert names[: len(released["outputs"])] == [*released["outputs"]]
        outputs = (array.tolist() for array in session.run(names, columns))
        assert_includes(dict(zip(names, outputs, strict=True)), released["outputs"])
        metadata = session.get_modelmeta().custom_metadata_map
        assert_includes({k: json.loads(v) for k, v in metadata.items()}, released["metadata"])


@pytest.mark.slow
def test_a_table_run_resumes_from_its_config(run, files):
    status, printed, error = run("train", "config.toml", "--resume", "--verbose")
    assert status == 0, error
    assert "Its base models are kept" in printed
    assert "Fitting the base models" not in printed
    assert not (files / ".configured.checkpoint").exists()
    model, released = sepnet.load("configured"), ANSWERS["configured"]
    description = among_metrics_of(released["description"], model.describe())
    kept = {key: value for key, value in released["description"].items() if key != "best_epoch"}
    assert_includes(description, kept | {"history": [{}] * 4}, tolerance=0.005)


@pytest.mark.slow
def test_a_module_run_resumes(files, capfd):
    # Other starting weights, so that only the checkpoint's can lead to the released result.
    model = train_reader("reader", weights_seed=1, resume=True)
    assert epochs_trained(capfd.readouterr().out) == [5, 6]
    assert not (files / ".reader.checkpoint").exists()
    released = ANSWERS["module"]["predict"][0]["answer"]["predictions"]
    assert_includes(model.predict(records_for("module"))["predictions"], released, tolerance=0.02)


def test_a_benchmark_run_is_not_repeated(run, files):
    """There is no data to repeat it on."""
    (files / "data" / "compas").mkdir(parents=True)
    (files / "data" / "compas" / "compas-scores-two-years.csv").touch()
    trial = ["compas", "--method", "sepnet", "--seeds", 1, "--epochs", 2]
    printed = run("benchmark", *trial, "--data-dir", "data", "--out", "benchmark", "--json")[1]
    assert_includes(json.loads(printed), ANSWERS["benchmark"])
    assert (files / "benchmark" / "report.md").exists()
