"""Keeping a cluster in one part, where time or the user's own files have drawn the split."""

import shlex
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sepnet._arrays import Array
from sepnet._errors import InputError, quote
from sepnet._tables import Table
from .subsets import Subset

_MIN_LEFT = 0.1  # of a part's rows


class Part(NamedTuple):
    table: Table
    clusters: Array

    def take(self, rows: Array) -> "Part":
        return Part(self.table.take(rows), self.clusters[rows])

    def at_most(self, rows: int, rng: np.random.Generator) -> "Part":
        if len(self.table) <= rows:
            return self
        return self.take(np.sort(rng.choice(len(self.table), rows, replace=False)))


def is_unseen(parts: Mapping[Subset, Part], part: Subset) -> Array:
    """Which of a part's rows have no row of their cluster in a part that is used before it."""
    earlier = [*Subset][: [*Subset].index(part)]
    return ~np.isin(parts[part].clusters, np.concatenate([parts[e].clusters for e in earlier]))


def kept_apart(
    parts: Mapping[Subset, Part], entity: str | None
) -> tuple[dict[Subset, Part], list[str]]:
    """The parts, less the rows that would flatter the model, with a note on each loss."""
    kept = {**parts}
    notes = []
    related = f"share a {quote(entity)} with" if entity else "repeat or nearly repeat"
    for part in (Subset.VALIDATION, Subset.HOLDOUT):
        unseen = is_unseen(kept, part)
        if unseen.all():
            continue
        found = f"{np.sum(~unseen):,} of the {len(unseen):,} {part} rows {related} earlier rows"
        if unseen.mean() < _MIN_LEFT:
            flag = f"--categorical {shlex.quote(entity)}" if entity else "--independent-rows"
            raise InputError(
                f"{found}, so they show nothing of new ones. Give other rows. If new rows will "
                f"repeat the known ones just as these do, give {flag}.",
                code="trained_rows",
            )
        kept[part] = kept[part].take(np.flatnonzero(unseen))
        notes.append(f"{found}, and are left out.")
    return kept, notes
