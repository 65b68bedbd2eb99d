"""The ufg depth: exact within a budget, and estimated past it.

    depth(q) = Σ {weight(S): S is ufg and its closure holds q} / Σ {weight(S): S is ufg}

A set's weight is the product of its members' relative frequencies. All the sets of size k weigh
at most 1/k! together, so the small sets that the search finishes hold most of both sums, and
sampling has only the remainder to estimate.
"""

from dataclasses import dataclass

import numpy as np

from sepnet._arrays import Floats
from sepnet._errors import TooLargeError
from sepnet._ranking.budget import Budget, Progress
from sepnet._ranking.document import Sampling
from sepnet._ranking.posets import Relations, pack
from sepnet._ranking.sampling import Sampled, sample
from sepnet._ranking.search import Tally, search

DEFAULT_BUDGET = 15.0
_SAMPLING_BUDGET = 15.0


@dataclass(frozen=True)
class Depths:
    values: Floats
    standard_errors: Floats
    ufg_sets: int | None
    """Known only when the depths are exact."""
    sampling: Sampling | None


def ufg_depths(
    observed: Relations,
    queries: Relations,
    budget: float = DEFAULT_BUDGET,
    seed: int = 0,
    progress: Progress | None = None,
) -> Depths:
    """The depth of each query among the observed posets. `budget` is in billions of steps."""
    posets, counts = np.unique(pack(observed), axis=1, return_counts=True)
    asked, places = np.unique(pack(queries), axis=1, return_inverse=True)
    posets, asked = np.ascontiguousarray(posets), np.ascontiguousarray(asked)
    shares, zeros = counts / len(observed), np.zeros(asked.shape[1])

    searched = search(posets, shares, asked, Budget(budget, progress))
    exact, size = searched.tally, searched.stopped_at
    if size is None:
        values = zeros + exact.holding / (exact.weight or 1)
        return Depths(values.clip(max=1)[places], zeros[places], exact.sets, None)

    sampled = sample(posets, shares, asked, size, seed, Budget(_SAMPLING_BUDGET, progress))
    if not sampled.draws:
        raise TooLargeError(
            f"{len(shares):,} distinct orders of {len(posets)} methods are too many even to "
            "estimate their depths. Rank fewer problems or methods."
        )
    values, errors = _estimate(exact, sampled)
    sampling = Sampling(smallest_set=size, draws=sampled.draws, seed=seed)
    return Depths(values[places], errors[places], None, sampling)


def _estimate(exact: Tally, sampled: Sampled) -> tuple[Floats, Floats]:
    """The ratio of the two sums, and its standard error by the delta method."""
    per_draw = sampled.population / sampled.draws
    inside = np.asarray(sampled.hits.holding)
    outside = sampled.hits.sets - inside
    total = exact.weight + per_draw * sampled.hits.sets or per_draw
    depths = (exact.holding + per_draw * inside) / total

    # A draw adds 1 - depth, -depth or nothing to the error. Two more of each kind, as in the
    # Agresti-Coull interval, keep an event that was never drawn from passing for impossible.
    squares = (inside + 2) * (1 - depths) ** 2 + (outside + 2) * depths**2
    sums = inside * (1 - depths) - outside * depths
    return depths.clip(max=1), per_draw * np.sqrt(squares - sums**2 / sampled.draws) / total
