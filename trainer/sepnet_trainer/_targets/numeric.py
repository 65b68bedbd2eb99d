"""Training a target whose label is a number."""

from collections import Counter

import numpy as np

from sepnet._errors import quote
from sepnet._tables import NumberFormat, Table, category_key
from sepnet._task import (
    OVERESTIMATE,
    RMSE,
    UNDERESTIMATE,
    Labels,
    Metric,
    NumericTarget,
    ObjectiveSpec,
    Task,
)
from .._config import Config
from .._dataset import Schema, centre_and_scale
from .._objectives import LabelColumn, named_objectives, own_objective
from .target_trainer import TargetTrainer, label_counts

_MAX_CLASS_CODES = 10


class NumericTrainer(TargetTrainer[NumericTarget]):
    def infer(self, schema: Schema, config: Config, column: str) -> NumericTarget | None:
        format = schema.formats.get(column)
        if not isinstance(format, NumberFormat):
            return None
        if _are_class_codes(label_counts(schema, column)) and column not in schema.roles.kinds:
            return None
        return NumericTarget(name=column, format=format.model_copy(update={"infinite": False}))

    def read_as(self, target: NumericTarget) -> dict[str, str]:
        return {target.name: "target: numeric"}

    def objectives(self, target: NumericTarget, task: Task) -> list[ObjectiveSpec]:
        return [own_objective(target, RMSE)]

    def split_objectives(self, target: NumericTarget, *, short: bool) -> list[ObjectiveSpec]:
        metrics = [Metric(target=target.name, kind=kind) for kind in (OVERESTIMATE, UNDERESTIMATE)]
        return named_objectives(metrics, short=short)

    def fitted(self, target: NumericTarget, training: Labels) -> NumericTarget:
        centre, scale = centre_and_scale(training.targets[target.name])
        return target.model_copy(update={"centre": centre, "scale": scale})

    def label_columns(self, target: NumericTarget, labels: Labels) -> list[LabelColumn]:
        values = (labels.targets[target.name] - target.centre) / target.scale
        return [LabelColumn.of(target.name, 0, values, labels.weights)]

    def notes(self, target: NumericTarget, task: Task, table: Table, labels: Labels) -> list[str]:
        """The reader knows a row of totals by its label, and this finds one that has none."""
        values = labels.targets[target.name]
        if not np.isclose(values[-1], np.nansum(values[:-1]), 1e-4, 0):
            return []
        return [
            f"In {table.where(len(table) - 1)}, {quote(target.name)} is the sum of the rows above. "
            "If that is a row of totals, remove it."
        ]


def _are_class_codes(counts: Counter[str]) -> bool:
    """Whether the labels are two numbers, or 0, 1, 2, ... or 1, 2, 3, ... up to a few."""
    keys = set(map(category_key, counts))
    runs = ({str(code) for code in range(first, first + len(keys))} for first in (0, 1))
    return len(keys) == 2 or (len(keys) <= _MAX_CLASS_CODES and keys in runs)
