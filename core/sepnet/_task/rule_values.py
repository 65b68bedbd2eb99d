"""What a rule that chooses among options comes to, from a log that may lack most outcomes.

Each row gets the outcome that the model expects of the rule's option. Where that option was logged,
the model's error is added, weighted by one over the chance of its being logged. This is the doubly
robust estimate (Robins et al.; Dudík et al.), with the weights of each option scaled to add up to
its rows. It is right if either the model or the chances are, and neither was fitted to the row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from .._arrays import Array, Floats
from .._documents import Gain
from .._errors import quote
from .estimates import LOSS_TAIL, Estimate, bounded_mean, keeping_sign
from .outcome import Outcome
from .selective import follows
from .targets import OptionTarget
from .undefined import UndefinedMetricError


class RowValues(NamedTuple):
    """For each row, values whose mean estimates a rule's outcome."""

    low: Floats
    high: Floats
    """These two differ for a row on whose like the option was never tried. It may have anything."""
    reach: float = 0
    """How far one more logged row could move the other rows' sum."""
    evidence: float = np.inf
    """How many rows logged the rule's option."""

    @property
    def has_untried(self) -> bool:
        return not np.array_equal(self.low, self.high)


def mean_outcome(outcome: Outcome) -> Estimate:
    """The mean outcome of the rule, with any exploring. What is not known counts at its worst."""
    target = cast(OptionTarget, outcome.target)
    position = target.position(outcome.about)
    weights = outcome.weights_among() if target.is_logged[position] else outcome.all_weights
    values = _with_exploring(outcome)
    logged = outcome.truth[:, target.is_allowed(outcome.output), position]
    known = np.append(logged[~np.isnan(logged)], np.average(values.low, weights=weights))
    extremes = known.min(), known.max()
    low, high = _means(outcome, values, weights, extremes, _possible(outcome))
    value = low.value if target.outcomes[position].maximised else high.value
    whose = f"the outcome {quote(outcome.about)}"
    reason = low.withheld or LOSS_TAIL.shortage(min(values.evidence, 1e9), whose)
    if reason := _beyond_the_log(outcome, values) or reason or _selective_log(outcome):
        return Estimate(value, withheld=reason, expected=_expected(outcome))
    return Estimate(value, _joined(low, high).limits, expected=_expected(outcome))


def _expected(outcome: Outcome) -> float | None:
    """The rule's mean by the model alone, if the log has few outcomes but some of every kind."""
    target, chances = cast(OptionTarget, outcome.target), outcome.labels.chances
    position, chosen = target.position(outcome.about), target.choose(outcome.output)
    if chances is None or outcome.labels.never_tried or not target.is_logged[position]:
        return None
    own = outcome.predicted[np.arange(len(chosen)), chosen, position]
    return float(np.average(own, weights=outcome.all_weights))


def gains_of(outcome: Outcome, risk: float) -> Iterator[Gain]:
    """The rule's outcomes less those of each option alone, and of the rule that made the log."""
    target = cast(OptionTarget, outcome.target)
    for each in target.outcomes:
        about = replace(outcome, about=each.name)
        own = _with_exploring(about)
        span, is_selective = float(np.ptp(_range_of(about))), _selective_log(about)
        for option, other in _rivals(about):
            both = RowValues(
                own.low - other.high, own.high - other.low, np.hypot(own.reach, other.reach)
            )
            low, high = _means(about, both, about.weights, (-span, span), (-np.inf, np.inf))
            gain = Gain(
                outcome=each.name, over=option, value=(low if each.maximised else high).value
            )
            if both.has_untried:
                gain["is_worst"] = True
            is_known = min(own.evidence, other.evidence) >= LOSS_TAIL.min_rows
            is_withheld = is_selective or _beyond_the_log(about, both)
            if is_known and not is_withheld and (limits := _joined(low, high).limits):
                gain["interval"] = [*limits(risk)]
            yield gain


def _rivals(outcome: Outcome) -> Iterator[tuple[str | None, RowValues]]:
    target = cast(OptionTarget, outcome.target)
    tried = target.tried_in(outcome.labels.targets[target.name])
    for option in np.flatnonzero(tried.any(axis=0)).tolist():
        yield target.options[option], _of_option(outcome, option)
    if tried.sum(axis=1).max() == 1:
        position, chosen = target.position(outcome.about), tried.argmax(axis=1)
        logged, expected = (
            e[np.arange(len(tried)), chosen, position] for e in (outcome.truth, outcome.predicted)
        )
        values = np.where(np.isnan(logged), expected, logged)
        yield None, RowValues(values, values)


def _means(
    outcome: Outcome,
    values: RowValues,
    weights: Floats,
    extremes: tuple[float, float],
    possible: tuple[float, float],
) -> list[Estimate]:
    """Those of the low values and of the high ones."""
    widened = extremes[0] - values.reach, extremes[1] + values.reach
    whose = f"the outcome {quote(outcome.about)}"

    def mean(own: Floats) -> Estimate:
        found = bounded_mean(own, weights, outcome.clusters, widened, possible, whose)
        return found._replace(value=float(np.clip(found.value, *possible)))

    low = mean(values.low)
    return [low, mean(values.high) if values.has_untried else low]


def _joined(low: Estimate, high: Estimate) -> Estimate:
    below, above = low.limits, high.limits
    if not (below and above):
        return low
    return Estimate(low.value, lambda risk: (below(risk)[0], above(risk)[1]))


def _with_exploring(outcome: Outcome) -> RowValues:
    own = _of_rule(outcome, outcome.decisions)
    if not outcome.menu.explore:
        return own
    shares = cast(OptionTarget, outcome.target).random_shares(outcome.menu)
    parts = [(1 - outcome.menu.explore, own)]
    parts += [(shares[each], _of_option(outcome, each)) for each in np.flatnonzero(shares).tolist()]
    low, high, reach = (sum(share * values[at] for share, values in parts) for at in range(3))
    return RowValues(low, high, reach, own.evidence)  # type: ignore[arg-type]


def _of_option(outcome: Outcome, option: int) -> RowValues:
    """Of giving every row one of the options that are offered."""
    target = cast(OptionTarget, outcome.target)
    rows, position = len(outcome.output), target.position(outcome.about)
    if option < len(target.options):
        return _of_rule(outcome, np.full(rows, option))
    if target.is_logged[position]:
        return RowValues(*np.tile(_range_of(outcome, option), (rows, 1)).T)
    known = target.quantities(outcome.output)[:, 0, position] * target.prices[option, position]
    return RowValues(known, known)


def _of_rule(outcome: Outcome, chosen: Array) -> RowValues:
    """Of giving each row the option at a position."""
    target = cast(OptionTarget, outcome.target)
    position, count = target.position(outcome.about), len(target.options)
    rows = np.arange(len(chosen))
    values, expected = outcome.truth[:, :, position], outcome.predicted[:, :, position]
    if not (target.is_logged[position] and np.isnan(values).any()):
        return RowValues(values[rows, chosen], values[rows, chosen])

    def by_option(terms: Floats) -> Floats:
        return np.asarray(np.bincount(chosen, terms, count), float)

    weights, chances = outcome.weights_among(), outcome.labels.chances
    is_logged = ~np.isnan(values) & (weights > 0)[:, None]
    is_unknown = (is_logged.sum(axis=0) == 0)[chosen]
    if chances is None and is_unknown.any() and not target.chosen:
        raise UndefinedMetricError(
            f"The option {quote(target.options[chosen[is_unknown][0]])} is chosen, but no row says "
            f"what its {outcome.about} then is."
        )
    chance = np.ones(len(rows)) if chances is None else np.nan_to_num(chances[rows, chosen], nan=1)
    is_unknown |= chance == 0
    stands_for = ~is_unknown / np.where(is_unknown, 1, chance)
    evidence = stands_for * is_logged[rows, chosen]
    given, logged = by_option(weights * ~is_unknown), by_option(weights * evidence)

    errors = np.nan_to_num(values - expected)
    own = errors[rows, chosen]
    # Where none of an option's rows logged it, the other rows that did are the best guess.
    overall = _ratio(weights @ errors, weights @ is_logged)
    bias = np.where(logged > 0, _ratio(by_option(weights * evidence * own), logged), overall)[
        chosen
    ]
    completed = (
        expected[rows, chosen] + bias + _ratio(given, logged)[chosen] * evidence * (own - bias)
    )

    # One more logged row, anywhere in its option's range, would move that option's other rows.
    ends = np.array([_range_of(outcome, option) for option in range(count)])
    seen = np.where(is_logged, values, np.nan)
    spans = np.fmax.reduce(seen, axis=0) - np.fmin.reduce(seen, axis=0)
    spans = np.where(spans > 0, spans, np.ptp(ends, axis=1) * (logged < given / 2))
    unseen = _ratio(by_option(stands_for**2), by_option(stands_for))
    moved = spans * _ratio((given * unseen - logged).clip(min=0), logged + unseen * weights.mean())
    # The errors of samples partly cancel, whereas those of guesses may all be on one side.
    reach = np.linalg.norm(moved[logged > 0]) + moved[logged == 0].sum()
    low, high = np.where(is_unknown, ends[chosen].T, completed)
    return RowValues(low, high, float(reach), int(np.count_nonzero(evidence)))


def _range_of(outcome: Outcome, option: int | None = None) -> Sequence[float]:
    """The least and the most that an option could bring, by the quantities of all the options."""
    target = cast(OptionTarget, outcome.target)
    position = target.position(outcome.about)
    if option is None:
        return np.nanmin(outcome.truth[:, :, position]), np.nanmax(outcome.truth[:, :, position])
    if (key := (target.name, "range", position)) not in outcome.labels.cache:
        logged = outcome.labels.targets[target.name][:, :, position]
        ends = np.fmin.reduce(logged, axis=None), np.fmax.reduce(logged, axis=None)
        outcome.labels.cache[key] = np.nan_to_num([min(0, ends[0]), max(0, ends[1])])
    return sorted(outcome.labels.cache[key] * target.prices[option, position])


def _possible(outcome: Outcome) -> tuple[float, float]:
    """An outcome that is only ever 0 or 1 is a share."""
    target = cast(OptionTarget, outcome.target)
    position = target.position(outcome.about)
    if not (target.is_logged[position] or target.outcomes[position].per):
        return float(target.prices[:, position].min()), float(target.prices[:, position].max())
    values = outcome.truth[:, :, position]
    logged = values[~np.isnan(values)]
    return (0.0, 1.0) if ((logged == 0) | (logged == 1)).all() else keeping_sign(logged)


def _beyond_the_log(outcome: Outcome, values: RowValues) -> str | None:
    """Why no worst can be put on what was never tried: a cost may pass any that was seen.

    A price's quantity is of the row, and was seen there with another option.
    """
    target = cast(OptionTarget, outcome.target)
    about = target.outcomes[target.position(outcome.about)]
    if about.per or not values.has_untried:
        return None
    if np.isfinite(_possible(outcome)[not about.maximised]):
        return None
    return (
        f"The rule gives some rows an option that the log never tried on their like, so their "
        f"{about.name} could be anything. Give it as prices, or log a share of the rows at random."
    )


def _selective_log(outcome: Outcome) -> str | None:
    """Where no chances are known, why the empty cells cannot be taken to be empty at random."""
    target = cast(OptionTarget, outcome.target)
    rows = outcome.weights > 0
    is_logged = ~np.isnan(outcome.truth[rows, :, target.position(outcome.about)])
    if outcome.labels.chances is not None or is_logged.all():
        return None
    is_selective = follows(is_logged, outcome.predicted[rows].reshape(len(is_logged), -1))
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
