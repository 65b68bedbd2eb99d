"""Telling whether the rows that have a label are a random sample of all the rows."""

from statistics import NormalDist

import numpy as np

from .._arrays import Array

_FALSE_ALARM = 0.001
_MIN_ROWS = 10  # with a label, and without


def follows(is_known: Array, outputs: Array) -> Array:
    """For each column of `is_known`, whether it surely goes with any column of a model's outputs.

    A label that only approved cases get does, and then says nothing of the others.
    """
    rows = len(outputs)
    # Winsorised, so that the test holds however long an output's tails are.
    outputs = outputs.clip(*np.quantile(outputs, [0.02, 0.98], axis=0))
    outputs = outputs[:, np.ptp(outputs, axis=0) > 0].astype(np.float64)
    counts = is_known.sum(axis=0)
    is_testable = np.minimum(counts, rows - counts) >= _MIN_ROWS
    if not (outputs.size and is_testable.any()):
        return np.zeros(len(counts), bool)
    standard = (outputs - outputs.mean(axis=0)) / outputs.std(axis=0)
    deviations = np.sqrt((counts * (rows - counts) / rows).clip(min=1))
    z = np.abs(is_known.T @ standard).max(axis=1) / deviations
    tests = 2 * is_testable.sum() * outputs.shape[1]
    return np.asarray(is_testable & (z > -NormalDist().inv_cdf(_FALSE_ALARM / tests)))
