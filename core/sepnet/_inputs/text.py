"""The encoder of a table model that reads text, whose scores are the last features.

A tokenizer turns a text into ids, and a graph turns those into one score for each thing that the
model predicts. So a row has a fixed width, the graph runs once for all rays, and the held-out rows
keep nothing that a text could be read back from.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from .._arrays import Array, Tensors, TensorSpec
from .._dependence import Traits
from .._documents import Notice
from .._errors import SepnetError, listing
from .._onnx import Builder, Session
from .._series import Series
from .._tables import Table, bad_cell, text_of, texts_of
from .encoder import Encoded, Mixture, Record, cells_of
from .table import FEATURES, TableEncoder
from .tokens import MAX_CHARACTERS, TOKENIZER, Cells, Reader, Tokens, joined

TEXT_GRAPH = "text.onnx"
IDS = "input_ids"
MASK = "attention_mask"

_MAX_TOKENS_AT_ONCE = 1_024
_MAX_WATCHED_SCORES = 24
_EXAMPLE = "Type a text here."
_PROBES = (_EXAMPLE, "", "Grüße, 世界! " * 5)


def run_on_ids(session: Session, ids: Sequence[Array]) -> Array:
    """Texts of one length share a run. None is padded, so a short text costs little."""
    by_length = defaultdict(list)
    for row, own in enumerate(ids):
        by_length[len(own)].append(row)
    results: dict[int, Array] = {}
    for length, rows in by_length.items():
        size = max(1, _MAX_TOKENS_AT_ONCE // (length or 1))
        for start in range(0, len(rows), size):
            chunk = rows[start : start + size]
            (outputs,) = session.run(padded([ids[row] for row in chunk]))
            results.update(zip(chunk, outputs, strict=True))
    return np.array([results[row] for row in range(len(ids))])


def padded(ids: Sequence[Array]) -> Tensors:
    """A graph's inputs for these texts. Neither is ever empty."""
    tensors = np.zeros((2, len(ids), max(1, *map(len, ids))), np.int64)
    for row, own in enumerate(ids):
        tensors[0, row, : len(own)] = own
        tensors[1, row, : len(own)] = 1
    return {IDS: tensors[0], MASK: tensors[1]}


class TextTableEncoder(TableEncoder):
    """The features are those of `columns`, which may be none, and then the text's scores."""

    kind: Literal["text_table"] = "text_table"  # type: ignore[assignment]
    texts: list[str]
    """The columns that are read as text."""
    tokens: Tokens

    rows_at_once: ClassVar[int] = 2_000

    @property
    def is_costly(self) -> bool:
        return self.tokens.model is not None

    @property
    def extras(self) -> list[str]:
        return ["text"] if self.tokens.model else []

    def load(self) -> None:
        self.encode_records([self.example()])

    def encode_records(self, records: Sequence[object]) -> Encoded:
        texts = [self._cells_of(record, row) for row, record in enumerate(records)]
        return self._with_scores(super().encode_records(records) if self.columns else None, texts)

    def encode_table(self, table: Table) -> Encoded:
        texts = self.read_texts(table)
        return self._with_scores(super().encode_table(table) if self.columns else None, texts)

    def read_texts(self, table: Table) -> list[Cells]:
        columns = (texts_of(table.cells(name)).to_list() for name in table.require(self.texts))
        return [[cell or "" for cell in cells] for cells in zip(*columns, strict=True)]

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

    def signature(self) -> list[TensorSpec]:
        return [*(TensorSpec(name, object) for name in self.texts), *super().signature()]

    def describe(self) -> list[dict[str, Any]]:
        return [*({"kind": "prose", "name": name} for name in self.texts), *super().describe()]

    def example(self) -> dict[str, Any]:
        return dict.fromkeys(self.texts, _EXAMPLE) | super().example()

    def series(self, tensors: Tensors) -> list[Series]:
        """A text is watched through what the model makes of it."""
        scores = tensors[FEATURES][:, len(self.columns) + len(self.calendar) :].T
        watched = range(0, len(scores), -(-len(scores) // _MAX_WATCHED_SCORES))
        return super().series(tensors) + [
            Series(self._name, scores[at], measure=f"text score {at + 1}", is_fitted=True)
            for at in watched
        ]

    def traits(self, rows: Table | Sequence[Any], tensors: Tensors) -> Traits:
        if isinstance(rows, Table):
            cells = self.read_texts(rows)
        else:
            cells = [self._cells_of(record, row) for row, record in enumerate(rows)]
        return replace(super().traits(rows, tensors), texts=[[*map("\n".join, cells)]])

    def typical(self, tensors: Tensors | None) -> dict[str, Any]:
        return dict.fromkeys(self.texts, "") | super().typical(tensors)

    def mixture(self, record: Record, background: Record) -> Mixture:
        """The texts are read together, and so count as one column."""
        pair = (record, background)
        texts = (joined(self._cells_of(each, 0)) for each in pair)
        return super().mixture(
            *({**each, self._name: text} for each, text in zip(pair, texts, strict=True))
        )

    def _owners(self, features: int) -> tuple[list[str], Array]:
        names, owners = super()._owners(features)
        return [*names, self._name], np.array([*owners, *[len(names)] * (features - len(owners))])

    @property
    def _name(self) -> str:
        return " + ".join(self.texts)

    def freeze(self, op: Builder, tensors: Sequence[TensorSpec]) -> list[str]:
        """ONNX has no tokenizer, so a frozen model takes a text's ids."""
        import onnx

        if taken := {IDS, MASK} & {*self.names}:
            raise SepnetError(f"A text needs the name {listing(taken)}. Rename that column.")
        ids = [op.input(TensorSpec(name, np.int64, ["tokens"])) for name in (IDS, MASK)]
        op.inputs += super().signature()
        (scores,) = op.include(onnx.load_from_string(self.files[TEXT_GRAPH]), ids)
        return [op("Concat", self._freeze_features(op), scores, axis=1) if self.columns else scores]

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
        feeds = self._column_probes() if self.columns else {}
        rows = max([len(_PROBES), *map(len, feeds.values())])
        feeds = {name: np.resize(cells, rows) for name, cells in feeds.items()}
        texts = [_PROBES[row % len(_PROBES)] for row in range(rows)]
        records = [
            dict.fromkeys(self.texts, text) | {name: feeds[name][row] for name in feeds}
            for row, text in enumerate(texts)
        ]
        ids, _ = self.tokenise([self._cells_of(each, row) for row, each in enumerate(records)])
        return feeds | padded(ids), self.encode(records).tensors

    @cached_property
    def _read(self) -> Reader:
        return self.tokens.reader(self.files)

    @cached_property
    def _session(self) -> Session:
        return Session(self.files[TEXT_GRAPH], threads=None if self.is_costly else 1)

    def _cells_of(self, record: object, row: int) -> Cells:
        cells = cells_of(record, self.texts, row)
        for name, cell in zip(self.texts, cells, strict=True):
            if isinstance(cell, list | dict):
                raise bad_cell(f"row {row}", name, cell, "one text", row=row)
        return [*map(text_of, cells)]

    def _with_scores(self, ordinary: Encoded | None, texts: Sequence[Cells]) -> Encoded:
        ids, warnings = self.tokenise(texts)
        scores = run_on_ids(self._session, ids)
        if ordinary is None:
            return Encoded({FEATURES: scores}, warnings)
        features = np.concatenate([ordinary.tensors[FEATURES], scores], axis=1)
        return Encoded({FEATURES: features}, [*ordinary.warnings, *warnings])

    def _notice(self, code: str, rows: list[int], what: str) -> Notice:
        message = f"The text in {listing(self.texts)} {what}."
        return Notice(code=code, column=self.texts[0], rows=rows, message=message)
