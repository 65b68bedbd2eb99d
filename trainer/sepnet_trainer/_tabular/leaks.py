"""Finding a column that gives a target away, as one recorded after the outcome does."""

import numpy as np

from sepnet._arrays import Array
from sepnet._errors import quote
from sepnet._inputs.table_encoder import FEATURES, TableEncoder
from sepnet._task.labels import LabelledRows
from sepnet._task.targets import ClassTarget
from sepnet._task.task import Task

_MOST_ROWS = 20_000
_FEWEST_ROWS = 40
_MOST_BINS = 256
_NEARLY_ALL = {"classes": 0.85, "numeric": 0.95}


def find_leaks(rows: LabelledRows, encoder: TableEncoder, task: Task) -> list[str]:
    """For each column, fit a look-up table on half of the rows and try it on the other half."""
    notes = []
    for target in task.targets:
        labels = rows.labels.targets[target.name]
        known = np.flatnonzero(~np.isnan(labels))
        known = known[:: 1 + len(known) // _MOST_ROWS]
        if len(known) < _FEWEST_ROWS:
            continue
        miss = _misclassified if isinstance(target, ClassTarget) else _squared_error
        baseline = miss(np.zeros(len(known), dtype=int), labels[known])
        for name, values in zip(encoder.names, rows.inputs[FEATURES][known].T, strict=True):
            explained = 1 - miss(_bins(values), labels[known]) / baseline if baseline else 0
            if explained >= _NEARLY_ALL[target.kind]:
                notes.append(
                    f"{quote(name)} nearly determines {quote(target.name)}: alone, it removes "
                    f"{explained:.0%} of a constant guess's error. If it is not known at the time "
                    "of a prediction, it is a leak; leave it out with --drop."
                )
    return notes


def _bins(values: Array) -> Array:
    edges = np.unique(values[~np.isnan(values)])
    most = min(_MOST_BINS, len(values) // 8)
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
