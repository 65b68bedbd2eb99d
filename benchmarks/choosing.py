"""What a cold front costs, and whether `confidence` keeps its promise."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import numpy as np
import polars as pl
from rich.console import Console
from rich.progress import track

import sepnet
from benchmarks.datasets import EXAMPLE, adult
from benchmarks.report import print_header, print_row
from sepnet._choice.search import search, search_with_confidence
from sepnet._pareto import spread_rays
from sepnet._runtime import Predictor, read_labelled
from sepnet._task import Bounds


def cold_front() -> None:
    """Each measurement is the first of a new process, on the example's held-out rows."""
    print_header("A cold front", "Method", "Rays", "Seconds", "Speed, ratio", "Peak MB")
    naive = None
    for name, work, rays in [
        ("Every (row, ray) pair", _every_pair, 25),
        *(("sepnet", _front, rays) for rays in (25, 250, 1_000)),
    ]:
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            seconds, peak = np.median([*pool.map(work, [rays] * 9)], axis=0)
        naive = naive or seconds / rays
        ratio = naive * rays / seconds
        print_row(name, str(rays), f"{seconds:.3f}", f"{ratio:.1f}", f"{peak:.0f}")


def _front(rays: int) -> tuple[float, float]:
    model, start = sepnet.load(EXAMPLE), time.perf_counter()
    model.front(rays)
    return time.perf_counter() - start, _peak_megabytes()


def _every_pair(rays: int) -> tuple[float, float]:
    """The predictions alone, without a front's scoring, on as many rows as are held out."""
    predictor = Predictor(EXAMPLE, "auto")
    rows = pl.read_csv(EXAMPLE.parents[1] / "data" / "adult-new.csv.gz")
    inputs = predictor.encoder.encode(rows.head(predictor.manifest.front.rows)).tensors
    start = time.perf_counter()
    for ray in spread_rays(rays, 2):
        predictor.network.run(inputs, ray, predictor.manifest.phi.found)
    return time.perf_counter() - start, _peak_megabytes()


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def confidence(*, draws: int = 1_000, rows: int = 5_000, bound: float = 0.05) -> None:
    """Adult's test file is the population, and each draw from it a set of held-out rows."""
    predictor, rng = Predictor(EXAMPLE, "cpu"), np.random.default_rng(0)
    task, lattice = predictor.task, spread_rays(101, 2)
    test = adult("test").frame.replace({"income": {0: "<=50K", 1: ">50K"}})
    population, *_ = read_labelled(test, predictor.encoder, task)
    outputs_at = predictor.network.over(population.inputs)
    outputs = {
        round(ray[1], 2): outputs_at(ray, predictor.manifest.phi.found)[0] for ray in lattice
    }

    def scorer(drawn: np.ndarray):
        labels = population.labels.take(drawn)
        scores = {
            weight: predictor.scorer.score((1 - weight, weight), [output[drawn]], labels, task.axes)
            for weight, output in outputs.items()
        }
        return lambda rays: [scores[round(ray[1], 2)] for ray in rays]

    truth = scorer(np.arange(len(population)))
    plain = Bounds(max={"parity_gap": bound}, minimize=task.axes[0])
    promised = plain.model_copy(update={"confidence": 0.95})
    ways = {
        "No confidence": lambda score: search(score(lattice), plain, task, None),
        "`confidence=0.95`": lambda s: search_with_confidence(promised, task, lattice, s, rows),
    }
    gaps: dict[str, list[float]] = {name: [] for name in ways}
    for _ in track(range(draws), "Drawing", console=Console(stderr=True)):
        score = scorer(rng.integers(len(population), size=rows))
        for name, choose in ways.items():
            with suppress(sepnet.SepnetError):
                gaps[name].append(truth([choose(score).ray])[0].metrics["parity_gap"])

    columns = ("Selection", "Answered", "True gap over the bound", "Mean true gap")
    print_header(f"A parity bound of {bound}, {draws:,} draws of {rows:,} rows", *columns)
    for name, found in gaps.items():
        shares = len(found) / draws, np.sum(np.array(found) > bound) / draws
        print_row(name, *(f"{share:.1%}" for share in shares), f"{np.mean(found):.3f}")
