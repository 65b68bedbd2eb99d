"""How many times the full model's rate a policy gives through the server, and at what accuracy."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.compute.cases import CASES, Case, Rows
from benchmarks.compute.peers import Peer, Records, image_peers, seconds, text_peers
from benchmarks.report import print_header, print_row
from benchmarks.serving.rig import Rig, sepnet_serve, started
from sepnet import Model, SepnetError
from sepnet._choice import Evaluator, Selector
from sepnet._runtime import Predictor
from sepnet_trainer import Config, train
from sepnet_trainer._benchmark.report.tables import mean_and_spread

Ray = tuple[float, ...]

_TEXTS_IN_REQUEST, _IMAGES_IN_REQUEST = 64, 16
_FULL = (1.0, 0.0)
_OTHER_RAYS = [(0.75, 0.25), (0.5, 0.5), (0.25, 0.75)]
_BOUNDS = (0.01, 0.02, 0.05)
_DRAWS, _DRAWN_ROWS = 100, 1_000


def compute(*cases: str, seeds: int = 3) -> None:
    """Each seed also shuffles the training rows, and so holds out others. Images need timm."""
    for name in cases or CASES:
        case = CASES[name]
        with TemporaryDirectory() as temporary:
            folder = Path(temporary)
            rows = case.read(folder)
            rows = rows._replace(test=rows.test.sample(frac=1, random_state=0))
            records = case.records(rows.test)
            is_text = "text" in rows.test
            size = _TEXTS_IN_REQUEST if is_text else _IMAGES_IN_REQUEST
            requests = [records[at : at + size] for at in range(0, len(records), size)]
            if is_text:
                is_classifier = "base" in case.settings
                peers = text_peers(case.network, folder, requests[0], is_classifier=is_classifier)
            else:
                peers = image_peers(case.network, folder, requests[0])
            found = []
            for seed in range(seeds):
                out = folder / f"model-{seed}"
                model = _trained(case, rows, seed, out)
                found.append(_served(out, _trade_offs(case, model), rows, requests, peers))
                print(f"{name}, seed {seed}:", found[-1].round(4).to_string(), sep="\n", flush=True)
            print_header(f"{name}, {seeds} seeds", "Trade-off", *found[0].columns)
            for title in found[0].index:
                own = np.transpose([each.loc[title] for each in found])
                print_row(title, *(mean_and_spread([*each], ".3f") for each in own))
            print(f"\nBounds on changed that break: {_broken(out, rows.test)}", flush=True)


def _trade_offs(case: Case, model: Model) -> dict[str, Ray]:
    few_changed = {"max": {"changed": 0.02}}
    policies = {
        "The policy": case.policy(model),
        "2% changed": few_changed,
        "2% changed, estimated": few_changed | {"confidence": None},
    }
    selected = {
        title: tuple(model.select(**bounds, minimize="compute")["ray"])
        for title, bounds in policies.items()
    }
    return selected | {f"ray={ray[0]},{ray[1]}": ray for ray in (_FULL, *_OTHER_RAYS)}


def _trained(case: Case, rows: Rows, seed: int, out: Path) -> Model:
    training = rows.training.sample(frac=1, random_state=seed)
    config = Config(seed=seed, **case.settings)
    return train(training, config, out=out, test=rows.held_out, quiet=True)


def _served(
    out: Path, rays: dict[str, Ray], rows: Rows, requests: Sequence[Records], peers: dict[str, Peer]
) -> pd.DataFrame:
    """The contenders take turns on each request. Times are those of the processor."""
    times, found = defaultdict(float), {ray: [] for ray in rays.values()}
    with started(sepnet_serve(out), [json.dumps(requests[0][0])]) as rig:
        for ray in found:  # to warm up
            _answers(rig, requests[0], ray)
        for records in requests:
            for title, peer in peers.items():
                times[title] += seconds(records, peer)
            for ray, answers in found.items():
                start = rig.processor_seconds()
                answers += _answers(rig, records, ray)
                times[ray] += rig.processor_seconds() - start
    truth, full = rows.test.label.to_numpy(str), pd.DataFrame(found[_FULL]).label

    def figures(ray: Ray) -> dict[str, float]:
        labels, work = (pd.DataFrame(found[ray])[each] for each in ("label", "compute"))
        return {
            "Accuracy": np.mean(labels == truth),
            "Points lost": 100 * (np.mean(full == truth) - np.mean(labels == truth)),
            "Changed": np.mean(labels != full),
            "Compute": work.mean(),
            "ms a row": 1e3 * times[ray] / len(truth),
            **{f"Rate over {title}'s": times[title] / times[ray] for title in peers},
            "Time over compute": times[ray] / times[_FULL] / work.mean(),
        }

    return pd.DataFrame([*map(figures, rays.values())], [*rays])


def _answers(rig: Rig, records: Records, ray: Ray) -> list[dict[str, object]]:
    """Each row's label, and its work."""
    answer = rig.client.post("/predict", params={"ray": f"{ray[0]},{ray[1]}"}, json=records)
    predictions = answer.raise_for_status().json()["predictions"]
    return [{part: each["label"][part] for part in ("label", "compute")} for each in predictions]


def _broken(out: Path, test: pd.DataFrame) -> str:
    """Take the test rows as the population, and certify bounds on samples drawn from it."""
    predictor = Predictor(out, "cpu")
    task, manifest = predictor.task, predictor.manifest
    phi = manifest.phi.found
    population = predictor.evaluator(test)
    rng = np.random.default_rng(0)
    certified = broken = 0
    for _ in range(_DRAWS):
        drawn = population.rows.take(rng.integers(len(population.rows), size=_DRAWN_ROWS))
        drawn = replace(drawn, labels=replace(drawn.labels, clusters=None))
        sample = Evaluator(predictor.network, predictor.scorer, drawn)
        selector = Selector(task, sample, manifest.front, manifest.training_scores, [])
        for bound in _BOUNDS:
            bounds = predictor.bounds({"max": {"changed": bound}, "minimize": "compute"})
            with suppress(SepnetError):
                (truth,) = population.sweep([selector.select(bounds, phi).ray], phi)
                certified += 1
                broken += truth.metrics["changed"] > bound
    return f"{broken} of {certified}"
