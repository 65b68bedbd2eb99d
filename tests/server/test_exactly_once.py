"""Each decision that a caller gets is in the log once, and no other is."""

import json
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pandas as pd
import pytest
from tests.processes import eventually, serving
from tests.sockets import Caller, post

import sepnet
from sepnet._client import client

SERVE = [sys.executable, "-m", "sepnet", "serve", "--no-access-log", "--reload-seconds", 0.05]
MAX_ROUNDS = 2_000


def lines_in(folder):
    return [json.loads(line) for each in folder.iterdir() for line in each.read_text().splitlines()]


@pytest.mark.slow
def test_under_pipelining_a_swap_and_sigterm(bundle, record, tmp_path):
    answered, versions = Counter(), set()

    def call(number, port):
        sizes = [1, 3, 300 if number == 0 else 1, 1]
        with Caller(port) as caller, suppress(AssertionError, ConnectionError):
            for turn in range(MAX_ROUNDS):
                ids = [
                    [f"{number}-{turn}-{at}-{row}" for row in range(n)]
                    for at, n in enumerate(sizes)
                ]
                bodies = ({"inputs": [record] * len(own), "ids": own} for own in ids)
                caller.send(b"".join(post("/predict", each) for each in bodies))
                for _ in ids:
                    answer = caller.answer().json()
                    with lock:
                        answered.update(answer["ids"])
                    versions.add((number, answer["version"]))

    lock = threading.Lock()
    flags = [bundle, "--decision-log", tmp_path / "log", "--drain-seconds", 0]
    with serving([*SERVE, *flags]) as server, ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(call, number, server.port) for number in range(4)]
        eventually(lambda: len(versions) == 4)
        sepnet.load(bundle).with_default_ray((1, 3)).save(bundle)
        eventually(lambda: len(versions) == 8)
        server.process.terminate()
        for each in callers:
            each.result()
        server.process.wait(30)
    assert Counter(each["id"] for each in lines_in(tmp_path / "log")) == answered


def test_a_call_that_starts_again_after_a_swap_repeats_its_ids(
    bundle, adult_rows, tmp_path, monkeypatch
):
    monkeypatch.setattr(client, "_ROWS_AT_ONCE", 10)
    flags = [bundle, "--decision-log", tmp_path / "log", "--drain-seconds", 0]
    with serving([*SERVE, *flags]) as server:
        served, parsed = sepnet.connect(server.address, retries=0), client.Client._parsed
        new = sepnet.load(bundle).with_default_ray((1, 3))

        def swap_after_the_first(self, content):
            monkeypatch.setattr(client.Client, "_parsed", parsed)
            new.save(bundle)
            eventually(lambda: served.describe()["version"] == new.version)
            return parsed(self, content)

        monkeypatch.setattr(client.Client, "_parsed", swap_after_the_first)
        assert served.predict(adult_rows[:30]) == new.predict(adult_rows[:30])
    log = pd.DataFrame(lines_in(tmp_path / "log"))
    stands = log.sort_values("time").drop_duplicates(["request_id", "row"], keep="last")
    assert (len(log), len(stands), {*stands.version}) == (40, 30, {new.version})
