"""Training beside a classifier that is kept: its classes, and its answers in place of labels."""

from collections.abc import Sequence

from sepnet._errors import InputError, listing, quote
from sepnet._tables import fold
from sepnet._task import CHANGED, AnswerTarget, ClassTarget, Metric, ObjectiveSpec, Target, Task
from .._config import Config
from .._dataset import Schema
from .._objectives import named_objectives
from .classes import ClassTrainer


class AnswerTrainer(ClassTrainer):
    def infer(self, schema: Schema, config: Config, column: str) -> None:
        """No column holds its labels."""

    def read_as(self, target: ClassTarget) -> dict[str, str]:
        return {}

    def objectives(self, target: ClassTarget, task: Task) -> list[ObjectiveSpec]:
        return named_objectives([Metric(target=target.name, kind=CHANGED)], short=True)


def answering(targets: Sequence[Target], base_classes: Sequence[str]) -> list[Target]:
    """The targets with every class that the kept classifier can give, or without any its answer."""
    if not targets:
        return [AnswerTarget(name="label", classes=[*base_classes])]
    target, *others = targets
    if not (base_classes and target.class_names):
        return [*targets]
    known = class_positions(target, base_classes)
    absent = [each for at, each in enumerate(base_classes) if at not in known]
    return [target.model_copy(update={"classes": [*target.class_names, *absent]}), *others]


def class_positions(target: Target, base_classes: Sequence[str]) -> list[int]:
    """Each of a target's classes among the classifier's: by its name, or its number from 0."""
    by_name = {fold(name): at for at, name in enumerate(base_classes)}
    if "0" in target.class_names:  # labels that start at 1 would all be off by one
        by_name = {str(at): at for at in range(len(base_classes))} | by_name
    exact = {name: at for at, name in enumerate(base_classes)}
    found = [exact.get(name, by_name.get(fold(name), -1)) for name in target.class_names]
    for name, at in zip(target.class_names, found, strict=True):
        if at < 0 or found.count(at) > 1:
            raise InputError(
                f"Column {quote(target.name)} has the label {quote(name)}, and the classes of "
                f"--base are {listing(base_classes)}. Write each label in one way: as its class's "
                "name, or its number from 0. Or leave out --target."
            )
    return found
