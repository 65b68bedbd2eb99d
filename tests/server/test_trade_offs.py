"""Which trade-off a request gets, by every way in: the default, one for each row, or a refusal."""

import csv
import io
import json
import sys
from contextlib import ExitStack

import numpy as np
import onnx
import pandas as pd
import pytest
from tests.processes import HTTP, eventually, serving
from tests.released.stored import SECOND, stored
from tests.sockets import ask, post

import sepnet

pytestmark = pytest.mark.slow

# The second release stored these bundles, and the ray that each of their policies selected.
RECORDS = stored("second/records.json")
RAYS = {
    bundle: {policy: point["ray"] for policy, point in answers["select"].items()}
    for bundle, answers in stored("second/answers.json").items()
    if "select" in answers
}
LOANS, PROMPTS = RECORDS["loans"][5:], RECORDS["prompts"][4:]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """`only` has one policy. The others have two, of which `chosen` has made one its default."""
    folder = tmp_path_factory.mktemp("served")
    for name, bundle in {"only": "scored", "several": "router", "rayed": "default-ray"}.items():
        sepnet.load(SECOND / bundle).save(folder / "models" / name)
    router = sepnet.load(SECOND / "router")
    chosen = router.with_policy("plain", min={"quality": 0.7}, confidence=None, default=True)
    chosen.save(folder / "models" / "chosen")
    return folder


@pytest.fixture(scope="module")
def address(folder):
    flags = ["--decision-log", folder / "log", "--default-model", "several", "--no-access-log"]
    flags += ["--decision-log-columns", "account"]
    command = [sys.executable, "-m", "sepnet", "serve", folder / "models", *flags]
    with serving(command, variables={"SEPNET_DRAIN_SECONDS": "0"}) as server:
        yield server.address


@pytest.fixture(scope="module")
def local(folder):
    return {each.name: sepnet.load(each) for each in (folder / "models").glob("[!.]*")}


@pytest.fixture(scope="module", params=["local", "served"])
def models(request, local, address):
    if request.param == "local":
        yield local
        return
    with ExitStack() as stack:
        yield {name: stack.enter_context(sepnet.connect(address, model=name)) for name in local}


def labels(answer):
    return [each["label"] for row in answer["predictions"] for each in row.values()]


def tensors(records, **more):
    columns = {name: [each[name] for each in records] for name in records[0]} | more
    return [
        {"name": name, "shape": [len(cells)], "datatype": "BYTES", "data": cells}
        for name, cells in columns.items()
    ]


def logged(folder, answer, rows):
    def lines():
        texts = (file.read_text("utf-8") for file in (folder / "log").iterdir())
        whole = (json.loads(line) for text in texts for line in text.split("\n")[:-1])
        return [each for each in whole if each["request_id"] == answer.headers["x-request-id"]]

    eventually(lambda: len(lines()) == rows, seconds=10)
    return lines()


DEFAULTS = [
    ("only", LOANS, "sure", RAYS["scored"]["sure"]),
    ("chosen", PROMPTS, "plain", RAYS["router"]["plain"]),
    ("rayed", LOANS, None, [0.7, 0.3]),
]
each_default = pytest.mark.parametrize(
    ("name", "records", "policy", "ray"), DEFAULTS, ids=[each[0] for each in DEFAULTS]
)


@each_default
@pytest.mark.parametrize("form", ["record", "list", "many", "csv"])
def test_a_request_that_names_none_gets_the_default(
    address, folder, local, name, records, policy, ray, form
):
    records = {"record": records[:1], "many": records * 20}.get(form, records)
    body = json.dumps(records[0] if form == "record" else records)
    if form == "csv":
        body = pd.DataFrame(records).to_csv(index=False)
    answer = HTTP.post(f"{address}/models/{name}/predict", content=body)
    document = answer.json()
    assert (document.get("policy"), document["ray"]) == (policy, pytest.approx(ray))
    assert labels(document) == labels(local[name].predict(records, ray))
    assert {line["policy"] for line in logged(folder, answer, len(records))} == {policy}


@each_default
def test_v2_python_and_the_commands_give_the_default_too(
    address, folder, models, run, tmp_path, name, records, policy, ray
):
    expected = labels(models[name].predict(records, ray))
    assert expected != labels(models[name].predict(records, (1, 1)))
    answer = models[name].predict(records)
    assert (answer.get("policy"), labels(answer)) == (policy, expected)
    facts = onnx.load_from_string(models[name].freeze()).metadata_props
    assert {each.key: json.loads(each.value) for each in facts}["policy"] == policy

    v2 = HTTP.post(f"{address}/v2/models/{name}/infer", json={"inputs": tensors(records)}).json()
    assert (v2["parameters"].get("policy"), v2["outputs"][0]["data"]) == (policy, expected)

    (tmp_path / "rows.json").write_text(json.dumps(records))
    command = ["predict", folder / "models" / name, tmp_path / "rows.json"]
    assert json.loads(run(*command, "--json")[1]).get("policy") == policy
    _, table, said = run(*command)
    assert [row[0] for row in csv.reader(io.StringIO(table))][1:] == expected
    assert (f"the default policy, {policy}" in said) == bool(policy)


def test_a_request_in_one_packet_gets_the_same(address, local):
    """Such a request takes the short cut."""
    port = int(address.rpartition(":")[2])
    assert ask(port, post("/models/only/predict", LOANS[0])).json() == local["only"].predict(
        LOANS[0]
    )
    own = {"policies": ["plain", "sure"]}
    answer = ask(port, post("/predict", {"inputs": PROMPTS[:2], **own}))
    assert answer.json() == local["several"].predict(PROMPTS[:2], **own)
    assert ask(port, post("/predict", PROMPTS[0])).refusal == (422, "no_trade_off")


def test_with_several_policies_and_no_default_it_is_refused(address, folder, models, run, tmp_path):
    for answer in (
        HTTP.post(f"{address}/predict", json=PROMPTS[0]),
        HTTP.post(f"{address}/predict?allow=small,large", json=PROMPTS * 20),
        HTTP.post(f"{address}/predict", content="prompt\nmy parcel\n"),
        HTTP.post(f"{address}/v2/models/several/infer", json={"inputs": tensors(PROMPTS)}),
        HTTP.get(f"{address}/model"),
    ):
        assert (answer.status_code, answer.json()["code"]) == (422, "no_trade_off")
    with pytest.raises(sepnet.SepnetError, match="'sure'") as refusal:
        models["several"].predict(PROMPTS)
    assert refusal.value.code == "no_trade_off"
    assert "option.label" in models["several"].predict_frame(pd.DataFrame(PROMPTS)[:0])
    (tmp_path / "rows.json").write_text(json.dumps(PROMPTS))
    status, printed, error = run("predict", folder / "models" / "several", tmp_path / "rows.json")
    assert (status, printed, "none is the default" in error) == (1, "", True)


@pytest.mark.parametrize("copies", [1, 20])
@pytest.mark.parametrize("options", [{}, {"allow": ["small", "large"]}, {"reasons": 1}], ids=str)
@pytest.mark.parametrize("name", ["several", "chosen"])
def test_each_row_may_have_its_own_policy_or_ray(models, local, name, options, copies):
    records = PROMPTS * (1 if "reasons" in options else copies)
    policies = [("sure", "plain", "plain")[row % 3] for row in range(len(records))]
    alone = {each: local[name].predict(records, policy=each, **options) for each in {*policies}}
    rays = [alone[policy]["ray"] for policy in policies]
    expected = [labels(alone[policy])[row] for row, policy in enumerate(policies)]

    answer = models[name].predict(records, policies=policies, **options)
    assert (answer["policies"], answer["rays"], labels(answer)) == (policies, rays, expected)
    by_ray = models[name].predict(records, rays=rays, **options)
    assert labels(by_ray) == expected
    assert not {"ray", "policy"} & {*answer, *by_ray}
    frame = pd.DataFrame(records).assign(plan=policies)
    predicted = models[name].predict_frame(frame, policies=frame.plan, **options)
    assert predicted["option.label"].tolist() == expected


@pytest.mark.parametrize("copies", [1, 200])
def test_the_log_has_each_rows_own_policy(address, folder, copies):
    policies = ["sure", "plain"] * copies
    rays = [RAYS["router"][each] for each in policies]
    inputs = PROMPTS[:2] * copies
    for url, body, expected in (
        ("/predict", {"inputs": inputs, "policies": policies}, policies),
        ("/v2/models/several/infer", {"inputs": tensors(inputs, policy=policies)}, policies),
        ("/models/chosen/predict", {"inputs": inputs, "rays": rays}, [None] * len(inputs)),
    ):
        lines = logged(folder, HTTP.post(address + url, json=body), len(inputs))
        assert [line["policy"] for line in lines] == expected
        np.testing.assert_allclose([line["ray"] for line in lines], rays)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ({"policies": ["sure"]}, "invalid_ray", "each of the 2 records"),
        ({"policies": ["sure", "plian"]}, "unknown_policy", "Did you mean 'plain'"),
        ({"policies": ["sure", None]}, "unknown_policy", "row 1 has"),
        ({"policies": "sure"}, "invalid_input", "a name for each record"),
        ({"policies": ["sure"] * 2, "policy": "plain"}, "invalid_ray", "for them all"),
        ({"policies": ["sure"] * 2, "ray": (1, 0)}, "invalid_ray", "for them all"),
        ({"policies": ["sure"] * 2, "rays": [(1, 0)] * 2}, "invalid_ray", "not both"),
    ],
)
def test_policies_that_leave_a_doubt_are_refused(models, arguments, code, words):
    with pytest.raises(sepnet.SepnetError, match=words) as refusal:
        models["several"].predict(PROMPTS[:2], **arguments)
    assert refusal.value.code == code


def test_a_model_without_a_default_is_still_described(address):
    assert HTTP.get(f"{address}/models/several").json()["default_ray"] is None
    assert HTTP.get(f"{address}/v2/models/several").json()["outputs"]


def test_a_confidence_is_95_percent_unless_it_is_none(models):
    """The release chose these two rays, with a confidence of 0.95 and without any."""
    router = models["several"]
    assert router.select(max={"cost": 1.2})["ray"] == pytest.approx(RAYS["router"]["sure"])
    plain = {"min": {"quality": 0.7}, "confidence": None}
    assert router.select(**plain)["ray"] == pytest.approx(RAYS["router"]["plain"])
    assert router.predict(PROMPTS, **plain)["ray"] == pytest.approx(RAYS["router"]["plain"])
    assert router.predict(PROMPTS, min={"quality": 0.7})["ray"][0] > RAYS["router"]["plain"][0]
    assert router.predict(PROMPTS, policy="sure", confidence=None)["policy"] == "sure"


def test_confidence_none_is_a_parameter_of_every_route(address, folder):
    ray = pytest.approx(RAYS["router"]["plain"])
    plain = "min=quality:0.7&confidence=none"
    assert HTTP.get(f"{address}/audit?{plain}&format=json&rays=2").json()["chosen"]["ray"] == ray
    facts = onnx.load_from_string(HTTP.get(f"{address}/model?{plain}").content).metadata_props
    assert {each.key: json.loads(each.value) for each in facts}["ray"] == ray
    front = HTTP.get(f"{address}/front?confidence=none&format=json&rays=2").json()
    assert "intervals" not in front["points"][0]
    parameters = {"min": "quality:0.7", "confidence": "none"}
    body = {"inputs": tensors(PROMPTS[:1]), "parameters": parameters}
    v2 = HTTP.post(f"{address}/v2/models/several/infer", json=body)
    assert json.loads(f"[{v2.json()['parameters']['ray']}]") == ray
    assert logged(folder, v2, 1)[0]["bounds"] == {"min": ["quality:0.7"]}
    sure = HTTP.post(f"{address}/predict?max=cost:1.2", json=PROMPTS[0])
    assert logged(folder, sure, 1)[0]["bounds"] == {"max": ["cost:1.2"], "confidence": 0.95}
    for answer in (
        HTTP.get(f"{address}/select?max=cost:2&confidence=high"),
        HTTP.post(f"{address}/predict?max=cost:2&confidence=", json=PROMPTS[0]),
    ):
        assert "Parameter 'confidence': Give a number" in answer.json()["error"]


@pytest.mark.parametrize("copies", [1, 100])
def test_ids_keep_every_digit_in_the_answer_and_the_log(address, folder, copies):
    ids = ["98765432109876543210", "98765432109876543211", "-9223372036854775809", '"a"'] * copies
    record = '{"prompt": "my parcel", "account": 98765432109876543212}'
    for more in ([], ["0.12345678901234567890"]):
        sent = ",".join(ids + more)
        body = f'{{"inputs": [{",".join([record] * len(ids + more))}], "ids": [{sent}]}}'
        answer = HTTP.post(f"{address}/predict?policy=sure", content=body)
        assert answer.text.endswith(f'"ids":[{sent}]}}')
        lines = logged(folder, answer, len(ids + more))
        assert [line["id"] for line in lines] == json.loads(f"[{sent}]")
        assert lines[0]["inputs"]["account"] == 98765432109876543212
