"""Telling the rows that a model trained on from new ones that match them by chance."""

import numpy as np
import pytest

from sepnet._dependence import TrainedRows, Traits, fingerprints


def prints(rows, values, seed):
    cells = np.random.default_rng(seed).integers(values, size=(2, rows))
    return fingerprints(Traits(rows, numbers=cells[:1]), cells[1:] % 2)


@pytest.fixture(params=[5, 5_000, 10**12], ids=["few values", "some", "all distinct"])
def run_of(request):
    training, held_out = prints(3_000, request.param, 0), prints(600, request.param, 1)
    known = TrainedRows.parse(TrainedRows.of(training, held_out).dump())
    return known, training, held_out, request.param


def test_new_rows_are_all_kept(run_of):
    known, *_, values = run_of
    for seed in range(2, 22):
        found = known.recognise(prints(2_000, values, seed))
        assert (found.rows.sum(), found.hidden) == (0, 0)


def test_the_training_file_leaves_exactly_the_held_out_rows(run_of):
    known, training, held_out, _ = run_of
    file = np.random.default_rng(0).permutation([*training, *held_out])
    assert sorted(file[~known.recognise(file).rows]) == sorted(held_out)


def test_trained_rows_that_hide_among_equal_new_ones_are_counted():
    training = prints(3_000, 5_000, 0)
    known = TrainedRows.of(training, prints(2_000, 5_000, 1))
    found = known.recognise(np.concatenate([training[:1_000], prints(1_000, 5_000, 2)]))
    assert not found.rows.any()
    assert found.hidden == pytest.approx(1_000, rel=0.1)


def test_a_fingerprint_never_changes():
    """Bundles store them. This one is worked out with Python's own integers."""
    expected = 0
    for bits in (0x3FF8000000000000, 0x3FF0000000000000):  # 1.5, and the label 1
        expected = ((expected ^ bits) * 0x9E3779B97F4A7C15 + 1) % 2**64
        expected ^= expected >> 32
    assert fingerprints(Traits(1, [np.float32([1.5])]), [np.array([1])]) == [expected % 2**32]
