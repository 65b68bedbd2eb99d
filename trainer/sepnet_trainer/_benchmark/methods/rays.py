"""The methods that train on one random ray in each step."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from sepnet_trainer._benchmark.methods.method import Bench, Method

CONFLICTING_RAYS = np.array([[0.2, 0.8], [0.8, 0.2]])


class DrawsRays(Method):
    """The rays come from Dirichlet(alpha).

    To study preference conflict (section 3.1), `odds` keeps it to `CONFLICTING_RAYS`. The first
    then gets half of the usual steps, and the second `odds` times as many as the first.
    """

    def __init__(self, bench: Bench, alpha: float | Sequence[float], odds: float | None) -> None:
        super().__init__(bench)
        self._alpha, self._odds = np.full(2, alpha), odds
        if odds is not None:
            self.validation_rays, self.duration = CONFLICTING_RAYS, (1 + odds) / 2

    def draw_ray(self) -> Tensor:
        rng, odds = self.bench.rng, self._odds
        if odds is None:
            return self.bench.tensor(rng.dirichlet(self._alpha))
        return self.bench.tensor(CONFLICTING_RAYS[rng.binomial(1, odds / (1 + odds))])
