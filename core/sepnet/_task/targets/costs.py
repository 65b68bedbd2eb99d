"""What each decision costs, for each class that a row may truly have."""

import numpy as np

from ..._arrays import Array, Floats, Tensors
from ..._spec import Spec
from ..._tables import NumberFormat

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
