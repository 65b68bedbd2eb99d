"""The steps of a text model: embeddings with n-grams, exits from its layers in int8, and itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
import torch
from torch import Tensor

from sepnet._arrays import Tensors
from sepnet._base_graphs import TextLadder
from sepnet._errors import InputError, listing, quote
from sepnet._inputs import BUCKETS, IDS, TOKENIZER, TOKENS, TextTableEncoder, padded
from sepnet._onnx import Builder, Session
from .._base_models import SentenceSettings, TextModel, fetch_text_model, text_model_of
from .._config import Config
from .._export import disagreement
from .bert import FAMILIES, Bert
from .classifier import fetching, load_classifier
from .int8 import by_token
from .packed import finished, first_token, mean_of_tokens, text_by_text, token_graph
from .source import FULL, Source, Step

_MAX_EXITS = 5


def text_source(texts: Sequence[str], config: Config) -> Source:
    """The classifier of --base, or else the encoder of --text-model."""
    classes: list[str] = []
    if name := config.classifier:
        if len(texts) > 1:
            raise InputError(
                f"The model of --base reads one text, and --text has {listing(texts)}."
            )
        model, classes = load_classifier(name, "AutoModelForSequenceClassification")
        with fetching(name) as transformers:
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        # As in transformers, a long text keeps its start.
        own = text_model_of(name, SentenceSettings(), tokenizer, model, shares_limit=False)
    else:
        assert config.text_model is not None
        own = fetch_text_model(config.text_model)
    encoder = TextTableEncoder(
        columns=[], texts=[*texts], tokens=own.tokens, files={TOKENIZER: own.tokenizer}
    )
    ladder = TextLadder(name=encoder.text_name, rungs=[])
    steps = _Steps(own, bool(classes), ladder)
    return Source(encoder, ladder, classes, steps.full, steps.cheaper)


@dataclass(frozen=True)
class _Steps:
    own: TextModel
    is_classifier: bool
    ladder: TextLadder

    def full(self) -> Step:
        graph = self._cut[1] if self._cut else text_by_text(self._exported)
        return self._like_full(FULL, graph)

    def cheaper(self, rows: Tensors, say: Callable[[str], None]) -> list[Step]:
        if not self._cut:
            say(
                f"sepnet cannot cut {quote(self.own.tokens.model)} between layers, as it can "
                f"{listing(FAMILIES)} with mean or first-token pooling. It tries the embeddings "
                "and int8."
            )
            first = Step("embeddings and n-grams", self._words(), _mean, reads_ngrams=True)
            return [first, self._like_full("int8", text_by_text(by_token(self._exported)))]
        bert, _ = self._cut
        depth = len(bert.layers)
        embeddings = bert.graph(None, 0, is_compact=True)
        steps = [Step("embeddings and n-grams", embeddings, _mean, reads_ngrams=True)]
        start = 0
        for stop in sorted({*np.linspace(0, depth, _MAX_EXITS + 2).round().astype(int)})[1:-1]:
            graph = by_token(bert.graph(start, stop))
            steps.append(Step(f"int8, to layer {stop}", graph, _first_and_mean))
            start = stop
        return [*steps, self._like_full("int8, all layers", by_token(bert.graph(start, depth)))]

    def _like_full(self, name: str, graph: onnx.ModelProto) -> Step:
        is_kept = self.is_classifier
        return Step(name, graph, has_logits=is_kept, is_twin=True, reads_ngrams=not is_kept)

    def _words(self) -> onnx.ModelProto:
        words = self.own.model.get_input_embeddings().weight.detach().numpy().astype(np.float16)
        op = token_graph()
        return finished(op, op.cast(op("Gather", words, op("Mod", IDS, BUCKETS)), np.float32))

    def _in_torch(self, ids: Tensor, mask: Tensor) -> Tensor:
        if not self.is_classifier:
            return self.own.embed(ids, mask)
        given = self.own.model(input_ids=ids, attention_mask=mask, output_hidden_states=True)
        return torch.cat([given.hidden_states[-1][:, 0], given.logits], dim=1)

    @cached_property
    def _cut(self) -> tuple[Bert, onnx.ModelProto] | None:
        """The model's weights and whole graph, if that gives what torch gives."""
        pools_mean = not self.is_classifier and self.own.settings.poolings == ["mean"]
        if (bert := Bert.of(self.own.model, pools_mean=pools_mean)) is None:
            return None
        graph = bert.graph(None, len(bert.layers))
        ids = self.own.probe_ids()
        rows = {TOKENS: np.fromiter(ids, object, len(ids))}
        got, _ = self.ladder.run(Session(graph.SerializeToString()), rows)
        with torch.no_grad():
            wanted = self._in_torch(*map(torch.tensor, padded(ids).values())).numpy()
        return None if disagreement(got, wanted) else (bert, graph)

    @cached_property
    def _exported(self) -> onnx.ModelProto:
        return self.own.exported(self._in_torch)


def _mean(op: Builder, states: str) -> str:
    return op("LpNormalization", mean_of_tokens(op, states))


def _first_and_mean(op: Builder, states: str) -> str:
    return op("Concat", first_token(op, states), mean_of_tokens(op, states), axis=1)
