"""The head that starts as the exact solution: its weights on a row's terms come from a `Dial`.

Any multipliers but the solved ones would give a worse rule, so SEO leaves those alone.
"""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from torch import Tensor, nn

from sepnet._onnx import Builder
from .._seo import (
    Inputs,
)
from .._solver import Dial, Programme, solve_dial
from .head import HeadData, split_nodes
from .spaced import Nearness, SpacedHead, constant


class _Multipliers(nn.Module):
    """A `Dial`'s multipliers at any ray."""

    def __init__(self, dial: Dial) -> None:
        super().__init__()
        self.power = dial.power
        self._is_edge = len(dial.views[0]) == 2
        self.views = nn.ModuleList(map(Nearness, dial.lattices, dial.views))
        self.table = constant(dial.table)

    def forward(self, ray: Tensor) -> Tensor:
        shares, *others = (view(ray**self.power) for view in self.views)
        for other in others:
            shares = (shares[:, :, None] * other[:, None]).flatten(1)
        found: Tensor = shares @ self.table
        return found[:, :-1] / found[:, -1:]

    def nodes(self, op: Builder, ray: str) -> str:
        found = self._along_edge(op, ray) if self._is_edge else self._over_simplex(op, ray)
        return op("Div", *split_nodes(op, found, [self.table.shape[1] - 1, 1]))

    def _along_edge(self, op: Builder, ray: str) -> str:
        """With two objectives, the two nearest knots can be looked up, which is much quicker."""
        slopes = self.table.diff(dim=0, append=self.table[-1:])
        sums = (op("MatMul", ray, each) for each in ([0.0, len(slopes) - 1.0], [1.0, 1.0]))
        place = op("Div", *sums)
        knot = op("Floor", place)
        index = op.cast(knot, np.int64)
        start, slope = (op("Gather", each, index) for each in (self.table, slopes))
        return op("Add", start, op("Mul", slope, op("Unsqueeze", op("Sub", place, knot), [1])))

    def _over_simplex(self, op: Builder, ray: str) -> str:
        ray = op("Pow", ray, self.power)
        shares, *others = (cast(Nearness, view).nodes(op, ray) for view in self.views)
        for other in others:
            both = op("Mul", op("Unsqueeze", shares, [2]), op("Unsqueeze", other, [1]))
            shares = op("Flatten", both)
        return op("MatMul", shares, self.table)


class SolvedHead(SpacedHead):
    """A head whose answer for a row is the one with the lowest weighted sum of its terms."""

    def __init__(self, programme: Programme, data: HeadData) -> None:
        super().__init__(len(programme.uses))

        def track(knots: Iterable[Any], total: int) -> Iterable[Any]:
            return data.run.reporter.track(knots, total, "Solving the rule for each ray")

        self.answers, self.sums, _ = programme.expected.given.shape
        self.dial = _Multipliers(solve_dial(programme, track))

    def at_ray(self, inputs: Inputs, ray: Tensor) -> list[Tensor]:
        return [self.output(inputs, ray, self.dial(ray))]

    def nodes_at_ray(self, op: Builder, logits: str, ray: str) -> list[str]:
        return [self.output_nodes(op, logits, ray, self.dial.nodes(op, ray))]

    @abstractmethod
    def output(self, inputs: Inputs, ray: Tensor, multipliers: Tensor) -> Tensor:
        """The target's output, from the `signals` and the multipliers `[1, answers * sums]`."""

    @abstractmethod
    def output_nodes(self, op: Builder, logits: str, ray: str, multipliers: str) -> str:
        """Add the nodes that compute `signals` and then `output`, in double precision."""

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
