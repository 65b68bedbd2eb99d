"""What a choice among options comes to: the mean of one outcome over the options chosen."""

from functools import partial
from typing import cast

import numpy as np

from ..._arrays import Array, Floats, Tensors
from ..._errors import quote
from ..estimates import LOSS_TAIL, Estimate, bounded_mean, keeping_sign
from ..outcome import Outcome
from ..selective import follows
from ..targets import OptionTarget, Target
from ..undefined import UndefinedMetricError
from .kind import ObjectiveKind


def _mean_outcome(outcome: Outcome) -> Estimate:
    """Where cells are empty, a logged row stands for the unlogged rows that get the same option.

    So each option counts by its share of the rows, however few of them logged it. That is augmented
    inverse propensity weighting, and assumes that an option's cells are empty at random.
    """
    target = cast(OptionTarget, outcome.target)
    position = target.position(outcome.about)
    values = outcome.truth[:, :, position]
    constants = target.outcomes[position].constants
    weights = outcome.all_weights if constants else outcome.weights_among()
    logged_weights = weights[:, None] * ~np.isnan(values)
    chosen = outcome.decisions
    for option in chosen[logged_weights.sum(axis=0)[chosen] == 0][:1]:
        raise UndefinedMetricError(
            f"The option {quote(target.options[option])} is chosen, but no row says what its "
            f"{outcome.about} then is."
        )

    def by_option(terms: Floats) -> Floats:
        return np.asarray(np.bincount(chosen, terms, len(target.options)), float)

    rows = np.arange(len(chosen))
    known = np.nan_to_num(values)
    own_values, own_weights = known[rows, chosen], logged_weights[rows, chosen]
    given, logged = by_option(weights), by_option(own_weights)
    # Where none of an option's rows logged it, the other rows that did are the best guess.
    overall = _ratio((logged_weights * known).sum(axis=0), logged_weights.sum(axis=0))
    means = np.where(logged > 0, _ratio(by_option(own_weights * own_values), logged), overall)
    stands_for = _ratio(given, logged)[chosen] * (own_weights > 0)
    completed = means[chosen] + stands_for * (own_values - means[chosen])

    # One more logged row, anywhere in its option's range, would move that option's unlogged rows.
    seen = np.where(logged_weights > 0, values, means)
    moved = np.ptp(seen, axis=0) * (given - logged) / (logged + weights.mean())
    # The errors of samples partly cancel, whereas those of guesses may all be on one side.
    reach = np.linalg.norm(moved[logged > 0]) + moved[logged == 0].sum()
    allowed = values[:, target.is_allowed(outcome.output)]
    extremes = np.nanmin(allowed) - reach, np.nanmax(allowed) + reach
    whose = f"the outcome {quote(outcome.about)}"
    possible = (min(constants), max(constants)) if constants else _possible(values)
    estimate = bounded_mean(completed, weights, outcome.clusters, extremes, possible, whose)
    reason = LOSS_TAIL.shortage(int(np.count_nonzero(own_weights)), whose)
    reason = reason or _selective_log(outcome, target, values)
    return Estimate(estimate.value, withheld=reason) if reason else estimate


def _best_constant(outcome: Outcome) -> float | None:
    """With all the weight on an outcome that is constant, every row gets the best allowed."""
    target = cast(OptionTarget, outcome.target)
    chosen = target.constants[outcome.decisions, target.position(outcome.about)]
    return float(chosen[0]) if (chosen == chosen[0]).all() else None


def _expected_of_chosen(target: Target, parts: Tensors, outcome: str | None) -> Array:
    is_chosen = parts["label"][:, None] == np.array(target.option_names, object)
    expected = parts["expected"][:, :, cast(OptionTarget, target).position(outcome)]
    return np.asarray(expected[is_chosen])


def _possible(values: Floats) -> tuple[float, float]:
    """An outcome that is only ever 0 or 1 is a share."""
    logged = values[~np.isnan(values)]
    return (0.0, 1.0) if np.isin(logged, (0, 1)).all() else keeping_sign(logged)


def _selective_log(outcome: Outcome, target: OptionTarget, values: Floats) -> str | None:
    """Why the empty cells cannot be taken to be empty at random, if the rows show that."""
    rows = outcome.weights > 0
    is_logged = ~np.isnan(values[rows])
    if is_logged.all():
        return None
    expected = outcome.predicted[rows].reshape(len(is_logged), -1)
    is_selective = follows(is_logged, expected)
    if not is_selective.any():
        return None
    option = target.options[is_selective.argmax()]
    return (
        f"The option {quote(option)} was logged for some kinds of row more than for others, so its "
        f"logged {outcome.about} does not stand for the rest. Log a share of the rows at random."
    )


def _ratio(numerators: Floats, denominators: Floats) -> Floats:
    """0 where there is nothing to divide by."""
    return numerators / np.where(denominators > 0, denominators, np.inf)


_outcome = partial(
    ObjectiveKind,
    meaning="mean outcome of the options chosen",
    score=_mean_outcome,
    suits=lambda target: bool(target.option_names),
    title="average {outcome}",
    stands_alone=True,
    at_corner=_best_constant,
)
MAXIMISED_OUTCOME = _outcome("maximized_outcome", maximised=True)
MINIMISED_OUTCOME = _outcome("minimized_outcome", spend=_expected_of_chosen)
KINDS = [MAXIMISED_OUTCOME, MINIMISED_OUTCOME]
