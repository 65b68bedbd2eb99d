"""`Surrogate`: the trainer's half of a kind of objective."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sepnet._task import Metric, ObjectiveKind, ObjectiveSpec, Target, Task
from .._config import Config
from .._seo import Loss
from .labels import TrainingLabels

FindTargets = Callable[[Sequence[str], str], list[Target]]
"""From the names that a user gave, and the flag that gave them, to those targets."""


class Surrogate(NamedTuple):
    """A differentiable stand-in for the scores of some kinds of objective."""

    kinds: Sequence[ObjectiveKind[Any]]
    loss: Callable[[Metric, TrainingLabels], Loss]
    requested: Callable[[Config, Task, FindTargets], list[ObjectiveSpec]] = lambda *_: []
    """The objectives that flags ask for, besides the targets' own. The task has none yet."""


def own_objective(target: Target, kind: ObjectiveKind[Any]) -> ObjectiveSpec:
    """The objective that goes by a target's name."""
    return ObjectiveSpec(name=target.name, metric=Metric(target=target.name, kind=kind))


def named_objectives(metrics: Sequence[Metric], *, short: bool) -> list[ObjectiveSpec]:
    """An objective for each metric. A `short` name is the kind's, for the only one of its kind."""
    return [ObjectiveSpec(name=m.kind.name if short else m.full_name, metric=m) for m in metrics]
