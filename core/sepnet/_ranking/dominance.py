"""From each problem's scores to its partial order of the methods."""

import numpy as np

from sepnet._arrays import Array, Floats
from sepnet._ranking.document import Dominance
from sepnet._ranking.posets import Relations


def as_costs(values: Floats, maximized: Array, digits: int | None) -> Floats:
    """Scores of which less is better. An infinity stands for no result, whatever its sign."""
    if digits is not None:
        # By way of text, since scaling by a power of ten would add noise of its own.
        rounded = [float(f"{value:.{digits}g}") for value in values.ravel().tolist()]
        values = np.reshape(rounded, values.shape)
    return np.where(np.isinf(values), np.inf, np.where(maximized, -values, values))


def beats(costs: Floats, dominance: Dominance) -> Relations:
    """`costs` is `[problems, methods, criteria]`."""
    if dominance == "all":
        return _on_every_criterion(np.less, costs)
    no_worse = _on_every_criterion(np.less_equal, costs)
    return np.asarray(no_worse & ~no_worse.swapaxes(1, 2))


def ties(costs: Floats) -> list[list[list[int]]]:
    """For each problem, the groups of methods that are equal on every criterion."""
    equal = _on_every_criterion(np.equal, costs)
    leaders = (equal.argmax(axis=2) == np.arange(costs.shape[1])) & (equal.sum(axis=2) > 1)
    groups: list[list[list[int]]] = [[] for _ in costs]
    for problem, method in np.argwhere(leaders):
        groups[problem].append(np.flatnonzero(equal[problem, method]).tolist())
    return groups


def _on_every_criterion(compare: np.ufunc, costs: Floats) -> Relations:
    problems, methods, _ = costs.shape
    holds = np.ones((problems, methods, methods), bool)
    for cost in np.moveaxis(costs, -1, 0):
        holds &= compare(cost[:, :, None], cost[:, None, :])
    return holds
