"""Whether a caller's rows stop at a cut-off in one column, as those that a rule approved do."""

from collections.abc import Iterator

import numpy as np

from .._arrays import Array, Floats, Tensors
from .._bundle import Summary, tally
from .._errors import quote
from .._runtime import Predictor
from .drift import DriftMonitor

_MISSING = 0.15  # of the known rows, which lie where no new row does
_MIN_EXPECTED = 30  # rows
_EDGE = 0.15  # of the known rows, next to the cut-off
_DENSE = 0.6  # new rows at the edge, for each that the rest would suggest
_BEYOND = 0.02  # of the new rows


def cut_offs(predictor: Predictor, inputs: Tensors) -> Iterator[str]:
    """The cut-offs that scored rows show, each as the end of a sentence about those rows."""
    monitor = DriftMonitor(predictor)
    if not monitor.has_baseline:
        return
    summaries = {(s.name, s.measure): s for s in monitor.baseline.summaries if _is_input(s)}
    for series in predictor.encoder.series(inputs):
        if not (summary := summaries.get((series.name, series.measure))) or series.is_fitted:
            continue
        known, new = np.array(summary.tally[:-2]), tally(series, summary.cuts)[:-2]
        for step, side, end in ((1, "below", np.nanmin), (-1, "above", np.nanmax)):
            if share := _share_cut_off(known[::step], new[::step]):
                yield (
                    f"none has a {series.measure} of {quote(series.name)} {side} "
                    f"{end(series.values):.6g}, where at least {share:.0%} of the known rows have"
                )


def _is_input(summary: Summary) -> bool:
    return bool(summary.cuts) and not summary.is_output


def _share_cut_off(known: Array, new: Floats) -> float | None:
    """The share of the known rows in the first cells, if the new rows start abruptly after those.

    Drift thins the rows out towards their end instead, or pushes them past the other end.
    """
    if not (new.any() and known.any()):
        return None
    shares = known / known.sum()
    first = int(np.flatnonzero(new)[0])
    missing = float(shares[:first].sum())
    if missing < _MISSING or missing * new.sum() < _MIN_EXPECTED or new[-1] > _BEYOND * new.sum():
        return None
    # The cut-off lies somewhere within the first cell, so the edge begins at the next.
    rest, counts = shares[first + 1 :], new[first + 1 :]
    if not counts.any() or not rest.any():
        return None
    edge = 1 + int(np.searchsorted(rest.cumsum(), _EDGE))
    is_abrupt = counts[:edge].sum() / counts.sum() >= _DENSE * rest[:edge].sum() / rest.sum()
    return missing if is_abrupt else None
