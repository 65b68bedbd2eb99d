"""`Dial`: the multipliers of the best rule at every ray, spaced evenly along the front."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations_with_replacement, product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from sepnet._arrays import Floats
from .programme import Programme, Solution
from .spread import spread_factors

# Steps between two corners: without a gap each is one pass over the rows, and with one a search.
_LINEAR_STEPS = 128
_SEARCHED_STEPS = 24
_EDGE_STEPS = 12  # of an edge that only sets a scale
_KNOTS_BY_OBJECTIVE = 110
_FIRST_LOG_ODDS = (-math.inf, -6.0, -3.0, 0.0, 3.0, 6.0, math.inf)
_MAX_LOG_ODDS = 200.0
_NARROWEST = 1e-5  # a step in log-odds. What still moves within it is a jump.
_VANISHING = 1e-12
_POWERS = 0.5, 3.0

Track = Callable[[Iterable[Any], int], Iterable[Any]]


class Lattice(NamedTuple):
    """The rays whose weights are multiples of one step, between which values are interpolated."""

    knots: Floats
    steps: int

    @staticmethod
    def of(weights: int, steps: int) -> "Lattice":
        """Its knots are in an order in which neighbours mostly follow on."""
        shares = combinations_with_replacement(range(weights), steps)
        return Lattice(np.array([np.bincount(s, minlength=weights) for s in shares]) / steps, steps)

    @staticmethod
    def finest(weights: Sequence[int], most_steps: int, most_knots: int) -> list["Lattice"]:
        """One for each number of weights, whose knots have no more than so many combinations."""
        steps = most_steps
        while (
            steps > 1 and math.prod(math.comb(steps + n - 1, steps) for n in weights) > most_knots
        ):
            steps -= 1
        return [Lattice.of(each, steps) for each in weights]


class Dial(NamedTuple):
    """A table of multipliers, from which those of any ray are interpolated.

    The ray's weights are raised to `power`, and then each *view* sums them into the weights of one
    lattice. For (cost, recall, gap), the views are (cost, recall) and (cost + recall, gap). A rate
    that is a `Worst` has a view between those two. So a gap's weight moves the ray in the last view
    alone. The linear multipliers are exact at every ray, and the others at the knots.

    More weight on an objective leaves the other weights in proportion, so the best rule cannot
    make it worse.
    """

    power: float
    views: Sequence[Floats]
    """Each is `[objectives, weights]`, and takes a ray to its lattice, but for the scale."""
    lattices: Sequence[Lattice]
    table: Floats
    """By each view's knot: the `answers * sums` multipliers, and last what to divide them by."""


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
    if objectives == 1:  # beside compute, which is no concern of the rule
        return Dial(1.0, [np.eye(1)], [Lattice.of(1, 1)], _rows([programme.solve(np.ones(1))]))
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

    return _over_simplex(programme, factors, power, track)


def _over_simplex(programme: Programme, factors: Floats, power: float, track: Track) -> Dial:
    corners, linear = np.eye(len(factors)), programme.uses.any(axis=1)
    views = [corners[:, linear]]
    for layer in ([at for at in programme.worst if at not in programme.gaps], programme.gaps):
        if layer:
            views.append(np.column_stack([views[-1].sum(axis=1), corners[:, layer]]))
    sizes = [each.shape[1] for each in views]
    steps = _SEARCHED_STEPS if programme.worst else 1
    lattices = Lattice.finest(sizes, steps, _KNOTS_BY_OBJECTIVE * len(factors))

    solutions: list[Solution] = []
    combined = [*product(*(each.knots for each in lattices))]
    for mix, *layers in track(combined, len(combined)):
        ray = views[0] @ mix
        for view, (inner, *own) in zip(views[1:], layers, strict=True):
            ray = max(inner, _VANISHING) * ray + view[:, 1:] @ own
        solutions.append(programme.solve(factors * ray, *solutions[-1:]))
    table = _rows(solutions).reshape(len(lattices[0].knots), -1, solutions[0].linear.size + 1)
    # So scaled, the linear multipliers are linear in the mix, and a knot at which a `Worst` has
    # huge ones does not swamp its neighbours.
    table /= np.abs(table).sum(axis=2).mean(axis=0)[:, None]
    table *= (lattices[0].knots @ factors[linear])[:, None, None]
    return Dial(power, views, lattices, table.reshape(len(combined), -1))


def _along_edge(programme: Programme) -> Dial:
    """With two objectives, any rising weight keeps the order, so the knots can be exactly even."""
    edge = _trace(programme, 1, _SEARCHED_STEPS if programme.worst else 2 * _LINEAR_STEPS)
    lattice = Lattice.of(2, _LINEAR_STEPS)
    columns = (np.interp(lattice.knots[:, 1], edge.places, c) for c in _rows(edge.solutions).T)
    return Dial(1.0, [np.eye(2)], [lattice], np.column_stack([*columns]))


def _rows(solutions: Sequence[Solution]) -> Floats:
    """The last column is a denominator, so scaling a row sets its pull on its neighbours."""
    return np.array([np.append(each.multipliers, 1) for each in solutions])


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
