"""Whether paired rows have more in common than rows that merely resemble each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Floats

_SURE = 3.3  # standard errors
_MIN_PAIRS = 10
_FLOOR = 0.1


class Outcomes(NamedTuple):
    """Columns such as labels, on which rows that depend on one another tend to agree."""

    classes: Sequence[Array] = ()
    """NaN is no value, here and in `numbers`."""
    numbers: Sequence[Array] = ()


def agreement(outcomes: Outcomes, rows: Array, partners: Array, controls: Array) -> float:
    """How much less rows differ from their partners than from their controls, from 0 to 1.

    It is an intraclass correlation, of the column where it is highest, and 0 unless it is sure.
    """
    found = [0.0]
    for is_class, columns in ((True, outcomes.classes), (False, outcomes.numbers)):
        for column in columns:
            near, far = (_difference(column, rows, each, is_class) for each in (partners, controls))
            known = ~np.isnan(near + far)
            gains = (far - near)[known]
            if len(gains) >= _MIN_PAIRS and gains.sum() > _SURE * np.sqrt((gains**2).sum()):
                # Next to nothing differs between neighbours on a smooth curve, and that is no sign.
                strangers = np.roll(controls, len(controls) // 2)
                at_random = np.nanmean(_difference(column, rows, strangers, is_class))
                found.append(float(gains.mean() / max(far[known].mean(), _FLOOR * at_random)))
    return max(found)


def _difference(column: Array, rows: Array, others: Array, is_class: bool) -> Floats:
    gaps = np.abs(column[rows].astype(np.float64) - column[others])
    if is_class:
        return np.sign(gaps)
    known = column[np.isfinite(column)]
    # Capped, so that a few wild values do not decide.
    spread = np.ptp(np.quantile(known, [0.02, 0.98])) if len(known) else 0
    return np.minimum(gaps / (spread or 1), 1) ** 2
