"""The gradient half of SEO: a network, its optimiser, and the steps of training."""

import math
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn.utils import clip_grad_norm_
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from sepnet._errors import TrainingError, quote
from sepnet._pareto import PhiValue
from .._run import Run
from .film import SEPNet
from .losses import LossScales, scalarise
from .problem import Batch, Problem

Network = TypeVar("Network", bound=nn.Module)

_WARM_UP = 0.1  # of all steps


def one_cycle(done: float) -> float:
    """A linear rise, then a cosine fall."""
    if done < _WARM_UP:
        return done / _WARM_UP
    return (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2


class Descent(NamedTuple):
    """How the weights are trained. The defaults are those of `sepnet train`."""

    scalarise: Callable[[Tensor, Tensor, Tensor], Tensor] = scalarise
    """From losses, rays and lambdas to one loss for each ray."""
    rate: Callable[[float], float] = one_cycle
    """From the share of the steps that are done to the share of the peak learning rate."""
    weight_decay: float = 0.01
    max_grad_norm: float | None = 1.0
    averages_weights: bool = True
    """Over about the last half epoch, to even out the steps' noise."""


class Optimiser(Generic[Network]):
    """AdamW on a network's weights, with the schedule, clipping and averaging of a `Descent`."""

    def __init__(
        self, network: Network, descent: Descent, peak: float, epochs: int, steps: int
    ) -> None:
        """`peak` is the highest learning rate, and `steps` are those of one epoch."""
        self._network = network
        self._descent = descent
        self.parameters = [each for each in network.parameters() if each.requires_grad]
        self._adam = torch.optim.AdamW(
            self.parameters, peak, weight_decay=descent.weight_decay, fused=True
        )
        self._rate = LambdaLR(
            self._adam, lambda step: descent.rate((step + 0.5) / (epochs * steps))
        )
        memory = get_ema_multi_avg_fn(decay=1 - min(1, 2 / steps))
        self._average = AveragedModel(network, multi_avg_fn=memory)

    @property
    def network(self) -> Network:
        """The one to validate and keep."""
        is_averaged = self._descent.averages_weights
        return cast(Network, self._average.module) if is_averaged else self._network

    def step(self) -> Tensor | None:
        """Apply the gradient, and clear it. Returns its norm, if that was measured to clip it."""
        max_norm = self._descent.max_grad_norm
        norm = clip_grad_norm_(self.parameters, max_norm) if max_norm else None
        self._adam.step()
        self._adam.zero_grad()
        self._rate.step()
        if self._descent.averages_weights:
            self._average.update_parameters(self._network)
        return norm

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._stateful().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._stateful().items():
            part.load_state_dict(state[name])

    def _stateful(self) -> dict[str, Any]:
        return {
            "network": self._network,
            "average": self._average,
            "optimiser": self._adam,
            "rate": self._rate,
        }


class Learner:
    def __init__(self, problem: Problem, descent: Descent, phi: PhiValue, run: Run) -> None:
        self._problem = problem
        self._descent = descent
        self._group = run.group
        self._network = problem.network.to(run.group.device)
        self._network.centre_on(phi)
        run.group.broadcast(self._network.state_dict().values())
        peak = run.schedule.learning_rate or problem.learning_rate
        length = run.schedule.epochs, problem.steps
        self._optimiser = Optimiser(self._network, descent, peak, *length)
        self._scales = LossScales([*problem.losses.values()]).to(run.group.device)
        if problem.probe:
            self._scales.start(self._losses_at_corners(phi))

    @property
    def network(self) -> SEPNet:
        """The one to validate and keep."""
        return self._optimiser.network

    def begin_epoch(self) -> None:
        self._network.train()

    def losses(self, batch: Batch, rays: Tensor, phis: Tensor) -> Tensor:
        """`[rays, objectives]`"""
        return self._losses(self._network, batch, rays, phis)

    def scalarise(self, losses: Tensor, rays: Tensor, lambdas: Tensor) -> Tensor:
        scaled = self._scales(losses) if self._problem.probe else losses
        return self._descent.scalarise(scaled, rays, lambdas).mean()

    def step(self, losses: Tensor) -> None:
        """Apply the gradient, and clear it. `losses` tell which objective diverged, if one has."""
        self._group.average_gradients(self._optimiser.parameters)
        if (norm := self._optimiser.step()) is not None:
            self._check_finite(losses, norm)

    def end_epoch(self, phi: PhiValue) -> None:
        self._group.broadcast(self.network.buffers())
        if self._problem.probe:
            self._scales.update(self._losses_at_corners(phi))

    def state_dict(self) -> dict[str, Any]:
        return {**self._optimiser.state_dict(), "scales": self._scales.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimiser.load_state_dict(state)
        self._scales.load_state_dict(state["scales"])

    def _losses(self, network: SEPNet, batch: Batch, rays: Tensor, phis: Tensor) -> Tensor:
        batch = batch.to(self._group.device)
        rows = []
        for ray, phi in zip(rays, phis, strict=True):
            outputs = network(batch.inputs, ray[None], phi[None])
            losses = [loss.compute(outputs, batch.labels) for loss in self._problem.losses.values()]
            rows.append(torch.stack(losses).float())
        return torch.stack(rows)

    @torch.no_grad()
    def _losses_at_corners(self, phi: PhiValue) -> Tensor:
        corners = torch.eye(len(self._problem.losses), device=self._group.device)
        phis = corners.new_tensor([phi] * len(corners))
        each = [self._losses(self.network.eval(), b, corners, phis) for b in self._problem.probe]
        losses = torch.stack(each).mean(dim=0)
        self._group.broadcast([losses])
        self._check_finite(losses, losses.sum())
        return losses

    def _check_finite(self, losses: Tensor, summary: Tensor) -> None:
        if summary.isfinite():
            return
        finite = losses.isfinite().all(dim=0).tolist()
        names = list(self._problem.losses)
        culprit = (
            "the gradient" if all(finite) else f"the loss of {quote(names[finite.index(False)])}"
        )
        raise TrainingError(
            f"Training diverged: {culprit} is not finite. Check the data for NaN, or try a lower "
            "learning rate.",
            code="diverged",
        )
