"""The gradient half of SEO: a network, its optimiser, and one epoch of training."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from sepnet._arrays import Floats
from sepnet._errors import TrainingError, quote
from sepnet._pareto.phi import PhiValue
from sepnet_trainer._config import Schedule
from sepnet_trainer._method.film import SEPNet
from sepnet_trainer._method.problem import Batch, Problem
from sepnet_trainer._method.scalarisation import scalarise
from sepnet_trainer._method.scales import LossScales
from sepnet_trainer._running.world import World

_WARM_UP = 0.1  # of all steps
_LONGEST_GRADIENT = 1.0


class Learner:
    def __init__(self, problem: Problem, schedule: Schedule, phi: PhiValue, world: World) -> None:
        self._problem, self._world = problem, world
        self._network = problem.network.to(world.device)
        self._network.centre_on(phi)
        world.broadcast(self._network.state_dict().values())
        self._parameters = [each for each in self._network.parameters() if each.requires_grad]
        self._optimiser = torch.optim.AdamW(
            self._parameters, schedule.learning_rate or problem.learning_rate, fused=True
        )
        self._rate = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser,
            lambda step: _one_cycle((step + 0.5) / (schedule.epochs * problem.steps)),
        )
        memory = get_ema_multi_avg_fn(decay=1 - min(1, 2 / problem.steps))
        self._average = AveragedModel(self._network, multi_avg_fn=memory)
        self._scales = LossScales(problem.losses).to(world.device)
        self._scales.start(self._losses_at_corners(phi))

    @property
    def network(self) -> SEPNet:
        """The weights, averaged over about the last half epoch, to even out the steps' noise."""
        assert isinstance(self._average.module, SEPNet)
        return self._average.module

    def train_epoch(self, batches: Iterable[Batch], rays: Floats, phis: Floats) -> None:
        """One step for each batch, on `rays[step]` under `phis[step]`."""
        self._network.train()
        for batch, ray, phi in zip(batches, self._tensor(rays), self._tensor(phis), strict=False):
            losses = self._losses(self._network, batch, ray, phi)  # [rays, objectives]
            self._optimiser.zero_grad()
            scalarise(self._scales(losses), ray, lambda_=phi[:, 1]).mean().backward()
            self._world.average_gradients(self._parameters)
            length = torch.nn.utils.clip_grad_norm_(self._parameters, _LONGEST_GRADIENT)
            self._check_finite(losses, length)
            self._optimiser.step()
            self._rate.step()
            self._average.update_parameters(self._network)
        self._world.broadcast(self.network.buffers())

    def rescale(self, phi: PhiValue) -> None:
        self._scales.update(self._losses_at_corners(phi))

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._stateful().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._stateful().items():
            part.load_state_dict(state[name])

    def _stateful(self) -> dict[str, Any]:
        return {
            "network": self._network,
            "average": self._average,
            "optimiser": self._optimiser,
            "rate": self._rate,
            "scales": self._scales,
        }

    def _losses(self, network: SEPNet, batch: Batch, rays: Tensor, phis: Tensor) -> Tensor:
        batch = batch.to(self._world.device)
        rows = []
        for ray, phi in zip(rays, phis, strict=True):
            outputs = network(batch.inputs, ray[None], phi[None])
            losses = [loss.measure(outputs, batch.labels) for loss in self._problem.losses]
            rows.append(torch.stack(losses).float())
        return torch.stack(rows)

    @torch.no_grad()
    def _losses_at_corners(self, phi: PhiValue) -> Tensor:
        corners = torch.eye(len(self._problem.losses), device=self._world.device)
        phis = self._tensor([phi] * len(corners))
        each = [self._losses(self.network.eval(), b, corners, phis) for b in self._problem.probe]
        losses = torch.stack(each).mean(dim=0)
        self._world.broadcast([losses])
        self._check_finite(losses, losses.sum())
        return losses

    def _check_finite(self, losses: Tensor, summary: Tensor) -> None:
        if summary.isfinite():
            return
        finite = losses.isfinite().all(dim=0).tolist()
        names = self._problem.scorer.task.names
        culprit = (
            "the gradient" if all(finite) else f"the loss of {quote(names[finite.index(False)])}"
        )
        raise TrainingError(
            f"Training diverged: {culprit} is not finite. Check the data for NaN, or try a lower "
            "learning rate.",
            code="diverged",
        )

    def _tensor(self, values: object) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._world.device)


def _one_cycle(done: float) -> float:
    """The share of the peak learning rate: a linear rise, then a cosine fall."""
    if done < _WARM_UP:
        return done / _WARM_UP
    return (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2
