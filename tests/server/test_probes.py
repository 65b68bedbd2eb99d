"""What monitors, browsers and Triton's clients ask before any prediction."""

import mimetypes
import signal
import sys
from contextlib import closing
from http.client import HTTPConnection

import onnxruntime
import pytest
from fastapi.testclient import TestClient
from tests.processes import eventually, serving
from tests.samples import EXAMPLE, ROOT

from sepnet_server._app import create_app
from sepnet_server._settings import Settings

PROBES = ["/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready"]
TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}


def test_head_is_answered_as_get_is_and_v2_says_not_ready_with_a_4xx(adult):
    models = ["/v2/models/adult/ready", f"/v2/models/adult/versions/{adult.version}/ready"]
    with (
        serving([sys.executable, "-m", "sepnet", "serve", "--drain-seconds", 60]) as server,
        closing(HTTPConnection("127.0.0.1", server.port, timeout=30)) as connection,
    ):

        def ask(method, path):
            connection.request(method, path)  # a stray body would spoil the next answer
            response = connection.getresponse()
            response.read()
            return response.status, response.headers["content-type"]

        try:
            for path in [*PROBES, *models, "/metrics", "/"]:
                assert ask("HEAD", path) == (200, ask("GET", path)[1]), path
            server.process.send_signal(signal.SIGTERM)
            eventually(lambda: server.status("/health/ready") == 503)
            assert server.status("/v2/health/ready") == 400
        finally:
            server.process.kill()


def test_head_needs_a_key_where_get_does():
    client = TestClient(create_app(Settings(path=EXAMPLE, api_keys="one")))
    assert {client.head(path).status_code for path in PROBES} == {200}
    assert client.head("/metrics").status_code == 401


def test_the_docs_list_each_operation_once(client):
    paths = client.get("/openapi.json").json()["paths"].values()
    assert {method for each in paths for method in each} == {"get", "post"}
    names = [operation["operationId"] for each in paths for operation in each.values()]
    assert len(names) == len(set(names))


@pytest.mark.parametrize("model", ["broken", "broken/versions/1"])
def test_a_broken_model_is_not_ready(bundle, model):
    bundle.with_name("broken").mkdir()
    (bundle.with_name("broken") / "model.onnx").touch()
    client = TestClient(create_app(Settings(path=bundle.parent)))
    answer = client.get(f"/v2/models/{model}/ready")
    assert (answer.status_code, answer.json()["code"]) == (400, "broken_bundle")
    assert client.post(f"/v2/models/{model}/infer").status_code == 503


def test_the_config_of_a_model_agrees_with_its_metadata(client, adult):
    assert "model_configuration" in client.get("/v2").json()["extensions"]
    metadata = client.get("/v2/models/adult").json()
    config = client.get("/v2/models/adult/config").json()
    assert config == client.get(f"/v2/models/adult/versions/{adult.version}/config").json()
    assert (config["name"], config["max_batch_size"]) == ("adult", 0)
    types = {"BYTES": "TYPE_STRING", "FP64": "TYPE_FP64"}
    for side in ("input", "output"):
        assert config[side] == [
            {"name": each["name"], "data_type": types[each["datatype"]], "dims": each["shape"]}
            for each in metadata[f"{side}s"]
        ]


def test_the_types_of_the_pages_files_do_not_depend_on_the_system(monkeypatch):
    mimetypes.init()
    for suffix in TYPES:
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")  # as Windows' registry can
    client = TestClient(create_app(Settings(path=EXAMPLE)))
    own = [f"/page/{file.name}" for file in (ROOT / "server" / "sepnet_server" / "page").iterdir()]
    for path in [*own, "/page/plotly/plotly.min.js", "/static-offline-docs/swagger-ui.css"]:
        found = client.head(path).headers["content-type"]
        assert found == TYPES[path[path.rindex(".") :]] + "; charset=utf-8", path


def test_a_fault_that_sticks_fails_the_probes_and_blames_no_caller(record, monkeypatch):
    client, run = TestClient(create_app(Settings(path=EXAMPLE))), onnxruntime.InferenceSession.run

    def failing(is_for_all):
        def stand_in(session, outputs, feeds):
            if is_for_all or feeds["features"][0, 0] > 50:
                raise RuntimeError("CUDA failure 700: an illegal memory access was encountered")
            return run(session, outputs, feeds)

        monkeypatch.setattr(onnxruntime.InferenceSession, "run", stand_in)
        answer = client.post("/predict", json=record | {"age": 9_999})
        return [each.status_code for each in (answer, *map(client.get, PROBES))]

    assert failing(is_for_all=False) == [422, 200, 200, 200, 200]
    assert failing(is_for_all=True) == [503, 503, 503, 400, 400]
    monkeypatch.undo()
    assert client.get("/health/live").status_code == 200
