"""The commands of the pages on text, routing and compute, on public data."""

import re
import subprocess
from contextlib import ExitStack
from itertools import chain

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from tests.processes import HTTP, documented_commands, serving
from tests.terminal import Terminal, blocks, commands_in
from tests.text.samples import mmlu_log

import sepnet

pytestmark = pytest.mark.slow


@pytest.fixture
def follow(shared_data, tmp_path):
    """Runs a page's three commands, and gives the server's predictions for some rows."""
    (tmp_path / "banking77").symlink_to(shared_data / "banking77")

    def follow(page, policy, rows):
        train, select, serve = documented_commands(page)
        for command in (train, select):
            subprocess.run(command, cwd=tmp_path, check=True)
        with serving(serve, cwd=tmp_path) as server:
            address = f"{server.address}/predict?policy={policy}"
            body = rows.to_csv(index=False)
            answer = HTTP.post(address, content=body, timeout=120)
        return pd.DataFrame(own for each in answer.json()["predictions"] for own in each.values())

    return follow


def test_tickets_are_sorted_within_the_error_allowed(follow, shared_data, tmp_path):
    """MiniLM is trained and served in test_versions.py, and measured by the benchmark `intents`."""
    rows = pd.read_csv(shared_data / "banking77/test.csv.gz")
    answers = follow("text.md", "sure", rows[["text"]])
    is_wrong = answers.label != rows.category
    assert is_wrong.mean() <= 0.115
    assert is_wrong[~answers.deferred].mean() <= 0.02
    assert answers.deferred.mean() < 0.5

    # What a policy must defer turns on a few held-out errors. What the model can do does not.
    model = sepnet.load(tmp_path / "triage")
    promised = model.select(policy="sure")["metrics"]["deferral_rate"]
    assert answers.deferred.mean() == pytest.approx(promised, abs=0.05)
    made = model.predict_frame(rows[["text"]], ray=[0.44, 0.56])
    is_deferred = made["category.deferred"]
    assert (made["category.label"] != rows.category)[~is_deferred].mean() <= 0.02
    assert is_deferred.mean() < 0.35


def test_the_routing_page_runs_in_order_and_its_router_beats_chance(shared_data, tmp_path):
    # A bound is for rows like the held-out ones, and the two published parts can be told apart.
    parts = (pd.read_csv(shared_data / f"routing/mmlu-{each}.csv.gz") for each in ("train", "test"))
    mixed = pd.concat(parts).sample(frac=1, random_state=0).reset_index(drop=True)
    log, rows = mmlu_log(mixed[:6_762]), mixed[6_762:]
    log.to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "hillstrom").symlink_to(shared_data / "hillstrom")
    sessions = (each.replace("\\\n", "") for each in blocks("docs/routing.md", "console"))
    first, *later = (re.findall(r"^\$ (.*)", each, re.M) for each in sessions)
    with ExitStack() as servers:
        terminal = Terminal(tmp_path, servers)

        def routed():
            body = {"inputs": rows[["prompt"]].to_dict("records"), "ids": [*rows.index]}
            answer = HTTP.post(f"{terminal.address}/predict?policy=budget", json=body).json()
            return np.array([each["option"]["label"] for each in answer["predictions"]])

        for command in first:
            terminal.run(command)
        is_dear = routed() == "gpt-4"
        for command in chain(*later):
            terminal.run(command)
        ok = np.where(routed() == "mixtral", rows.mixtral, rows["gpt-4"])
        servers.close()
        (file,) = (tmp_path / "decisions").iterdir()
        outcomes = pd.DataFrame({"id": rows.index, "ok": ok})
        labelled = pd.read_json(file, lines=True).merge(outcomes.astype({"id": object}), on="id")
        labelled.to_json(tmp_path / "labelled.jsonl", orient="records", lines=True)
        terminal.run(*commands_in(*blocks("docs/routing.md", "sh")))
    assert "haiku" in sepnet.load(tmp_path / "router").front(2)["options"]
    assert 8 < np.where(is_dear, 24.7, 0.24).mean() <= 10
    gains = (is_dear - is_dear.mean()) * (rows["gpt-4"].astype(int) - rows.mixtral.astype(int))
    assert gains.mean() > 2 * gains.sem()  # over as many prompts sent at random


def test_a_classifier_is_served_for_less_work_with_few_labels_changed(
    follow, shared_data, tmp_path
):
    pd.read_csv(shared_data / "sst2/dev.csv.gz")[["text"]].to_csv(
        tmp_path / "reviews.csv", index=False
    )
    rows = pd.read_csv(shared_data / "sst2/test.csv.gz").sample(300, random_state=0)
    answers = follow("compute.md", "fast", rows[["text"]])
    from transformers import pipeline

    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    own = [
        each["label"]
        for each in pipeline("text-classification", name, device="cpu")([*rows.text], batch_size=8)
    ]
    changed = (answers.label != own).sum()
    assert binomtest(changed, len(rows), 0.02, "greater").pvalue > 0.01  # the bound is on the mean
    assert answers.compute.mean() < 0.7
