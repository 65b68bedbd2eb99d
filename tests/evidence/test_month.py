"""A month in the life of a policy, against a live server of two workers."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from tests.processes import HTTP, eventually, serving
from tests.samples import records_of


def borrowers(rows, seed, recession=False):
    """In a recession incomes fall, and so do more borrowers of any one income."""
    rng = np.random.default_rng(seed)
    income = rng.normal(45 if recession else 50, 10, rows).round(1)
    debts = rng.poisson(2, rows)
    logit = (income - 45) / 5 - debts / 2 + (0.6 if recession else 1.5)
    repaid = np.where(rng.logistic(size=rows) < logit, "yes", "no")
    ids = seed * 10**6 + np.arange(rows)
    return pd.DataFrame({"id": ids, "income": income, "debts": debts, "repaid": repaid})


@pytest.mark.slow
def test_a_policy_is_served_watched_found_broken_and_mended(run, tmp_path):
    model, log = tmp_path / "lender", tmp_path / "log"
    borrowers(12_000, 0).drop(columns="id").to_csv(tmp_path / "past.csv", index=False)
    flags = ["--target", "repaid", "--positive", "yes", "--objective", "precision", "--epochs", 6]
    assert run("train", tmp_path / "past.csv", *flags, "--out", model)[0] == 0
    policy = ["--min", "repaid.precision:0.9", "--confidence", 0.95, "--save", "safe"]
    assert run("select", model, *policy)[0] == 0
    flags = ["--workers", 2, "--decision-log", log, "--drift-rows", 3_000, "--reload-seconds", 0.2]

    with serving(
        [sys.executable, "-m", "sepnet", "serve", model, *flags, "--no-access-log"]
    ) as server:

        def ask(path, **body):
            """On a new connection each time, which either worker may take."""
            method = HTTP.post if body else HTTP.get
            return method(server.address + path, **body).raise_for_status()

        def precision_served(rows):
            def approved(part):
                body = {"inputs": records_of(part[["income", "debts"]]), "ids": part.id.tolist()}
                answer = ask("/predict?policy=safe", json=body).json()
                return [each["repaid"]["label"] == "yes" for each in answer["predictions"]]

            with ThreadPoolExecutor(4) as pool:
                parts = pool.map(approved, (rows[at : at + 100] for at in range(0, len(rows), 100)))
                return (rows.repaid[np.concatenate([*parts])] == "yes").mean()

        assert precision_served(borrowers(3_000, 1)) >= 0.9
        eventually(lambda: ask("/drift").json()["rows"] >= 3_000)
        assert ask("/drift").json()["drifted"] == []
        assert run("drift", model, log, "--check")[0] == 0

        recession = borrowers(6_000, 2, recession=True)
        assert precision_served(recession) < 0.9
        eventually(lambda: "income" in ask("/drift").json()["drifted"])
        assert (
            'sepnet_drifted{column="income",model="lender",role="input"} 1.0'
            in ask("/metrics").text
        )
        status, out, _ = run("drift", model, log, "--check", "--json")
        assert (status, json.loads(out)["rows"]) == (3, 9_000)
        assert "debts" not in json.loads(out)["drifted"]

        lines = pd.concat(pd.read_json(path, lines=True) for path in log.iterdir())
        labelled = tmp_path / "labelled.jsonl"
        joined = lines.merge(recession[["id", "repaid"]])
        joined.to_json(labelled, orient="records", lines=True, date_format="iso")
        assert run("front", model, "--data", labelled, "--check")[0] == 3

        stop = threading.Event()

        def keep_asking():
            versions = []
            while not stop.is_set():
                body = {"income": 50, "debts": 1}
                versions.append(ask("/predict?policy=safe", json=body).json()["version"])
            return versions

        old = ask("/models/lender").json()["version"]
        with ThreadPoolExecutor(1) as pool:
            asking = pool.submit(keep_asking)
            try:
                assert run("recalibrate", model, labelled)[0] == 0
                eventually(lambda: f'version="{old}"}} 0.0' in ask("/metrics").text)
            finally:
                stop.set()
            assert old in asking.result()

        fresh = borrowers(6_000, 3, recession=True)
        assert precision_served(fresh) >= 0.9
        fresh.to_csv(tmp_path / "fresh.csv", index=False)
        assert run("front", model, "--data", tmp_path / "fresh.csv", "--check")[0] == 0
        assert ask("/drift").json()["reference"] == "recalibration"
        eventually(lambda: ask("/drift").json()["drifted"] == [])
