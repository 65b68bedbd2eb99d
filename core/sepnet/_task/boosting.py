"""Cross-fitted boosted trees in NumPy alone, since whatever reads a log must fit them."""

import numpy as np

from .._arrays import Array, Floats

FOLDS = 5
BINS = 64
_DEPTH = 3
_MAX_ROUNDS = 60
_PATIENCE = 3
_RATE = 0.5
_PRIOR_ROWS = 20  # that pull a leaf towards 0
_MAX_ROWS = 10_000
_GUIDING_OUTPUTS = 4


def binned(values: Floats) -> Array:
    """Positions from 1 among the quantiles, and 0 for NaN."""
    known = values[~np.isnan(values)]
    levels = np.arange(1, BINS - 1) / (BINS - 1)
    cuts = np.unique(np.quantile(known, levels)) if len(known) else known
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(cuts, values))


def out_of_fold(bins: Array, targets: Floats, folds: Array) -> Floats:
    """Each row's `[outputs]` by least squares on the other folds, at the best number of trees."""
    fitted_on = [np.flatnonzero(folds != fold) for fold in range(FOLDS)]
    fitted_on = [each[:: 1 + len(each) // _MAX_ROWS] for each in fitted_on]
    predicted = np.stack(
        [np.tile(targets[rows].mean(axis=0), (len(bins), 1)) for rows in fitted_on]
    )
    best, lowest, rounds_since = targets, np.inf, 0
    for _ in range(_MAX_ROUNDS):
        own = predicted[folds, np.arange(len(bins))]
        if (loss := np.square(own - targets).sum()) < lowest:
            best, lowest, rounds_since = own, loss, 0
        elif (rounds_since := rounds_since + 1) == _PATIENCE:
            break
        for fold, rows in enumerate(fitted_on):
            predicted[fold] += _RATE * _tree(bins, rows, (targets - predicted[fold])[rows])
    return best


def _tree(bins: Array, fitted_on: Array, residuals: Floats) -> Floats:
    """What one tree, grown level by level on some rows' residuals, gives for every row."""
    features = bins.shape[1]
    guides = residuals.T[np.argsort(-residuals.var(axis=0))[:_GUIDING_OUTPUTS]]
    cells = bins[fitted_on] + BINS * np.arange(features)
    nodes = np.zeros(len(bins), int)
    for level in range(_DEPTH):
        shape = 2**level, features, BINS
        keys = (cells + features * BINS * nodes[fitted_on, None]).ravel()
        counts, *sums = (
            np.bincount(keys, each, np.prod(shape)).reshape(shape).cumsum(axis=2)
            for each in (None, *guides.repeat(features, axis=1))
        )
        gains = sum(
            left**2 / (counts + _PRIOR_ROWS)
            + (left[..., -1:] - left) ** 2 / (counts[..., -1:] - counts + _PRIOR_ROWS)
            for left in sums
        )
        feature, cut = np.divmod(np.reshape(gains, (len(counts), -1)).argmax(axis=1), BINS)
        nodes = 2 * nodes + (bins[np.arange(len(bins)), feature[nodes]] > cut[nodes])
    leaves = np.zeros((2**_DEPTH, residuals.shape[1]))
    np.add.at(leaves, nodes[fitted_on], residuals)
    sizes = np.bincount(nodes[fitted_on], minlength=len(leaves))
    return np.asarray((leaves / (sizes[:, None] + _PRIOR_ROWS))[nodes])
