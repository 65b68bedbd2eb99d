"""The losses that train the built-in objectives, and the settings that ask for those objectives.

A new objective is a `Surrogate` in its own file, and a line below. Its score is its counterpart in
`sepnet._task.objectives`.
"""

from .._seo import Loss
from .decisions import DECISION_COST, DEFERRAL, RATES
from .fit import FIT
from .gaps import GAPS
from .labels import LabelColumn, TrainingLabels, group_columns, probabilities, row_losses
from .options import OUTCOMES
from .surrogate import named_objectives, own_objective

SURROGATES = [FIT, DECISION_COST, DEFERRAL, GAPS, RATES, OUTCOMES]
"""A ray weighs the objectives in this order."""


def losses_of(labels: TrainingLabels) -> dict[str, Loss]:
    """By objective."""
    by_kind = {kind: each.loss for each in SURROGATES for kind in each.kinds}
    return {o.name: by_kind[o.metric.kind](o.metric, labels) for o in labels.task.objectives}
