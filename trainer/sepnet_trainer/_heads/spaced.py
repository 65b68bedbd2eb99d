"""A head whose best rule at each ray is known, so that SEO trains only where the rays lie.

A FiLM module of phi scales each weight of the ray a little. That keeps the ends, and the order of
the rays between them.
"""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sepnet._arrays import Floats
from sepnet._errors import TrainingError
from sepnet._onnx import PHI, RAY, Builder
from sepnet._pareto import PhiValue
from .._seo import (
    LOG_PHI_UNIT,
    Batch,
    Film,
    Inputs,
    Loss,
    Problem,
    SEPNet,
    Validation,
    named_layers,
)
from .._solver import Lattice
from .head import Head, HeadData

_MAX_LOG_SCALE = 0.1
_STEPS = 2
_LEARNING_RATE = 0.03
_SCORED_STEPS, _SCORED_RAYS = 24, 130
_FLOOR = 1e-30


class _Spacing(nn.Module):
    """A layer that reads no row and gives 0, so that its FiLM module alone sets the output."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.scales = nn.Identity()
        self.zeros = nn.Buffer(torch.zeros(1, outputs), persistent=False)

    def forward(self, inputs: Inputs) -> list[Tensor]:
        return [self.scales(self.zeros)]


class Nearness(nn.Module):
    """Each knot's share in the value at a ray, linear within each of Freudenthal's simplices."""

    def __init__(self, lattice: Lattice, view: Floats) -> None:
        super().__init__()
        self.steps = float(lattice.steps)
        self.view = constant(view)
        # Where the view sees no weight, it takes its first.
        self.floor = constant(_FLOOR * np.eye(view.shape[1])[0])
        self.places = constant((lattice.knots.cumsum(axis=1).T * lattice.steps).round())

    def forward(self, ray: Tensor) -> Tensor:
        ray = ray @ self.view + self.floor
        ray = ray / ray.sum(dim=1, keepdim=True)
        apart = (ray.cumsum(dim=1) * self.steps)[:, :, None] - self.places  # [rays, weights, knots]
        return (1 - apart.amax(dim=1) + apart.amin(dim=1)).relu()

    def nodes(self, op: Builder, ray: str) -> str:
        ray = op("Add", op("MatMul", ray, self.view), self.floor)
        ray = op("Div", ray, op("ReduceSum", ray, [1]))
        place = op("Unsqueeze", op("Mul", op("CumSum", ray, 1), self.steps), [2])
        apart = op("Sub", place, self.places)
        most, least = (op(each, apart, [1], keepdims=0) for each in ("ReduceMax", "ReduceMin"))
        return op("Max", op("Add", op("Sub", 1.0, most), least), 0.0)


class SpacedHead(Head):
    """A head that moves the ray by phi, and then answers by a rule that SEO leaves alone."""

    def __init__(self, objectives: int) -> None:
        spacing = _Spacing(objectives)
        super().__init__(
            spacing, named_layers(spacing, ["scales"]), objectives, {"": torch.ones(1)}
        )

    @abstractmethod
    def at_ray(self, inputs: Inputs, ray: Tensor) -> list[Tensor]:
        """The outputs, from the `signals` and a ray `[1, objectives]` that has been moved."""

    @abstractmethod
    def nodes_at_ray(self, op: Builder, logits: str, ray: str) -> list[str]:
        """Add the nodes that compute `signals` and then `at_ray`, in double precision."""

    def problem(self, data: HeadData, validation: Validation) -> Problem:
        """Only the rays move, so the dial is scored once, and any ray's scores are looked up."""
        (lattice,) = Lattice.finest([self.objectives], _SCORED_STEPS, _SCORED_RAYS)
        (scores,) = validation.fronts(self, lattice.knots, [PhiValue(1, 1)])
        self.nearness, self.scores = Nearness(lattice, np.eye(self.objectives)), constant(scores)
        best, spans = scores.min(axis=0), np.ptp(scores, axis=0).clip(min=1e-12)

        def fronts(head: SEPNet, rays: Floats, phis: Sequence[PhiValue]) -> list[Floats]:
            device = head.phi_offset.device
            pairs = np.tile(rays, (len(phis), 1)), np.repeat(phis, len(rays), axis=0)
            with torch.no_grad():
                (found,) = head(
                    {}, *(torch.tensor(each).to(device, torch.float32) for each in pairs)
                )
            if not found.isfinite().all():
                message = "Training diverged: the ray is not finite. Try a lower learning rate."
                raise TrainingError(message, code="diverged")
            return np.split(found.cpu().numpy(), len(phis))

        def loss(objective: int) -> Loss:
            """The square of a score that runs from 0 at its best to 1 at its worst."""
            low, span = float(best[objective]), float(spans[objective])
            return Loss(lambda outputs, _: ((outputs[0][0, objective] - low) / span) ** 2)

        return Problem(
            network=self,
            losses={name: loss(objective) for objective, name in enumerate(data.task.names)},
            batches=lambda _: [Batch({}, {})] * _STEPS,
            steps=_STEPS,
            rays_per_step=2,
            learning_rate=_LEARNING_RATE,
            validation=validation._replace(fronts=fronts),
            stage="spacing",
        )

    def forward(self, inputs: Inputs, ray: Tensor, phi: Tensor) -> list[Tensor]:
        """The target's output, or without any rows the scores that SEO trains on."""
        (raw,) = super().forward(inputs, torch.full_like(ray, 1 / self.objectives), phi)
        ray = ray.double() * (_MAX_LOG_SCALE * raw.tanh()).double().exp()
        if not inputs:
            return [self.nearness(ray) @ self.scores]
        return [each.float() for each in self.at_ray(inputs, ray)]

    def nodes(self, op: Builder, logits: str) -> list[str]:
        (film,) = self.films
        assert isinstance(film, Film)
        # The film's `forward`, with all that is constant folded into its two layers.
        on_phi = film.hidden.weight[:, -2:].double() / LOG_PHI_UNIT
        bias = film.hidden.bias - on_phi @ self.origin.double().log()
        logs = op("Log", op("Add", op.cast(PHI, float), self.phi_offset.double()))
        hidden = op("Gemm", logs, on_phi.T, bias)
        weight, bias = (each[self.objectives :].double() for each in film.out.parameters())
        raw = op("Gemm", op("Mul", hidden, op("Sigmoid", hidden)), weight.T, bias)
        ray = op("Mul", op.cast(RAY, float), op("Exp", op("Mul", op("Tanh", raw), _MAX_LOG_SCALE)))
        outputs = self.nodes_at_ray(op, op.cast(logits, float), ray)
        return [op.cast(each, np.float32) for each in outputs]


def constant(values: Floats) -> Tensor:
    """A buffer that no checkpoint holds, since a resumed run solves the dial again."""
    buffer: Tensor = nn.Buffer(torch.tensor(values, dtype=torch.float64), persistent=False)
    return buffer
