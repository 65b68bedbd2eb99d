"""Today's names, flags, settings, routes and JSON fields include all of the release's."""

import json
import re

import pytest
from tests.released.surface import FILES, fields, flags, parameters, public, routes, stored

import sepnet

SURFACE = stored("surface.json")
# The release could not serve the module bundle, and listed it as broken.
CORRECTED = {"/broken/module: string"}


@pytest.mark.parametrize(("package", "names"), SURFACE["exports"].items())
def test_a_package_exports_what_it_did(package, names):
    assert set(names) <= set(public(package).__all__)
    assert all(public(f"{package}.{name}") for name in names)


@pytest.mark.parametrize(("name", "released"), SURFACE["signatures"].items())
def test_a_released_call_means_the_same(name, released):
    today = parameters(public(name))
    assert {name: today.get(name) for name in released} == released
    for added in today.keys() - released.keys():
        assert "default" in today[added] or today[added]["kind"].startswith("VAR_")


@pytest.mark.parametrize(("name", "defaults"), SURFACE["defaults"].items())
def test_a_setting_keeps_its_name_and_its_default(name, defaults):
    for settings in (public(name)(), public(name)(**defaults)):
        assert {field: getattr(settings, field) for field in defaults} == defaults


@pytest.mark.parametrize(("name", "keys"), SURFACE["documents"].items())
def test_a_typed_document_keeps_its_keys(name, keys):
    assert set(keys) <= public(name).__annotations__.keys()


def test_a_model_and_an_error_keep_their_attributes():
    model = sepnet.load(FILES / "table", device="cpu")
    with pytest.raises(sepnet.SepnetError) as refusal:
        model.select(max={"approved.loss": 0.001})
    for name, instance in {"Model": model, "SepnetError": refusal.value}.items():
        released = SURFACE["attributes"][name]
        assert {each: type(getattr(instance, each)).__name__ for each in released} == released


@pytest.mark.parametrize(("command", "released"), SURFACE["flags"].items())
def test_a_command_keeps_its_flags(run, monkeypatch, command, released):
    monkeypatch.setenv("COLUMNS", "200")
    assert set(released) <= set(flags(run(*command.split(), "--help")[1]))


@pytest.mark.parametrize("variable", SURFACE["variables"]["typed"])
def test_a_typed_variable_is_read(run, monkeypatch, tmp_path, variable):
    monkeypatch.setenv(variable, ", ,")
    status, _, error = run("serve", tmp_path / "absent")
    assert status != 0
    assert variable.removeprefix("SEPNET_").lower() in error.lower()


def test_the_variables_of_text_are_read(http, server_log, run, monkeypatch, tmp_path):
    assert http.get("/models").json()["default"] == "table"
    assert "/behind/openapi.json" in http.get("/docs").text
    assert "localhost" in server_log.read_text()
    monkeypatch.setenv("SEPNET_DATA", str(tmp_path / "elsewhere"))
    assert "elsewhere" in run("benchmark", "default", "--out", tmp_path / "out")[2]


def test_a_route_keeps_its_parameters_and_their_defaults(http):
    today = routes(http.get("/openapi.json").json())
    for route, released in SURFACE["routes"].items():
        assert released.items() <= today[route].items(), route


@pytest.mark.parametrize("asked", SURFACE["requests"], ids=lambda a: f"{a['method']} {a['url']}")
def test_an_answer_keeps_its_status_type_and_fields(http, asked):
    answer = http.request(asked["method"], asked["url"], json=asked.get("body"))
    assert answer.status_code == asked["status"]
    assert answer.headers["content-type"].partition(";")[0] == asked["type"]
    if "fields" in asked:
        assert set(asked["fields"]) - CORRECTED <= fields(answer.json())
    if "code" in asked:
        assert answer.json()["code"] == asked["code"]


def test_the_metrics_keep_their_names(http):
    http.post("/predict", json=stored("table-records.json")[0] | {"region": "West"})
    today = re.findall(r"^# TYPE (.*)", http.get("/metrics").text, re.MULTILINE)
    assert set(SURFACE["metrics"]) <= set(today)


@pytest.mark.parametrize(("command", "released"), SURFACE["printed"].items())
def test_a_printed_document_keeps_its_fields(run, files, command, released):
    assert set(released) <= fields(json.loads(run(*command.split(), "--json")[1]))
