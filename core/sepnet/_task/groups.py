"""The groups that a fairness gap compares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sepnet._arrays import Array
from sepnet._cells import category_key
from sepnet._inputs.categories import convert_column, count_categories, positions
from sepnet._spec import Spec

if TYPE_CHECKING:
    from sepnet._tables import Table

NO_GROUP = -1
POOL = "(small groups)"


@dataclass(frozen=True)
class Membership:
    """Each row's group, as a position in `groups`, or NO_GROUP where a value is missing."""

    groups: Sequence[str]
    index: Array

    def take(self, rows: Array) -> "Membership":
        return Membership(self.groups, self.index[rows])

    def sizes(self) -> Array:
        return np.bincount(self.index[self.index != NO_GROUP], minlength=len(self.groups))


class Grouping(Spec):
    """One sensitive column, or the intersection of several."""

    name: str
    columns: list[str]
    groups: list[str]
    """Those seen in training. POOL, if it is there, takes in every group that is not."""

    def assign(self, table: "Table") -> Membership:
        """The group of each row. Without a pool, a group that is new counts as itself."""
        found = find_groups(table, self.columns)
        groups, known = list(self.groups), positions(self.groups)
        renumbered = []
        for group in found.groups:
            position = known.get(category_key(group), known.get(POOL, len(groups)))
            if position == len(groups):
                groups.append(group)
            renumbered.append(position)
        return Membership(groups, np.array([*renumbered, NO_GROUP])[found.index])


def find_groups(table: "Table", columns: Sequence[str]) -> Membership:
    """The combinations of values that occur in the columns."""
    values = [sorted(count_categories(table, column), key=str.casefold) for column in columns]
    codes = np.stack([_codes(table, *pair) for pair in zip(columns, values, strict=True)], axis=1)
    complete = ~np.isnan(codes).any(axis=1)
    combinations, inverse = np.unique(codes[complete].astype(int), axis=0, return_inverse=True)
    index = np.full(len(table), NO_GROUP)
    index[complete] = inverse.ravel()
    groups = [
        " + ".join(names[code] for names, code in zip(values, combination, strict=True))
        for combination in combinations
    ]
    return Membership(groups, index)


def _codes(table: "Table", column: str, values: Sequence[str]) -> Array:
    known = positions(values)
    return convert_column(table, column, lambda cell: known.get(category_key(cell), math.nan), "")
