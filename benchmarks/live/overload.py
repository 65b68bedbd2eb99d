"""Effective accuracy under bursts of load, beside the full model and its int8 copy."""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import sepnet
from benchmarks.compute.cases import CASES
from benchmarks.compute.peers import PRECISIONS, Records, seconds, text_peers
from benchmarks.datasets import EXAMPLE
from benchmarks.live.open_loop import Stream, poisson_times, send
from benchmarks.report import print_header, print_row
from benchmarks.serving.rig import Rig, Server, adult_bodies, sepnet_serve, started
from sepnet_trainer import Config, train

LATENCY_MS = 250
POLICY = {"max": {"changed": 0.1}, "latency_ms": LATENCY_MS}
LOADS = (1, 3, 5)
BURSTS = (0.5, 1.5) * 4
"""The load in each phase, over its mean."""
PHASE_SECONDS = 3
_FLOOD = 20
_FLOOD_SECONDS = 40
_OTHER_RATE = 100
_TIMED_TEXTS = 512


def overload(*cases: str, trained: Path | None = None, plot: Path | None = None) -> None:
    """Open-loop bursts of single texts, with the server on one core and the load on another.

    Args:
        trained: A folder that holds, under each case's name, a model of `compute`'s seed 0.
        plot: Write the first case's plot over time to this file.
    """
    for number, name in enumerate(cases or ("sst2", "banking77")):
        with TemporaryDirectory() as temporary, ExitStack() as stack:
            folder, case = Path(temporary), CASES[name]
            rows = case.read(folder)
            test = rows.test.sample(frac=1, random_state=0)
            records, truth = case.records(test), test.label.to_numpy(str)
            if trained:
                model = sepnet.load(trained / name)
            else:
                shuffled = rows.training.sample(frac=1, random_state=0)
                config = Config(**case.settings)
                model = train(shuffled, config, out=folder / "new", test=rows.held_out, quiet=True)
            model = model.with_policy("live", **POLICY)
            model.save(folder / "models" / name)
            shutil.copytree(EXAMPLE, folder / "models" / "adult")
            full = _labels(model.predict(records, ray=(1, 0))["predictions"])
            is_classifier = "base" in case.settings
            peers = text_peers(case.network, folder, records[:64], is_classifier=is_classifier)
            capacity = _TIMED_TEXTS / seconds(records[:_TIMED_TEXTS], peers["float32"])

            servers = {"sepnet": sepnet_serve(folder / "models", "--default-model", name)}
            for each in PRECISIONS:
                servers[each] = Server(["benchmarks.live.peer", folder, each, LATENCY_MS])
            bodies = [*map(json.dumps, records)]
            rigs = {title: stack.enter_context(started(s, bodies)) for title, s in servers.items()}
            cores = os.sched_getaffinity(0)
            stack.callback(os.sched_setaffinity, 0, cores)
            os.sched_setaffinity(0, {sorted(cores)[1]})

            title = (
                f"{name}: capacity {capacity:.0f} a second, accuracy {np.mean(full == truth):.4f}"
            )
            runs = _bursts(title, rigs, records, capacity, full, truth)
            if plot and not number:
                _plot(runs, capacity, plot)
            steps = [each["ray"] for each in model.select(policy="live")["steps"]]
            _flood(rigs["sepnet"], records, capacity, full, steps)


def _labels(predictions: list) -> np.ndarray:
    return np.array([each["label"]["label"] for each in predictions])


def _with_answers(run: pd.DataFrame) -> pd.DataFrame:
    """The requests, with sepnet's label and ray for each that it answered."""
    answers = run.body[run.status == 200].map(json.loads)
    return run.assign(
        label=answers.map(lambda each: _labels(each["predictions"])[0]),
        ray=answers.map(lambda each: each["ray"]),
    )


def _bursts(
    title: str,
    rigs: dict[str, Rig],
    records: Records,
    capacity: float,
    full: np.ndarray,
    truth: np.ndarray,
) -> dict[tuple[int, str], pd.DataFrame]:
    columns = "Load", "Server", "Effective accuracy", "On time", "Late", "Points lost", "p99, ms"
    print_header(title, *columns)
    runs = {}
    for load in LOADS:
        times = poisson_times([load * capacity * each for each in BURSTS], PHASE_SECONDS, load)
        for name, rig in rigs.items():
            time.sleep(1)
            run = send(rig.client.base_url.port, Stream("/predict", records, times))
            run = _with_answers(run) if name == "sepnet" else run.assign(label=full[run.record])
            answered = run.status == 200
            on_time = answered & (run.seconds <= LATENCY_MS / 1e3)
            effective = np.mean(on_time & (run.label == truth[run.record]))
            quiet = np.mean((full == truth)[run.record])  # on the very same rows
            print_row(
                f"{load}",
                name,
                f"{effective:.4f}",
                f"{on_time.mean():.2%}",
                f"{(answered & ~on_time).mean():.2%}",
                f"{100 * (quiet - effective):.2f}",
                f"{1e3 * run.seconds[answered].quantile(0.99):.0f}",
            )
            runs[load, name] = run
    return runs


def _flood(rig: Rig, records: Records, capacity: float, full: np.ndarray, steps: list) -> None:
    port = rig.client.base_url.port
    other = Stream(
        "/models/adult/predict",
        [*map(json.loads, adult_bodies())],
        poisson_times([_OTHER_RATE], _FLOOD_SECONDS),
    )
    time.sleep(2)
    quiet = send(port, other).seconds.quantile(0.99)
    flood = Stream("/predict", records, poisson_times([_FLOOD * capacity], _FLOOD_SECONDS, 1))

    def memory() -> list[float]:
        return [time.sleep(_FLOOD_SECONDS / 4) or rig.megabytes() for _ in range(4)]

    with ThreadPoolExecutor(1) as pool:
        megabytes = pool.submit(memory)
        run = send(port, flood, other)
    beside, own = run[run.stream == 1], _with_answers(run[run.stream == 0])
    answered, refusals = own[own.status == 200], own.seconds[own.status == 429]
    p99 = beside.seconds.quantile(0.99)
    figures = {
        "Answered a second, over capacity": f"{len(answered) / _FLOOD_SECONDS / capacity:.1f}",
        "Answers that were late": f"{np.mean(answered.seconds > LATENCY_MS / 1e3):.2%}",
        "Refused": f"{len(refusals) / len(own):.1%}",
        "Neither answered nor refused": f"{len(own) - len(answered) - len(refusals)}",
        "Refusals' p99, ms": f"{1e3 * refusals.quantile(0.99):.1f}",
        "Refusals past 50 ms": f"{np.count_nonzero(refusals > 0.05)} of {len(refusals):,}",
        "Answers at a ray that is no step": f"{sum(ray not in steps for ray in answered.ray)}",
        "Labels changed": f"{np.mean(answered.label != full[answered.record]):.2%}",
        "Memory by quarter, MB": ", ".join(f"{each:.0f}" for each in megabytes.result()),
        "Adult's p99, ms: quiet and beside": f"{1e3 * quiet:.2f}, {1e3 * p99:.2f}",
        "Their ratio": f"{p99 / quiet:.2f}",
    }
    print_header(f"At {_FLOOD} times capacity", "Figure", "Value")
    for each in figures.items():
        print_row(*each)


def _plot(runs: dict[tuple[int, str], pd.DataFrame], capacity: float, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 6), layout="constrained")
    axes = figure.subplots(3, len(LOADS), sharex=True, sharey="row")
    width = 0.5
    for (top, middle, bottom), load in zip(axes.T, LOADS, strict=True):
        run = runs[load, "sepnet"]
        run = run.assign(time=(run.due // width + 0.5) * width)
        answered = run[run.status == 200].assign(weight=lambda own: own.ray.str[-1])
        top.set_title(f"{load} times capacity")
        top.plot(run.groupby("time").size() / width / capacity, color="0.4", label="sent")
        for name, colour in (("sepnet", "C0"), ("int8", "C2"), ("float32", "C1")):
            own = runs[load, name]
            on_time = (own.status == 200) & (own.seconds <= LATENCY_MS / 1e3)
            rate = on_time.groupby((own.due // width + 0.5) * width).sum() / width / capacity
            top.plot(rate, color=colour, label=f"on time, {name}", linewidth=1)
        middle.plot(answered.due, answered.weight, linewidth=0.7)
        bottom.plot(1e3 * answered.groupby("time").seconds.quantile(0.99))
        bottom.axhline(LATENCY_MS, color="0.4", linestyle="--")
        bottom.set(xlabel="seconds", ylim=(0, 1.2 * LATENCY_MS))
    labels = "requests over\nfloat32's capacity", "the ray's weight\non compute", "sepnet's p99, ms"
    for each, label in zip(axes[:, 0], labels, strict=True):
        each.set_ylabel(label)
    axes[0, 0].legend(frameon=False)
    figure.savefig(path, dpi=100)
