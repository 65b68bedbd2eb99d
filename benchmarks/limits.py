"""How often each metric's confidence limits are broken on hard data, and how wide they are."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.populations import (
    REVIEWER_ERROR,
    TABLES,
    Case,
    Decisions,
    Population,
    Reviewed,
)
from benchmarks.report import print_header, print_row
from sepnet import SepnetError
from sepnet._choice.search import search_with_confidence
from sepnet._pareto import RayScores, spread_rays
from sepnet._tables import NumberFormat
from sepnet._task import (
    ClassTarget,
    Costs,
    DecisionTarget,
    Grouping,
    Labels,
    Membership,
    Metric,
    NumericTarget,
    ObjectiveSpec,
    Reviewer,
    Scorer,
    Task,
    parse_bounds,
)

SEED = 2027
RISK = 0.05
STEPS = 20
"""The model changes at every fifth of the 101 rays, which keeps the simulation short."""
LATTICE = spread_rays(101, 2)

ScoreAt = Callable[[int], RayScores]
"""From a step between the accurate model and the fair one to its scores on one draw."""


class Coverage(NamedTuple):
    """Shares are of the draws that offer a limit."""

    too_high: float
    """The share whose lower limit is above the true value."""
    too_low: float
    width: float
    """The median distance between the limits, over that between the estimates' own quantiles."""
    offered: float


class Promise(NamedTuple):
    """Shares are of all the draws."""

    broken: float
    answered: float


def limits(
    tables: Sequence[str] = tuple(TABLES),
    *,
    draws: int = 1_000,
    seed: int = SEED,
    risk: float = RISK,
) -> None:
    """The limits of one model, on each side."""

    def cell(found: Coverage) -> str:
        return f"{100 * found.too_high:.1f} / {100 * found.too_low:.1f}, x{found.width:.2f}" + (
            f" ({found.offered:.0%})" if found.offered < 0.995 else ""
        )

    title = "% of draws that break the lower / the upper limit, width (draws with a limit)"
    _print_tables(tables, title, lambda case: coverage(case, draws, seed, risk), cell)


def selected_limits(
    tables: Sequence[str] = tuple(TABLES), *, draws: int = 1_000, seed: int = SEED
) -> None:
    """A bound on each metric in turn, kept by the ray that is selected with confidence."""
    _print_tables(
        tables,
        "% of draws whose selected ray breaks the bound (draws with a selection)",
        lambda case: promises(case, draws, seed),
        lambda found: f"{100 * found.broken:.1f} ({found.answered:.0%})",
    )


def coverage(case: Case, draws: int, seed: int, risk: float = RISK) -> dict[str, Coverage]:
    population = case.population()
    truth = population.true_metrics(0)
    scores = [score_at(0) for score_at in _draws(population, case.rows, [*truth], draws, seed)]
    found = {}
    for name, value in truth.items():
        offering = [each for each in scores if name in each.limits]
        low, high = np.array([each.limits[name](risk) for each in offering]).T
        estimates = [each.metrics[name] for each in offering]
        needed = np.ptp(np.quantile(estimates, [risk, 1 - risk]))
        found[name] = Coverage(
            too_high=np.mean(low > value),
            too_low=np.mean(high < value),
            width=np.median(high - low) / needed,
            offered=len(offering) / draws,
        )
    return found


def promises(case: Case, draws: int, seed: int) -> dict[str, Promise]:
    """Each bound is a hair too tight for one model, and the worse quarter of them break it too."""
    population = case.population()
    task = _task(population)
    truths = [population.true_metrics(step / STEPS) for step in range(STEPS + 1)]
    bounds = {}
    for name in truths[0]:
        sign = task.metrics[name].kind.sign
        limit = sign * (np.quantile([sign * each[name] for each in truths], 0.75) - 1e-9)
        stated = {"max" if sign > 0 else "min": {name: limit}, "confidence": 1 - RISK}
        bounds[name] = parse_bounds(stated, task, {})

    breaks: dict[str, list[bool]] = {name: [] for name in bounds}
    for score_at in _draws(population, case.rows, [*bounds], draws, seed):

        def score(rays: np.ndarray, score_at: ScoreAt = score_at) -> list[RayScores]:
            return [score_at(round(STEPS * fairness)) for fairness in rays[:, 1].tolist()]

        for name, bound in bounds.items():
            try:
                chosen = search_with_confidence(bound, task, LATTICE, score, case.rows)
            except SepnetError:
                continue
            value = truths[round(STEPS * chosen.ray[1])][name]
            breaks[name].append(bound.limits[0].excess(value) > 0)
    return {name: Promise(sum(each) / draws, len(each) / draws) for name, each in breaks.items()}


def _draws(
    population: Population, rows: int, names: Sequence[str], draws: int, seed: int
) -> Iterator[ScoreAt]:
    rng = np.random.default_rng(seed)
    scorer = Scorer(_task(population))
    groups = Membership(scorer.task.groupings[0].groups, population.groups)
    costs = {"amount": population.amounts} if isinstance(population, Decisions) else {}
    verdicts = getattr(population, "verdicts", None)
    extras = costs if verdicts is None else costs | {"verdict": verdicts}
    everyone = Labels({"y": population.truth}, {"g": groups}, population.weights, extras)

    def draw() -> ScoreAt:
        drawn = rng.integers(len(everyone), size=rows)
        labels = everyone.take(drawn)

        @cache
        def score_at(step: int) -> RayScores:
            fairness = step / STEPS
            output = population.output(fairness, drawn)
            scores = scorer.score((1 - fairness, fairness), [output], labels, names)
            # Several rays share these scores, and most of them are tested at the same risk.
            scores.limits.update({name: cache(each) for name, each in scores.limits.items()})
            return scores

        return score_at

    return (draw() for _ in range(draws))


def _task(population: Population) -> Task:
    if population.threshold is None:
        target = NumericTarget(name="y")
        fit, other = "rmse", "parity_gap"
    elif isinstance(population, Decisions):
        per_unit = {"amount": [[0, 1], [0, 0]]}
        costs = Costs(fixed=[[0, 0], [1, 0]], per_unit=per_unit, formats={"amount": NumberFormat()})
        target = DecisionTarget(name="y", classes=["no", "yes"], costs=costs, defers=True)
        fit, other = "cost", "deferral_rate"
        if isinstance(population, Reviewed):
            is_rate = population.verdicts is None
            reviewer = Reviewer(error=REVIEWER_ERROR) if is_rate else Reviewer(column="verdict")
            target = target.model_copy(update={"reviewer": reviewer})
            fit, other = "final_cost", "parity_gap"
    else:
        target = ClassTarget(name="y", classes=["no", "yes"], threshold=population.threshold)
        fit, other = "loss", "parity_gap"
    grouping = "g" if other == "parity_gap" else None
    groups = [str(group) for group in range(population.groups.max() + 1)]
    return Task(
        targets=[target],
        objectives=[
            ObjectiveSpec(name="y", metric=Metric(target="y", kind=fit)),
            ObjectiveSpec(name=other, metric=Metric(target="y", kind=other, grouping=grouping)),
        ],
        groupings=[Grouping(name="g", columns=["g"], groups=groups)],
    )


def _print_tables(
    tables: Sequence[str], title: str, simulate: Callable[[Case], Mapping], cell: Callable
) -> None:
    for cases in map(TABLES.__getitem__, tables):
        for position, (name, case) in enumerate(cases.items()):
            found = simulate(case)
            if position == 0:
                print_header(title, "Data", "Rows", *(each.removeprefix("y.") for each in found))
            print_row(name.removesuffix(", deciding"), f"{case.rows:,}", *map(cell, found.values()))
