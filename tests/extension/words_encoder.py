"""A toy kind of input, as the core sees it: any number of words, of which the order is ignored."""

from functools import cached_property
from typing import Literal

import numpy as np

from sepnet._arrays import TensorSpec
from sepnet._inputs import Encoder, cells_of
from sepnet._inputs.encoder import Encoded


class WordsEncoder(Encoder):
    """A word's id is its place in the file `vocabulary`. Padding and unknown words are 0."""

    noun = "a text"
    media_types = ("text/plain",)
    kind: Literal["words"] = "words"
    name: str

    @cached_property
    def ids(self):
        return {word: n for n, word in enumerate(self.files["vocabulary"].decode().split(), 1)}

    def encode_records(self, records):
        texts = (cells_of(record, [self.name], row)[0] for row, record in enumerate(records))
        rows = [{"ids": np.array([[self.ids.get(w, 0) for w in text.split()]])} for text in texts]
        return Encoded(self.collate(rows), [])

    def encode_table(self, table):
        return self.encode_records([{self.name: text} for text in table.column(self.name)])

    def collate(self, parts):
        longest = max(part["ids"].shape[1] for part in parts)
        padded = [np.pad(p["ids"], [(0, 0), (0, longest - p["ids"].shape[1])]) for p in parts]
        return {"ids": np.concatenate(padded)}

    def record_in(self, body, media_type):
        return {self.name: body.decode()} if media_type in self.media_types else None

    def signature(self):
        return [TensorSpec(self.name, object)]

    def describe(self):
        return [{"name": self.name, "kind": self.kind}]

    def example(self):
        return {self.name: " ".join(self.ids)}

    def freeze(self, op, tensors):
        words = op("Unsqueeze", op("StringSplit", op.input(*self.signature())), [2])
        matches = op.cast(op("Equal", words, [*self.ids]), np.int64)
        return {"ids": op("ReduceSum", op("Mul", matches, [*self.ids.values()]), [2], keepdims=0)}

    def probes(self, sample):
        record = self.example()
        return {self.name: np.array([record[self.name]], object)}, self.encode(record).tensors
