"""A monotone function through given points, in NumPy and as ONNX nodes."""

from typing import NamedTuple

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._onnx import Builder


class PiecewiseLinear(NamedTuple):
    """It is constant beyond its first and last knots."""

    knots: Floats
    values: Floats

    def __call__(self, x: Array) -> Floats:
        return np.asarray(np.interp(x, self.knots, self.values))

    def nodes(self, op: Builder, x: str) -> str:
        """For doubles `[rows, 1]`. A sum of ramps is monotone even after rounding."""
        along = op("Div", op("Sub", x, self.knots[:-1]), np.diff(self.knots))
        ramps = op("Mul", op("Clip", along, 0.0, 1.0), np.diff(self.values))
        return op("Add", op("ReduceSum", ramps, [1]), self.values[0])


def ranks(sample: Array, levels: Floats) -> PiecewiseLinear:
    """From a value to the share of the sample below it, with ties counting half."""
    ordered = np.sort(sample).astype(np.float64)
    knots = np.unique(np.quantile(ordered, levels, method="inverted_cdf"))
    below, through = (np.searchsorted(ordered, knots, side) for side in ("left", "right"))
    return PiecewiseLinear(knots, (below + through) / (2 * len(ordered)))
