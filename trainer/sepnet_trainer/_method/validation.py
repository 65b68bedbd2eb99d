"""Scoring a network on the validation rows, with the code that later scores its bundle."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from sepnet._arrays import Array, Floats, Tensors, row_count, take_rows
from sepnet._pareto.phi import PhiValue
from sepnet._task.task import Task
from sepnet_trainer._method.film import SEPNet
from sepnet_trainer._method.problem import Problem

_ROOM = 0.1
_GAP_REFERENCE = 0.25


@torch.no_grad()
def infer(network: SEPNet, inputs: Tensors, ray: Floats, phi: PhiValue, batch: int) -> list[Array]:
    device = network.knees.device
    condition = [torch.tensor([[*part]], dtype=torch.float32, device=device) for part in (ray, phi)]
    chunks = []
    for start in range(0, row_count(inputs), batch):
        rows = take_rows(inputs, slice(start, start + batch))
        tensors = {name: torch.as_tensor(array, device=device) for name, array in rows.items()}
        chunks.append(network(tensors, *condition))
    return [torch.cat(parts).cpu().numpy() for parts in zip(*chunks, strict=True)]


def validation_front(problem: Problem, network: SEPNet, rays: Floats, phi: PhiValue) -> Floats:
    """The objectives' scores, `[rays, objectives]`."""
    rows, scorer = problem.validation, problem.scorer
    outputs = (infer(network.eval(), rows.inputs, r, phi, problem.validation_batch) for r in rays)
    return scorer.sweep(rays, outputs, rows.labels, axes_only=True).values(scorer.task.axes)


def default_reference(task: Task, trivial: Mapping[str, float], front: Floats) -> Sequence[float]:
    """A little worse than a trivial predictor, or than the first epoch's `front` if that is worse.

    A trivial predictor has no gap between groups, so a gap in rates has at least 0.25.
    """
    reference = []
    for objective, scores in zip(task.objectives, front.T, strict=True):
        metric = objective.metric
        worst = max(scores.max(), trivial.get(objective.axis, -np.inf))
        bound = worst + _ROOM * (abs(worst) or 1)
        if metric.grouping and task.target(metric.target).kind == "classes":
            bound = max(bound, _GAP_REFERENCE)
        if metric.kind in ("false_positive_rate", "false_negative_rate"):
            bound = 1.0
        reference.append(float(f"{bound:.3g}"))
    return reference
