"""How well sepnet routes prompts, and how well it reads a customer's query."""

import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import RAYS
from benchmarks.report import print_header, print_row
from benchmarks.text.data import ENCODERS, Log, banking77, read_log
from benchmarks.text.routers import peer_choices
from sepnet import Model
from sepnet_trainer import Config, train
from sepnet_trainer._benchmark.report.tables import mean_and_spread

_BUDGETS = 1_001
_KEPT_QUALITY = 0.95
_BUDGET_SHARES = (0.1, 0.25, 0.5)  # of the way from the cheapest option's cost to the dearest's
_MAX_ERROR = 0.02


def routing(
    logs: Sequence[str] = ("routerbench", "mmlu"), *, seeds: int = 3, pretrained: bool = True
) -> None:
    """On the published splits.

    Args:
        pretrained: Also train sepnet with MiniLM, which takes most of the time.
    """
    for name in logs:
        log = read_log(name)
        columns = ("Score", "Cost saved at 95% of the best quality", "Largest fall in cost")
        print_header(f"Routing, {name}, {seeds} seeds", "Router", *columns)
        rows = len(log.scored)
        _print_router("No router", log, [[np.full(rows, n) for n in range(len(log.options))]])
        for peer, choices in peer_choices(log):
            _print_router(peer, log, [choices])
        for title, text_model in [*ENCODERS.items()][: 1 + pretrained]:
            runs = []
            for seed in range(seeds):
                with TemporaryDirectory() as folder:
                    model = log.fit(Path(folder, "m"), text_model=text_model, seed=seed)
                    runs.append(choices_of(model, log))
            _print_router(f"sepnet, {title}", log, runs, is_swept=True)
        _print_budgets(log, seeds)


def choices_of(model: Model, log: Log) -> list[np.ndarray]:
    """From no weight on quality to all of it. The texts are read once."""
    predictor = model._predictor
    tensors = predictor.runner.score(predictor.encoder.encode(log.scored).tensors)
    at_ray = predictor.network.over(tensors)
    rays = np.linspace([0, 1], [1, 0], RAYS)
    chooser = predictor.task.targets[0]
    return [chooser.choose(at_ray(ray, predictor.manifest.phi.found)[0]) for ray in rays]


def _print_router(
    name: str, log: Log, runs: Sequence[Sequence[np.ndarray]], *, is_swept: bool = False
) -> None:
    outcomes = log.outcomes(log.scored)
    singles = outcomes.mean(axis=0)
    best_quality, its_cost = singles[singles[:, 0].argmax()]
    scores, savings, falls = [], [], []
    for choices in runs:
        points, budgets, reached = true_front(outcomes, choices)
        scores.append(reached.mean())
        needed = budgets[reached >= _KEPT_QUALITY * best_quality].min(initial=its_cost)
        savings.append(1 - needed / its_cost)
        falls.append(np.max(1 - points[:, 1] / np.maximum.accumulate(points[:, 1])))
    fall = f"{max(falls):.2%}" if is_swept else ""
    print_row(name, mean_and_spread(scores, ".4f"), mean_and_spread(savings, ".1%"), fall)


def true_front(outcomes: np.ndarray, choices: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Each rule's (quality, cost), even budgets, and the quality that the rules reach at those."""
    singles = outcomes.mean(axis=0)
    budgets = np.linspace(singles[:, 1].min(), singles[:, 1].max(), _BUDGETS)
    points = outcomes[np.arange(len(outcomes)), np.array(choices)].mean(axis=1)
    cheapest = singles[singles[:, 1].argmin()]
    return points, budgets, _best_mixtures(np.vstack([points, cheapest]), budgets)


def _best_mixtures(points: np.ndarray, budgets: np.ndarray) -> np.ndarray:
    """The highest quality within each budget, of one (quality, cost) point or a mixture of two."""
    lines = [
        np.interp(budgets, [cheap[1], dear[1]], [cheap[0], dear[0]], left=-np.inf)
        for cheap, dear in product(points, points)
        if cheap[1] <= dear[1]
    ]
    return np.max(lines, axis=0)


def _print_budgets(log: Log, seeds: int) -> None:
    outcomes = log.outcomes(log.scored)
    costs = outcomes[:, :, 1].mean(axis=0)
    budgets = costs.min() + np.ptp(costs) * np.array(_BUDGET_SHARES)
    reached = np.empty((len(budgets), seeds, 2))
    for seed in range(seeds):
        with TemporaryDirectory() as folder:
            model = log.fit(Path(folder, "m"), holds_out=True, seed=seed)
        for own, budget in zip(reached, budgets, strict=True):
            answer = model.predict(log.scored, max={"cost": budget}, confidence=0.95)
            chosen = [log.options.index(each["option"]["label"]) for each in answer["predictions"]]
            own[seed] = outcomes[np.arange(len(chosen)), chosen].mean(axis=0)
    columns = ("Budget", "Spent on the test rows, as a share of it", "Held", "Quality")
    print_header("Budgets with a confidence of 0.95", *columns)
    for budget, own in zip(budgets, reached, strict=True):
        quality, spent = own.T
        held = f"{np.sum(spent <= budget)} of {seeds}"
        print_row(f"{budget:.3g}", mean_and_spread(spent / budget), held, mean_and_spread(quality))


def intents(*, seeds: int = 3) -> None:
    """banking77, by the default command with `--defer`, which holds out rows of its own."""
    fitted, scored = banking77("train"), banking77("test")
    columns = ("Error", "Error under the policy", "Decided", "Held", "Seconds to train")
    print_header(f"banking77, at most {_MAX_ERROR:.0%} error, {seeds} seeds", "Features", *columns)
    for title, text_model in ENCODERS.items():
        runs = []
        for seed in range(seeds):
            settings = {"text": "text", "text_model": text_model, "defer": True, "seed": seed}
            with TemporaryDirectory() as folder:
                start = time.process_time()
                config = Config(target="category", **settings)
                model = train(fitted, config, out=Path(folder, "m"), quiet=True)
                seconds = time.process_time() - start
            answer = model.predict(scored, max={"category.error": _MAX_ERROR}, confidence=0.95)
            own = [each["category"] for each in answer["predictions"]]
            is_wrong = scored.category.to_numpy() != [each["label"] for each in own]
            decided = np.array([not each["deferred"] for each in own])
            runs.append([is_wrong.mean(), is_wrong[decided].mean(), decided.mean(), seconds])
        *figures, seconds = np.transpose(runs)
        held = f"{np.sum(figures[1] <= _MAX_ERROR)} of {seeds}"
        print_row(title, *map(mean_and_spread, figures), held, f"{seconds.mean():.0f}")
