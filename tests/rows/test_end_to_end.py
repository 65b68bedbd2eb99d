"""Training, selecting and scoring on new entities, with no flag. The benchmark does more."""

import pytest
from benchmarks.end_to_end import POPULATIONS, TASKS, trials
from scipy import stats


@pytest.mark.slow
def test_a_bound_holds_on_new_entities():
    found = [
        each
        for number, population in enumerate(POPULATIONS.values())
        for each in trials(population, [*TASKS][number % 2], [number], epochs=5)
    ]
    certified = [each for each in found if each.truth is not None]
    assert len(certified) >= len(found) / 2
    # One training's three bounds break together, so each training counts once.
    allowed = 3 * stats.binom.ppf(0.95, len(POPULATIONS), 0.05)
    assert sum(each.truth > each.bound for each in certified) <= allowed
    assert max(each.truth - each.bound for each in certified) < 0.02
