"""OpenAI's client, through LiteLLM's own proxy, routed by a real server."""

import json
import signal
import sys

import pytest
from benchmarks.logs.gateway import Proxy
from tests.processes import serving
from tests.text.samples import ROUTING, logs

from sepnet_server._keys import add_key
from sepnet_trainer import Config, train

pytestmark = pytest.mark.slow

HARD = {"model": "auto", "prompt": "my parcel is delayed and the courier has no tracking"}


def test_two_tenants_are_routed_by_their_policies_and_answered_without_sepnet(tmp_path):
    folder, config = tmp_path / "router", Config(**ROUTING, text="prompt", drop="team")
    model = train(logs(1_500), config, out=folder, quiet=True)
    model.with_policy("thrifty", max={"cost": 0.5}).with_policy("best", max={"cost": 2.6}).save(
        folder
    )
    key = add_key(tmp_path / "keys.json", "gateway", ("thrifty", "best"), (), False)
    flags = ["--keys", tmp_path / "keys.json", "--decision-log", tmp_path / "log"]
    proxy, serve = Proxy(tmp_path), [sys.executable, "-m", "sepnet", "serve", folder, *flags]
    with serving(serve, variables={"SEPNET_DRAIN_SECONDS": "0"}) as server:
        settings = {"URL": server.address, "KEY": key, "FALLBACK": "spare", "TIMEOUT_MS": "2000"}
        with proxy.running(["small", "large", "spare"], settings) as call:
            wanted = {"metadata": {"sepnet_policy": "best"}}
            *routed, named, unknown, unserved = call(
                [
                    HARD | {"key": "sk-free"},
                    HARD | {"key": "sk-paying", "stream": True},
                    HARD | {"key": "sk-free"} | wanted,
                    HARD | wanted,
                    HARD | {"model": "spare"},
                    HARD | {"metadata": {"sepnet_policy": "misspelt"}},
                    {"model": "auto", "prompt": "my password is locked", "key": "sk-paying"},
                ]
            )
            server.process.send_signal(signal.SIGSTOP)
            try:
                (slow,) = call([HARD | {"key": "sk-paying"}])
            finally:
                server.process.send_signal(signal.SIGCONT)
            server.process.terminate()
            server.process.wait()
            stopped = call([HARD | {"key": "sk-paying", "stream": each} for each in (False, True)])

    assert [each["parts"] for each in routed] == [["small"], [*"large"], ["small"], ["large"]]
    assert (named["parts"], named["option"], named["fallback"]) == (["spare"], None, None)
    for each in (unknown, unserved, slow, *stopped):
        assert ("".join(each["parts"]), each["option"], each["fallback"]) == (
            "spare",
            None,
            "spare",
        )
    (file,) = (tmp_path / "log").iterdir()
    logged = {line["id"]: line["option"] for line in map(json.loads, file.read_text().splitlines())}
    assert [logged[each["id"]] for each in routed] == [each["option"] for each in routed]
