"""The losses that train the built-in objectives, where the best rule cannot be solved for.

A new objective is a `Surrogate` in its own file, and a line below. Its score is its counterpart in
`sepnet._task.objectives`.
"""

from .._seo import Loss
from .fit import FIT
from .gaps import GAPS
from .labels import LabelColumn, TrainingLabels, group_columns, probabilities, row_losses
from .surrogate import named_objectives, own_objective

SURROGATES = [FIT, GAPS]
"""A ray weighs the targets' own objectives, and then those that these ask for, in this order."""


def losses_of(labels: TrainingLabels) -> dict[str, Loss]:
    """The loss of each objective, by its name."""
    by_kind = {kind: each.loss for each in SURROGATES for kind in each.kinds}
    return {o.name: by_kind[o.metric.kind](o.metric, labels) for o in labels.task.objectives}
