"""The head that starts as the exact solution: its weights on a row's terms come from a `Dial`.

Any multipliers but the solved ones would give a worse rule, so SEO leaves those alone. What it
trains is where the rays lie on the dial: an MLP, which FiLM conditions on phi, scales each weight
of the ray a little. That keeps the ends, and the order of the rays between them.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from sepnet._arrays import Floats
from sepnet._onnx import RAY, Builder
from sepnet._pareto import PhiValue
from .._seo import Batch, Inputs, Loss, Problem, SEPNet, Validation
from .._solver import Dial, Lattice, Programme, solve_dial
from .head import BURN_IN, LEARNING_RATE, Head, HeadData, Mlp, split_nodes

_MAX_LOG_SCALE = 0.1
_STEPS = 2
_SCORED_STEPS, _SCORED_RAYS = 24, 130
_FLOOR = 1e-30


class _Spacing(Mlp):
    """An MLP that reads no row: phi, through FiLM, is all that varies."""

    def __init__(self, outputs: int) -> None:
        super().__init__(1, outputs)

    def forward(self, inputs: Inputs) -> list[Tensor]:
        return [self.layers(self.last.weight.new_ones(1, 1))]


class _Nearness(nn.Module):
    """Each knot's share in the value at a ray, linear within each of Freudenthal's simplices."""

    def __init__(self, lattice: Lattice, view: Floats) -> None:
        super().__init__()
        self.steps = float(lattice.steps)
        self.view = _constant(view)
        # Where the view sees no weight, it takes its first.
        self.floor = _constant(_FLOOR * np.eye(view.shape[1])[0])
        self.places = _constant((lattice.knots.cumsum(axis=1).T * lattice.steps).round())

    def forward(self, ray: Tensor) -> Tensor:
        ray = _summing_to_one(ray @ self.view + self.floor)
        apart = (ray.cumsum(dim=1) * self.steps)[:, :, None] - self.places  # [rays, weights, knots]
        return (1 - apart.amax(dim=1) + apart.amin(dim=1)).relu()

    def nodes(self, op: Builder, ray: str) -> str:
        ray = _summing_to_one_nodes(op, op("Add", op("MatMul", ray, self.view), self.floor))
        place = op("Unsqueeze", op("Mul", op("CumSum", ray, 1), self.steps), [2])
        apart = op("Sub", place, self.places)
        most, least = (op(each, apart, [1], keepdims=0) for each in ("ReduceMax", "ReduceMin"))
        return op("Max", op("Add", op("Sub", 1.0, most), least), 0.0)


class _Multipliers(nn.Module):
    """A `Dial`'s multipliers at any ray."""

    def __init__(self, dial: Dial) -> None:
        super().__init__()
        self.power = dial.power
        self.views = nn.ModuleList(map(_Nearness, dial.lattices, dial.views))
        self.table = _constant(dial.table)

    def forward(self, ray: Tensor) -> Tensor:
        shares, *others = (view(ray**self.power) for view in self.views)
        for other in others:
            shares = (shares[:, :, None] * other[:, None]).flatten(1)
        found: Tensor = shares @ self.table
        return found[:, :-1] / found[:, -1:]

    def nodes(self, op: Builder, ray: str) -> str:
        ray = ray if self.power == 1 else op("Pow", ray, self.power)
        shares, *others = (cast(_Nearness, view).nodes(op, ray) for view in self.views)
        for other in others:
            both = op("Mul", op("Unsqueeze", shares, [2]), op("Unsqueeze", other, [1]))
            shares = op("Flatten", both)
        found = op("MatMul", shares, self.table)
        return op("Div", *split_nodes(op, found, [self.table.shape[1] - 1, 1]))


class SolvedHead(Head):
    """A head whose answer for a row is the one with the lowest weighted sum of its terms."""

    def __init__(self, programme: Programme, data: HeadData) -> None:
        objectives = len(programme.uses)
        super().__init__(_Spacing(objectives), objectives, {"": torch.ones(1)})

        def track(knots: Iterable[Any], total: int) -> Iterable[Any]:
            return data.run.track(knots, total, "solving the rule: ray")

        self.answers, self.sums, _ = programme.expected.given.shape
        self.dial = _Multipliers(solve_dial(programme, track))

    def problem(self, data: HeadData, validation: Validation) -> Problem:
        """Only the rays move, so the dial is scored once, and any ray's scores are looked up."""
        (lattice,) = Lattice.finest([self.objectives], _SCORED_STEPS, _SCORED_RAYS)
        (scores,) = validation.fronts(self, lattice.knots, [PhiValue(1, 1)])
        self.nearness, self.scores = _Nearness(lattice, np.eye(self.objectives)), _constant(scores)
        best, spans = scores.min(axis=0), np.ptp(scores, axis=0).clip(min=1e-12)

        def fronts(head: SEPNet, rays: Floats, phis: Sequence[PhiValue]) -> list[Floats]:
            device = head.phi_offset.device
            pairs = np.tile(rays, (len(phis), 1)), np.repeat(phis, len(rays), axis=0)
            with torch.no_grad():
                (found,) = head(
                    {}, *(torch.tensor(each).to(device, torch.float32) for each in pairs)
                )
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
            learning_rate=LEARNING_RATE,
            validation=validation._replace(fronts=fronts),
            burn_in=BURN_IN,
            stage="spacing",
        )

    def forward(self, inputs: Inputs, ray: Tensor, phi: Tensor) -> list[Tensor]:
        """The target's output, or without any rows the scores that SEO trains on."""
        (raw,) = super().forward(inputs, torch.full_like(ray, 1 / self.objectives), phi)
        ray = _summing_to_one(ray.double() * (_MAX_LOG_SCALE * raw.tanh()).double().exp())
        if not inputs:
            return [self.nearness(ray) @ self.scores]
        return [self.output(inputs, ray, self.dial(ray)).float()]

    def nodes(self, op: Builder, logits: str) -> list[str]:
        even = op("Add", op("Mul", RAY, np.float32(0)), np.float32(1 / self.objectives))
        raw = self._mlp_nodes(op, op.constant(np.ones((1, 1), np.float32)), even)
        scales = op("Exp", op("Mul", op("Tanh", op.cast(raw, float)), _MAX_LOG_SCALE))
        ray = _summing_to_one_nodes(op, op("Mul", op.cast(RAY, float), scales))
        output = self.output_nodes(op, op.cast(logits, float), ray, self.dial.nodes(op, ray))
        return [op.cast(output, np.float32)]

    @abstractmethod
    def output(self, inputs: Inputs, ray: Tensor, multipliers: Tensor) -> Tensor:
        """The target's output, from the `signals` and the multipliers `[1, answers * sums]`."""

    @abstractmethod
    def output_nodes(self, op: Builder, logits: str, ray: str, multipliers: str) -> str:
        """`signals` and then `output`, in double precision."""

    def losses(self, terms: Tensor, multipliers: Tensor) -> Tensor:
        """`[rows, answers]`, from the rows' terms `[rows, answers * sums]`."""
        return (terms * multipliers).view(len(terms), self.answers, -1).sum(dim=2)

    def loss_nodes(self, op: Builder, terms: str, multipliers: str) -> str:
        weighted = op("Reshape", op("Mul", terms, multipliers), [0, self.answers, self.sums])
        return op("ReduceSum", weighted, [2], keepdims=0)


def margins_of(losses: Tensor) -> Tensor:
    """Each answer's lead over the best, which keeps the digits that tell near ties apart."""
    return losses.amin(dim=1, keepdim=True) - losses


def margin_nodes(op: Builder, losses: str) -> str:
    return op("Sub", op("ReduceMin", losses, [1]), losses)


def _summing_to_one(x: Tensor) -> Tensor:
    return x / x.sum(dim=1, keepdim=True)


def _summing_to_one_nodes(op: Builder, x: str) -> str:
    return op("Div", x, op("ReduceSum", x, [1]))


def _constant(values: Floats) -> Tensor:
    """A buffer that no checkpoint holds, since a resumed run solves the dial again."""
    buffer: Tensor = nn.Buffer(torch.tensor(values, dtype=torch.float64), persistent=False)
    return buffer
