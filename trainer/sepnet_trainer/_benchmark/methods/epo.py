"""PHN-EPO: the hypernetwork, trained by exact Pareto optimal search (Mahapatra and Rajan 2020)."""

from functools import partial

import numpy as np
from torch import Tensor

from sepnet._arrays import Floats
from sepnet_trainer._benchmark.methods.gradients import descend
from sepnet_trainer._benchmark.methods.phn import PhnLs

_BALANCED = 1e-4
_TINY = 1e-8


class PhnEpo(PhnLs):
    def scalarise(self, losses: Tensor, ray: Tensor) -> None:
        weigh = partial(epo_weights, np.array(ray.tolist()))
        descend(losses, [*self.hypernetwork.parameters()], weigh)


def epo_weights(ray: Floats, losses: Floats, gram: Floats) -> Floats:
    """The mix of gradients that evens out `ray * losses`, or once they are even lowers both."""
    weighted = np.maximum(ray * losses, _TINY)
    shares = weighted / weighted.sum()
    unevenness = shares @ np.log(2 * shares)
    if unevenness <= _BALANCED:
        return _best_mix(gram.sum(axis=1), gram, np.zeros(2), otherwise=ray)
    gains = gram @ (ray * (np.log(2 * shares) - unevenness))
    # The worst objective may not rise. The other may, by no more than evening out calls for.
    floors = np.where(gains > 0, -np.inf, gains) if (gains > 0).any() else np.zeros(2)
    floors[weighted.argmax()] = 0
    return _best_mix(gains, gram, floors, otherwise=ray)


def _best_mix(gains: Floats, gram: Floats, floors: Floats, otherwise: Floats) -> Floats:
    """The mix b = (t, 1 - t) with the highest `b @ gains` for which `gram @ b >= floors`.

    With two objectives, the paper's linear programme is a choice between the ends of an interval.
    """
    low, high = 0.0, 1.0
    for (at_one, at_zero), floor in zip(gram, floors, strict=True):
        if at_one > at_zero:
            low = max(low, (floor - at_zero) / (at_one - at_zero))
        elif at_one < at_zero:
            high = min(high, (floor - at_zero) / (at_one - at_zero))
    if low > high:
        return otherwise
    share = high if gains[0] > gains[1] else low
    return np.array([share, 1 - share])
