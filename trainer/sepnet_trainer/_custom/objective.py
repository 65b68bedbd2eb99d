"""A user's objective, and what it becomes in a bundle."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
import torch
from torch import Tensor

from sepnet._errors import InputError, SepnetError, TrainingError, listing, quote
from sepnet._runtime.network import ScoreGraph
from sepnet._task import task
from sepnet._task.metrics import metrics_for
from sepnet._task.targets import ClassTarget, NumericTarget, Target
from sepnet_trainer._export.graph import disagreement, export_function

Measure = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Objective:
    """Something for `train_module` to minimise."""

    name: str
    loss: Measure
    """From the module's output and the batch's labels to a tensor, whose mean is minimised."""
    _: KW_ONLY
    score: str | Measure | None = None
    """What fronts show. The server has no torch, so this is the name of a built-in metric, or a
    function like `loss` that can be exported to ONNX. Default: `loss` itself, exported."""
    classes: Sequence[str] | None = None
    """The names of the classes, if the output is their logits."""
    output: str | None = None
    """The key of the output and of the labels that `loss` takes. Default: `name`."""

    @property
    def key(self) -> str:
        return self.output or self.name


def target_for(key: str, objectives: Sequence[Objective], output: Tensor) -> Target:
    """An output holds classes if an objective names them, or is scored by a metric of classes."""
    own = [objective for objective in objectives if objective.key == key]
    classes = next((objective.classes for objective in own if objective.classes), None)
    of_numbers = metrics_for(NumericTarget(name=key))
    if not classes and not any(isinstance(o.score, str) and o.score not in of_numbers for o in own):
        return NumericTarget(name=key)
    count = max(2, output[0].numel())
    if output.ndim > 2 or (classes and len(set(classes)) != count):
        raise InputError(
            f"Output {quote(key)} has shape {list(output.shape)}. For classes it must hold one "
            "logit for each distinct class, or one logit for two."
        )
    return ClassTarget(name=key, classes=[str(each) for each in classes or range(count)])


def stored_objective(objective: Objective, target: Target) -> task.Objective:
    kind = objective.score if isinstance(objective.score, str) else task.OWN_SCORE
    built_in = [name for name in metrics_for(target) if name not in task.MAXIMISED]
    if isinstance(objective.score, str) and kind not in built_in:
        raise InputError(
            f"Objective {quote(objective.name)} has the score {quote(kind)}. The built-in scores "
            f"are 'rmse' and 'mae' for numbers, and for this output {listing(built_in)}."
        )
    return task.Objective(name=objective.name, metric=task.Metric(target=target.name, kind=kind))


def export_score(objective: Objective, output: Tensor, labels: Tensor) -> bytes:
    """The graph of an objective's own score, checked against torch on one batch."""
    score = objective.score if callable(objective.score) else objective.loss
    try:
        graph: bytes = export_function(
            score, {"output": output, "labels": labels}, ["score"]
        ).SerializeToString()
        with torch.no_grad():
            wanted = score(output, labels).double().mean().numpy()
        got = ScoreGraph(graph)(output.numpy(), labels.numpy())
        if difference := disagreement(np.array(got), wanted):
            raise TrainingError(f"ONNX Runtime and torch differ {difference}")
    except SepnetError as fault:
        raise InputError(
            f"Objective {quote(objective.name)} cannot be scored without torch: {fault}. Name a "
            "built-in score, such as score='rmse' or score='loss', or give a function of tensor "
            "operations alone."
        ) from fault
    return graph
