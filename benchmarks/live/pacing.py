"""What a budget and a review capacity come to when the traffic shifts, with and without --pace."""

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx2
import numpy as np
import pandas as pd

from benchmarks.report import print_header, print_row
from benchmarks.serving.rig import free_port, sepnet_serve, started
from benchmarks.text.data import banking77, read_log
from sepnet import Model
from sepnet_trainer import Config, train

_ROWS = 4_000  # in each phase
_CALLERS = 8
_ROWS_IN_REQUEST = (1, 100)


class Case(NamedTuple):
    model: Model
    metric: str
    limit: float
    rows: pd.DataFrame
    shifted: pd.DataFrame
    spent: Callable[[dict[str, Any]], float]


def _router(out: Path) -> Case:
    """MMLU at list prices. The traffic shifts to the longest third of the prompts."""
    log = read_log("mmlu")
    prices = {each: log.fitted[f"{each}|total_cost"][0] for each in log.options}
    config = Config(
        text="prompt", option=log.options, maximize="quality={option}", minimize={"cost": prices}
    )
    model = train(log.fitted[["prompt", *log.options]], config, out=out, quiet=True)
    rows = log.scored[["prompt"]]
    longest = rows[rows.prompt.str.len().rank(pct=True) > 2 / 3]
    return Case(model, "cost", 10, rows, longest, lambda each: prices[each["option"]["label"]])


def _review(out: Path) -> Case:
    """banking77 with deferral. The traffic shifts to the longest third of the queries."""
    config = Config(target="category", text="text", defer=True)
    model = train(banking77("train"), config, out=out, quiet=True)
    rows = banking77("test")[["text"]]
    longest = rows[rows.text.str.len().rank(pct=True) > 2 / 3]
    return Case(model, "deferral_rate", 0.2, rows, longest, lambda e: e["category"]["deferred"])


def pacing(*, nginx: str = "nginx") -> None:
    """Two replicas behind nginx get usual rows, shifted ones, and usual ones again."""
    if not shutil.which(nginx):
        raise SystemExit("This needs nginx. Name its program with --nginx.")
    columns = "Bound", "Rows a request", "Policy", "Usual", "Shifted", "Usual again", "In all"
    print_header(f"Spend over the bound, {_ROWS:,} rows in each phase", *columns)
    for make in (_router, _review):
        with TemporaryDirectory() as temporary, ExitStack() as stack:
            folder = Path(temporary)
            case = make(folder / "model")
            bounds: Any = {"max": {case.metric: case.limit}}
            model = case.model.with_policy("fixed", **bounds, default=True)
            for size in _ROWS_IN_REQUEST:
                model = model.with_policy(f"paced-{size}", **bounds, pace=True)
            model.save(folder / "model")
            bodies = [case.rows.iloc[0].to_json()]
            rigs = [
                stack.enter_context(started(sepnet_serve(folder / "model"), bodies)) for _ in "ab"
            ]
            client = stack.enter_context(
                _balancer(nginx, folder, [r.client.base_url.port for r in rigs])
            )
            for size, policy in ((100, "fixed"), *((n, f"paced-{n}") for n in _ROWS_IN_REQUEST)):
                phases = enumerate((case.rows, case.shifted, case.rows))
                spent = [_spend(client, case, policy, size, rows, seed) for seed, rows in phases]
                cells = (f"{each / case.limit:.3f}" for each in (*spent, np.mean(spent)))
                print_row(
                    f"{case.metric} {case.limit}", f"{size}", policy.partition("-")[0], *cells
                )


def _spend(
    client: httpx2.Client, case: Case, policy: str, size: int, rows: pd.DataFrame, seed: int
) -> float:
    records = rows.sample(_ROWS, replace=True, random_state=seed).to_dict("records")

    def ask(start: int) -> list[float]:
        answer = client.post("/predict", params={"policy": policy}, json=records[start:][:size])
        return [*map(case.spent, answer.raise_for_status().json()["predictions"])]

    with ThreadPoolExecutor(_CALLERS if size == 1 else 2) as callers:
        return float(np.mean([*callers.map(ask, range(0, _ROWS, size))]))


@contextmanager
def _balancer(nginx: str, folder: Path, ports: Sequence[int]) -> Iterator[httpx2.Client]:
    port = free_port()
    servers = "".join(f"server 127.0.0.1:{each};" for each in ports)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"daemon off; pid nginx.pid; user {folder.owner()} {folder.group()}; events {{}} "
        f"http {{ access_log off; {''.join(f'{kind}_temp_path {kind};' for kind in kinds)} "
        f"upstream replicas {{ least_conn; {servers} }} "
        f"server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://replicas; }} }} }}"
    )
    command = [nginx, "-p", folder, "-c", folder / "nginx.conf", "-e", "/dev/null"]
    address = f"http://127.0.0.1:{port}"
    with (
        subprocess.Popen(command) as process,
        httpx2.Client(base_url=address, trust_env=False) as client,
    ):
        try:
            time.sleep(1)
            yield client
        finally:
            process.terminate()
