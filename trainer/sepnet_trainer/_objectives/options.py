"""The loss of a choice among options: how far it falls short of the best option in one outcome.

As with the rates of a decision, the shortfall is squared so that it moves in step with the ray.
"""

from collections.abc import Mapping, Sequence

from torch import Tensor

from sepnet._task import MAXIMISED_OUTCOME, MINIMISED_OUTCOME, Metric
from .._seo import Loss
from .labels import ROW_WEIGHTS, TrainingLabels, weighted_mean
from .relaxation import choices
from .surrogate import Surrogate

_MIN_SPAN = 0.01**2


def _loss(metric: Metric, labels: TrainingLabels) -> Loss:
    options = len(labels.task.options)
    position = labels.task.names.index(metric.outcome or "")

    def squared_shortfall(outputs: Sequence[Tensor], batch: Mapping[str, Tensor]) -> Tensor:
        margins, expected = outputs[0].tensor_split([options], dim=1)
        costs = metric.kind.sign * expected.detach().unflatten(1, (options, -1))[:, :, position]
        regrets = costs - costs.amin(dim=1, keepdim=True)
        own = (choices(margins).straight_through * regrets).sum(dim=1)
        worst = weighted_mean(regrets.amax(dim=1), batch[ROW_WEIGHTS]).clamp(min=1e-30)
        return (weighted_mean(own, batch[ROW_WEIGHTS]) / worst) ** 2

    return Loss(squared_shortfall, _MIN_SPAN, max_span=1)


OUTCOMES = Surrogate([MAXIMISED_OUTCOME, MINIMISED_OUTCOME], _loss)
