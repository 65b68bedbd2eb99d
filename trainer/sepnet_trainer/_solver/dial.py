"""`Dial`: the multipliers of the best rule at every ray, spaced evenly along the front."""

import math
from collections.abc import Callable, Iterable
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from sepnet._arrays import Floats
from .programme import Programme, Solution
from .spread import spread_factors

# Steps between two corners: without a gap each is one pass over the rows, and with one a search.
_LINEAR_STEPS = 128
_SEARCHED_STEPS = 24
_EDGE_STEPS = 12  # of an edge that only sets a scale
_MAX_KNOTS = 130
_FIRST_LOG_ODDS = (-math.inf, -6.0, -3.0, 0.0, 3.0, 6.0, math.inf)
_MAX_LOG_ODDS = 200.0
_NARROWEST = 1e-5  # a step in log-odds. What still moves within it is a jump.
_POWERS = 0.5, 3.0

Track = Callable[[Iterable[Floats], int], Iterable[Floats]]


class Lattice(NamedTuple):
    """The rays whose weights are multiples of one step, between which values are interpolated."""

    knots: Floats
    steps: int

    @staticmethod
    def of(objectives: int, most_steps: int) -> "Lattice":
        """The finest one of a bounded size, in an order in which neighbours mostly follow on."""
        steps = most_steps
        while steps > 1 and math.comb(steps + objectives - 1, steps) > _MAX_KNOTS:
            steps -= 1
        shares = combinations_with_replacement(range(objectives), steps)
        return Lattice(
            np.array([np.bincount(s, minlength=objectives) for s in shares]) / steps, steps
        )


class Dial(NamedTuple):
    """At a ray r, the objectives have the weights `factors * r**power`.

    Those give the linear multipliers exactly. With more than two objectives the factors are the
    same at every knot, so more weight on one objective leaves the others' weights in proportion,
    and cannot make it worse.
    """

    lattice: Lattice
    factors: Floats
    """`[knots, objectives]`"""
    power: float
    of_rates: Floats
    """`[knots, answers * sums]`: the multipliers of the groups' rates."""


class _Edge(NamedTuple):
    """The front between the first objective and another, as rules in order along it."""

    log_odds: Floats
    """Of the other objective's weight."""
    solutions: list[Solution]
    places: Floats
    """How far along the front each is, from 0 to 1."""
    has_length: bool


def solve_dial(programme: Programme, track: Track) -> Dial:
    objectives = len(programme.uses)
    if objectives == 2:
        return _along_edge(programme)
    factors = np.ones(objectives)
    powers = []
    for other in range(1, objectives):
        edge = _trace(programme, other, _EDGE_STEPS)
        if edge.has_length:
            log_odds = edge.log_odds.clip(*edge.log_odds[[1, -2]])
            low, middle, high = np.interp([0.25, 0.5, 0.75], edge.places, log_odds)
            factors[other] = np.exp(middle)
            powers.append(np.clip((high - low) / (2 * math.log(3)), *_POWERS))
    power = float(np.exp(np.log(powers or [1]).mean()))
    factors = spread_factors(programme, factors, power)

    lattice = Lattice.of(objectives, _SEARCHED_STEPS if programme.worst else 1)
    solutions: list[Solution] = []
    for ray in track(lattice.knots, len(lattice.knots)):
        solutions.append(programme.solve(factors * ray**power, *solutions[-1:]))
    of_rates = np.array([each.of_rates.ravel() for each in solutions])
    return Dial(lattice, np.tile(factors, (len(solutions), 1)), power, of_rates)


def _along_edge(programme: Programme) -> Dial:
    """With two objectives, any rising weight keeps the order, so the knots can be exactly even."""
    edge = _trace(programme, 1, _SEARCHED_STEPS if programme.worst else 2 * _LINEAR_STEPS)
    lattice = Lattice.of(2, _LINEAR_STEPS)

    def at_knots(values: Floats) -> Floats:
        columns = (np.interp(lattice.knots[:, 1], edge.places, each) for each in values.T)
        return np.column_stack([*columns])

    weights = expit(np.outer(edge.log_odds, [-1, 1]))
    of_rates = np.array([each.of_rates.ravel() for each in edge.solutions])
    return Dial(lattice, at_knots(weights), 0.0, at_knots(of_rates))


def _trace(programme: Programme, other: int, steps: int) -> _Edge:
    """Halve the longest stretch of the front, until none is longer than about one of `steps`."""
    log_odds: list[float] = []
    solutions: list[Solution] = []
    values: list[Floats] = []

    def insert(place: int, odds: float) -> None:
        weights = np.zeros(len(programme.uses))
        weights[[0, other]] = expit([-odds, odds])
        solution = programme.solve(weights, solutions[place - 1] if place else None)
        log_odds.insert(place, odds)
        solutions.insert(place, solution)
        values.insert(place, programme.values(solution)[[0, other]])

    for place, odds in enumerate(_FIRST_LOG_ODDS):
        insert(place, odds)
    spans = np.ptp(values, axis=0)
    while True:
        lengths = np.linalg.norm(np.diff(values, axis=0) / np.where(spans > 0, spans, 1), axis=1)
        bounded = np.clip(log_odds, -_MAX_LOG_ODDS, _MAX_LOG_ODDS)
        is_jump = np.diff(bounded) < _NARROWEST
        longest = int(np.where(is_jump, 0, lengths).argmax())
        if is_jump[longest] or lengths[longest] * steps < 2 or len(lengths) > 3 * steps:
            break
        low, high = log_odds[longest : longest + 2]
        halfway = 2 * high if math.isinf(low) else 2 * low if math.isinf(high) else (low + high) / 2
        insert(longest + 1, halfway)
    # No ray is spent within a jump, and a stretch in which nothing moves keeps a little room.
    places = np.append(0, lengths.clip(0.02 / steps, 2 / steps).cumsum())
    return _Edge(np.array(log_odds), solutions, places / places[-1], bool(spans.all()))
