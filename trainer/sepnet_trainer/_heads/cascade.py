"""The head of a model that trades compute: which rung answers a row, and what follows from it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sepnet._arrays import Array, Floats, Tensors
from sepnet._onnx import Builder
from .._seo import Inputs
from .head import split_nodes
from .spaced import SpacedHead

_LOWEST = -1e30


class Gate(NamedTuple):
    """A row stops at the first rung whose margin reaches that rung's threshold."""

    thresholds: Floats
    """`[knots, rungs - 1]`, falling as compute's share of the ray runs evenly from 0 to 1."""
    work: Floats
    """What a row has taken in all when it stops at each rung."""


def confidence_margins(logits: Array) -> Floats:
    """The lead of the likeliest class over the next, along the last axis."""
    if logits.shape[-1] == 1:
        return np.abs(logits[..., 0], dtype=np.float64)
    best = logits.max(axis=-1, keepdims=True).astype(np.float64)
    return np.asarray(best[..., 0] - np.where(logits < best, logits, _LOWEST).max(axis=-1))


def first_stop(stops: Array) -> Array:
    """Each row's rung, from whether it would stop at each but the last."""
    return np.asarray(np.column_stack([stops, np.ones(len(stops), bool)]).argmax(axis=1))


class CascadeHead(SpacedHead):
    """It picks one rung's logits by the ray's last weight, and gives the rest of the ray to a rule.

    With no weight on compute, a row skips the ladder. Its outputs end with the `CascadeOutputs`.
    """

    def __init__(self, gate: Gate, width: int, own_width: int, rule: SpacedHead | None) -> None:
        """Each rung gives `width` logits, the target's first. Without a rule, those answer."""
        super().__init__(1 + (rule.objectives if rule else 1))
        self._gate = gate
        self._shape = [len(gate.work), width]
        self._own_width = own_width
        self._rules = [rule] if rule else []  # in a list, torch does not train it
        (output,) = rule.output_widths if rule else [own_width]
        self.output_widths = [output, output, 1, 2]

    def signals(self, logits: Array, features: Array) -> Tensors:
        scores = logits.reshape(len(logits), *self._shape)
        return {"scores": scores, "margins": confidence_margins(scores[:, :-1, : self._own_width])}

    def at_ray(self, inputs: Inputs, ray: Tensor) -> list[Tensor]:
        scores, margins = (inputs[name].cpu().numpy() for name in ("scores", "margins"))
        (weights,) = ray.cpu().numpy()
        share = weights[-1] / weights.sum()
        knots = np.linspace(0, 1, len(self._gate.thresholds))
        thresholds = [np.interp(share, knots, each) for each in self._gate.thresholds.T]
        rung = first_stop((margins >= thresholds) & (share > 0))
        work = np.column_stack([self._gate.work[rung], np.full(len(rung), self._gate.work[-1])])
        rest = weights[:-1] if weights[:-1].any() else np.eye(len(weights) - 1)[0]

        def answer(logits: Array) -> Tensor:
            for rule in self._rules:
                signals = rule.signals(logits, logits)
                tensors = {name: torch.as_tensor(each) for name, each in signals.items()}
                return rule.at_ray(tensors, torch.tensor(rest / rest.sum())[None])[0]
            return torch.as_tensor(logits)

        facts = rung[:, None], work if share else np.ones_like(work)
        answers = scores[np.arange(len(rung)), rung], scores[:, -1]
        return [*map(answer, answers), *map(torch.as_tensor, facts)]

    def nodes_at_ray(self, op: Builder, logits: str, ray: str) -> list[str]:
        gate, last = self._gate, self._shape[0] - 1
        scores = op("Reshape", logits, [0, *self._shape])
        margins = self._margin_nodes(
            op, op("Slice", scores, [0, 0], [last, self._own_width], [1, 2])
        )
        rest, on_compute = split_nodes(op, ray, [self.objectives - 1, 1])
        climbs = op("Greater", on_compute, 0.0)
        knots = len(gate.thresholds)
        place = op("Div", op("Mul", on_compute, knots - 1.0), op("ReduceSum", ray, [1]))
        apart = op("Abs", op("Sub", place, np.arange(knots, dtype=float)))
        thresholds = op("MatMul", op("Max", op("Sub", 1.0, apart), 0.0), gate.thresholds)
        stops = op("And", op("GreaterOrEqual", margins, thresholds), climbs)
        rung = op("ReduceMin", op("Where", stops, np.arange(last), last), [1])
        table = np.column_stack([gate.work, np.full(last + 1, gate.work[-1])])
        work = op("Where", climbs, op("GatherND", table, rung), 1.0)

        def answer(rung: str) -> str:
            chosen = op("GatherND", scores, rung, batch_dims=1)
            for rule in self._rules:
                is_empty = op.cast(op("LessOrEqual", op("ReduceSum", rest, [1]), 0.0), float)
                own = op("Add", rest, op("Mul", is_empty, np.eye(self.objectives - 1)[0]))
                return rule.nodes_at_ray(op, chosen, op("Div", own, op("ReduceSum", own, [1])))[0]
            return chosen

        return [answer(rung), answer(op("Max", rung, last)), rung, work]

    def _margin_nodes(self, op: Builder, logits: str) -> str:
        if self._own_width == 1:
            return op("Abs", op("Squeeze", logits, [2]))
        best = op("ReduceMax", logits, [2])
        others = op("Where", op("Less", logits, best), logits, _LOWEST)
        return op("Squeeze", op("Sub", best, op("ReduceMax", others, [2])), [2])
