"""What each decision costs, for each class that a row may truly have."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ..._arrays import Array, Floats, Tensors
from ..._spec import Spec
from ..._tables import NumberFormat
from ..spelling import named

Matrix = list[list[float]]
"""By the true class, and then by the class decided on."""


class Costs(Spec):
    """What a decision costs: a fixed part, plus so much for each unit of some columns."""

    fixed: Matrix
    per_unit: dict[str, Matrix] = {}
    formats: dict[str, NumberFormat] = {}

    @staticmethod
    def of_errors(classes: int) -> "Costs":
        return Costs(fixed=(1 - np.eye(classes)).tolist())

    def in_words(self, classes: Sequence[str]) -> list[str]:
        found = []
        for (truth, true_name), (given, name) in product(enumerate(classes), repeat=2):
            parts = [f"{cost:,.12g}" for cost in [self.fixed[truth][given]] if cost]
            units = ((column, own[truth][given]) for column, own in self.per_unit.items())
            parts += [f"{cost:,.12g} times its {column}" for column, cost in units if cost]
            if parts:
                case = f"Deciding {named(name)} for a case that is truly {named(true_name)}"
                found.append(f"{case} costs {' plus '.join(parts)}.")
        return [*found, "Any other decision costs nothing. Costs are in the units that were given."]

    def incurred(self, truth: Array, decisions: Array | int, columns: Tensors) -> Floats:
        costs: Floats = np.array(self.fixed)[truth, decisions]
        for name, matrix in self.per_unit.items():
            costs = costs + np.array(matrix)[truth, decisions] * columns[name]
        return costs

    def expected(self, probabilities: Floats, columns: Tensors) -> Floats:
        """Of deciding on each class, `[rows, classes]`."""
        costs = probabilities @ self.fixed
        for name, matrix in self.per_unit.items():
            costs += probabilities @ matrix * columns[name][:, None]
        return costs
