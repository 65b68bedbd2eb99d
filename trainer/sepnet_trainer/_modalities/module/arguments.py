"""`train_module`'s arguments: their checks, and what a user's objective becomes in a bundle."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Sized
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from sepnet import SepnetError
from sepnet._bundle import score_file
from sepnet._errors import InputError, TrainingError, WrongTypeError, listing, quote
from sepnet._onnx import ScoreGraph
from sepnet._task import (
    USER_SCORE,
    ClassTarget,
    Metric,
    NumericTarget,
    ObjectiveSpec,
    Target,
    Task,
    check_objectives,
    kinds_for,
)
from ..._config import Schedule
from ..._export import disagreement, export_function
from ..._seo import Batch
from .adapter import Adapter

LossFunction = Callable[[Tensor, Tensor], Tensor]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Objective:
    """Something for `train_module` to minimise."""

    name: str
    """What rays, bounds and fronts call it."""
    loss: LossFunction
    """From the module's output and the batch's labels to a tensor, whose mean is minimised. A
    loss that is a module is copied to the training device. A function moves its own tensors."""
    _: KW_ONLY
    score: str | LossFunction | None = None
    """What fronts show. The server has no torch, so this is the name of a built-in metric, or a
    function like `loss` that can be exported to ONNX. Default: `loss` itself, exported."""
    classes: Sequence[str] | None = None
    """The names of the classes, if the output is their logits."""
    output: str | None = None
    """The key of the output that `loss` takes. Default: `name`. Its labels are those under the
    same key or, if there are none, those under `name`."""

    @property
    def key(self) -> str:
        return self.output or self.name


def placed(function: LossFunction, device: torch.device) -> LossFunction:
    """A loss or a score that is a module may hold tensors, such as class weights."""
    return deepcopy(function).to(device) if isinstance(function, nn.Module) else function


def target_names(objectives: Sequence[Objective], labels: object) -> list[str]:
    """For each objective, the name of its labels. Objectives that share labels share a target."""
    keys = [objective.key for objective in objectives]
    if isinstance(labels, Mapping):
        return [o.name if o.key not in labels and o.name in labels else o.key for o in objectives]
    if isinstance(labels, list | tuple) and len(labels) == len(objectives):
        return [o.name if keys.count(o.key) > 1 else o.key for o in objectives]
    return keys


def outputs_by_target(objectives: Sequence[Objective], targets: Sequence[str]) -> dict[str, str]:
    """The key of the module's output that each target is predicted by."""
    outputs: dict[str, str] = {}
    for objective, target in zip(objectives, targets, strict=True):
        if outputs.setdefault(target, objective.key) != objective.key:
            raise InputError(
                f"The labels {quote(target)} would be those of two outputs, "
                f"{listing([outputs[target], objective.key])}. Give each output its own key."
            )
    return outputs


def task_of(
    adapter: Adapter, objectives: Sequence[Objective], names: Sequence[str], example: Batch
) -> tuple[Task, dict[str, bytes]]:
    """The task, and by file name the graphs of the scores that are not built in.

    `names` holds the name of each objective's target.
    """
    with torch.no_grad():
        outputs = dict(zip(adapter.targets, adapter.eval()(example.inputs), strict=True))
    pairs = list(zip(objectives, names, strict=True))
    targets = {
        target: _target_for(target, [each for each, name in pairs if name == target], output)
        for target, output in outputs.items()
    }
    stored = [_stored_objective(objective, targets[name]) for objective, name in pairs]
    check_objectives(stored, "Add another Objective.")
    graphs = {
        score_file(index): _export_score(objective, outputs[name], example.labels[name])
        for index, (objective, name) in enumerate(pairs)
        if stored[index].metric.kind is USER_SCORE
    }
    return Task(targets=list(targets.values()), objectives=stored), graphs


def _target_for(key: str, own: Sequence[Objective], output: Tensor) -> Target:
    """A target has classes if one of its objectives names them, or has a metric of classes."""
    classes = next((objective.classes for objective in own if objective.classes), None)
    of_numbers = [kind.name for kind in kinds_for(NumericTarget(name=key))]
    if not classes and not any(isinstance(o.score, str) and o.score not in of_numbers for o in own):
        return NumericTarget(name=key)
    count = max(2, output[0].numel())
    if output.ndim > 2 or (classes and len(set(classes)) != count):
        raise InputError(
            f"Output {quote(key)} has shape {list(output.shape)}. For classes it must hold one "
            "logit for each distinct class, or one logit for two."
        )
    return ClassTarget(name=key, classes=[str(each) for each in classes or range(count)])


def _stored_objective(objective: Objective, target: Target) -> ObjectiveSpec:
    built_in = {kind.name: kind for kind in kinds_for(target) if not kind.maximised}
    if isinstance(objective.score, str) and objective.score not in built_in:
        raise InputError(
            f"Objective {quote(objective.name)} has the score {quote(objective.score)}. The "
            "built-in scores are 'rmse' and 'mae' for numbers, and for this output "
            f"{listing(built_in)}."
        )
    kind = built_in[objective.score] if isinstance(objective.score, str) else USER_SCORE
    return ObjectiveSpec(name=objective.name, metric=Metric(target=target.name, kind=kind))


def _export_score(objective: Objective, output: Tensor, labels: Tensor) -> bytes:
    """The graph of an objective's own score, checked against torch on one batch."""
    score = objective.score if callable(objective.score) else objective.loss
    score = placed(score, torch.device("cpu"))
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


def check_arguments(
    module: object,
    condition: object,
    objectives: object,
    loaders: Mapping[str, object],
    schedule: object,
) -> None:
    """Refuse an argument of the wrong type by name, before it fails somewhere deep inside."""
    if not isinstance(module, nn.Module):
        raise WrongTypeError.of("`module`", module, "an instance of torch.nn.Module")
    if not isinstance(schedule, Schedule):
        raise WrongTypeError.of("`schedule`", schedule, "a Schedule")
    _check_list("condition", condition, str, "layer name")
    for objective in _check_list("objectives", objectives, Objective, "sepnet_trainer.Objective"):
        _check_objective(objective)
    if not objectives:
        raise InputError("`objectives` is empty. A trade-off needs two objectives or more.")
    for name, loader in loaders.items():
        if not (isinstance(loader, Iterable) or hasattr(loader, "__getitem__")):
            raise WrongTypeError.of(f"`{name}`", loader, "a DataLoader or a list of batches")
    if not isinstance(loaders["training"], Sized):
        raise InputError("The training loader needs a length, as a DataLoader or a list has.")


def _check_list(name: str, values: object, kind: type[Item], noun: str) -> list[Item]:
    if not isinstance(values, Collection):
        raise WrongTypeError.of(f"`{name}`", values, f"a list, each entry a {noun}")
    for value in values:
        if not isinstance(value, kind):
            raise WrongTypeError.of(f"An entry of `{name}`", value, f"a {noun}")
    return list(values)


def _check_objective(objective: Objective) -> None:
    if not isinstance(objective.name, str):
        raise WrongTypeError.of("The name of an objective", objective.name, "text")
    subject = f"of objective {quote(objective.name)}"
    if not _is_function(objective.loss):
        raise WrongTypeError.of(f"The loss {subject}", objective.loss, "a function or a module")
    if not (isinstance(objective.score, str | None) or _is_function(objective.score)):
        raise WrongTypeError.of(f"The score {subject}", objective.score, "a name or a function")
    if not isinstance(objective.classes, Collection | None):
        raise WrongTypeError.of(f"`classes` {subject}", objective.classes, "a list of names")


def _is_function(value: object) -> bool:
    """`nn.MSELoss` can be called too, but `nn.MSELoss()` is the loss."""
    return callable(value) and not isinstance(value, type)
