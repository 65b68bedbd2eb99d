"""`TargetTrainer`: all that training needs to know of one kind of target."""

from abc import ABC, abstractmethod
from collections import Counter
from typing import Generic, TypeVar

from sepnet._arrays import Array
from sepnet._errors import InputError, listing, quote
from sepnet._tables import DateFormat, Table, count_categories
from sepnet._task import Labels, ObjectiveSpec, Target, Task
from .._config import Config
from .._dataset import Schema
from .._heads import Head, HeadData, ResidualHead
from .._objectives import LabelColumn

Kind = TypeVar("Kind", bound=Target)


class TargetTrainer(ABC, Generic[Kind]):
    """The trainer's half of a kind of target. A new one overrides the defaults that do not suit."""

    how_to_add_objective = "Add a second --target, a --fair column, or --split-errors."

    @abstractmethod
    def infer(self, schema: Schema, config: Config, column: str) -> Kind | None:
        """The target whose labels a column holds, or None if it is of another kind."""

    @abstractmethod
    def read_as(self, target: Kind) -> dict[str, str]:
        """By column: how training reads it, in words."""

    @abstractmethod
    def objectives(self, target: Kind, task: Task) -> list[ObjectiveSpec]:
        """The objectives that it brings. The task has only its targets and groupings."""

    @abstractmethod
    def label_columns(self, target: Kind, labels: Labels) -> list[LabelColumn]:
        """What the base models must learn for it."""

    def further_objectives(self, target: Kind, task: Task, config: Config) -> list[ObjectiveSpec]:
        """The objectives of its own flags that come last in the ray, after any gaps."""
        return []

    def split_objectives(self, target: Kind, *, short: bool) -> list[ObjectiveSpec]:
        """What takes the place of its `objectives` under --split-errors."""
        raise InputError(
            f"--split-errors needs two classes or a number, and {quote(target.name)} has not."
        )

    def settled(self, task: Task) -> Task:
        """The task once it has all its objectives, for one whose first target is of this kind."""
        return task

    def fitted(self, target: Kind, training: Labels) -> Kind:
        """The target with whatever it takes from the training rows alone."""
        return target

    def strata(self, target: Kind, labels: Labels) -> list[Array]:
        """Further keys, by which every part of a split gets rows of each kind."""
        return []

    def check_labels(self, target: Kind, labels: Labels, unit: str) -> None:
        """Refuse labels that cannot train or score it. `unit` is what to call one of the rows."""

    def notes(self, target: Kind, task: Task, table: Table, labels: Labels) -> list[str]:
        """Warnings about its labels."""
        return []

    def needs_base_models(self, task: Task) -> bool:
        """Whether even an image model must have a head, in place of one network for every ray."""
        return False

    def head(self, data: HeadData) -> Head:
        """The SEPNet on the base models' logits, for a task whose first target is of this kind."""
        return ResidualHead(data)


def label_counts(schema: Schema, column: str) -> Counter[str]:
    """How many rows have each label. It refuses a column that no target can be learnt from."""
    format = schema.formats.get(column)
    if format is None:
        counts = schema.count(schema.table, column).rows
    else:  # among numbers or true and false, 1.0 is 1 and NA is no label, whatever the file says
        missing = schema.roles.missing[column]
        counts = count_categories(schema.table.cells(column), missing=missing).rows
    if len(counts) < 2:
        found = f"only the value {listing(counts)}" if counts else "no value"
        raise InputError(
            f"Target {quote(column)} holds {found}, so there is nothing to learn. "
            "Add rows with another value, or name another column."
        )
    if isinstance(format, DateFormat):
        raise InputError(f"Target {quote(column)} holds dates. Predict a number of days instead.")
    return counts
