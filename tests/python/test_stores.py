"""Bundles in an S3-compatible server on loopback, which fails when it is told to."""

import hashlib
import json
import os
import sys

import pytest
from tests.processes import HTTP, eventually, serving
from tests.samples import EXAMPLE, applicants
from tests.stores import SECRET, s3_store

import sepnet

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::DeprecationWarning")]


@pytest.fixture(scope="module")
def store():
    with s3_store() as store:
        yield store


def test_commands_train_into_an_address_and_read_from_it(store, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = applicants(300).drop(columns=["band", "amount"])
    store.files.pipe("bucket/data/rows.csv", rows.to_csv(index=False).encode())
    data, address = "s3://bucket/data/rows.csv", "s3://bucket/models/loans"
    train = ["train", data, "--target", "approved", "--fair", "group", "--epochs", 1, "--out"]
    assert f"sepnet serve {address}" in run(*train, address)[1]
    assert run(*train, "loans")[0] == 0
    assert sepnet.load(address).predict(rows) == sepnet.load("loans").predict(rows)
    assert run("predict", address, data, "--out", "s3://bucket/data/out.csv")[0] == 0
    assert store.files.cat("bucket/data/out.csv").decode() == run("predict", "loans", data)[1]

    assert run("select", address, "--max", "parity_gap:1", "--save", "any")[0] == 0
    assert run(*train, address, "--seed", 1)[0] == run("recalibrate", address, data)[0] == 0
    assert [*sepnet.load(address).describe()["policies"]] == ["any"]
    assert sorted(os.listdir()) == [".loans.lock", "loans"]  # noqa: PTH208
    assert "holds other files" in run(*train, "s3://bucket/data")[2]
    assert "no such bucket" in run(*train, "s3://absent/model")[2]
    assert "s3://bucket/absent: manifest.json is missing" in run("front", "s3://bucket/absent")[2]


def test_a_folder_that_is_copied_in_or_out_loads(store, adult, tmp_path):
    store.files.put(f"{EXAMPLE}/", "bucket/copied/", recursive=True)
    adult.save("s3://bucket/saved")
    store.files.get("bucket/saved/", f"{tmp_path}/", recursive=True)
    assert (
        sepnet.load("s3://bucket/copied").version == sepnet.load(tmp_path).version == adult.version
    )


def test_a_server_follows_the_store_through_an_outage_and_a_publish_that_is_cut_off(
    store, adult, adult_rows, record, run, tmp_path
):
    adult.save("s3://bucket/served/adult")
    adult.save(tmp_path / "new")
    adult_rows.to_csv(tmp_path / "rows.csv", index=False)
    run("recalibrate", tmp_path / "new", tmp_path / "rows.csv")
    new = sepnet.load(tmp_path / "new")
    command = [
        sys.executable,
        "-m",
        "sepnet",
        "serve",
        "s3://bucket/served",
        "--reload-seconds",
        0.1,
    ]
    with (tmp_path / "log").open("w") as log, serving(command, stderr=log) as server:
        served = sepnet.connect(server.address, retries=0)

        def is_unavailable():
            metrics = HTTP.get(f"{server.address}/metrics").text
            return "sepnet_store_unavailable 1.0" in metrics

        store.fails = lambda verb, key: verb == "write" and key.endswith("manifest.json")
        with pytest.raises(
            sepnet.SepnetError, match="Cannot write s3://bucket/served/adult/manifest"
        ):
            new.save("s3://bucket/served/adult")
        assert sepnet.load("s3://bucket/served/adult").version == adult.version

        # The server sees the new manifest, and then cannot fetch the files.
        rows = hashlib.sha256((tmp_path / "new" / "holdout.npz").read_bytes()).hexdigest()
        store.fails = lambda verb, key: verb == "read" and key.endswith(rows)
        new.save("s3://bucket/served/adult")
        eventually(is_unavailable)
        store.fails = lambda *_: True
        for _ in range(3):
            assert served.predict(record) == adult.predict(record)
            assert server.status("/health/ready") == 200
        status, _, error = run("serve", "s3://bucket/served")
        assert (status, SECRET in error, "Cannot read s3://bucket/served" in error) == (
            1,
            False,
            True,
        )

        store.fails = lambda *_: False
        eventually(lambda: served.predict(record)["version"] == new.version)
        eventually(lambda: not is_unavailable())
    text = (tmp_path / "log").read_text()
    messages = [json.loads(line)["message"] for line in text.splitlines()]
    assert (messages.count("Store unavailable"), "Bundle refused" in messages) == (1, False)
    assert SECRET not in text


def test_an_address_with_credentials_is_refused_without_showing_them(run):
    for address in (f"s3://key:{SECRET}@bucket/m", f"gs://bucket/m?token={SECRET}"):
        status, _, error = run("serve", address)
        assert (status, SECRET in error, "environment" in error) == (1, False, True)


def test_an_address_of_another_kind_is_not_taken_for_a_folder(adult, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sepnet.SepnetError, match="none in s3a://"):
        adult.save("s3a://bucket/model")
    assert not [*tmp_path.iterdir()]
