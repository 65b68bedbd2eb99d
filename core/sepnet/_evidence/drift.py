"""Whether unlabelled rows still look like those that a model was trained and certified on.

Every comparison is of one share of the rows: those with no value, those in a category, or those up
to a quantile. A series has drifted if some share has surely moved by more than a tolerance.
"Surely" allows for the noise of both samples and for the number of shares, so false alarms are rare
for any number of rows and columns. The tolerance keeps many rows from raising one on a trifle.
Of many categories, each may move too little to show, so their moves are also added up.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

from .._arrays import Array, Floats, Tensors, row_count, take_rows
from .._bundle import Baseline, Summary, tally
from .._documents import Drift, Movement, Notice
from .._errors import InputError, listing, quote
from .._pareto import PhiValue
from .._runtime import Predictor, Runner
from .._series import Series
from .._task import Proportions, Task, figure, percent

_RISK = 0.01  # of any false alarm in one report
_TOLERANCE = 0.05  # standard deviations of a row: 2.5 points of a share of a half
_MIN_TOLERANCE = 0.002
_MANY_CATEGORIES = 10
_FEW_ROWS = 200
_MAX_TRAINING_ROWS = 100_000
_DIGITS = 6


class SeriesExtractor(NamedTuple):
    """Turns rows that a `Runner` has scored into the series that are watched."""

    runner: Runner
    task: Task
    phi: PhiValue

    def series(self, tensors: Tensors) -> tuple[list[Series], list[Series]]:
        """Those of the inputs, and those of the predictions."""
        tensors, raw = self.runner.watched(tensors, self.task, self.phi)
        pairs = zip(self.task.targets, raw, strict=True)
        outputs = [each._replace(is_fitted=True) for t, own in pairs for each in t.series(own)]
        return self.runner.series(tensors), outputs

    def baseline(
        self,
        source: Literal["training", "held-out", "recalibration"],
        holdout: Tensors,
        training: Tensors | None = None,
    ) -> Baseline:
        """Summaries of the rows. The training rows serve for what was not fitted to them."""
        inputs, outputs = self.series(holdout)
        if training:
            step = 1 + row_count(training) // _MAX_TRAINING_ROWS
            trained = self.runner.series(take_rows(training, slice(None, None, step)))
            inputs = [a if _needs_holdout(a) else b for a, b in zip(inputs, trained, strict=True)]
        summaries = [Summary.of(each, is_output=False) for each in inputs]
        summaries += [Summary.of(each, is_output=True) for each in outputs]
        return Baseline(source=source, summaries=summaries)


def _needs_holdout(held_out: Series) -> bool:
    """The categories were chosen on the training rows, which so have too few unseen ones."""
    return held_out.is_fitted or bool(held_out.categories and (held_out.values < 0).any())


class DriftMonitor:
    """Tallies rows, and compares a sum of tallies with the baseline. A tally is one flat array."""

    def __init__(self, predictor: Predictor) -> None:
        manifest = predictor.manifest
        self.extractor = SeriesExtractor(predictor.runner, predictor.task, manifest.phi.found)
        self._predictor = predictor
        self._stored = manifest.baseline
        self._holdout = predictor.held_out_inputs
        self.has_baseline = bool(self._stored or self._holdout)

    @cached_property
    def baseline(self) -> Baseline:
        if self._stored:
            return self._stored
        if self._holdout:
            return self.extractor.baseline("held-out", self._holdout)
        raise InputError(
            "This bundle holds neither summaries nor held-out rows to measure drift against. Train "
            "it again, or give it labelled rows with `sepnet recalibrate`.",
            code="no_baseline",
        )

    def tally(self, tensors: Tensors) -> Floats:
        """The counts of scored rows in every summary's cells, after the number of rows."""
        summaries = self.baseline.summaries
        series = self._series(tensors)
        own = (tally(series[_key(each)], each.cuts) for each in summaries)
        return np.concatenate([[row_count(tensors)], *own])

    def compare(self, tallied: Floats | None, warnings: Iterable[Notice] = ()) -> Drift:
        """The report on a sum of tallies, or None for no rows, and the warnings on reading them."""
        summaries = self.baseline.summaries
        rows = 0 if tallied is None else int(tallied[0])
        columns = [] if tallied is None else compare_tally(summaries, tallied)
        few_rows = _few_rows(rows, min(sum(each.tally[:-1]) for each in summaries))
        return {
            "model": self._predictor.name,
            "version": self._predictor.version,
            "rows": rows,
            "reference": self.baseline.source,
            "drifted": [each["name"] for each in columns if each["drifted"]],
            "columns": columns,
            "warnings": few_rows + about_reading(warnings),
        }

    def _series(self, tensors: Tensors) -> dict[tuple[str, str, bool], Series]:
        inputs, outputs = self.extractor.series(tensors)
        return {(each.name, each.measure, False): each for each in inputs} | {
            (each.name, each.measure, True): each for each in outputs
        }


def compare_tally(summaries: Sequence[Summary], tallied: Floats) -> list[Movement]:
    """The strongest movement of each input and output, with those that have drifted first."""
    worst: dict[tuple[str, bool], tuple[float, Movement]] = {}
    ends = [*accumulate(len(each.tally) for each in summaries)]
    for summary, own in zip(summaries, np.split(tallied[1:], ends), strict=False):
        found = _strongest_movement(summary, own, _RISK / len(summaries))
        key = summary.name, summary.is_output
        worst[key] = max(worst.get(key, found), found, key=lambda each: each[0])
    return sorted((each for _, each in worst.values()), key=_order)


def _key(summary: Summary) -> tuple[str, str, bool]:
    return summary.name, summary.measure, summary.is_output


def _order(movement: Movement) -> tuple[bool, str, float]:
    return not movement["drifted"], movement["role"], -abs(movement["change"])


def _strongest_movement(summary: Summary, tallied: Floats, risk: float) -> tuple[float, Movement]:
    """The evidence of a move, and that move. One share's is the plainer, and so comes first."""
    if len(summary.categories) < _MANY_CATEGORIES:
        return _movement(summary, tallied, risk)
    evidence, single = _movement(summary, tallied, risk / 2)
    if single["drifted"]:
        return evidence, single
    return _joint_movement(summary, tallied, risk / 2) or (evidence, single)


def _joint_movement(
    summary: Summary, tallied: Floats, risk: float
) -> tuple[float, Movement] | None:
    """The fall of all the categories that became rarer, if it is surely above the tolerance.

    That is the total variation distance. The cells' standard errors bound what noise adds to it on
    average, and McDiarmid's inequality bounds how far it strays from that.
    """
    stored = np.array(summary.tally)
    old, new = stored[:-2], tallied[:-2]
    if not (old.any() and new.any()):
        return None
    fell = new / new.sum() < old / old.sum()
    before, after = (float(each[fell].sum() / each.sum()) for each in (old, new))
    pooled = (old + new) / (old.sum() + new.sum())
    variance = 1 / old.sum() + 1 / new.sum()
    bias = np.sqrt(pooled * (1 - pooled) * variance).sum() / 2
    noise = bias + np.sqrt(-np.log(risk) * variance / 2)
    evidence = float(before - after - noise - _MIN_TOLERANCE - _TOLERANCE / 2)
    if evidence <= 0:
        return None
    falls = old[1:] / old.sum() - new[1:] / new.sum()
    most = listing([summary.categories[at] for at in np.argsort(-falls, kind="stable")[:3]])
    return evidence, Movement(
        name=summary.name,
        role="output" if summary.is_output else "input",
        drifted=True,
        change=after - before,
        message=(
            f"The {summary.measure} is one of {fell.sum():,} categories, such as {most}, in "
            f"{percent(after)} of rows, against {percent(before)}."
        ),
        reference_rows=int(stored[:-1].sum()),
    )


def _movement(summary: Summary, tallied: Floats, risk: float) -> tuple[float, Movement]:
    """The evidence that one share has moved, which is above 0 for drift, and that move."""
    stored = np.array(summary.tally)
    before, after = (_shares(each, bool(summary.cuts)) for each in (stored, tallied))
    change = after.values - before.values
    with np.errstate(invalid="ignore"):  # a column with no value at all has only one share
        (old_low, old_high), (low, high) = (
            each.limits(risk / (2 * len(change))) for each in (before, after)
        )
    # Newcombe's limits for a difference of shares, on the side of no change.
    rise = np.hypot(after.values - low, old_high - before.values)
    fall = np.hypot(high - after.values, before.values - old_low)
    tolerance = _MIN_TOLERANCE + _TOLERANCE * np.sqrt(before.values * (1 - before.values))
    evidence = np.abs(change) - np.where(change > 0, rise, fall) - tolerance
    drifted = evidence > 0
    # No value, or an unseen category, is the plainest cause, and moves the other shares too.
    missing, unseen = len(change) - 1, 0
    plain = [at for at in ([missing, unseen] if summary.categories else [missing]) if drifted[at]]
    at = plain[0] if plain else int(np.nanargmax(evidence if drifted.any() else np.abs(change)))
    message = _describe(summary, at, before.values[at], after.values[at])
    if summary.cuts and at < len(change) - 1 and len(summary.cuts) > 1:
        old, new = (figure(each[-1] / each[:-2].sum(), 4) for each in (stored, tallied))
        message += f" Its mean is {new}, against {old}."
    return float(np.nanmax(evidence)), Movement(
        name=summary.name,
        role="output" if summary.is_output else "input",
        drifted=bool(drifted.any()),
        change=float(change[at]),
        message=message,
        reference_rows=int(stored[:-1].sum()),
    )


def _shares(tallied: Floats, are_numbers: bool) -> Proportions:
    """Of the rows with a value: those in each category, or those below the least value and then
    those above each cut. Last, of all the rows, those with no value."""
    counts: Array = tallied[:-2]
    known = counts.sum()
    hits = np.append(counts[0], known - counts.cumsum()[1:-1]) if are_numbers else counts
    rows = np.append(np.full(len(hits), known), known + tallied[-2])
    return Proportions.of_counts(np.append(hits, tallied[-2]), rows)


def _describe(summary: Summary, at: int, before: float, after: float) -> str:
    if summary.cuts:
        cuts = [figure(each, _DIGITS) for each in summary.cuts]
        cells = [f"below {cuts[0]}", *(f"above {each}" for each in cuts)]
    else:
        cells = ["a category that training saw rarely or never", *map(quote, summary.categories)]
    state = [*cells, "missing"][at]
    return (
        f"The {summary.measure} is {state} in {percent(after)} of rows, against {percent(before)}."
    )


def _few_rows(rows: int, reference_rows: float) -> list[Notice]:
    if min(rows, reference_rows) >= _FEW_ROWS:
        return []
    message = f"One of the two samples has under {_FEW_ROWS} rows, so only a large change can show."
    return [Notice(code="few_rows", message=message if rows else "There are no rows yet.")]


def about_reading(warnings: Iterable[Notice]) -> list[Notice]:
    """Each warning on how rows were read, once. Those on unusual cells are what drift measures."""
    measured = ("missing_value", "unseen_category", "out_of_range")
    codes = {each["message"]: each["code"] for each in warnings if each["code"] not in measured}
    return [Notice(code=code, message=message) for message, code in codes.items()]
