"""Encoded rows together with what is true of them."""

from dataclasses import dataclass

import numpy as np

from sepnet._arrays import Array, Floats, Tensors, take_rows
from sepnet._task.groups import Membership
from sepnet._task.targets import ClassTarget, Target


@dataclass(frozen=True)
class Labels:
    targets: Tensors
    """By target: class positions or values. NaN, or a negative position, is a missing label."""
    groups: dict[str, Membership]
    """By grouping."""
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def is_known(self, target: Target) -> Array:
        """Which rows have a label for the target. A label that is a tensor must be whole."""
        truth = self.targets[target.name].reshape(len(self), -1)
        known = truth >= 0 if isinstance(target, ClassTarget) else ~np.isnan(truth)
        return np.asarray(known.all(axis=1))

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
