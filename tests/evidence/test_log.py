"""The decision log, and the traffic that /drift compares."""

import json
import os
import re
import stat
import sys
from contextlib import contextmanager

import httpx2
import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml
from fastapi.testclient import TestClient
from tests.processes import eventually, serving
from tests.samples import EXAMPLE, ROOT, applicants, records_of

import sepnet
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config, train


@contextmanager
def logging_server(model, folder, **settings):
    with TestClient(create_app(Settings(path=model, decision_log=folder, **settings))) as client:
        yield client


def lines_in(folder):
    texts = (path.read_text() for path in sorted(folder.glob("*.jsonl")))
    return [json.loads(line) for text in texts for line in text.splitlines()]


def test_each_decision_is_one_private_line_that_gives_its_answer_again(
    run, bundle, adult_rows, tmp_path
):
    run("select", bundle, "--max", "parity_gap:0.05", "--save", "fair")
    records = records_of(adult_rows[:300])
    shouting = {name.upper(): cell for name, cell in records[1].items()}
    european = (
        adult_rows[:300].assign(age=adult_rows.age + 0.5).to_csv(sep=";", decimal=",", index=False)
    )
    requests = {
        "small": ("policy=fair", {"json": {"inputs": [records[0], shouting], "ids": ["a", 7]}}),
        "rays": ("", {"json": {"inputs": records[:2], "rays": [[1, 0], [0, 1]]}}),
        "bulk": ("ray=1,3", {"content": european}),
        "reasons": ("reasons=2", {"json": records[0]}),
        "trial": ("trial=true", {"json": records[0]}),
        "refused": ("", {"json": [records[0], {}]}),
    }
    with logging_server(bundle, tmp_path / "log", decision_log_bytes=1_000) as client:
        answers = {
            name: client.post(f"/predict?{query}", headers={"X-Request-Id": name}, **body).json()
            for name, (query, body) in requests.items()
        }
        assert client.get("/drift").json()["rows"] == 305
    lines = lines_in(tmp_path / "log")
    logged = ["small", "rays", "bulk", "reasons"]
    assert [each["prediction"] for each in lines] == [
        p for n in logged for p in answers[n]["predictions"]
    ]
    first, second = lines[:2]
    assert (first["request_id"], first["policy"], first["id"], second["id"]) == (
        "small",
        "fair",
        "a",
        7,
    )
    assert (first["version"], first["ray"]) == (
        answers["small"]["version"],
        answers["small"]["ray"],
    )
    assert abs(pd.Timestamp(first["time"]) - pd.Timestamp.now("UTC")) < pd.Timedelta("1h")
    again = sepnet.load(bundle).predict(
        [e["inputs"] for e in lines[:-1]], rays=[e["ray"] for e in lines[:-1]]
    )
    assert again["predictions"] == [each["prediction"] for each in lines[:-1]]
    files = [*(tmp_path / "log").iterdir()]
    assert len(files) == 4
    assert {stat.S_IMODE(each.stat().st_mode) for each in files} == {0o600}
    assert stat.S_IMODE((tmp_path / "log").stat().st_mode) == 0o700


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    """It reads neither its group, nor its cost, nor its weight, nor its entity."""
    rows = applicants(600).assign(customer=np.arange(600) // 2)
    config = Config(
        target="approved",
        fair="group",
        cost=["false_positive=amount", "false_negative=3"],
        weight="weight",
        split_entity="customer",
        drop=["amount"],
        epochs=1,
    )
    folder = tmp_path_factory.mktemp("lender") / "model"
    train(rows, config, out=folder, quiet=True)
    return folder


@pytest.mark.parametrize(
    ("setting", "added"),
    [("", []), ("branch, absent", ["Branch"]), ("*", ["Branch", "full name"])],
)
def test_the_log_keeps_the_columns_that_are_used_and_those_asked_for(
    lender, tmp_path, setting, added
):
    used = applicants(3, seed=1).assign(customer=[1, 1, 2]).rename(columns={"group": "GROUP"})
    rows = used.assign(**{"Branch": "north", "full name": "Ada Quill"})
    with logging_server(lender, tmp_path, decision_log_columns=setting) as client:
        client.post("/predict", json=records_of(rows))
        client.post("/predict?reasons=1", json=records_of(rows))
        client.post("/predict", content=rows.to_csv(index=False))
    assert [{*line["inputs"]} for line in lines_in(tmp_path)] == [{*used, *added}] * 9


def test_the_log_scores_as_the_rows_that_were_sent(lender, tmp_path):
    rows = applicants(400, seed=1).assign(customer=np.arange(400) // 4, note="private")
    with logging_server(lender, tmp_path) as client:
        client.post("/predict", json=records_of(rows))
    (file,) = tmp_path.iterdir()
    model = sepnet.load(lender)
    assert "private" not in file.read_text()
    assert model.front(3, data=file)["points"] == model.front(3, data=rows)["points"]


@pytest.fixture(scope="module")
def log_folder(tmp_path_factory, adult_rows):
    folder = tmp_path_factory.mktemp("log")
    with logging_server(EXAMPLE, folder) as client:
        for start in range(0, 600, 200):
            rows = adult_rows[start : start + 200].drop(columns=["income", "sex"])
            client.post("/predict", json={"inputs": records_of(rows), "ids": [*rows.index]})
    return folder


def test_drift_reads_the_log_as_it_is_even_in_mid_line(
    run, log_folder, adult, adult_rows, tmp_path
):
    (file,) = log_folder.iterdir()
    (tmp_path / file.name).write_bytes(file.read_bytes() + file.read_bytes()[:150])
    first = json.loads(file.read_text().partition("\n")[0])
    (tmp_path / "other.20260101T0Z.1.jsonl").write_text("not this model's")
    for path in (file, log_folder, tmp_path):
        report = json.loads(run("drift", EXAMPLE, path, "--json")[1])
        assert report.pop("since") <= report.pop("until")
        assert report == adult.drift(adult_rows[:600].drop(columns="sex"), first["ray"])
    (tmp_path / "one.jsonl").write_text(file.read_text().partition("\n")[0])
    assert adult.drift(tmp_path / "one.jsonl")["rows"] == 1
    (tmp_path / "next.jsonl").write_text(
        file.read_text().replace('"sepnet_log":2', '"sepnet_log":3')
    )
    assert "decision logs up to format 2" in run("drift", EXAMPLE, tmp_path / "next.jsonl")[2]


def test_drift_reads_the_last_day_of_a_folder(run, log_folder, client, tmp_path):
    (file,) = log_folder.iterdir()
    for day in (1, 9, 10):
        (path := tmp_path / f"adult.{day}.1.jsonl").write_bytes(file.read_bytes())
        os.utime(path, (day * 86_000,) * 2)
    for flags, rows, codes in (([], 1_200, ["older_files"]), (["--days", 30], 1_800, [])):
        report = json.loads(run("drift", EXAMPLE, tmp_path, "--json", *flags)[1])
        assert (report["rows"], [each["code"] for each in report["warnings"]]) == (rows, codes)
    assert client.post("/drift", content=file.read_bytes()).json()["rows"] == 600


@pytest.mark.parametrize("saved_as", ["jsonl", "json", "csv", "parquet"])
def test_a_log_with_labels_joined_is_a_labelled_table(
    log_folder, adult, adult_rows, tmp_path, saved_as
):
    (file,) = log_folder.iterdir()
    labels = adult_rows[["income", "sex"]].rename_axis("id").reset_index()
    path = tmp_path / f"joined.{saved_as}"
    if saved_as == "csv":
        flat = pd.json_normalize(lines_in(log_folder)).merge(labels).astype({"sepnet_log": float})
        flat.rename(columns=str.upper).to_csv(path, index=False)
    elif saved_as == "parquet":
        pl.read_ndjson(file).join(pl.DataFrame(labels.to_dict("list")), "id").write_parquet(path)
    else:
        joined = pd.read_json(file, lines=True).merge(labels).sort_index(axis=1)
        joined.to_json(path, orient="records", lines=saved_as == "jsonl", date_format="iso")
    assert adult.front(3, data=path)["points"] == adult.front(3, data=adult_rows[:600])["points"]


@pytest.mark.slow
def test_a_full_disk_fails_no_prediction_and_is_counted(tmp_path, record):
    limit = "import resource as r, sys; r.setrlimit(r.RLIMIT_FSIZE, (3_000, -1)); "
    start = "from sepnet._cli import main; main(sys.argv[1:])"
    command = [sys.executable, "-B", "-c", limit + start, "serve", "--decision-log", tmp_path]
    with serving(command, stderr=-1) as server, httpx2.Client(trust_env=False) as http:
        assert all(
            http.post(f"{server.address}/predict", json=record).is_success for _ in range(12)
        )

        def count(outcome):
            name = f'sepnet_decisions_total{{model="adult",outcome="{outcome}"}} '
            return float(http.get(f"{server.address}/metrics").text.partition(name)[2].split()[0])

        eventually(lambda: count("written") + count("lost") == 12)
        assert 0 < len(lines_in(tmp_path)) == count("written") < 12
        metrics = http.get(f"{server.address}/metrics").text
        server.process.terminate()
        assert server.process.stderr.read().count(b"Decisions are being lost") == 1
    for rule in yaml.safe_load((ROOT / "deploy" / "alerts.yaml").read_text())["groups"][0]["rules"]:
        name = re.search(r"sepnet_\w+", rule["expr"])[0]
        assert f"# TYPE {name} " in metrics


def test_a_folder_that_cannot_be_written_stops_the_server_at_once(run, tmp_path):
    (tmp_path / "file").touch()
    assert "Cannot write decisions" in run("serve", "--decision-log", tmp_path / "file" / "log")[2]


def test_the_window_holds_the_latest_rows(adult_rows):
    client = TestClient(create_app(Settings(path=EXAMPLE, drift_rows=400)))
    assert client.get("/drift").json()["rows"] == 0
    for rows, drifted in ((adult_rows.assign(race=None), ["race"]), (adult_rows, [])):
        for start in range(0, 600, 100):
            client.post("/predict", json=records_of(rows[start : start + 100]))
        report = client.get("/drift").json()
        assert (report["rows"], report["drifted"]) == (400, drifted)
        gauge = f'sepnet_drifted{{column="race",model="adult",role="input"}} {len(drifted)}.0'
        assert gauge in client.get("/metrics").text


@pytest.mark.slow
def test_an_image_is_logged_as_its_checksum(tiles_folder, tmp_path):
    with logging_server(tiles_folder / "tiler", tmp_path) as client:
        for name in ("1-0", "1-1", "1-0"):
            client.post("/predict", content=(tiles_folder / "tiles" / f"{name}.png").read_bytes())
    one, other, again = (each["inputs"]["sha256"] for each in lines_in(tmp_path))
    assert one == again != other


def test_a_server_without_a_log_does_not_silence_another_in_its_process(
    client, adult_rows, tmp_path
):
    body = adult_rows[:5].to_csv(index=False)
    client.post("/predict", content=body)
    with logging_server(EXAMPLE, tmp_path) as logging:
        logging.post("/predict", content=body)
    assert len(lines_in(tmp_path)) == 5
