"""All that SEO needs to know about what it trains."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from sepnet._arrays import Floats
from sepnet._pareto import DEFAULT_RAYS, PhiValue, parse_reference, spread_rays
from sepnet._task import LabelledRows, Labels, Scorer, default_reference, trivial_scores
from .._run import Run
from .film import SEPNet, infer
from .losses import Loss

_RAYS_PER_OBJECTIVE = 6
_MIN_FITNESS_RAYS = 5


@dataclass(frozen=True)
class Batch:
    inputs: Mapping[str, Tensor]
    labels: Mapping[str, Tensor]
    """Whatever the losses read."""

    def to(self, device: torch.device) -> "Batch":
        return Batch(
            {name: tensor.to(device) for name, tensor in self.inputs.items()},
            {name: tensor.to(device) for name, tensor in self.labels.items()},
        )


class Validation(NamedTuple):
    """How a front is measured during training. Its scores are signed so that lower is better."""

    fronts: Callable[[SEPNet, Floats, Sequence[PhiValue]], Iterable[Floats]]
    """From a network, rays and phis to each phi's scores, `[rays, objectives]`."""
    rays: Floats
    """Those that compare epochs."""
    fitness_rays: Floats
    """Those that compare phis. They are fewer, since there are many phis."""
    reference: Callable[[Floats], list[float]]
    """The reference point, from all the scores seen so far."""


@dataclass(frozen=True, kw_only=True)
class Problem:
    network: SEPNet
    losses: Mapping[str, Loss]
    """By objective."""
    batches: Callable[[int], Iterable[Batch]]
    """This process's batches for an epoch. They may draw on torch's generator, which is seeded."""
    steps: int
    """Batches in an epoch."""
    rays_per_step: int = 1
    learning_rate: float
    probe: Sequence[Batch] = ()
    """Training rows on which the scales of the losses are measured. Without any, none is scaled."""
    validation: Validation
    burn_in: float = 0.0
    """The share of the epochs, at the start, that the best one is not chosen from."""
    stage: str = "seo"
    """The name of its checkpoint, which another kind of network must not resume."""


def validation_on(
    rows: LabelledRows, batch: int, scorer: Scorer, baseline: Labels, run: Run
) -> Validation:
    """By the code that later scores the bundle. A trivial predictor is scored on `baseline`."""
    task = scorer.task
    objectives = len(task.axes)
    signs = task.signs(task.axes)
    trivial = trivial_scores(task, baseline)
    chosen = parse_reference(run.schedule.reference, task.axes) if run.schedule.reference else None

    def front(network: SEPNet, rays: Floats, phi: PhiValue) -> Floats:
        scores = [
            scorer.score(ray, infer(network, rows.inputs, ray, phi, batch), rows.labels, task.axes)
            for ray in rays
        ]
        return task.minimised(scores)

    def reference(seen: Floats) -> list[float]:
        metrics = [trivial, *(dict(zip(task.axes, each * signs, strict=True)) for each in seen)]
        point = chosen or [default_reference(task, axis, metrics) for axis in task.axes]
        return [*map(float, point * signs)]

    return Validation(
        lambda network, rays, phis: run.group.map(partial(front, network.eval(), rays), phis),
        spread_rays(min(DEFAULT_RAYS, _RAYS_PER_OBJECTIVE * objectives), objectives),
        spread_rays(max(_MIN_FITNESS_RAYS, objectives + 1), objectives),
        reference,
    )


def shuffled_batches(rows: int, size: int, steps: int) -> Sequence[Tensor]:
    """The rows of each step, from as many shuffled passes as that takes."""
    size = min(size, rows)
    order = torch.cat([torch.randperm(rows) for _ in range(1 + steps * size // rows)])
    return torch.split(order, size)[:steps]
