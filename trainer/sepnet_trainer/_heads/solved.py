"""The head that starts as the exact solution: its weights on a row's terms come from a `Dial`.

Any multipliers but the solved ones would give a worse rule, so SEO leaves those alone. What it
trains is where the rays lie on the dial: an MLP, which FiLM conditions on phi, scales each weight
of the ray a little. That keeps the ends, and the order of the rays between them.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sepnet._arrays import Floats
from sepnet._onnx import RAY, Builder
from sepnet._pareto import PhiValue
from .._seo import Batch, Inputs, Loss, Problem, SEPNet, Validation
from .._solver import Lattice, Programme, solve_dial
from .head import BURN_IN, LEARNING_RATE, Head, HeadData, Mlp, split_nodes

_MAX_LOG_SCALE = 0.1
_STEPS = 2
_SCORED_STEPS = 24


class _Spacing(Mlp):
    """An MLP that reads no row: phi, through FiLM, is all that varies."""

    def __init__(self, outputs: int) -> None:
        super().__init__(1, outputs)

    def forward(self, inputs: Inputs) -> list[Tensor]:
        return [self.layers(self.last.weight.new_ones(1, 1))]


class _Interpolation(nn.Module):
    """A table's values at any ray, linear within each simplex of the lattice (Freudenthal)."""

    def __init__(self, lattice: Lattice, table: Floats) -> None:
        super().__init__()
        self.steps = float(lattice.steps)
        self.places = _constant((lattice.knots.cumsum(axis=1).T * lattice.steps).round())
        self.table = _constant(table)

    def forward(self, ray: Tensor) -> Tensor:
        apart = (ray.cumsum(dim=1) * self.steps)[:, :, None] - self.places  # [rays, weights, knots]
        return (1 - apart.amax(dim=1) + apart.amin(dim=1)).relu() @ self.table

    def nodes(self, op: Builder, ray: str) -> str:
        place = op("Unsqueeze", op("Mul", op("CumSum", ray, 1), self.steps), [2])
        apart = op("Sub", place, self.places)
        most, least = (op(each, apart, [1], keepdims=0) for each in ("ReduceMax", "ReduceMin"))
        return op("MatMul", op("Max", op("Add", op("Sub", 1.0, most), least), 0.0), self.table)


class SolvedHead(Head):
    """A head whose answer for a row is the one with the lowest weighted sum of its terms."""

    def __init__(self, programme: Programme, data: HeadData) -> None:
        objectives = len(programme.uses)
        super().__init__(_Spacing(objectives), objectives, {"": torch.ones(1)})

        def track(rays: Iterable[Floats], total: int) -> Iterable[Floats]:
            return data.run.track(rays, total, "solving the rule: ray")

        dial = solve_dial(programme, track)
        self.answers, self.sums, _ = programme.expected.given.shape
        self.power = dial.power
        self.dial = _Interpolation(dial.lattice, np.hstack([dial.factors, dial.of_rates]))
        # A sum has the same linear multiplier for every answer.
        self.uses = _constant(np.tile(programme.uses, self.answers))
        self.tie_break = _constant(np.tile(programme.tie_break, self.answers))

    def problem(self, data: HeadData, validation: Validation) -> Problem:
        """Only the rays move, so the dial is scored once, and any ray's scores are looked up."""
        lattice = Lattice.of(self.objectives, _SCORED_STEPS)
        (scores,) = validation.fronts(self, lattice.knots, [PhiValue(1, 1)])
        self.scores = _Interpolation(lattice, scores)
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
            return [self.scores(ray)]
        factors, of_rates = self.dial(ray).tensor_split([self.objectives], dim=1)
        linear = _summing_to_one(factors * ray**self.power) @ self.uses + self.tie_break
        multipliers = self.answers * _summing_to_one(linear) + of_rates
        return [self.output(inputs, ray, multipliers).float()]

    def nodes(self, op: Builder, logits: str) -> list[str]:
        def summing_to_one(x: str) -> str:
            return op("Div", x, op("ReduceSum", x, [1]))

        even = op("Add", op("Mul", RAY, np.float32(0)), np.float32(1 / self.objectives))
        raw = self._mlp_nodes(op, op.constant(np.ones((1, 1), np.float32)), even)
        scales = op("Exp", op("Mul", op("Tanh", op.cast(raw, float)), _MAX_LOG_SCALE))
        ray = summing_to_one(op("Mul", op.cast(RAY, float), scales))
        widths = [self.objectives, self.answers * self.sums]
        factors, of_rates = split_nodes(op, self.dial.nodes(op, ray), widths)
        weights = summing_to_one(op("Mul", factors, op("Pow", ray, self.power)))
        linear = op("Add", op("MatMul", weights, self.uses), self.tie_break)
        multipliers = op("Add", op("Mul", summing_to_one(linear), float(self.answers)), of_rates)
        return [
            op.cast(self.output_nodes(op, op.cast(logits, float), ray, multipliers), np.float32)
        ]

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


def _constant(values: Floats) -> Tensor:
    """A buffer that no checkpoint holds, since a resumed run solves the dial again."""
    buffer: Tensor = nn.Buffer(torch.tensor(values, dtype=torch.float64), persistent=False)
    return buffer
