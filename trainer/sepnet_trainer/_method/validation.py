"""Scoring a network on the validation rows, with the code that later scores its bundle."""

import torch

from sepnet._arrays import Array, Floats, Tensors, row_count, take_rows
from sepnet._pareto.front import values_of
from sepnet._pareto.phi import PhiValue
from sepnet_trainer._method.film import SEPNet
from sepnet_trainer._method.problem import Problem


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
    axes = scorer.task.axes
    scores = [scorer.score(ray, o, rows.labels, axes) for ray, o in zip(rays, outputs, strict=True)]
    return values_of(scores, axes)
