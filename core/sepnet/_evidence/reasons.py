"""The columns that moved a prediction most, as Shapley values against one background record.

This is baseline Shapley (Sundararajan and Najmi). A coalition of columns is worth the prediction
for a row that has the record's cells in those columns, and the background's in the rest.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count

import numpy as np

from .._arrays import Array, Floats, row_count
from .._documents import Explained, Explanation, Reason
from .._errors import InputError, quote
from .._inputs import Record
from .._runtime import Outputs, Predictor, PreparedCall
from .._tables import as_json

_MAX_EXACT_COLUMNS = 12
_MAX_COALITIONS = 2**_MAX_EXACT_COLUMNS
_NEGLIGIBLE = 1e-7  # of the largest value: the rounding of a float32
_SEED = 0

Effects = Callable[[Floats], Floats]
"""From each coalition's worth to each column's effect."""


def check_reasons(reasons: object) -> None:
    if not isinstance(reasons, int | np.integer) or isinstance(reasons, bool) or reasons < 0:
        message = f"reasons is {quote(reasons)}. Give the number of columns to name, such as 3."
        raise InputError(message, code="invalid_parameter")


def with_reasons(
    predictor: Predictor,
    call: PreparedCall,
    records: Sequence[Record],
    most: int,
    pieces: Iterable[Outputs],
) -> Iterator[Outputs]:
    """A call's outputs, each row with its `most` largest reasons."""
    rows = count()
    for outputs in pieces:
        size = row_count(next(iter(outputs.arrays.values())))
        own = [next(rows) for _ in range(size)]
        outputs.explanations = [_explain(predictor, call, row, records[row], most) for row in own]
        yield outputs


def _explain(
    predictor: Predictor, call: PreparedCall, row: int, record: Record, most: int
) -> dict[str, Explanation]:
    ray, phi, allow = call.trade_off.ray, call.trade_off.phi, call.trade_off.allow
    cells, encode = predictor.encoder.mixture(record, predictor.background)
    is_exact = len(cells) <= _MAX_EXACT_COLUMNS
    coalitions, effects_of = (_all_coalitions if is_exact else _sampled_orders)(len(cells))
    weights = np.array(call.row_rays[row] if call.row_rays else ray)
    raw = predictor.runner.run(encode(coalitions), weights, phi).outputs
    explanations = {}
    for target, output in zip(predictor.task.targets, predictor.task.only(allow, raw), strict=True):
        measure, worth = target.explained(output)
        effects = effects_of(worth)
        reasons = [
            Reason(column=name, value=as_json(own), effect=effect, background=as_json(other))
            for (name, (own, other)), effect in zip(cells.items(), effects.tolist(), strict=True)
            if abs(effect) > _NEGLIGIBLE * np.abs(worth).max()
        ]
        explanations[target.name] = Explanation(
            reasons=sorted(reasons, key=lambda each: -abs(each["effect"]))[:most],
            explained=Explained(
                measure=measure,
                value=float(worth[-1]),
                background=float(worth[0]),
                estimated=not is_exact,
            ),
        )
    return explanations


def _all_coalitions(columns: int) -> tuple[Array, Effects]:
    """A coalition's number has a bit for each column, so the first is empty and the last whole."""
    numbers = np.arange(2**columns)
    coalitions = (numbers[:, None] >> np.arange(columns) & 1).astype(bool)
    by_size = np.array([1 / (columns * math.comb(columns - 1, size)) for size in range(columns)])

    def effect(worth: Floats, column: int) -> float:
        without = numbers[~coalitions[:, column]]
        gains = worth[without | 1 << column] - worth[without]
        return float(by_size[np.bitwise_count(without)] @ gains)

    return coalitions, lambda worth: np.array([effect(worth, each) for each in range(columns)])


def _sampled_orders(columns: int) -> tuple[Array, Effects]:
    """The columns join one by one, in seeded orders and in their reverses.

    Each order's gains add up to the whole, and a pair of orders is exact for interactions of two.
    """
    pairs = max(1, _MAX_COALITIONS // (2 * (columns + 1)))
    turns = np.random.default_rng(_SEED).permuted(np.tile(np.arange(columns), (pairs, 1)), axis=1)
    turns = np.concatenate([turns, columns - 1 - turns])  # [orders, columns]
    coalitions = turns[:, None, :] < np.arange(columns + 1)[:, None]  # [orders, steps, columns]

    def effects(worth: Floats) -> Floats:
        gains = np.diff(worth.reshape(len(turns), -1), axis=1)
        return np.asarray(np.take_along_axis(gains, turns, axis=1).mean(axis=0))

    return coalitions.reshape(-1, columns), effects
