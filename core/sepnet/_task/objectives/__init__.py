"""The kinds of objective. A new one is an `ObjectiveKind` in its own file, and a line below.

The loss that trains it is its counterpart in `sepnet_trainer._objectives`.
"""

from typing import Any

from ..targets import Target
from . import compute, decisions, fit, gaps, options
from .compute import CHANGED, COMPUTE
from .decisions import (
    COST,
    DEFERRAL_RATE,
    FINAL_COST,
    FINAL_ERROR,
    PRECISION,
    RECALL,
    SELECTION_RATE,
    WORST_GROUP_RECALL,
)
from .fit import (
    AUC,
    ERROR,
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    LOG_LOSS,
    OVERESTIMATE,
    RMSE,
    UNDERESTIMATE,
    has_one_label,
)
from .gaps import NOBODY_SELECTED, ODDS_GAP, OPPORTUNITY_GAP, PARITY_GAP, PARITY_RATIO, GapKind
from .kind import USER_SCORE, ObjectiveKind
from .options import MAXIMISED_OUTCOME, MINIMISED_OUTCOME, SHARE

_KINDS: list[ObjectiveKind[Any]] = [
    *fit.KINDS,
    *decisions.KINDS,
    *gaps.KINDS,
    *options.KINDS,
    *compute.KINDS,
    USER_SCORE,
]
OBJECTIVE_KINDS = {kind.name: kind for kind in _KINDS}


def kinds_for(target: Target, *, by_group: bool = False) -> list[ObjectiveKind[Any]]:
    """Those that are reported for a target, in the order that reports list them."""
    kinds = (k for k in OBJECTIVE_KINDS.values() if target.has_labels or not k.needs_label)
    return [kind for kind in kinds if kind.by_group == by_group and kind.suits(target)]
