"""The hour, weekday and month of a time, on which a label may depend though the date says little.

They are in UTC, so one instant has the same features in whichever zone it is written.
"""

from typing import Literal

import numpy as np

from sepnet._arrays import Floats

Part = Literal["hour", "weekday", "month"]

PERIODS: dict[Part, int] = {"hour": 24, "weekday": 7, "month": 12}
THURSDAY = 3  # 1 January 1970, counted from Monday


def calendar_feature(seconds: Floats, part: Part) -> Floats:
    """From -2 at the start of its period to nearly 2 at its end, and NaN for a missing time."""
    if part == "month":
        whole = np.floor(np.nan_to_num(seconds)).astype(np.int64).astype("datetime64[s]")
        count = np.where(np.isnan(seconds), np.nan, whole.astype("datetime64[M]").astype(np.int64))
    elif part == "weekday":
        count = np.floor(seconds / 86_400) + THURSDAY
    else:
        count = np.floor(seconds / 3_600)
    return np.asarray(count % PERIODS[part] * (4 / PERIODS[part]) - 2)
