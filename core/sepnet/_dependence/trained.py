"""`TrainedRows`: recognising the rows that a model learnt from, without keeping them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._arrays import Array
from .copies import row_hashes
from .traits import Traits, picture_hashes, text_hashes

_SURE = 4  # standard errors
_RARE_MATCH = 0.05
_NEARLY_ALL = 0.98


def fingerprints(traits: Traits, labels: Sequence[Array]) -> Array:
    """32 bits for each row, from its inputs and its labels, whatever file they were read from."""
    cells = (*traits.numbers, *traits.categories, *labels)
    # Every NaN has the same bits then, and so has every zero.
    bits = (np.nan_to_num(each.astype("<f8") + 0.0, nan=-1e300).view("<u8") for each in cells)
    wholes = (*map(text_hashes, traits.texts), *map(picture_hashes, traits.pictures))
    return row_hashes([*bits, *wholes], traits.rows).astype(np.uint32)


class Recognised(NamedTuple):
    rows: Array
    """Which of the rows the model trained on."""
    hidden: int = 0
    """About how many it trained on that cannot be told from new rows with the same values."""


@dataclass(frozen=True)
class TrainedRows:
    """The fingerprints of a run's rows."""

    trained: Array
    held_out: Array
    """They show how often a new row matches a trained one by chance."""

    @staticmethod
    def of(*parts: Array) -> "TrainedRows":
        """From each part's fingerprints, with those of the held-out rows last."""
        return TrainedRows(np.concatenate(parts[:-1]), parts[-1])

    @staticmethod
    def parse(content: bytes) -> "TrainedRows":
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return TrainedRows(arrays["trained"], arrays["held_out"])

    def dump(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, trained=np.sort(self.trained), held_out=np.sort(self.held_out))
        return buffer.getvalue()

    def recognise(self, prints: Array) -> Recognised:
        matches = np.isin(prints, self.trained)
        chance = float(np.isin(self.held_out, self.trained).mean())
        variance = chance * (1 - chance) * (1 / len(prints) + 1 / len(self.held_out))
        is_excess = matches.mean() - chance > _SURE * variance**0.5
        is_the_file = np.array_equal(np.sort(prints), np.sort([*self.trained, *self.held_out]))
        if not (is_excess or is_the_file):
            return Recognised(np.zeros(len(prints), bool))
        if chance <= _RARE_MATCH:
            return Recognised(matches)
        # Equal rows are interchangeable, so any of them may stand for those that trained.
        as_often = _occurrence(prints) < _count_in(self.trained, prints)
        if as_often.sum() >= _NEARLY_ALL * len(self.trained):
            return Recognised(as_often)
        hidden = (matches.mean() - chance) / (1 - chance) * len(prints)
        return Recognised(np.zeros(len(prints), bool), round(hidden))


def _count_in(known: Array, values: Array) -> Array:
    ordered = np.sort(known)
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values, "left")


def _occurrence(values: Array) -> Array:
    """For each value, how many equal ones come before it."""
    order = np.argsort(values, kind="stable")
    before = np.empty_like(order)
    before[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return before
