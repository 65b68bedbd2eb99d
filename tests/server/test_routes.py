import csv
import io
import shutil

import moocore
import pytest
from fastapi.testclient import TestClient
from tests.samples import KEY

import sepnet
from sepnet_server._app import create_app
from sepnet_server._settings import Settings


@pytest.mark.parametrize(
    ("query", "accept", "media_type", "start"),
    [
        ("", "*/*", "image/png", b"\x89PNG"),
        ("", "application/json, text/plain, */*", "application/json", b"{"),
        ("?format=svg", "application/json", "image/svg+xml", b"<?xml"),
        ("?format=csv", "*/*", "text/csv", b"ray.income,ray.parity_gap,income.error,parity_gap,"),
    ],
)
def test_front_formats(client, query, accept, media_type, start):
    response = client.get(f"/front{query}", headers={"accept": accept})
    assert response.headers["content-type"].startswith(media_type)
    assert response.headers["vary"] == "Accept"
    assert response.content.startswith(start)


def test_the_front_is_computed_for_the_rays_and_reference_asked_for(client, adult):
    front = client.get("/front?rays=7&reference=1,0.5&format=json").json()
    assert front == adult.front(7, reference=(1, 0.5))
    values = [point["values"] for point in front.pop("points")]
    assert len(values) == 7
    assert front["hypervolume"] == pytest.approx(moocore.hypervolume(values, ref=[1, 0.5]))
    assert client.get("/hypervolume?rays=7&reference=1,0.5").json() == front
    table = csv.DictReader(io.StringIO(client.get("/front?rays=7&format=csv").text))
    assert [float(row["parity_gap"]) for row in table] == [gap for _, gap in values]


@pytest.mark.parametrize(
    "query",
    [
        "rays=1",
        "rays=1001",
        "rays=x",
        "reference=1",
        "reference=nan,1",
        "reference=1e308,1e308",
        "format=pdf",
    ],
)
def test_a_bad_front_parameter_is_named(client, query):
    response = client.get(f"/front?{query}")
    assert response.status_code == 422
    assert query.split("=")[0] in response.json()["error"]


@pytest.mark.parametrize(
    ("path", "status", "code"),
    [
        ("/models/adlt/front", 404, "unknown_model"),
        ("/nowhere", 404, "not_found"),
        ("/predict", 405, "method_not_allowed"),
        ("/front?version=old", 409, "version_conflict"),
        ("/models/adult?version=old", 409, "version_conflict"),
    ],
)
def test_every_error_has_one_shape(client, path, status, code):
    response = client.get(path)
    assert (response.status_code, response.json()["code"]) == (status, code)


@pytest.mark.parametrize("has_default", [True, False])
def test_every_example_in_the_docs_runs(bundle, has_default):
    """As Swagger sends it. Without a default, nor is there a default policy."""
    if not has_default:
        two = (
            sepnet.load(bundle)
            .with_policy("a", minimize="income")
            .with_policy("b", minimize="parity_gap")
        )
        two.save(bundle)
        shutil.copytree(bundle, bundle.with_name("other"))
    settings = Settings(path=bundle if has_default else bundle.parent, api_keys=KEY)
    client = TestClient(create_app(settings), headers={"authorization": f"Bearer {KEY}"})
    assert "://" not in client.get("/docs").text
    paths = client.get("/openapi.json").json()["paths"]
    assert ("/predict" in paths) == has_default
    for path, operations in paths.items():
        for method, operation in operations.items():
            given = [each for each in operation.get("parameters", ()) if "example" in each]
            in_path, query = (
                {p["name"]: p["example"] for p in given if p["in"] == at}
                for at in ("path", "query")
            )
            content = operation.get("requestBody", {}).get("content", {})
            shown = next(iter(content.values()), {})
            if shown.get("schema", {}).get("format") == "binary":  # the reader chooses a file
                continue
            answer = client.request(
                method, path.format(**in_path), params=query, json=shown.get("example")
            )
            assert answer.status_code == 200, (method, path, answer.text)


def test_a_broken_bundle_does_not_stop_the_others(bundle, record):
    for name in ("second", "broken", ".partial"):
        shutil.copytree(bundle, bundle.with_name(name))
    (bundle.with_name("broken") / "model.onnx").write_bytes(b"cut")
    client = TestClient(create_app(Settings(path=bundle.parent)))
    listing = client.get("/models").json()
    assert [model["model"] for model in listing["models"]] == ["adult", "second"]
    assert "checksum" in listing["broken"]["broken"]
    assert client.get("/health/ready").status_code == client.get("/health/live").status_code == 200
    assert client.post("/models/second/predict", json=record).json()["model"] == "second"
    assert client.post("/models/broken/predict", json=record).status_code == 503
    assert client.post("/predict", json=record).json()["code"] == "no_default_model"

    chosen = TestClient(create_app(Settings(path=bundle.parent, default_model="second")))
    assert chosen.post("/predict", json=record).json()["model"] == "second"


def test_an_empty_folder_is_an_error_and_not_the_example(tmp_path):
    with pytest.raises(sepnet.SepnetError, match=r"holds no manifest\.json"):
        create_app(Settings(path=tmp_path))


def test_the_port_ignores_the_variable_that_kubernetes_sets(monkeypatch):
    monkeypatch.setenv("SEPNET_PORT", "tcp://10.0.0.1:80")
    monkeypatch.setenv("SEPNET_HTTP_PORT", "9000")
    assert Settings().http_port == 9000
