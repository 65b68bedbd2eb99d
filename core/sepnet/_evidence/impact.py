"""Who gains and who loses by fairness, and how differently it treats cases of equal risk."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from .._arrays import Array, Floats
from .._choice import Evaluator
from .._documents import GroupChange, GroupReport, Impact, Point, RiskBand
from .._pareto import PhiValue
from .._runtime import Predictor
from .._task import GroupRates, Outcome, Target, figure, joined, named, percent

_NO_MOVE = 5e-4  # of a share, or of the largest mean: it would not show
_TOKEN_RISE = 0.1  # of the largest fall
_MAX_BANDS = 5
_BAND_ROWS = 100
_MIN_GROUP_ROWS = 15


def impacts_of(
    predictor: Predictor, evaluator: Evaluator | None, phi: PhiValue, before: Point, after: Point
) -> Iterator[Impact]:
    task = predictor.task
    inputs = {each.name for each in predictor.encoder.signature()}
    blind_ray = task.without_fairness(after["ray"])
    for report, old in zip(after["groups"], before["groups"], strict=True):
        target, column, label = report["target"], report["column"], report.get("label")
        bands: list[RiskBand] = []
        if evaluator:
            rays = before["ray"], after["ray"], blind_ray
            then, now, blind = (evaluator.outcome(target, ray, phi) for ray in rays)
            groups = _changes(GroupRates(then, column).report(label), report)
            if label is not None:
                _count_moves(groups, then, now, column, label)
            if now.target.positive_class and blind_ray != after["ray"]:
                bands = _equal_risk(now, blind, column)
        elif old.get("label") == label:
            groups = _changes(old, report)
        else:  # a stored front has only one class's rates
            continue
        (grouping,) = (each for each in task.groupings if each.name == column)
        is_inferred = not inputs.issuperset(grouping.columns)
        levels_down = label is not None and _levels_down(groups)
        is_lead = _has_own_cut_offs(task.target(target))
        treatment = _treatment(
            report, bands, is_inferred, is_lead=is_lead, is_used=blind_ray != after["ray"]
        )
        yield Impact(
            target=target,
            column=column,
            label=label,
            groups=groups,
            levels_down=levels_down,
            who_pays=_who_pays(report, groups, levels_down),
            is_inferred=is_inferred,
            equal_risk=bands,
            risk="lead" if is_lead else "chance",
            treatment=[*treatment],
        )


def _changes(before: GroupReport, after: GroupReport) -> dict[str, GroupChange]:
    rate = "selection_rate" if "label" in after else "mean_prediction"
    return {
        group: GroupChange(
            rows=int(own["rows"]), before=before["rates"][group][rate], after=own[rate]
        )
        for group, own in after["rates"].items()
    }


def _count_moves(
    groups: dict[str, GroupChange], then: Outcome, now: Outcome, column: str, label: str
) -> None:
    """With a reviewer who errs at random, these are the counts to expect."""
    position = now.target.class_names.index(label)
    old, new = (1.0 * each.expected(lambda labels: labels == position) for each in (then, now))
    rates = GroupRates(now, column)
    gained, lost = rates.count((new - old).clip(min=0)), rates.count((old - new).clip(min=0))
    for group, change in groups.items():
        change["gained"], change["lost"] = gained[group], lost[group]


def _levels_down(groups: dict[str, GroupChange]) -> bool:
    moves = [each["after"] - each["before"] for each in groups.values()]
    fall = -min(moves, default=0)
    return fall >= _NO_MOVE and max(moves) < _TOKEN_RISE * fall


def _who_pays(report: GroupReport, groups: dict[str, GroupChange], levels_down: bool) -> str:
    label = report.get("label")
    spelt = figure if label is None else percent
    scale = 1 if label else max((abs(each["after"]) for each in groups.values()), default=1)

    def movers(sign: int) -> dict[str, str]:
        return {
            named(group): f"{named(group)} (from {spelt(own['before'])} to {spelt(own['after'])})"
            for group, own in groups.items()
            if sign * (own["after"] - own["before"]) >= _NO_MOVE * scale
        }

    rate = "average prediction of" if label is None else f"share given {named(label)} for"
    subject = f"By {report['column']}, the {rate} {report['target']}"
    falls, rises = movers(-1), movers(1)
    if not (falls or rises):
        return f"{subject} moves in no group."
    fall = f"falls for {joined(falls.values())}" if falls else "falls for no group"
    rise = f"rises for {joined(rises.values())}" if rises else "rises for none"
    sentence = f"{subject} {fall}, and {rise}."
    if label is None or not falls:
        return sentence
    sentence += f" If {named(label)} is a benefit, it is {joined(falls)} who pay."
    if levels_down:
        gain = "the others gain next to nothing" if rises else "no group gains"
        sentence += f" That is levelling down: the gap narrows because they lose it, and {gain}."
    return sentence


def _standing(blind: Outcome) -> Floats | None:
    """What alone decides a row without fairness: its chance, or its lead over its own cut-off."""
    if not _has_own_cut_offs(blind.target):
        return blind.predicted[:, 1]
    lead = blind.target.explained(blind.output)
    return lead.values if lead.is_chance else None


def _has_own_cut_offs(target: Target) -> bool:
    return bool(target.user_costs and target.user_costs.per_unit)


def _equal_risk(now: Outcome, blind: Outcome, column: str) -> list[RiskBand]:
    """From the least chance that is selected to the greatest that is refused, if those overlap."""
    if (chances := _standing(blind)) is None:
        return []
    is_decided = ~now.deferred
    is_selected = now.decisions == 1
    least = chances[is_decided & is_selected].min(initial=1)
    greatest = chances[is_decided & ~is_selected].max(initial=-1)
    is_mixed = is_decided & (least <= chances) & (chances <= greatest)
    if not is_mixed.any():
        return []
    count = int(np.clip(is_mixed.sum() // _BAND_ROWS, 1, _MAX_BANDS))
    edges = np.quantile(chances[is_mixed], np.arange(count) / count, method="lower")
    rates = GroupRates(now, column)

    def band(rows: Array) -> RiskBand:
        counts, shares = rates.count(rows), rates.shares(is_selected, rows)
        return RiskBand(
            chances=[float(chances[rows].min()), float(chances[rows].max())],
            rows=counts,
            selected={name: shares[name] for name in counts if counts[name] >= _MIN_GROUP_ROWS},
        )

    spans = pairwise([*np.unique(edges), np.inf])
    return [band(is_mixed & (low <= chances) & (chances < high)) for low, high in spans]


def _treatment(
    report: GroupReport,
    bands: Sequence[RiskBand],
    is_inferred: bool,
    *,
    is_lead: bool,
    is_used: bool,
) -> Iterator[str]:
    column = report["column"]
    if not is_used:
        yield f"This setting has no weight on fairness, so nothing is adjusted by {column}."
        return
    if is_inferred:
        yield (
            f"The model is not told {column}. It infers each case's group from the columns that it "
            "reads, and adjusts the answer by that. So a case that only looks like a member of a "
            "group is treated as one."
        )
    else:
        yield f"The model reads {column}, and adjusts the answer by the case's group."
    if not bands:
        return
    label, risk = named(report["label"]), "lead" if is_lead else "chance"
    if is_lead:
        yield (
            "The costs give each case its own cut-off. Its lead is its chance less that cut-off, "
            "and without fairness a lead of 0 or more would decide it."
        )
    yield (
        f"So the model treats cases of equal risk differently. One with a {risk} of "
        f"{percent(bands[0]['chances'][0])} is given {label}, and one with "
        f"{percent(bands[-1]['chances'][1])} is not."
    )
    if compared := [each for each in bands if len(each["selected"]) > 1]:
        widest = max(compared, key=lambda each: np.ptp([*each["selected"].values()]))
        span = " to ".join(map(percent, widest["chances"]))
        (last, low), *_, (first, high) = sorted(widest["selected"].items(), key=lambda p: p[1])
        yield (
            f"Of the cases that it decides with a {risk} from {span}, {percent(high)} of "
            f"{named(first)} are given {label}, and {percent(low)} of {named(last)}."
        )
