"""The encoder of a table with text, which a tokenizer or a hash turns into ids."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from .._arrays import Array, Tensors, TensorSpec
from .._dependence import Traits
from .._documents import FormField, Notice
from .._errors import SepnetError, listing
from .._messages import text_of_messages, unpacked
from .._onnx import Builder
from .._tables import Table, bad_cell, text_of, texts_of
from .encoder import Difference, Encoded, Mixture, Record, cells_of
from .table import TableEncoder
from .terms import MAX_TERMS, Terms
from .tokens import MAX_CHARACTERS, TOKENIZER, Cells, Reader, Tokens

TOKENS = "tokens"
"""A tensor that holds an array for each row: the ids of its text, however many they are."""
IDS = "input_ids"
MASK = "attention_mask"

_MIXED_TEXTS = 512  # each is tokenised, and may go through a transformer
_EXAMPLE = "Type a text here."
_PROBES = (_EXAMPLE, "", "Grüße, 世界! " * 5)


def padded(ids: Sequence[Array]) -> Tensors:
    """A graph's inputs for these texts. Neither is ever empty."""
    tensors = np.zeros((2, len(ids), max(1, *map(len, ids))), np.int64)
    for row, own in enumerate(ids):
        tensors[0, row, : len(own)] = own
        tensors[1, row, : len(own)] = 1
    return {IDS: tensors[0], MASK: tensors[1]}


class TextTableEncoder(TableEncoder):
    """An encoder that gives a text's tokens, beside the features of any other `columns`."""

    kind: Literal["text_table"] = "text_table"  # type: ignore[assignment]
    texts: list[str]
    """The columns that are read as text."""
    tokens: Tokens

    rows_at_once: ClassVar[int] = 2_000

    @property
    def text_name(self) -> str:
        """What reasons and reports call the texts, which are read together."""
        return " + ".join(self.texts)

    @property
    def extras(self) -> list[str]:
        return ["text"] if self.tokens.model else []

    def encode_records(self, records: Sequence[object]) -> Encoded:
        texts = [self._cells_of(record, row) for row, record in enumerate(records)]
        return self._with_tokens(super().encode_records(records), texts)

    def encode_table(self, table: Table) -> Encoded:
        texts = self.read_texts(table)
        return self._with_tokens(super().encode_table(table), texts)

    def read_texts(self, table: Table) -> list[Cells]:
        columns = (texts_of(table.cells(name)).to_list() for name in table.require(self.texts))
        return [[self._read_cell(cell) for cell in cells] for cells in zip(*columns, strict=True)]

    def tokenise(self, texts: Sequence[Cells]) -> tuple[list[Array], list[Notice]]:
        read = [*map(self._read, texts)]
        empty = [row for row, cells in enumerate(texts) if not any(cells)]
        cut = [row for row, (_, is_cut) in enumerate(read) if is_cut]
        warnings = []
        if empty:
            warnings.append(self._notice("missing_value", empty, "is empty"))
        if cut:
            tokens = self.tokens.max_tokens
            limit = f"{tokens:,} tokens" if tokens else f"{MAX_CHARACTERS:,} characters"
            what = f"is cut to its first {limit}"
            if self.tokens.shares_limit:
                what = f"is cut to {limit}, from the start and the end of each cell"
            warnings.append(self._notice("truncated_text", cut, what))
        return [ids for ids, _ in read], warnings

    def lengths(self, tensors: Tensors) -> Array:
        return np.array([len(ids) + 1 for ids in tensors[TOKENS]])

    def signature(self) -> list[TensorSpec]:
        return [*(TensorSpec(name, object) for name in self.texts), *super().signature()]

    def describe(self) -> list[dict[str, Any]]:
        return [*({"kind": "prose", "name": name} for name in self.texts), *super().describe()]

    def form(self) -> list[FormField]:
        return [*(FormField(name=name, control="text") for name in self.texts), *super().form()]

    def example(self) -> dict[str, Any]:
        return dict.fromkeys(self.texts, _EXAMPLE) | super().example()

    def traits(self, rows: Table | Sequence[Any], tensors: Tensors) -> Traits:
        if isinstance(rows, Table):
            cells = self.read_texts(rows)
        else:
            cells = [self._cells_of(record, row) for row, record in enumerate(rows)]
        return replace(super().traits(rows, tensors), texts=[[*map("\n".join, cells)]])

    def typical(self, tensors: Tensors | None) -> dict[str, Any]:
        return dict.fromkeys(self.texts, "") | super().typical(tensors)

    @property
    def most_differences(self) -> int:
        return len(self.columns) + MAX_TERMS

    def mixture(self, record: Record, background: Record) -> Mixture:
        """The background's texts are empty, so a row that lacks a word has it left out."""
        columns = super().mixture(record, background)
        terms = Terms(self.tokens.kept(self._cells_of(record, 0)))
        first = len(columns.differences)

        def encode(masks: Array) -> Tensors:
            ids, _ = self.tokenise([terms.texts_with(each) for each in masks[:, first:]])
            return columns.encode(masks) | {TOKENS: _ragged(ids)}

        names = self.texts if self.tokens.shares_limit else [self.text_name]
        words = [Difference(names[cell], text, "", is_words=True) for cell, text in terms.found]
        return Mixture(columns.differences + words, encode, _MIXED_TEXTS)

    def freeze(self, op: Builder, tensors: Sequence[TensorSpec]) -> dict[str, str]:
        """ONNX has no tokenizer, so a frozen model takes a text's ids."""
        if taken := {IDS, MASK} & {*self.names}:
            raise SepnetError(f"A text needs the name {listing(taken)}. Rename that column.")
        ids = {name: op.input(TensorSpec(name, np.int64, ["tokens"])) for name in (IDS, MASK)}
        return ids | super().freeze(op, tensors)

    def frozen_notices(self) -> list[Notice]:
        takes = (
            f"This file takes ids in place of {listing(self.texts)}. {self._recipe()}, padded with "
            f"0. `{MASK}` is 1 for an id and 0 for padding. Both are int64, of shape "
            "[batch, tokens], with at least one token."
        )
        return [Notice(code="takes_ids", column=self.texts[0], message=takes)]

    def _recipe(self) -> str:
        """How the caller of a frozen model gets a row's ids."""
        tokens = self.tokens
        script = "docs/ngram_ids.py, in sepnet's manual,"
        tokenizer = f"the bundle's sepnet.encoder.{TOKENIZER}"
        if not tokens.shares_limit:
            source = tokenizer if tokens.model else script
            return (
                "Trim each cell as docs/text.md says, join those that are not empty with line "
                f"breaks, and keep the first {MAX_CHARACTERS:,} characters. `{IDS}` is the ids "
                f"that {source} gives"
            )
        if not tokens.model:
            return f"`{IDS}` is what `ngram_ids(*cells)` of {script} gives"
        call = f"token_ids(tokenizer, *cells, limit={tokens.max_tokens}, prompt={tokens.prompt!r})"
        return f"`{IDS}` is what `{call}` of {script} gives with {tokenizer}"

    def probes(self, sample: Tensors) -> tuple[Tensors, Tensors]:
        feeds = self._column_probes()
        rows = max([len(_PROBES), *map(len, feeds.values())])
        feeds = {name: np.resize(cells, rows) for name, cells in feeds.items()}
        texts = [_PROBES[row % len(_PROBES)] for row in range(rows)]
        records = [
            dict.fromkeys(self.texts, text) | {name: feeds[name][row] for name in feeds}
            for row, text in enumerate(texts)
        ]
        tensors = self.encode(records).tensors
        return feeds | padded([*tensors[TOKENS]]), tensors

    @cached_property
    def _read(self) -> Reader:
        return self.tokens.reader(self.files)

    def _cells_of(self, record: object, row: int) -> Cells:
        cells = cells_of(record, self.texts, row)
        for name, cell in zip(self.texts, cells, strict=True):
            if isinstance(cell, list | dict) and text_of_messages(cell) is None:
                expected = "one text, or a list of messages that each have a role"
                raise bad_cell(f"row {row}", name, cell, expected, row=row)
        return [*map(self._read_cell, cells)]

    def _read_cell(self, cell: object) -> str:
        if isinstance(cell, list):
            return text_of(text_of_messages(cell))
        # Up to format 3, a model read messages that were written out in a cell as they stood.
        return text_of(unpacked(text_of(cell))) if self.tokens.shares_limit else text_of(cell)

    def _with_tokens(self, ordinary: Encoded, texts: Sequence[Cells]) -> Encoded:
        ids, warnings = self.tokenise(texts)
        return Encoded(ordinary.tensors | {TOKENS: _ragged(ids)}, ordinary.warnings + warnings)

    def _notice(self, code: str, rows: list[int], what: str) -> Notice:
        message = f"The text in {listing(self.texts)} {what}."
        return Notice(code=code, column=self.texts[0], rows=rows, message=message)


def _ragged(ids: Sequence[Array]) -> Array:
    return np.fromiter(ids, object, len(ids))
