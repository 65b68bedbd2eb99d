"""The user's own score as a base model: a monotone map from its scale to log-odds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.special import ndtr, ndtri

from sepnet._arrays import Array
from sepnet._errors import InputError
from sepnet._inputs import FEATURES
from sepnet._onnx import Builder
from .._dataset import FEW
from .._objectives import LabelColumn, row_losses
from .._piecewise import PiecewiseLinear, ranks
from .logit_model import LogitModel

_LEVELS = ndtr(torch.linspace(-3.5, 3.5, 96).double()).numpy()  # close together in the tails
_BENDS = torch.tensor([-4, *np.linspace(-2, 2, 9), 4])  # in normal deviations of the rank
_SMOOTHING = 1.0  # the price in log-likelihood of a slope that is e times its neighbour's
_MIN_EVIDENCE = 2.0  # standard errors, for the direction
_MAX_ROWS = 100_000
_CODE_GAP = 0.25  # of the other scores' range
_FEW_CODE_GAP = 2.0  # the same among a few grades, which may be unevenly spaced
_CODE_STEPS = 4  # times the last step between scores, since a scale of risk may double at each
_MIN_CODED_ROWS = 5
_MAX_CODES = 8  # at each end


@dataclass(frozen=True)
class CalibratedScore(LogitModel):
    """A user's score, mapped to log-odds without changing the order of any two rows."""

    position: int
    """The score's, among the features."""
    logit: PiecewiseLinear
    logit_if_missing: float
    logit_by_code: dict[float, float]
    """For the values that stand for no score."""
    auc: float
    out_of_fold: Tensor
    """With a dozen parameters, it is no better on its own rows than on others."""

    @property
    def rises(self) -> bool:
        """Whether a higher score makes the positive class likelier."""
        return bool(self.logit.values[-1] > self.logit.values[0])

    def predict(self, features: Array) -> Array:
        return _logits(
            self.logit, self.logit_if_missing, self.logit_by_code, features[:, self.position]
        )

    def nodes(self, op: Builder) -> str:
        score = op.cast(op("Gather", FEATURES, [self.position], axis=1), float)
        logit = op("Where", op("IsNaN", score), self.logit_if_missing, self.logit.nodes(op, score))
        for code, own in self.logit_by_code.items():
            logit = op("Where", op("Equal", score, code), own, logit)
        return op.cast(logit, np.float32)


def calibrate(
    features: Array, position: int, target: LabelColumn, called: str, codes: Sequence[float] = ()
) -> CalibratedScore:
    """A logistic regression on the score's rank, so that no monotone change of scale matters.

    The `codes` are values of the feature that are no scores. Each gets the rate of its own rows.
    """
    scores = features[:, position]
    is_missing = np.isnan(scores)
    is_coded = np.isin(scores, codes)
    rows = np.flatnonzero(~is_missing & ~is_coded & (target.weights > 0))
    rows = rows[:: 1 + len(rows) // _MAX_ROWS]
    if len(np.unique(scores[rows])) < 2:
        raise InputError(f"{called} has no two different values, so it ranks no rows.")
    rank = ranks(scores[rows], _LEVELS)
    deviation = PiecewiseLinear(rank.knots, ndtri(torch.tensor(rank.values)).numpy())
    x = deviation(scores[rows])
    correlation = np.corrcoef(x, target.truth[rows])[0, 1]
    if not abs(correlation) * len(rows) ** 0.5 >= _MIN_EVIDENCE:
        raise InputError(
            f"{called} says too little about the target, on {len(rows):,} training rows, to tell "
            "whether a high score is good or bad. Check that it is the right one, or add rows."
        )
    truth, weights = (each[rows].double() for each in target.tensors())
    curve = _fit_curve(torch.tensor(x), truth, weights, float(np.sign(correlation)))
    logit = PiecewiseLinear(rank.knots, curve(deviation.values))

    overall = target.prior().sigmoid().item()
    if_missing = _log_odds(_rate(target, is_missing, overall))
    of_coded = _rate(target, is_coded, overall)
    by_code = {code: _log_odds(_rate(target, scores == code, of_coded)) for code in codes}
    logits = _logits(logit, if_missing, by_code, scores)
    auc = _auc(logits[rows, 0], target.truth[rows] == 1)
    return CalibratedScore(position, logit, if_missing, by_code, auc, torch.tensor(logits))


def find_codes(scores: Array) -> Array:
    """Extreme values that several rows share and no score is near, as -999 for "no score" is."""
    values, counts = np.unique(scores[np.isfinite(scores)], return_counts=True)
    # Of the ways to take a few values off each end, the one that takes the most.
    ends = product(range(_MAX_CODES + 1), repeat=2)
    for low, high in sorted(ends, key=sum, reverse=True):
        stop = len(values) - high
        if stop - low <= max(2, low + high):
            continue
        real = values[low:stop]
        below = _are_codes(values[:low], counts[:low], real)
        if below and _are_codes(values[stop:], counts[stop:], real[::-1]):
            return np.concatenate([values[:low], values[stop:]])
    return values[:0]


def _are_codes(values: Array, counts: Array, scores: Array) -> bool:
    """Whether rows share these values, and they stand far from the scores, given nearest first."""
    if len(counts) == 0:
        return True
    is_shared = counts.max() >= _MIN_CODED_ROWS and 2 * (counts == 1).sum() <= len(counts)
    share = _CODE_GAP if len(scores) > FEW else _FEW_CODE_GAP
    least_gap = max(share * np.ptp(scores), _CODE_STEPS * abs(scores[1] - scores[0]))
    return bool(is_shared and np.abs(values - scores[0]).min() > least_gap)


def _rate(target: LabelColumn, rows: Array, prior: float) -> float:
    """The share of positives under a mask. One row's worth of the prior stands in for few rows."""
    weights = target.weights * rows
    return float((weights @ target.truth + prior) / (weights.sum() + 1))


def _log_odds(share: float) -> float:
    return float(np.log(share / (1 - share)))


def _auc(logits: Array, is_positive: Array) -> float:
    negatives = np.sort(logits[~is_positive])
    below = [np.searchsorted(negatives, logits[is_positive], side) for side in ("left", "right")]
    return float(np.mean(below) / len(negatives))


def _fit_curve(x: Tensor, truth: Tensor, weights: Tensor, sign: float) -> PiecewiseLinear:
    """The log-odds as a curve in x. Its slopes are exponentials, so it ties no two scores."""
    lengths = _BENDS.diff()
    ramps = (x[:, None] - _BENDS[:-1]).clamp(torch.zeros_like(lengths), lengths)
    centre = ramps.mean(dim=0)
    log_slopes = torch.zeros_like(lengths, requires_grad=True)
    intercept = x.new_zeros(1, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [log_slopes, intercept], max_iter=100, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        logits = intercept + sign * (ramps - centre) @ log_slopes.exp()
        misfit = row_losses(2, logits[:, None], truth) @ weights
        # The second term keeps the slopes finite for a score that separates the classes.
        prior = _SMOOTHING * log_slopes.diff().square().sum() + log_slopes.square().mean()
        total = (misfit + prior) / len(x)
        total.backward()
        return total

    optimiser.step(loss)
    slopes = sign * log_slopes.detach().exp()
    rises = torch.cat([x.new_zeros(1), slopes * lengths]).cumsum(dim=0)
    return PiecewiseLinear(_BENDS.numpy(), (intercept.detach() - slopes @ centre + rises).numpy())


def _logits(
    logit: PiecewiseLinear, if_missing: float, by_code: Mapping[float, float], scores: Array
) -> Array:
    logits = np.where(np.isnan(scores), if_missing, logit(scores))
    for code, own in by_code.items():
        logits[scores == code] = own
    return logits.astype(np.float32)[:, None]
