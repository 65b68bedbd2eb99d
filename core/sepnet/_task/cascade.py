"""`CascadeOutputs`: what a network that trades compute gives besides its target's output."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import Array


class CascadeOutputs(NamedTuple):
    """The last outputs of such a network, in the graph's order. Each has a line for each row."""

    full: Array
    """The target's output from the full model's scores."""
    rung: Array
    """`[rows, 1]`: the position of the rung that answers. It depends on no later rung's scores."""
    work: Array
    """`[rows, 2]`: what the row takes, and the most that any row can take at its ray."""

    @staticmethod
    def among(outputs: Sequence[Array]) -> "CascadeOutputs":
        return CascadeOutputs(*outputs[1:])

    @staticmethod
    def of_full_model(output: Array) -> "CascadeOutputs":
        return CascadeOutputs(output, np.zeros((len(output), 1)), np.ones((len(output), 2)))

    @property
    def skips_ladder(self) -> bool:
        """Whether every row goes straight to the full model, as any other row would at this ray."""
        return bool((self.work == 1).all())
