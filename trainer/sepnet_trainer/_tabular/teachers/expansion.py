"""From one number for each column to the wide vector that an MLP learns well from."""

from collections.abc import Container
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from sepnet._arrays import Array

_WIDEST = 4_096  # over all columns, unless there are very many
_MOST_PIECES = 16
_ROWS_PER_PIECE = 1_000
_LARGEST_DEVIATION = 5


class Expansion(nn.Module):
    """A category is one-hot. A number is itself, bounded, and its piecewise-linear encoding
    between quantiles (Gorishniy et al. 2022). A column that can be missing gets a flag."""

    def __init__(self, features: Array, categorical: Container[int]) -> None:
        super().__init__()
        allowance = max(2, _WIDEST // features.shape[1])
        pieces = min(_MOST_PIECES, allowance, len(features) // _ROWS_PER_PIECE)
        ramps: list[tuple[int, float, float, float]] = []  # column, start, end, height
        levels: list[tuple[int, float]] = []  # column, code
        for column, values in enumerate(features.T):
            known = values[~np.isnan(values)]
            if column in categorical:
                levels += [(column, code) for code in np.unique(known)[:allowance]]
            elif len(known) and (low := known.min()) < (high := known.max()):
                low, high = max(low, -_LARGEST_DEVIATION), min(high, _LARGEST_DEVIATION)
                ramps.append((column, low, high, high - low))
                edges = np.unique(np.quantile(known, np.linspace(0, 1, pieces + 1)))
                if len(edges) > 2:
                    ramps += [(column, a, b, 1) for a, b in pairwise(edges)]
            if len(known) < len(values) or len(known) == 0:
                levels.append((column, np.inf))
        # Neither part is ever empty, which an exported graph would stumble on.
        ramp_columns, starts, ends, heights = zip(*(ramps or [(0, 0, 1, 0)]), strict=True)
        level_columns, codes = zip(*(levels or [(0, np.inf)]), strict=True)
        self.ramp_columns = nn.Buffer(torch.tensor(ramp_columns))
        self.level_columns = nn.Buffer(torch.tensor(level_columns))
        self.starts = nn.Buffer(torch.tensor(starts, dtype=torch.float32))
        self.lengths = nn.Buffer(
            (torch.tensor(ends, dtype=torch.float32) - self.starts).clamp(min=1e-12)
        )
        self.heights = nn.Buffer(torch.tensor(heights, dtype=torch.float32))
        self.codes = nn.Buffer(torch.tensor(codes, dtype=torch.float32))
        self.width = len(ramp_columns) + len(level_columns)
        self.mean = nn.Buffer(torch.zeros(self.width))
        self.mean = self(torch.from_numpy(features[:: 1 + len(features) // 5_000])).mean(dim=0)

    def forward(self, features: Tensor) -> Tensor:
        missing = features.isnan()
        numbers = features.masked_fill(missing, 0).index_select(1, self.ramp_columns)
        ramps = ((numbers - self.starts) / self.lengths).clamp(0, 1) * self.heights
        levels = features.masked_fill(missing, torch.inf).index_select(1, self.level_columns)
        return torch.cat([ramps, (levels == self.codes).float()], dim=1) - self.mean
