"""One MLP for each fold, trained side by side, each on all the label columns at once.

They are smooth where trees are stepped, and share what they learn between targets.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from sepnet._arrays import Array
from sepnet._inputs import FEATURES
from sepnet._onnx import Builder
from .._objectives import LabelColumn, row_losses
from .logit_model import pick_columns

_MAX_EXPANDED_WIDTH = 4_096  # over all columns, unless there are very many
_MAX_PIECES = 16
_ROWS_PER_PIECE = 1_000
_MAX_DEVIATION = 5
FOLDS = 5

_WIDTH = 64
_BATCH = 256
_DROPOUT = 0.2
_LEARNING_RATE = 0.01
_WEIGHT_DECAY = 0.1
_CHECKED_ROWS = 8_000
_PATIENCE = 2
_SHARES = torch.linspace(0, 1, 5)[:, None, None]
_MIN_GAIN = 0.001  # of the loss beside the trees
_CATCHING_UP = 0.01  # of their own loss, in one round
MAX_CHECKS = 60


def folds_of(entities: Array) -> Array:
    """The rows of one entity share a fold."""
    return np.asarray(np.unique(entities, return_inverse=True)[1] % FOLDS)


class Expansion(nn.Module):
    """From one number for each column to the wide vector that an MLP learns well from.

    A category is one-hot. A number is itself, bounded, and its piecewise-linear encoding between
    quantiles (Gorishniy et al. 2022). A column that can be missing gets a flag.
    """

    def __init__(
        self, features: Array, categorical: Container[int], *, is_piecewise: bool = True
    ) -> None:
        super().__init__()
        allowance = max(2, _MAX_EXPANDED_WIDTH // features.shape[1])
        pieces = min(_MAX_PIECES, allowance, len(features) // _ROWS_PER_PIECE)
        ramps: list[tuple[int, float, float, float]] = []  # column, start, end, height
        levels: list[tuple[int, float]] = []  # column, code
        for column, values in enumerate(features.T):
            known = values[~np.isnan(values)]
            if column in categorical:
                levels += [(column, code) for code in np.unique(known)[:allowance]]
            elif len(known) and (low := known.min()) < (high := known.max()):
                low = max(low, -_MAX_DEVIATION)
                high = min(high, _MAX_DEVIATION)
                ramps.append((column, low, high, high - low))
                edges = np.unique(np.quantile(known, np.linspace(0, 1, pieces + 1)))
                if is_piecewise and len(edges) > 2:
                    ramps += [(column, a, b, 1) for a, b in pairwise(edges)]
            if len(known) < len(values) or len(known) == 0:
                levels.append((column, np.inf))
        # Neither part is ever empty, which an exported graph would stumble on.
        ramp_columns, starts, ends, heights = zip(*(ramps or [(0, 0, 1, 0)]), strict=True)
        level_columns, codes = zip(*(levels or [(0, -np.inf)]), strict=True)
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

    def nodes(self, op: Builder) -> str:
        missing = op("IsNaN", FEATURES)

        def pick(columns: Tensor, if_missing: float) -> str:
            return pick_columns(op, op("Where", missing, np.float32(if_missing), FEATURES), columns)

        along = op("Div", op("Sub", pick(self.ramp_columns, 0), self.starts), self.lengths)
        ramps = op("Mul", op("Clip", along, np.float32(0), np.float32(1)), self.heights)
        is_level = op("Equal", pick(self.level_columns, np.inf), self.codes)
        levels = op.cast(is_level, np.float32)
        return op("Sub", op("Concat", ramps, levels, axis=1), self.mean)


class _Layer(nn.Module):
    """A linear layer for each fold: `[folds or 1, rows, inputs]` to `[folds, rows, outputs]`."""

    def __init__(self, inputs: int, bias: Tensor, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(
            torch.randn(FOLDS, inputs, len(bias)) * gain / (3 * inputs) ** 0.5
        )
        self.bias = nn.Parameter(bias.repeat(FOLDS, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x.expand(FOLDS, -1, -1), self.weight)


class FoldMlps(nn.Module):
    def __init__(self, expansion: Expansion, columns: Sequence[LabelColumn]) -> None:
        super().__init__()
        prior = torch.cat([column.prior() for column in columns])
        self.expansion = expansion
        self.first = _Layer(expansion.width, torch.zeros(_WIDTH))
        self.second = _Layer(_WIDTH, torch.zeros(_WIDTH))
        self.last = _Layer(_WIDTH, prior, gain=0.1)

    def forward(self, features: Tensor) -> Tensor:
        """`[folds, rows, outputs]`"""
        x = self.first(self.expansion(features)[None]).relu_()
        if self.training:  # one mask for all folds, since drawing it is a large part of a step
            x = x * ((torch.rand(x.shape[1:]) > _DROPOUT) / (1 - _DROPOUT))
        outputs: Tensor = self.last(self.second(x).relu_())
        return outputs

    def nodes(self, op: Builder, shares: Tensor) -> str:
        """The mean over the folds, with each output times its share."""
        expanded = self.expansion.nodes(op)
        last = self.last
        parts = []
        for fold in range(FOLDS):
            x = expanded
            for layer in (self.first, self.second):
                x = op("Relu", op("Gemm", x, layer.weight[fold], layer.bias[fold, 0]))
            share = shares / FOLDS
            parts.append(op("Gemm", x, last.weight[fold] * share, last.bias[fold, 0] * share))
        return op("Sum", *parts)


def fit_mlps(
    mlps: FoldMlps,
    features: Tensor,
    columns: Sequence[LabelColumn],
    folds: Tensor,
    trees: Sequence[Tensor | None],
    track: Callable[[Iterable[int]], Iterable[int]],
) -> dict[str, Tensor]:
    """The weights from when the loss on the left-out folds was lowest.

    `trees` has the out-of-fold logits of each column's trees. Training stops early where the MLPs
    add no more to those.
    """
    labels = [column.tensors() for column in columns]
    widths = [column.width for column in columns]
    checked = torch.randperm(len(features))[:_CHECKED_ROWS]

    def losses(outputs: Iterable[Tensor], rows: Tensor) -> Iterator[Tensor]:
        for column, output, (truth, weights) in zip(columns, outputs, labels, strict=True):
            yield row_losses(column.classes, output, truth[rows]) * weights[rows]

    @torch.no_grad()
    def left_out_losses() -> tuple[float, float]:
        """The loss of the MLPs alone, and that of their best blend with the trees."""
        outputs = average(features[checked])[folds[checked], torch.arange(len(checked))]
        blends = (
            own[None] if other is None else own.lerp(other[checked], _SHARES)
            for own, other in zip(outputs.split(widths, dim=1), trees, strict=True)
        )
        by_share = [each.mean(dim=1) for each in losses(blends, checked)]
        return float(sum(each[0] for each in by_share)), float(sum(each.min() for each in by_share))

    steps_per_check = min(60, max(15, len(features) // _BATCH))
    average = deepcopy(mlps).eval()
    parameters, averaged = [*mlps.parameters()], [*average.parameters()]
    optimiser = torch.optim.AdamW(
        parameters, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
    )
    own: list[float] = []
    blended: list[float] = []
    best = deepcopy(mlps.state_dict())
    for check in track(range(MAX_CHECKS)):
        batches = torch.randint(len(features), (steps_per_check, _BATCH))
        for step, rows in enumerate(batches, 1 + check * steps_per_check):
            optimiser.zero_grad()
            is_trained_on = folds[rows] != torch.arange(FOLDS)[:, None]
            total = sum(losses(mlps(features[rows]).split(widths, dim=2), rows), torch.zeros(()))
            (total * is_trained_on).mean().backward()
            optimiser.step()
            with torch.no_grad():
                for mean, latest in zip(averaged, parameters, strict=True):
                    mean.lerp_(latest, 1 / min(step, steps_per_check))
        for history, loss in zip((own, blended), left_out_losses(), strict=True):
            history.append(loss)
        if own[-1] == min(own):
            best = deepcopy(average.state_dict())
        if check - np.argmin(own) >= _PATIENCE or _add_no_more(own, blended):
            break
    return best


def _add_no_more(own: Sequence[float], blended: Sequence[float]) -> bool:
    """Whether the blend with the trees has stopped gaining, and the MLPs are not catching up."""
    if len(own) < 3:
        return False
    return blended[-1] > (1 - _MIN_GAIN) * blended[-2] and own[-1] > (1 - _CATCHING_UP) * own[-2]
