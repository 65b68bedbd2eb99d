"""What is true of labelled rows: their targets, their weights, and their groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np

from .._arrays import Array, Floats, Tensors, take_rows
from .._dependence import Outcomes
from .._spec import Spec
from .._tables import OTHER, Categories, NumberFormat, Table, count_categories
from .targets import Target

NO_GROUP = -1
POOL = "(small groups)"
GROUP_JOINER = " + "
_MAX_COMPARED = 8  # of the values of one label


@dataclass(frozen=True)
class Membership:
    """Each row's group, as a position in `groups`, or NO_GROUP where a value is missing."""

    groups: Sequence[str]
    index: Array

    def take(self, rows: Array) -> "Membership":
        return Membership(self.groups, self.index[rows])

    def sizes(self) -> Array:
        return np.bincount(self.index[self.index != NO_GROUP], minlength=len(self.groups))


class Bands(Spec):
    """The ranges into which rising edges cut a numeric column. An edge starts its band."""

    edges: list[float]
    format: NumberFormat

    @property
    def names(self) -> list[str]:
        edges = [f"{edge:.15g}" for edge in self.edges]
        inner = (f"{low} to under {high}" for low, high in pairwise(edges))
        return [f"under {edges[0]}", *inner, f"{edges[-1]} and over"]

    def positions(self, table: Table, column: str) -> Floats:
        values = table.read(column, self.format).values
        return np.where(np.isnan(values), np.nan, np.digitize(values, self.edges))


GroupFormat = Categories | Bands


class Grouping(Spec):
    """One sensitive column, or the intersection of several."""

    name: str
    columns: list[str]
    groups: list[str]
    """Those seen in training. POOL, if it is there, takes in every group that is not."""
    formats: list[GroupFormat] = []
    """Each column's values."""

    @property
    def pooled(self) -> list[str]:
        """The values of its one column that training saw, and put in the pool."""
        if POOL not in self.groups or len(self.formats) != 1:
            return []
        (known,) = self.formats
        values = known.names if isinstance(known, Bands) else known.values
        return [each for each in values if each not in self.groups]

    def assign(self, table: Table) -> Membership:
        """The group of each row. Without a pool, a group that is new counts as itself."""
        found = find_groups(table, self.columns, self.formats)
        groups = list(self.groups)
        if POOL not in groups:
            groups += [group for group in found.groups if group not in self.groups]
        positions = {group: position for position, group in enumerate(groups)}
        renumbered = [positions.get(group, positions.get(POOL)) for group in found.groups]
        return Membership(groups, np.array([*renumbered, NO_GROUP])[found.index])


def find_groups(table: Table, columns: Sequence[str], formats: Sequence[GroupFormat]) -> Membership:
    """The combinations of values that occur in the columns."""
    read = [_read(table, *pair) for pair in zip(columns, formats, strict=True)]
    codes = np.stack([positions for _, positions in read], axis=1)
    complete = ~np.isnan(codes).any(axis=1)
    combinations, inverse = np.unique(codes[complete].astype(int), axis=0, return_inverse=True)
    index = np.full(len(table), NO_GROUP)
    index[complete] = inverse.ravel()
    groups = [
        GROUP_JOINER.join(values[code] for (values, _), code in zip(read, combination, strict=True))
        for combination in combinations
    ]
    return Membership(groups, index)


def _read(table: Table, column: str, known: GroupFormat) -> tuple[list[str], Floats]:
    """The known values, followed by any new ones, and each row's position among them."""
    if isinstance(known, Bands):
        return known.names, known.positions(table, column)
    positions = table.read(column, known).values
    if OTHER not in positions:
        return known.values, positions
    new = count_categories(table.cells(column).filter(positions == OTHER)).rows
    values = [*known.values, *sorted(new, key=str.casefold)]
    extended = Categories(values=values, missing=known.missing, respelt=known.respelt)
    return values, table.read(column, extended).values


@dataclass(frozen=True)
class Labels:
    """All that is true of some rows, besides their inputs."""

    targets: Tensors
    """By target: class positions or values. NaN, or a negative position, is a missing label."""
    groups: dict[str, Membership]
    """By grouping."""
    weights: Floats
    extras: Tensors = field(default_factory=dict)
    """By column: the further values that scores read, such as what a decision's cost depends on."""
    clusters: Array | None = None
    """A number from 0 that rows share if they depend on one another. None if no two do."""
    selective: dict[str, str] = field(default_factory=dict)
    """By target: why its labels say nothing of the rows that lack one."""
    chances: Floats | None = None
    """`[rows, options]`, of a log that lacks many outcomes: the chance that each was logged. It is
    0 where the option was never tried on such a row, and NaN until it has been estimated."""
    never_tried: dict[str, str] = field(default_factory=dict)
    """By option: which rows those are, in words."""

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def cache(self) -> dict[object, Any]:
        """What scores derive from these labels alone, and so need not derive at every ray."""
        return {}

    def is_known(self, target: Target) -> Array:
        """Which rows have a label for the target. A label that is a tensor must be whole."""
        truth = self.targets[target.name].reshape(len(self), -1)
        return np.asarray(target.is_known(truth).all(axis=1))

    def take(self, rows: Array) -> "Labels":
        groups = {name: membership.take(rows) for name, membership in self.groups.items()}
        targets = take_rows(self.targets, rows)
        extras = take_rows(self.extras, rows)
        chances = None if self.chances is None else self.chances[rows]
        own = targets, groups, self.weights[rows], extras
        taken = Labels(*own, None, self.selective, chances, self.never_tried)
        return taken if self.clusters is None else taken.in_clusters(self.clusters[rows])

    def outcomes(self, targets: Sequence[Target]) -> Outcomes:
        """The labels, as columns on which rows that depend on one another tend to agree."""
        classes: list[Array] = []
        numbers: list[Array] = []
        for target in targets:
            columns = self.targets[target.name].reshape(len(self), -1)
            known = np.where(self.is_known(target)[:, None], columns, np.nan)
            (classes if target.class_names else numbers).extend(known.T[:_MAX_COMPARED])
        return Outcomes(classes, numbers)

    def columns(self) -> list[Array]:
        """All that is known of each row but its inputs. A group counts by its position."""
        targets = (each.reshape(len(self), -1).T for each in self.targets.values())
        return [*chain(*targets), *(each.index for each in self.groups.values()), self.weights]

    def without_selective(self, targets: Sequence[Target]) -> "Labels":
        """These labels, with the selective ones taken to be missing."""
        blank = {t.name: t.no_labels(len(self)) for t in targets if t.name in self.selective}
        return replace(self, targets=self.targets | blank)

    def in_clusters(self, keys: Array) -> "Labels":
        """These labels, with the rows that share a key counted as one draw."""
        distinct, clusters = np.unique(keys, return_inverse=True)
        return replace(self, clusters=clusters if len(distinct) < len(keys) else None)

    @property
    def draws(self) -> int:
        """How many independent draws the rows are."""
        return len(self) if self.clusters is None else int(self.clusters.max()) + 1

    @property
    def effective_counts(self) -> Floats:
        """The weights, scaled to add up to Kish's number of effective rows."""
        sums = self.weights if self.clusters is None else np.bincount(self.clusters, self.weights)
        return np.asarray(self.weights * sums.sum() / (sums @ sums))


@dataclass(frozen=True)
class LabelledRows:
    inputs: Tensors
    labels: Labels

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Array) -> "LabelledRows":
        return LabelledRows(take_rows(self.inputs, rows), self.labels.take(rows))
