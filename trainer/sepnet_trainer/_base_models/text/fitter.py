"""`TextFitter`: from a table's texts to a graph that scores their ids."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from sepnet._arrays import Array
from sepnet._base_graphs import TextGraph, run_on_ids
from sepnet._errors import InputError, TooLargeError, listing
from sepnet._inputs import (
    BUCKETS,
    TOKENIZER,
    TableEncoder,
    TextTableEncoder,
    Tokens,
    joined,
)
from sepnet._onnx import Session
from ..._config import Config
from ..._objectives import LabelColumn
from ..._run import Run
from ..._split import Split, Subset
from ..graph_fitter import FittedGraph, GraphFile, GraphFitter
from ..mlps import folds_of
from .features import EmbeddingFeatures, NgramFeatures, TextFeatures
from .linear import MAX_STEPS, fit_linear
from .pretrained import Pretrained, load_pretrained

MAX_TOKENS = 100_000_000
MAX_SCORES = 20_000_000
_TEXTS_AT_ONCE = 500
_MIN_BLANK_TEXTS = 20  # with fewer to learn from, a blank text gets the base rates
_FORMAT = 4


class TextFitter(GraphFitter):
    """Fits a linear model on the n-grams of the texts, or on a pretrained encoder's embeddings."""

    @staticmethod
    def prepare(ordinary: TableEncoder, split: Split, config: Config) -> "TextFitter | None":
        return TextFitter(ordinary, split, config.text_model) if split.schema.roles.texts else None

    def __init__(self, ordinary: TableEncoder, split: Split, model: str | None) -> None:
        self._columns = ordinary.columns
        self._split = split
        self._model = model
        self._pretrained = None if model is None else load_pretrained(model)
        self._encoder = encoder = self._encoder_for(self._pretrained, Tokens(shares_limit=True))
        texts = {part: encoder.read_texts(table) for part, table in split.tables.items()}
        self._ids, warnings = encoder.tokenise(texts[Subset.TRAINING])
        if all(np.array_equal(each, self._ids[0]) for each in self._ids):
            raise InputError(
                f"Every training row has the same text in {listing(encoder.texts)}, or differs "
                "only in what is not read: case, spacing, characters that a pretrained model does "
                "not know, or the middle of a long text."
            )
        self.notes = [
            f"{each['message'].removesuffix('.')} in {len(each['rows']):,} training rows."
            for each in warnings
        ]
        how = f"through {encoder.tokens.model}" if model else "as words and runs of characters"
        self.read_as = dict.fromkeys(encoder.texts, f"text, {how}")
        self.data = repr([[*map(joined, each)] for each in texts.values()]).encode()

    def fit(self, features: Array, columns: Sequence[LabelColumn], run: Run) -> FittedGraph:
        self._check_size(sum(each.width for each in columns))
        stored, out_of_fold, *bundle_format = run.once("text", partial(self._fit, columns, run))
        encoder = self._encoder
        if not bundle_format:  # the checkpoint's graph was fitted to ids as format 3 read them
            earlier = load_pretrained(self._model, as_format_3=True) if self._model else None
            encoder = self._encoder_for(earlier, Tokens())
        base = TextGraph(name=encoder.text_name, is_costly=self._model is not None)
        return FittedGraph(encoder, GraphFile(base, stored.numpy().tobytes()), out_of_fold.numpy())

    def _encoder_for(self, pretrained: Pretrained | None, hashed: Tokens) -> TextTableEncoder:
        """The encoder of the texts. `hashed` is for one with no pretrained model."""
        return TextTableEncoder(
            columns=self._columns,
            texts=self._split.schema.roles.texts,
            tokens=pretrained.tokens if pretrained else hashed,
            files={TOKENIZER: pretrained.tokenizer} if pretrained else {},
        )

    def _fit(self, columns: Sequence[LabelColumn], run: Run) -> tuple[Tensor, Tensor, int]:
        """What a checkpoint holds: the graph's bytes, the out-of-fold scores, and their format."""
        run.reporter.begin("Fitting the model of the text")
        features = self._features(run)
        folds = torch.from_numpy(folds_of(self._split.entities))
        track = partial(run.reporter.track, total=MAX_STEPS, label="Fitting the model of the text")
        alike = groupby(columns, lambda column: column.name)
        fitted = [fit_linear(features, [*each], folds, track) for _, each in alike]
        weights, bias, scores = (torch.cat(each, dim=-1) for each in zip(*fitted, strict=True))
        of_blank = None
        if features.is_blank.sum() < _MIN_BLANK_TEXTS:
            prior = torch.cat([each.prior() for each in columns])
            scores[torch.from_numpy(features.is_blank)] = prior
            of_blank = prior.numpy()
        graph = features.graph(weights.numpy(), bias.numpy(), of_blank)
        return torch.frombuffer(bytearray(graph), dtype=torch.uint8), scores, _FORMAT

    def _features(self, run: Run) -> TextFeatures:
        columns = len(self._encoder.texts)
        if self._pretrained is None:
            return NgramFeatures(self._ids, columns)
        session = Session(self._pretrained.graph.SerializeToString())
        starts = range(0, len(self._ids), _TEXTS_AT_ONCE)
        embeddings: list[Array] = [
            run_on_ids(
                session, [own % BUCKETS for own in self._ids[start : start + _TEXTS_AT_ONCE]]
            )
            for start in run.reporter.track(starts, len(starts), "Embedding the texts")
        ]
        (blank,), _ = self._encoder.tokenise([[""] * columns])
        graph = self._pretrained.graph
        return EmbeddingFeatures(self._ids, columns, graph, np.concatenate(embeddings), len(blank))

    def _check_size(self, width: int) -> None:
        for count, limit, what in (
            (sum(map(len, self._ids)), MAX_TOKENS, "tokens or n-grams"),
            (len(self._ids) * width, MAX_SCORES, "scores, one for each row and class or outcome"),
        ):
            if count > limit:
                raise TooLargeError(
                    f"The training texts have {count:,} {what}; the limit is {limit:,}. Train on "
                    "a sample of the rows."
                )
