"""Finding the input columns that give away a label or a group."""

from collections.abc import Iterator

import numpy as np

from sepnet._arrays import Array
from sepnet._errors import quote
from sepnet._inputs import FEATURES, TableEncoder
from sepnet._tables import Table
from sepnet._task import NO_GROUP, LabelledRows, Task, find_groups

_MAX_LEAK_ROWS = 20_000
_MIN_LEAK_ROWS = 40
_MAX_BINS = 256
_NEARLY_ALL = {"classes": 0.85, "numeric": 0.95}


def find_leaks(rows: LabelledRows, encoder: TableEncoder, task: Task) -> list[str]:
    """The inputs that give a target away, as one that is recorded after the outcome does."""
    return [
        f"{quote(name)} nearly determines {quote(target.name)}: alone, it removes {share:.0%} of "
        "a constant guess's error. If it is not known at the time of a prediction, it is a leak; "
        "leave it out with --drop."
        for target in task.targets
        if target.class_names or target.is_quantity
        for name, share in _determining(
            rows,
            encoder,
            rows.labels.targets[target.name],
            "classes" if target.class_names else "numeric",
        )
    ]


def find_proxies(rows: LabelledRows, table: Table, encoder: TableEncoder, task: Task) -> list[str]:
    """The inputs that stand in for a sensitive column which the model is not meant to read."""
    sensitive = {
        column: find_groups(table, [column], [format]).index
        for grouping in task.groupings
        for column, format in zip(grouping.columns, grouping.formats, strict=True)
        if column not in encoder.names
    }
    return [
        f"{quote(name)} nearly determines the sensitive column {quote(column)}: alone, it removes "
        f"{share:.0%} of a constant guess's error, so the model can read the group. Leave it out "
        "with --drop."
        for column, groups in sensitive.items()
        for name, share in _determining(
            rows, encoder, np.where(groups == NO_GROUP, np.nan, groups), "classes"
        )
    ]


def _determining(
    rows: LabelledRows, encoder: TableEncoder, labels: Array, kind: str
) -> Iterator[tuple[str, float]]:
    """For each column, fit a look-up table on half of the rows and try it on the other half."""
    known = np.flatnonzero(~np.isnan(labels))
    known = known[:: 1 + len(known) // _MAX_LEAK_ROWS]
    if len(known) < _MIN_LEAK_ROWS:
        return
    miss = _misclassified if kind == "classes" else _squared_error
    baseline = miss(np.zeros(len(known), dtype=int), labels[known])
    for name, values in zip(encoder.names, rows.inputs[FEATURES][known].T, strict=False):
        explained = 1 - miss(_bins(values), labels[known]) / baseline if baseline else 0
        if explained >= _NEARLY_ALL[kind]:
            yield name, explained


def _bins(values: Array) -> Array:
    edges = np.unique(values[~np.isnan(values)])
    most = min(_MAX_BINS, len(values) // 8)
    if len(edges) > most:
        edges = np.nanquantile(values, np.linspace(0, 1, most)[1:-1])
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))


def _misclassified(bins: Array, labels: Array) -> float:
    classes = labels.astype(int)
    counts = np.zeros((bins.max() + 1, classes.max() + 1))
    np.add.at(counts, (bins[::2], classes[::2]), 1)
    return float(np.mean(counts.argmax(axis=1)[bins[1::2]] != classes[1::2]))


def _squared_error(bins: Array, labels: Array) -> float:
    counts = np.bincount(bins[::2], minlength=bins.max() + 1)
    means = np.bincount(bins[::2], labels[::2], len(counts)) / counts.clip(min=1)
    guesses = np.where(counts > 0, means, labels[::2].mean())
    return float(np.mean((guesses[bins[1::2]] - labels[1::2]) ** 2))
