"""Encoded rows together with what is true of them."""

from dataclasses import dataclass

from sepnet._arrays import Array, Floats, Tensors, take_rows
from sepnet._task.groups import Membership


@dataclass(frozen=True)
class Labels:
    targets: Tensors
    """By target: class positions or values. NaN, or a negative position, is a missing label."""
    groups: dict[str, Membership]
    """By grouping."""
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Array) -> "Labels":
        groups = {name: membership.take(rows) for name, membership in self.groups.items()}
        return Labels(take_rows(self.targets, rows), groups, self.weights[rows])


@dataclass(frozen=True)
class LabelledRows:
    inputs: Tensors
    labels: Labels

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Array) -> "LabelledRows":
        return LabelledRows(take_rows(self.inputs, rows), self.labels.take(rows))
