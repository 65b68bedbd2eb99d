"""The head of a model that trades compute: which rung answers a row, and what follows from it."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sepnet._arrays import Array, Floats, Tensors
from sepnet._onnx import Builder
from .._objectives import LabelColumn
from .._seo import Inputs
from .head import split_nodes
from .spaced import SpacedHead

_LOWEST = -1e30
_LEAST_WEIGHT = 1e-60  # below any in a ray of float32


class Gate(NamedTuple):
    """A row stops at the first rung whose margin reaches that rung's threshold."""

    thresholds: Floats
    """`[knots, rungs - 1]`, falling as compute's share of the ray runs evenly from 0 to 1."""
    work: Floats
    """What a row has taken in all when it stops at each rung."""

    def at(self, share: float) -> list[float]:
        knots = np.linspace(0, 1, len(self.thresholds))
        return [np.interp(share, knots, each) for each in self.thresholds.T]

    def nodes(self, op: Builder, share: str) -> str:
        """`at`, for a column of shares."""
        knots = len(self.thresholds)
        apart = op("Abs", op("Sub", op("Mul", share, knots - 1.0), np.arange(knots, dtype=float)))
        return op("MatMul", op("Max", op("Sub", 1.0, apart), 0.0), self.thresholds)


def logit_spans(columns: Sequence[LabelColumn]) -> list[slice]:
    """Where each column's logits lie, when all are side by side."""
    ends = accumulate((each.width for each in columns), initial=0)
    return [slice(*each) for each in pairwise(ends)]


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

    With no weight on compute, a row skips the ladder. With several targets, it stops where each is
    as sure as its own weight asks. The outputs are the `CascadeOutputs`.
    """

    def __init__(
        self,
        gates: Sequence[Gate],
        width: int,
        targets: Sequence[LabelColumn],
        rule: SpacedHead | None,
    ) -> None:
        """Each rung gives `width` logits, the targets' first. Only a lone target has a rule."""
        others = rule.objectives if rule else len(gates)
        super().__init__(others + 1)
        self._gates = gates
        self._work = gates[0].work
        self._shape = [len(self._work), width]
        self._spans = logit_spans(targets)
        self._widths = [each.width for each in targets]
        # From the rest of the ray, to the weight on each target's being right.
        self._stakes = np.ones((others, 1)) if rule else np.eye(others)
        self._rules = [rule] if rule else []  # in a list, torch does not train it
        outputs = rule.output_widths if rule else self._widths
        self.output_widths = [*outputs, *outputs, 1, 2]

    def signals(self, logits: Array, features: Array) -> Tensors:
        scores = logits.reshape(len(logits), *self._shape)
        margins = [confidence_margins(scores[:, :-1, span]) for span in self._spans]
        return {"scores": scores, "margins": np.stack(margins, axis=1)}

    def at_ray(self, inputs: Inputs, ray: Tensor) -> list[Tensor]:
        scores, margins = (inputs[name].cpu().numpy() for name in ("scores", "margins"))
        (weights,) = ray.cpu().numpy()
        rest, on_compute = weights[:-1], weights[-1]
        shares = on_compute / np.maximum(on_compute + rest @ self._stakes, _LEAST_WEIGHT)
        thresholds = [gate.at(share) for gate, share in zip(self._gates, shares, strict=True)]
        rung = first_stop((margins >= thresholds).all(axis=1) & (on_compute > 0))
        work = np.column_stack([self._work[rung], np.full(len(rung), self._work[-1])])
        rest = rest if rest.any() else np.eye(len(rest))[0]

        def answers(logits: Array) -> list[Tensor]:
            for rule in self._rules:
                signals = rule.signals(logits, logits)
                tensors = {name: torch.as_tensor(each) for name, each in signals.items()}
                return rule.at_ray(tensors, torch.tensor(rest / rest.sum())[None])
            return [torch.as_tensor(logits[:, span]) for span in self._spans]

        facts = rung[:, None], work if on_compute else np.ones_like(work)
        chosen, full = scores[np.arange(len(rung)), rung], scores[:, -1]
        return [*answers(chosen), *answers(full), *map(torch.as_tensor, facts)]

    def nodes_at_ray(self, op: Builder, logits: str, ray: str) -> list[str]:
        last = self._shape[0] - 1
        scores = op("Reshape", logits, [0, *self._shape])
        rest, on_compute = split_nodes(op, ray, [self.objectives - 1, 1])
        stops = climbs = op("Greater", on_compute, 0.0)
        totals = op("Max", op("Add", op("MatMul", rest, self._stakes), on_compute), _LEAST_WEIGHT)
        shares = split_nodes(op, op("Div", on_compute, totals), [1] * len(self._gates))
        for gate, share, span in zip(self._gates, shares, self._spans, strict=True):
            own = op("Slice", scores, [0, span.start], [last, span.stop], [1, 2])
            margins = _margin_nodes(op, own, span.stop - span.start)
            stops = op("And", op("GreaterOrEqual", margins, gate.nodes(op, share)), stops)
        rung = op("ReduceMin", op("Where", stops, np.arange(last), last), [1])
        table = np.column_stack([self._work, np.full(last + 1, self._work[-1])])
        work = op("Where", climbs, op("GatherND", table, rung), 1.0)

        def answers(rung: str) -> list[str]:
            chosen = op("GatherND", scores, rung, batch_dims=1)
            for rule in self._rules:
                is_empty = op.cast(op("LessOrEqual", op("ReduceSum", rest, [1]), 0.0), float)
                own = op("Add", rest, op("Mul", is_empty, np.eye(self.objectives - 1)[0]))
                return rule.nodes_at_ray(op, chosen, op("Div", own, op("ReduceSum", own, [1])))
            return split_nodes(op, chosen, self._widths)

        return [*answers(rung), *answers(op("Max", rung, last)), rung, work]


def _margin_nodes(op: Builder, logits: str, width: int) -> str:
    if width == 1:
        return op("Abs", op("Squeeze", logits, [2]))
    best = op("ReduceMax", logits, [2])
    others = op("Where", op("Less", logits, best), logits, _LOWEST)
    return op("Squeeze", op("Sub", best, op("ReduceMax", others, [2])), [2])
