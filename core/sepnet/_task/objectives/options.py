"""What a choice among options comes to: the mean of each outcome, and each option's share."""

from functools import partial
from typing import cast

import numpy as np

from ..._arrays import Array, Tensors
from ..estimates import Estimate
from ..outcome import Outcome
from ..rule_values import mean_outcome
from ..targets import OptionTarget, Target
from .kind import ObjectiveKind


def _best_constant(outcome: Outcome) -> float | None:
    """With all the weight on an outcome that is constant, every row gets the best allowed."""
    target = cast(OptionTarget, outcome.target)
    position = target.position(outcome.about)
    prices = target.prices[:, position]
    chosen = prices[outcome.decisions]
    if target.is_logged[position] or target.outcomes[position].per or np.ptp(chosen):
        return None
    at_random = target.random_shares(outcome.menu) @ prices
    return float((1 - outcome.menu.explore) * chosen[0] + at_random)


def _expected_of_chosen(target: Target, parts: Tensors, outcome: str | None) -> Array:
    """An option with no history counts as the dearest of the others, at its own price."""
    target = cast(OptionTarget, target)
    position, count = target.position(outcome), len(target.options)
    expected, prices = parts["expected"][:, :, position], target.prices[:, position]
    quantities = expected / np.where(prices[:count], prices[:count], np.inf)
    expected = np.hstack([expected, quantities.max(axis=1, keepdims=True) * prices[count:]])
    return np.asarray(expected[parts["label"][:, None] == np.array(target.offered, object)])


def _share(outcome: Outcome) -> Estimate:
    target = cast(OptionTarget, outcome.target)
    option = target.offered.index(outcome.about or "")
    at_random, kept = target.random_shares(outcome.menu)[option], 1 - outcome.menu.explore
    if option >= len(target.options) or not target.is_allowed(outcome.output)[option]:
        return Estimate.exactly(float(at_random))
    value, limits, *_ = outcome.share(outcome.decisions == option, outcome.all_weights)
    assert limits is not None

    def with_exploring(risk: float) -> tuple[float, float]:
        low, high = limits(risk)
        return float(at_random + kept * low), float(at_random + kept * high)

    return Estimate(float(at_random + kept * value), with_exploring)


_of_options = partial(
    ObjectiveKind, suits=lambda target: bool(target.option_names), stands_alone=True
)
_outcome = partial(
    _of_options,
    meaning="mean outcome of the options chosen",
    score=mean_outcome,
    label="average {about}",
    title="average {about} of the options that the cases get",
    at_corner=_best_constant,
)
MAXIMISED_OUTCOME = _outcome("maximized_outcome", maximised=True)
MINIMISED_OUTCOME = _outcome("minimized_outcome", spend=_expected_of_chosen)
SHARE = _of_options(
    "share",
    "share of the rows that get one option",
    _share,
    label="share for {about}",
    title="share of cases that go to {about}",
    unit="share",
    fixed_reference=1.0,
    needs_label=False,
    spend=lambda _, parts, option: parts["label"] == option,
)
KINDS = [MAXIMISED_OUTCOME, MINIMISED_OUTCOME, SHARE]
