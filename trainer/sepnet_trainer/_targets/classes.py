"""Training a target whose label is one of several classes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from sepnet._errors import InputError, TooLargeError, listing, quote, suggestion
from sepnet._tables import BooleanFormat, Categories, CategoryFormat, NumberFormat, fold
from sepnet._task import (
    ERROR,
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    LOG_LOSS,
    ClassTarget,
    Labels,
    Metric,
    ObjectiveSpec,
    Task,
)
from .._config import Config
from .._dataset import Schema
from .._heads import Head, HeadData, ProbabilityHead, can_solve
from .._objectives import LabelColumn, named_objectives, own_objective
from .target_trainer import TargetTrainer, label_counts

MAX_CLASSES = 500
_MAX_SOLVED_CELLS = 400  # classes times groups


class ClassTrainer(TargetTrainer[ClassTarget]):
    def infer(self, schema: Schema, config: Config, column: str) -> ClassTarget | None:
        counts = label_counts(schema, column)
        if len(counts) > MAX_CLASSES:
            raise TooLargeError(
                f"Target {quote(column)} has {len(counts):,} classes; the limit is {MAX_CLASSES}. "
                "Merge the rare ones, or use --numeric if these are quantities."
            )
        if isinstance(schema.formats.get(column), BooleanFormat) and len(counts) > 2:
            raise InputError(
                f"Target {quote(column)} looks like true or false, but holds {listing(counts)}. "
                "Use one spelling for each and leave unknown labels empty, or keep them all with "
                "--categorical."
            )
        classes = _ordered(counts)
        format = CategoryFormat(missing=schema.roles.missing[column])
        if len(classes) > 2:
            return ClassTarget(name=column, classes=classes, format=format)
        targets = schema.roles.targets
        positive = _by_target(config.positive, targets, "--positive").get(column, classes[1])
        threshold = _by_target(config.threshold, targets, "--threshold").get(column, "0.5")
        classes = _with_last(positive, classes, column)
        return ClassTarget(
            name=column, classes=classes, threshold=_probability(threshold), format=format
        )

    def read_as(self, target: ClassTarget) -> dict[str, str]:
        if not target.binary:
            how = f"{len(target.classes)} classes, {listing(target.classes, most=4)}"
        else:
            negative, positive = map(quote, target.classes)
            how = f"{positive} ({self._about_positive(target)}) or {negative}"
        return {target.name: f"target: {how}"}

    def objectives(self, target: ClassTarget, task: Task) -> list[ObjectiveSpec]:
        return [own_objective(target, LOG_LOSS)]

    def split_objectives(self, target: ClassTarget, *, short: bool) -> list[ObjectiveSpec]:
        if not target.binary:
            return super().split_objectives(target, short=short)
        kinds = (FALSE_POSITIVE_RATE, FALSE_NEGATIVE_RATE)
        return named_objectives([Metric(target=target.name, kind=k) for k in kinds], short=short)

    def label_columns(self, target: ClassTarget, labels: Labels) -> list[LabelColumn]:
        values = labels.targets[target.name]
        return [LabelColumn.of(target.name, len(target.classes), values, labels.weights)]

    def settled(self, task: Task) -> Task:
        """A solved head makes the fewest errors, so the error is what it is shown and chosen by."""
        own, *others = task.objectives
        target = cast(ClassTarget, task.targets[0])
        if own.metric.kind is LOG_LOSS and target.threshold == 0.5 and _is_solved(task):
            return task.with_objectives([own_objective(target, ERROR), *others])
        return task

    def needs_base_models(self, task: Task) -> bool:
        return _is_solved(task)

    def head(self, data: HeadData) -> Head:
        if _is_solved(data.task):
            return ProbabilityHead(cast(ClassTarget, data.task.targets[0]), data)
        return super().head(data)

    def _about_positive(self, target: ClassTarget) -> str:
        return f"positive from probability {target.threshold:g}"


def _is_solved(task: Task) -> bool:
    """Whether the best rule is known for the task's objectives, and of a size to be stored."""
    target, *others = task.targets
    cells = len(target.class_names) * sum(len(each.groups) for each in task.groupings)
    kinds = (each.metric.kind for each in task.objectives)
    return not others and cells <= _MAX_SOLVED_CELLS and all(map(can_solve, kinds))


def _ordered(counts: Counter[str]) -> list[str]:
    """The classes in their natural order. Of two, the second is true, larger or else rarer."""
    for format in (BooleanFormat(), NumberFormat()):
        with suppress(ValueError):
            return sorted(counts, key=format.value_of)
    return list(counts) if len(counts) == 2 else sorted(counts, key=fold)


def _by_target(entries: Sequence[str], targets: Sequence[str], flag: str) -> dict[str, str]:
    """`TARGET=VALUE` is for that target. A bare value, which may be `<=50K`, is for all."""
    named = {
        target: entry[len(target) + 1 :]
        for entry in entries
        for target in targets
        if entry.casefold().startswith(target.casefold() + "=")
    }
    prefixes = tuple(target.casefold() + "=" for target in targets)
    bare = [entry for entry in entries if not entry.casefold().startswith(prefixes)]
    if len(bare) > 1:
        raise InputError(f"{flag} is given as {listing(bare)}. Write each as TARGET=VALUE.")
    return {**(dict.fromkeys(targets, bare[0]) if bare else {}), **named}


def _with_last(positive: str, classes: list[str], target: str) -> list[str]:
    """Two classes, with the positive one second."""
    if positive in classes:
        return sorted(classes, key=positive.__eq__)
    position = Categories(values=classes, respelt=True).value_of(positive)
    if position not in (0, 1):
        raise InputError(
            f"Target {quote(target)} has no class {quote(positive)}. "
            + suggestion(positive, classes)
        )
    return classes if position else classes[::-1]


def _probability(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise InputError(
        f"--threshold is {quote(text)}; it takes P or TARGET=P, with P between 0 and 1."
    )
