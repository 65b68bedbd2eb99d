"""What lets a bundle recognise its trained rows once they are edited, and their entities."""

from collections.abc import Mapping
from dataclasses import replace

from sepnet._dependence import Sketched, Traits, entity_names, sketches_of
from .split import Split
from .subsets import Subset


def sketches_for(split: Split, traits: Mapping[Subset, Traits]) -> list[Sketched]:
    """Where `traits` lacks a part, its rows are known by their entity alone."""
    task = split.task
    if task.independent_rows and not task.entity_column:
        return []
    parts = []
    for part in Subset:
        table = split.tables[part]
        own = Traits(len(table)) if task.independent_rows else traits.get(part, Traits(len(table)))
        parts.append(replace(own, names=entity_names(table, task.entity_column)))
    *trained, held_out = parts
    outcomes = split.labels[Subset.TRAINING].outcomes(task.targets)
    return sketches_of(trained, held_out, split.entities, outcomes)
