"""Baseline Shapley values (Sundararajan and Najmi): which coalitions to value, and the effects."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._arrays import Array, Floats

_SEED = 0


class Coalitions(NamedTuple):
    masks: Array
    """`[coalitions, players]`. The first is empty, and the last is whole."""
    effects: Callable[[Floats], Floats]
    """From each coalition's worth to each player's effect."""
    is_exact: bool


def coalitions_of(players: int, most: int) -> Coalitions:
    """All of them if there are at most so many, and otherwise a sample of about that size."""
    return _all_coalitions(players) if 2**players <= most else _sampled_orders(players, most)


def _all_coalitions(players: int) -> Coalitions:
    """A coalition's number has a bit for each player."""
    numbers = np.arange(2**players)
    masks = (numbers[:, None] >> np.arange(players) & 1).astype(bool)
    by_size = np.array([1 / (players * math.comb(players - 1, size)) for size in range(players)])

    def effect(worth: Floats, player: int) -> float:
        without = numbers[~masks[:, player]]
        gains = worth[without | 1 << player] - worth[without]
        return float(by_size[np.bitwise_count(without)] @ gains)

    return Coalitions(
        masks, lambda worth: np.array([effect(worth, p) for p in range(players)]), True
    )


def _sampled_orders(players: int, most: int) -> Coalitions:
    """The players join one by one, in seeded orders and in their reverses.

    Each order's gains add up to the whole, and a pair of orders is exact for interactions of two.
    """
    pairs = max(1, most // (2 * (players + 1)))
    turns = np.random.default_rng(_SEED).permuted(np.tile(np.arange(players), (pairs, 1)), axis=1)
    turns = np.concatenate([turns, players - 1 - turns])  # [orders, players]
    masks = turns[:, None, :] < np.arange(players + 1)[:, None]  # [orders, steps, players]

    def effects(worth: Floats) -> Floats:
        gains = np.diff(worth.reshape(len(turns), -1), axis=1)
        return np.asarray(np.take_along_axis(gains, turns, axis=1).mean(axis=0))

    return Coalitions(masks.reshape(-1, players), effects, False)
