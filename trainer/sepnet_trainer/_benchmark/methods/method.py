"""What the benchmark asks of a method, and the loop that trains the baselines."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from sepnet._arrays import Floats
from sepnet._errors import TrainingError
from ..._seo import Inputs, Optimiser
from ..protocol import VALIDATION_RAYS, Part, volume
from ..results import Validated
from .bench import Bench

Outputs = Sequence[Tensor]
CONFLICTING_RAYS = np.array([[0.2, 0.8], [0.8, 0.2]])
_STAGE = "epochs"


class Method(nn.Module):
    """A new method is a subclass with `backward` and `sweep`, and a line in `METHODS`."""

    learning_rate: float | None = None
    """Where it differs from the data set's."""
    models = 1
    """How many networks it trains."""
    duration = 1.0
    """The factor on the number of epochs."""
    validation_rays = VALIDATION_RAYS

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self.bench = bench
        self.setup = bench.setup

    def backward(self, inputs: Inputs, labels: Tensor) -> None:
        """Leave the gradient for one batch in the parameters."""
        raise NotImplementedError

    def sweep(self, inputs: Inputs, rays: Tensor) -> list[Outputs]:
        """The outputs at each ray, or those of each model if it cannot follow a ray."""
        raise NotImplementedError

    def fit(self) -> list[Validated]:
        """Train, and keep the epoch with the best validation hypervolume."""
        bench = self.bench
        epochs = math.ceil(self.duration * bench.trial.epochs)
        peak = self.learning_rate or self.setup.learning_rate
        optimiser = Optimiser(self, self.setup.descent(epochs), peak, epochs, bench.steps)
        history: list[Validated] = []
        if saved := bench.checkpoint and bench.checkpoint.load(_STAGE):
            optimiser.load_state_dict(saved["optimiser"])
            history = [*map(Validated.model_validate, saved["history"])]
            best = saved["best"]
        for epoch in range(len(history) + 1, epochs + 1):
            self.train()
            for inputs, labels in bench.batches(epoch, epochs):
                self.backward(inputs, labels)
                optimiser.step()
            front = optimiser.network.front(bench.data.validation, self.validation_rays)
            history.append(Validated(hypervolume=volume(front), front=front))
            if history[-1].hypervolume == max(each.hypervolume for each in history):
                best = deepcopy(optimiser.network.state_dict())
            self.after_epoch(epoch)
            if bench.checkpoint:
                past = [each.model_dump() for each in history]
                state = {"optimiser": optimiser.state_dict(), "history": past, "best": best}
                bench.checkpoint.save(_STAGE, state)
        self.load_state_dict(best)
        return history

    def after_epoch(self, epoch: int) -> None:
        """Whatever it does between epochs."""

    def findings(self) -> dict[str, list[list[float]]]:
        """Anything that the report shows of it besides its front."""
        return {}

    @torch.no_grad()
    def outputs(self, part: Part, rays: Floats) -> list[Outputs]:
        """`sweep` over all of a part's rows."""
        self.eval()
        chunks = [self.sweep(each, self.bench.tensor(rays)) for each in self.bench.chunks(part)]
        return [
            [torch.cat(head) for head in zip(*point, strict=True)]
            for point in zip(*chunks, strict=True)
        ]

    def front(self, part: Part, rays: Floats) -> list[list[float]]:
        labels = self.bench.tensor(part.labels, None)
        front = [self.setup.scores(each, labels).tolist() for each in self.outputs(part, rays)]
        if not np.isfinite(front).all():
            where = f"on {self.bench.trial.dataset} in epoch {self.bench.epoch}"
            raise TrainingError(f"{self.bench.trial.method} diverged {where}.")
        return front


class DrawsRays(Method):
    """A method that trains on one ray from Dirichlet(alpha) in each step.

    To study preference conflict (section 3.1), `odds` keeps it to `CONFLICTING_RAYS`. The first
    then gets half of the usual steps, and the second `odds` times as many as the first.
    """

    def __init__(self, bench: Bench, alpha: float | Sequence[float], odds: float | None) -> None:
        super().__init__(bench)
        self._alpha = np.full(2, alpha)
        self._odds = odds
        if odds is not None:
            self.validation_rays = CONFLICTING_RAYS
            self.duration = (1 + odds) / 2

    def draw_ray(self) -> Tensor:
        rng = self.bench.rng
        odds = self._odds
        if odds is None:
            return self.bench.tensor(rng.dirichlet(self._alpha))
        return self.bench.tensor(CONFLICTING_RAYS[rng.binomial(1, odds / (1 + odds))])


def descend(
    losses: Tensor, parameters: Sequence[Tensor], weigh: Callable[[Floats, Floats], Floats]
) -> None:
    """Leave `sum(weights[i] * gradient of losses[i])` in the parameters.

    `weigh` gives the weights from the losses and the inner products of their gradients.
    """
    each_loss = [
        torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
        for loss in losses
    ]
    each_parameter = [torch.stack(gradients) for gradients in zip(*each_loss, strict=True)]
    gram = torch.stack([g.flatten(1) @ g.flatten(1).T for g in each_parameter]).sum(dim=0)
    values, products = (each.detach().cpu().double().numpy() for each in (losses, gram))
    weights = losses.new_tensor(weigh(values, products))
    for parameter, gradients in zip(parameters, each_parameter, strict=True):
        parameter.grad = torch.empty_like(parameter).copy_(torch.tensordot(weights, gradients, 1))
