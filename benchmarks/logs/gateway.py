"""LiteLLM's proxy with the plug-in, before stand-in models, and the latency that routing adds."""

import json
import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import yaml

from benchmarks.report import print_header, print_row
from benchmarks.serving.rig import free_port
from benchmarks.text.data import read_log

_HERE = Path(__file__).parent
_START_SECONDS = 120


def gateway(*, requests: int = 500) -> None:
    """Chat completions of MMLU's test prompts, one at a time, by turns routed and not."""
    log = read_log("mmlu")
    with TemporaryDirectory() as name:
        folder = Path(name)
        model = log.fit(folder / "router")
        model.with_policy("budget", max={"cost": 10}).save(folder / "router")
        port = free_port()
        serve = [sys.executable, "-m", "sepnet", "serve", folder / "router", "--port", str(port)]
        settings = {"URL": f"http://127.0.0.1:{port}", "FALLBACK": log.options[0]}
        with (
            _running(serve, f"{settings['URL']}/health/ready"),
            Proxy(folder).running(log.options, settings) as call,
        ):
            models = "auto", log.options[0]
            prompts = log.scored.prompt[:requests]
            answers = call([{"model": m, "prompt": p} for p in prompts for m in models])
    print_header(f"Through LiteLLM, {requests} prompts", "Model", "Median, ms", "p99", "Fell back")
    for at, title in enumerate(("Routed by sepnet", "Named by the caller")):
        times = np.quantile([1e3 * each["seconds"] for each in answers[at::2]], [0.5, 0.99])
        fallen = sum(bool(each["fallback"]) for each in answers[at::2])
        print_row(title, *(f"{each:.1f}" for each in times), str(fallen))


class Proxy:
    """An environment of its own, installed as the manual says."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._bin = folder / "litellm" / "bin"
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--python", sys.executable, self._bin.parent], check=True)
        for wanted in (["litellm[proxy]"], ["--no-deps", _HERE.parents[1]]):
            subprocess.run(
                [*uv, "pip", "install", "--python", self._bin.parent, *wanted], check=True
            )

    @contextmanager
    def running(self, models: Sequence[str], settings: Mapping[str, str]) -> Iterator[Any]:
        """Gives a function that sends calls by OpenAI's client, as `caller.py` describes."""
        with ThreadingHTTPServer(("127.0.0.1", 0), _StandIn) as stand_ins:
            threading.Thread(target=stand_ins.serve_forever, daemon=True).start()
            shared = {"api_base": f"http://127.0.0.1:{stand_ins.server_port}", "api_key": "none"}
            config = {
                "model_list": [
                    {"model_name": each, "litellm_params": {"model": f"openai/{each}", **shared}}
                    for each in models
                ],
                "litellm_settings": {"callbacks": "sepnet.litellm.router", "telemetry": False},
                "general_settings": {"custom_auth": "tenants.authorise"},
            }
            (self._folder / "config.yaml").write_text(yaml.safe_dump(config))
            (self._folder / "tenants.py").write_bytes((_HERE / "tenants.py").read_bytes())
            variables = {f"SEPNET_ROUTER_{name}": value for name, value in settings.items()}
            variables |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "PYTHONPATH": ""}
            variables["LITELLM_MASTER_KEY"] = f"sk-{secrets.token_hex(32)}"
            port = free_port()
            address = f"http://127.0.0.1:{port}"
            flags = "--config", self._folder / "config.yaml", "--host", "127.0.0.1"
            command = [self._bin / "litellm", *flags, "--port", str(port)]

            def call(calls: Sequence[Mapping[str, object]]) -> Any:
                script = [self._bin / "python", "-I", _HERE / "caller.py", address]
                return json.loads(subprocess.check_output(script, input=json.dumps(calls).encode()))

            try:
                with _running(command, f"{address}/health/liveliness", variables):
                    yield call
            finally:
                stand_ins.shutdown()


class _StandIn(BaseHTTPRequestHandler):
    """Any model, which answers with its own name."""

    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name, is_stream = asked["model"], asked.get("stream")

        def answer(kind: str, part: str, text: str) -> str:
            choice = {"index": 0, part: {"role": "assistant", "content": text}}
            about = {"id": "1", "object": kind, "created": 0, "model": name}
            return json.dumps({**about, "choices": [choice]})

        events = [*(answer("chat.completion.chunk", "delta", each) for each in name), "[DONE]"]
        stream = "".join(f"data: {each}\n\n" for each in events)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.end_headers()
        self.wfile.write(
            (stream if is_stream else answer("chat.completion", "message", name)).encode()
        )

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def _running(
    command: Sequence[Any], probe: str, variables: Mapping[str, str] = {}
) -> Iterator[None]:
    with subprocess.Popen(
        command, env=os.environ | {**variables}, stdout=subprocess.DEVNULL
    ) as own:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _answers(probe):
                if own.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start")
                time.sleep(0.2)
            yield
        finally:
            own.terminate()


def _answers(address: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(address, trust_env=False).is_success
    return False
