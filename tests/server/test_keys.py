"""What each kind of key may do, by every route and body."""

import hashlib
import json
import shutil
import stat
import sys

import pytest
from fastapi.testclient import TestClient
from tests.processes import HTTP, eventually, serving
from tests.samples import EXAMPLE
from tests.sockets import total

import sepnet
from sepnet_server._app import create_app
from sepnet_server._keys import add_key
from sepnet_server._settings import Settings

RECORD = sepnet.load(EXAMPLE).describe()["example"]["inputs"][0]
RIGHTS = {
    "acme": (("loose",), (), False),
    "both": (("loose", "strict"), (), False),
    "analyst": ((), (), False),
    "narrow": ((), ("other",), False),
    "root": ((), (), True),
}
PAGES = [("get", path) for path in ("/", "/docs", "/openapi.json", "/nowhere")]


@pytest.fixture(scope="module")
def models(tmp_path_factory, adult):
    folder = tmp_path_factory.mktemp("models")
    model = adult.with_policy("loose", max={"parity_gap": 0.15})
    model = model.with_policy("strict", max={"parity_gap": 0.05})
    model.with_policy("rival", max={"parity_gap": 0.1}, default=True).save(folder / "adult")
    shutil.copytree(EXAMPLE, folder / "other")
    return folder


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    file = tmp_path_factory.mktemp("keys") / "keys.json"
    return file, {name: add_key(file, name, *rights) for name, rights in RIGHTS.items()}


@pytest.fixture(scope="module")
def as_key(models, keys):
    file, secrets = keys
    app = create_app(Settings(path=models, keys=file, default_model="adult"))
    return lambda name: TestClient(app, headers={"authorization": f"Bearer {secrets.get(name)}"})


@pytest.fixture(scope="module")
def routes(as_key, models):
    """Every method and path that the server documents."""
    paths = as_key("root").get("/openapi.json").json()["paths"]
    names = {"name": "adult", "version": sepnet.load(models / "adult").version}
    found = [(method, path.format(**names)) for path, own in paths.items() for method in own]
    assert len(found) > 35
    return found


def tensors(**more):
    inputs = [
        {"name": name, "datatype": "BYTES", "shape": [1], "data": [cell]}
        for name, cell in (RECORD | more).items()
    ]
    return {"inputs": inputs}


def test_a_tenant_only_predicts_and_no_key_gets_only_the_probes(as_key, routes):
    for method, path in [*routes, *PAGES]:
        body = tensors() if path.endswith("/infer") else RECORD
        tenant, nobody = (as_key(each).request(method, path, json=body) for each in ("acme", ""))
        is_open, predicts = "/health/" in path, path.endswith(("/predict", "/infer"))
        assert nobody.status_code == (200 if is_open else 401), path
        assert tenant.status_code == (200 if is_open or predicts else 403), path
        assert "rival" not in tenant.text
        assert ('"policy":"loose"' in tenant.text) == predicts, path


def test_a_key_for_one_model_learns_nothing_of_another(as_key, routes):
    narrow = as_key("narrow")
    for method, path in [*routes, ("get", "/docs"), ("get", "/openapi.json")]:
        answer = narrow.request(method, path)
        assert answer.status_code == (
            200 if "/health/" in path or path in ("/models", "/v2") else 403
        ), path
    listing = narrow.get("/models").json()
    assert ([each["model"] for each in listing["models"]], listing["default"]) == (["other"], None)
    assert narrow.post("/models/other/predict?ray=1,3", json=RECORD).status_code == 200


FORBIDDEN = [
    *("policy=strict", "policy=rival", "policy=unknown", "policy=loose&policy=strict"),
    *("ray=1,0", "max=parity_gap:0.2", "minimize=parity_gap", "confidence=none", "allow=a"),
    *("policy=loose&alpha=0.5", "lambda=0.01", "snap=true", "policy=loose&trial=true"),
]


@pytest.mark.parametrize("query", FORBIDDEN)
def test_a_tenant_cannot_leave_its_policy_by_any_parameter(as_key, query):
    acme, infer = as_key("acme"), "/v2/models/adult/infer"
    parameters = dict(each.split("=") for each in query.split("&"))
    answers = [
        acme.post(f"/predict?{query}", json=RECORD),
        acme.post(f"/predict?{query}", json=[RECORD] * 300),
        acme.post(f"{infer}?{query}", json=tensors()),
        acme.post(f"{infer}?policy=loose", json=tensors() | {"parameters": parameters}),
    ]
    assert [each.status_code for each in answers] == [403] * 4


@pytest.mark.parametrize("rows", [1, 300])
def test_a_tenant_cannot_leave_its_policy_by_any_body(as_key, rows):
    acme, inputs = as_key("acme"), {"inputs": [RECORD] * rows}
    for more in ({"rays": [[1, 0]] * rows}, {"policies": ["loose"] * (rows - 1) + ["strict"]}):
        assert acme.post("/predict", json=inputs | more).status_code == 403
    both = {"rays": [[1, 0]] * rows, "policies": ["loose"] * rows}
    assert acme.post("/predict", json=inputs | both).status_code == 422
    assert acme.post("/predict", json=inputs | {"policies": ["loose"] * rows}).status_code == 200
    ray = {"name": "ray", "datatype": "FP64", "shape": [2], "data": [1, 0]}
    for body in (tensors(policy="strict"), {"inputs": [*tensors()["inputs"], ray]}):
        assert acme.post("/v2/models/adult/infer", json=body).status_code == 403


def test_a_tenant_is_told_only_of_its_own_policies_and_models(as_key):
    refusal = as_key("both").post("/predict", json=RECORD).json()
    assert (refusal["code"], refusal["policies"]) == ("no_trade_off", ["loose", "strict"])
    assert as_key("both").post("/predict?policy=strict", json=RECORD).json()["policy"] == "strict"
    assert as_key("acme").post("/models/other/predict", json=RECORD).status_code == 403
    assert "other" not in as_key("acme").post("/models/othe/predict", json=RECORD).text


def test_only_an_admin_downloads_sends_trials_and_reads_drift(as_key):
    def statuses(client):
        drift = client.get("/drift"), client.post("/drift", json=[RECORD])
        trial = client.post("/predict?trial=true", json=RECORD)
        return [each.status_code for each in (client.get("/model"), trial, *drift)]

    assert statuses(as_key("analyst")) == [403] * 4
    assert statuses(as_key("root")) == [200] * 4
    assert as_key("analyst").post("/predict?ray=1,0", json=RECORD).status_code == 200
    assert not as_key("analyst").get("/models").json()["freeze"]
    exposed = TestClient(create_app(Settings(path=EXAMPLE, host="0.0.0.0")))
    assert statuses(exposed) == [403, 403, 200, 200]


def test_the_command_stores_only_a_hash(run, tmp_path):
    file = tmp_path / "keys.json"
    status, out, _ = run("key", "add", "acme", "--keys", file, "--policy", "a", "--policy", "b")
    secret = out.splitlines()[-1]
    assert status == 0
    assert secret not in file.read_text()
    assert hashlib.sha256(secret.encode()).hexdigest() in file.read_text()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "predict with a, b" in run("key", "list", "--keys", file)[1]
    before = file.read_bytes()
    for arguments, cause in [
        (["add", "acme"], "has a key 'acme'"),
        (["add", "a b"], "letters, digits"),
        (["add", "x", "--admin", "--policy", "a"], "not both"),
        (["add", "x", "--policy", "a,b"], "Repeat the flag"),
        (["remove", "acne"], "Did you mean 'acme'"),
    ]:
        status, _, error = run("key", *arguments, "--keys", file)
        assert (status, cause in error, file.read_bytes()) == (1, True, before), error
    file.write_bytes(before.replace(b'"policies"', b'"policy"'))
    with pytest.raises(sepnet.SepnetError, match=r"keys\.acme\.policy"):
        create_app(Settings(path=EXAMPLE, keys=file))


@pytest.mark.slow
def test_keys_change_without_a_restart_and_are_logged_by_name(run, models, tmp_path, adult_rows):
    file, log, decisions = tmp_path / "keys.json", tmp_path / "stderr", tmp_path / "decisions"
    first = add_key(file, "first", (), (), False)
    flags = ["--keys", file, "--decision-log", decisions, "--drain-seconds", 0]
    command = [sys.executable, "-m", "sepnet", "serve", models / "adult", *flags]
    with log.open("w") as stderr, serving(command, stderr=stderr) as server:

        def ask(secret, path="/predict"):
            headers = {"authorization": f"Bearer {secret}"}
            method = "POST" if path == "/predict" else "GET"
            return HTTP.request(method, server.address + path, json=RECORD, headers=headers)

        second = add_key(file, "second", ("strict",), (), False)
        eventually(lambda: ask(second).is_success)
        rows = adult_rows[:5]
        served = sepnet.connect(server.address, api_key=second).predict_frame(rows)
        assert served.equals(sepnet.load(models / "adult").predict_frame(rows, policy="strict"))
        metrics = ask(first, "/metrics").text
        assert total(metrics, "sepnet_key_requests_total", key="second", status="200") == 2

        whole = file.read_bytes()
        file.write_bytes(whole[:-20])
        eventually(lambda: total(ask(first, "/metrics").text, "sepnet_keys_unreadable"))
        file.write_bytes(whole)
        for name, secret in (("first", first), ("second", second)):
            run("key", "remove", name, "--keys", file)
            eventually(lambda secret=secret: ask(secret).status_code == 401)
        assert HTTP.post(f"{server.address}/predict", json=RECORD).status_code == 401
    (logged,) = (each.read_text() for each in decisions.iterdir())
    assert json.loads(logged.splitlines()[0])["key"] == "second"
    assert '"key":"second"' in log.read_text()
    assert not any(each in logged + log.read_text() + metrics for each in (first, second))
