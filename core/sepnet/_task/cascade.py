"""What a network that trades compute gives besides its targets' outputs, and how that is scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .targets import Target

COMPUTE_PART = "compute"
"""The part of a prediction that says what its row took."""


class CascadeOutputs(NamedTuple):
    """Such a network's outputs, in the graph's order. Each has a line for each row."""

    answers: Sequence[Array]
    """Each target's output."""
    full: Sequence[Array]
    """The same from the full model's scores."""
    rung: Array
    """`[rows, 1]`: the position of the rung that answers. It depends on no later rung's scores."""
    work: Array
    """`[rows, 2]`: what the row takes, and the most that any row can take at its ray."""

    @staticmethod
    def of(outputs: Sequence[Array]) -> "CascadeOutputs":
        *both, rung, work = outputs
        targets = len(both) // 2
        return CascadeOutputs(both[:targets], both[targets:], rung, work)

    @property
    def skips_ladder(self) -> bool:
        """Whether every row goes straight to the full model, as any other row would at this ray."""
        return bool((self.work == 1).all())

    def is_changed(self, targets: Sequence[Target]) -> Array:
        """Whether any of a row's decisions differs from the full model's."""

        def decisions(outputs: Sequence[Array]) -> list[Array]:
            pairs = zip(targets, outputs, strict=True)
            return [target.decide(output, target.decode(output)) for target, output in pairs]

        return np.asarray(np.not_equal(decisions(self.answers), decisions(self.full)).any(axis=0))


def without_ladder(answers: Sequence[Array]) -> list[Array]:
    """All the outputs, where every row goes straight to a full model that gives these."""
    rows = len(answers[0])
    return [*answers, *answers, np.zeros((rows, 1)), np.ones((rows, 2))]
