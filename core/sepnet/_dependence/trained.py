"""`TrainedRows`: recognising the rows that a model learnt from, without keeping them."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array
from .copies import row_hashes
from .sketches import Sketch, Sketched, hashes_of
from .traits import Traits, bits_of, picture_hashes, text_hashes

_SURE = 4  # standard errors
_RARE_MATCH = 0.05
_NEARLY_ALL = 0.98


def fingerprints(traits: Traits, labels: Sequence[Array]) -> Array:
    """32 bits for each row, from its inputs and its labels, whatever file they were read from."""
    bits = map(bits_of, (*traits.cells, *labels))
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
    sketches: Sequence[Sketched] = ()

    @staticmethod
    def of(*parts: Array, sketches: Sequence[Sketched] = ()) -> "TrainedRows":
        """From each part's fingerprints, with those of the held-out rows last."""
        return TrainedRows(np.concatenate(parts[:-1]), parts[-1], sketches)

    @staticmethod
    def parse(content: bytes) -> "TrainedRows":
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            described = json.loads(arrays["sketches"].item())
            sketches = [
                Sketched(Sketch(**sketch), arrays[f"sketch_{at}"], modulus, chance)
                for at, (sketch, modulus, chance) in enumerate(described)
            ]
            return TrainedRows(arrays["trained"], arrays["held_out"], sketches)

    def dump(self) -> bytes:
        described = [(each.sketch._asdict(), each.modulus, each.chance) for each in self.sketches]
        arrays: dict[str, Any] = {
            "trained": np.sort(self.trained),
            "held_out": np.sort(self.held_out),
            "sketches": np.array(json.dumps(described)),
            **{f"sketch_{at}": each.hashes for at, each in enumerate(self.sketches)},
        }
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **arrays)
        return buffer.getvalue()

    def related(self, traits: Traits, among: Array) -> Array:
        """Which rows `among` these are edited copies of trained ones, or of a trained entity."""
        found = np.zeros(traits.rows, bool)
        if not among.any():
            return found
        hashes = hashes_of([each.sketch for each in self.sketches], traits)
        for known, own in zip(self.sketches, hashes, strict=True):
            # An entity's rows match by one chance, however many they are.
            if self._exceeds(known.matches(np.unique(own[among])), known.chance):
                found |= known.matches(own) & among
        return found

    def _exceeds(self, matches: Array, chance: float) -> bool:
        variance = chance * (1 - chance) * (1 / len(matches) + 1 / len(self.held_out))
        return bool(matches.mean() - chance > _SURE * variance**0.5)

    def recognise(self, prints: Array) -> Recognised:
        matches = np.isin(prints, self.trained)
        collisions = len(self.trained) / 2**32
        chance = max(float(np.isin(self.held_out, self.trained).mean()), collisions)
        is_the_file = np.array_equal(np.sort(prints), np.sort([*self.trained, *self.held_out]))
        if not (self._exceeds(matches, chance) or is_the_file):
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
