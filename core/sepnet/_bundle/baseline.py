"""Small summaries of a model's inputs and outputs, which new rows are compared with."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from .._arrays import Array, Floats
from .._series import Series
from .._spec import Spec

_QUANTILES = [0, 0.01, *np.arange(1, 20) / 20, 0.99, 1]
_FITTED_BITS = 16


class Summary(Spec):
    """One series as counts of rows. Its cells are the same for any rows, so tallies add up."""

    name: str
    measure: str
    is_output: bool
    categories: list[str]
    cuts: list[float]
    """For numbers, the edges of the cells: below the first, up to each, and above the last."""
    tally: list[float]
    """The rows in each cell, then those with no value, and last the sum of the values. Without
    `cuts`, the cells are the unseen category and then each known one."""

    @staticmethod
    def of(series: Series, is_output: bool) -> "Summary":
        values = _values(series)
        finite = values[np.isfinite(values)]
        cuts = []
        if not series.categories:
            known = finite if len(finite) else [0.0]
            cuts = np.unique(np.quantile(known, _QUANTILES, method="lower")).tolist()
        return Summary(
            name=series.name,
            measure=series.measure,
            is_output=is_output,
            categories=[*series.categories],
            cuts=cuts,
            tally=tally(series, cuts).tolist(),
        )


class Baseline(Spec):
    """The summaries that drift is measured against, and which rows they are of."""

    source: Literal["training", "held-out", "recalibration"]
    summaries: list[Summary]


def tally(series: Series, cuts: Sequence[float]) -> Floats:
    values = _values(series)
    known = values[~np.isnan(values)]
    if cuts:
        cells = np.searchsorted(cuts, known) + (known >= cuts[0])
        counts = np.bincount(cells, minlength=len(cuts) + 2)
    else:
        counts = np.bincount(known.astype(int) + 1, minlength=len(series.categories) + 1)
    return np.array([*counts, len(values) - len(known), known[np.isfinite(known)].sum()])


def _values(series: Series) -> Array:
    """A series as doubles, rounded if a model computed it.

    Many rows can share one fitted value, which another machine must put in the same cell.
    """
    values = series.values.astype(np.float64)
    if not series.is_fitted:
        return values
    mantissa, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.round(mantissa * 2**_FITTED_BITS), exponent - _FITTED_BITS))
