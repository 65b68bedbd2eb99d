"""What an audit says of the model itself: its inputs, its costs, and what is particular to it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath

import numpy as np

from .._choice import Evaluator
from .._documents import LiveStep, Point, Section
from .._pareto import PhiValue
from .._runtime import Predictor
from .._task import (
    CASES,
    CHANGED,
    COMPUTE,
    DEFERRAL_RATE,
    POOL,
    Bounds,
    CascadeOutputs,
    Task,
    amount,
    joined,
    label,
    named,
    paced_limits,
    percent,
)
from . import sentences

_MAX_NAMED_INPUTS = 200
_PROTECTED = re.compile(
    r"\b(age|sex|gender|race|ethnic\w*|religio\w+|marital|marriage|nationality|disab\w+|pregnan\w+)\b"
)


def account_of(
    predictor: Predictor,
    bounds: Bounds,
    chosen: Point,
    steps: Sequence[LiveStep],
    rungs: Mapping[str, float],
) -> list[Section]:
    task = predictor.task
    found = {
        "What the model reads": _reads(predictor),
        "What outcomes were taken to be worth"
        if task.options
        else "What mistakes were taken to cost": (
            line for target in task.targets for line in target.about_costs()
        ),
        "The cases that a person decides": _review(task, chosen),
        "How compute is saved": _compute(task, chosen, rungs),
        "How the log is used": _log(task, bounds),
        "On a live server": _live(task, bounds, steps),
    }
    sections = (Section(title=title, sentences=[*own]) for title, own in found.items())
    return [each for each in sections if each["sentences"]]


def rung_shares(
    predictor: Predictor, evaluator: Evaluator | None, ray: Sequence[float], phi: PhiValue
) -> dict[str, float]:
    """The share of the rows that each rung of a ladder answers."""
    ladder = predictor.manifest.ladder
    if not (ladder and evaluator and predictor.task.trades_compute):
        return {}
    answering = CascadeOutputs.of(evaluator.outputs_at(np.array(ray), phi)).rung[:, 0]
    weights = evaluator.rows.labels.weights
    shares = np.bincount(answering.astype(int), weights, len(ladder.rungs)) / weights.sum()
    return {rung.name: float(share) for rung, share in zip(ladder.rungs, shares, strict=True)}


def _reads(predictor: Predictor) -> Iterator[str]:
    names = [each.name for each in predictor.encoder.signature()]
    settings = predictor.manifest.training.settings
    listed = names[:_MAX_NAMED_INPUTS]
    if len(names) > len(listed):
        listed.append(f"{len(names) - len(listed):,} more")
    yield f"It reads the column{'s' * (len(names) > 1)} {joined(listed)}."
    if score := settings.get("score"):
        yield f"{score} is the score of your own model, which sepnet has not examined."
        costs = {name for target in predictor.task.targets for name in target.extra_columns}
        if predictor.task.groupings and not settings.get("text") and {*names} - {score, *costs}:
            yield "That score alone gives the risk. Other columns serve only to infer the group."
    elif base := settings.get("base"):
        name = PurePath(base).name  # a folder on the owner's machine is nobody else's business
        yield f"It keeps the model {name}, whose own training sepnet has not examined."
    if pretrained := settings.get("text_model") or settings.get("backbone"):
        yield f"It is built on the network {PurePath(pretrained).name}."
    for promise in settings.get("monotone") or ():
        column, _, direction = promise.rpartition(":")
        verb = "lowers" if direction == "up" else "raises"
        yield f"A higher {column} never {verb} the prediction."
    sensitive = dict.fromkeys(c for each in predictor.task.groupings for c in each.columns)
    if unread := [each for each in sensitive if each not in names]:
        yield f"It does not read {joined(unread)}, but infers the group from what it reads."
    if read := [each for each in sensitive if each in names]:
        yield f"{joined(read)} is sensitive, and is among what it reads."
    if alike := [n for n in names if n not in sensitive and _PROTECTED.search(_words_of(n))]:
        yield (
            f"By name, {joined(alike)} may be protected by law. The model reads "
            f"{'them' if alike[1:] else 'it'}, and those groups are not compared here."
        )
    for grouping in predictor.task.groupings:
        if pooled := grouping.pooled:
            yield f"Of {grouping.name}, {named(POOL)} stands for {joined(map(named, pooled))}."


def _words_of(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()


def _review(task: Task, chosen: Point) -> Iterator[str]:
    for target in (each for each in task.targets if each.can_defer):
        share = chosen["metrics"][DEFERRAL_RATE.name]
        yield f"A person decides {round(CASES * share):,} of every {CASES:,} cases."
        if target.has_reviewer:
            yield (
                f"They count as decided by a reviewer who {target.about_reviewer()}. Rates, gaps "
                "and the figures “after review” are of model and reviewer together, so another "
                "reviewer would give other figures."
            )
        else:
            yield (
                "What the person decides is not measured. The model's own error rate and cost "
                "leave those cases out, and every other figure counts the model's guess for them."
            )


def _compute(task: Task, chosen: Point, rungs: Mapping[str, float]) -> Iterator[str]:
    if not task.trades_compute:
        return
    work, changed = (chosen["metrics"][each.name] for each in (COMPUTE, CHANGED))
    yield (
        "A case goes through cheaper versions of the network, and stops at the first that is sure "
        f"enough. On average it takes {percent(work)} of the full model's work, as timed on the "
        "processor that trained it. Another processor may save more or less."
    )
    yield (
        f"{round(CASES * changed):,} of every {CASES:,} cases get another answer than the full "
        "model's, which may be better or worse."
    )
    if used := [f"{named(name)} ({percent(share)})" for name, share in rungs.items() if share]:
        yield f"The cases are answered by {joined(used)}."


def _log(task: Task, bounds: Bounds) -> Iterator[str]:
    yield from (line for target in task.targets for line in target.about_log())
    if bounds.explore:
        yield (
            f"{percent(bounds.explore)} of the cases get an option at random, so that the next "
            "model can learn from them. This setting's figures include them."
        )


def _live(task: Task, bounds: Bounds, steps: Sequence[LiveStep]) -> Iterator[str]:
    if not steps:
        return
    if bounds.latency_ms:
        how = "by using less compute under load" if task.trades_compute else "where it can"
        yield f"A server answers within {bounds.latency_ms:g} ms {how}, or else refuses at once."
    paced = paced_limits(bounds, task)
    for each in paced:
        yield (
            f"A server moves the setting to keep the {label(task, each.metric)} of its recent "
            f"cases {sentences.side(each)} {amount(task, each.metric, each.value)}."
        )
    if len(steps) == 1:
        return
    yield (
        f"So it moves among {len(steps)} settings, and two cases that are alike may get different "
        "answers at different times. The other figures here are of the one setting that is used "
        "outside a server."
    )
    for name in steps[0]["metrics"]:
        values = [each["metrics"][name] for each in steps if name in each["metrics"]]
        low, high = (amount(task, name, end(values)) for end in (min, max))
        yield f"On the held-out rows, their {label(task, name)} runs from {low} to {high}."
    if bounds.confidence and len(paced) < len(bounds.limits):
        others = "The bounds that are not paced" if paced else "The bounds"
        yield f"{others} hold at all of them together, with {sentences.level(bounds.confidence)}."
