"""Correcting a programme's expected rates by the true labels and groups of its rows."""

from dataclasses import replace

import numpy as np

from sepnet._arrays import Floats
from .programme import Programme, Terms, Worst

_SIGNIFICANT = 2.0  # standard errors
_OVERSHOOT = 0.5  # standard errors, which leave the end's own gap about what it would be without
_NOISY = 0.04  # a standard error from which a rate counts as noisy, even beside noisier ones
_WORTH = 0.004  # a noisy rate's multiplier m costs about (standard error · m)² / (2 · this)


def corrected(programme: Programme, expected: Terms, real: Terms) -> Programme:
    """The programme whose fair ends close the real gaps, and pay little for a small group's noise.

    `expected` and `real` are the terms of all the rows, of which the programme may have a sample.
    """
    weighted = real.given * real.weights
    sizes = weighted.sum(axis=2) ** 2 / (weighted**2).sum(axis=2).clip(min=1e-300)
    cheapest = expected.rule(np.tile(programme.tie_break, (len(sizes), 1)))
    rates = expected.sums(cheapest).clip(0, 1)
    errors = np.sqrt(rates * (1 - rates) / sizes.clip(min=1)) + (sizes == 0)
    # The fewer a group's rows, the less sure is its rate, and also the guess at who is in it.
    slack = _excess_variances(programme, errors) * (errors / _NOISY) ** 2 / _WORTH
    programme = replace(programme, slack=slack, most_let_off=_SIGNIFICANT * errors)

    worst = {}
    for objective, own in programme.worst.items():
        end = programme.solve(np.eye(len(programme.uses))[objective]).multipliers
        rule = expected.rule(end)
        sums = expected.sums(rule)
        # The probabilities are steadier than the true groups, which so count only where they differ
        # by more than their noise.
        bias = real.sums(rule) - sums
        bias *= (1 - (_SIGNIFICANT * errors) ** 2 / (bias**2).clip(min=1e-300)).clip(min=0)
        # The programme's sample has an error of its own, which is taken out too.
        offsets = sums + bias - programme.expected.sums(programme.expected.rule(end))
        shifts = own.differences(offsets) - own.differences(np.zeros_like(sums))
        shifts += _overshoots(own, real.sums(cheapest), errors)
        worst[objective] = own._replace(shifts=shifts)
    return replace(programme, worst=worst)


def _excess_variances(programme: Programme, errors: Floats) -> Floats:
    """How far each rate's variance exceeds the second least among the rates that it is compared
    with, or `_NOISY**2` if that is less. It is never negative."""
    variances = np.append(errors**2, 0)
    excess = np.zeros_like(variances)
    for own in programme.worst.values():
        for rate in np.unique(own.minus):
            compared = np.sort(variances[[rate, *own.plus[own.minus == rate]]])
            excess[rate] = max(excess[rate], variances[rate] - min(compared[1], _NOISY**2))
    return excess[:-1].reshape(errors.shape)


def _overshoots(worst: Worst, sums: Floats, errors: Floats) -> Floats | float:
    """Where a gap closes is not known exactly, so the dial goes on, for held-out rows to find it.

    Among more than two groups, going on would open other gaps.
    """
    if not worst.is_gap or len(np.unique(worst.minus)) < len(worst.minus):
        return 0.0
    first, second = (np.append(errors, 0)[each] for each in (worst.plus, worst.minus))
    most = np.hypot(first, second)
    return np.asarray(_OVERSHOOT * (worst.differences(sums) / _SIGNIFICANT).clip(-most, most))
