"""BERT and its kin as graphs of packed tokens, which can be cut after any layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx
from torch import Tensor, nn

from sepnet._arrays import Array, TensorSpec
from sepnet._base_graphs import POSITIONS, STATE
from sepnet._inputs import BUCKETS, IDS
from sepnet._onnx import Builder
from .packed import finished, first_token, for_each_text, mean_of_tokens, token_graph
from .source import MICROSOFT

_LIKE_BERT = ("bert", "roberta", "xlm-roberta", "camembert")
FAMILIES = (*_LIKE_BERT, "distilbert")


class _Layer(NamedTuple):
    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    mix: nn.Linear
    first_norm: nn.LayerNorm
    widen: nn.Linear
    narrow: nn.Linear
    second_norm: nn.LayerNorm


@dataclass(frozen=True)
class Bert:
    """The weights of such a model, whatever its library calls them."""

    words: Array
    positions: Array
    norm: nn.LayerNorm
    layers: Sequence[_Layer]
    heads: int
    pools_mean: bool
    """If not, its features are those of the first token."""
    classifier: tuple[nn.Linear, str, nn.Linear] | None
    """Two layers on those features, and the operator between them."""

    @staticmethod
    def of(model: Any, *, pools_mean: bool) -> "Bert | None":
        """None for a model of another family. Whoever uses its graphs checks them against torch."""
        config, body = model.config, model.base_model
        if config.model_type not in FAMILIES:
            return None
        embeddings = body.embeddings
        positions = _array(embeddings.position_embeddings.weight)
        if config.model_type in _LIKE_BERT:
            first = 0 if config.model_type == "bert" else embeddings.padding_idx + 1
            positions = positions[first:] + _array(embeddings.token_type_embeddings.weight)[0]
            layers = [*map(_bert_layer, body.encoder.layer)]
        else:
            layers = [*map(_distilbert_layer, body.transformer.layer)]
        return Bert(
            words=_array(embeddings.word_embeddings.weight),
            positions=positions,
            norm=embeddings.LayerNorm,
            layers=layers,
            heads=config.num_attention_heads,
            pools_mean=pools_mean,
            classifier=None if body is model else _classifier(model),
        )

    def graph(self, start: int | None, stop: int, *, is_compact: bool = False) -> onnx.ModelProto:
        """From the state before one layer, or from the ids, to the state before another.

        After the last layer it gives the features, and any logits. A compact graph stores the
        embeddings in half precision.
        """
        op = token_graph()
        if start is None:
            words = self.words.astype(np.float16) if is_compact else self.words
            embedded = op.cast(op("Gather", words, op("Mod", IDS, BUCKETS)), np.float32)
            states = op("Add", embedded, op("Gather", self.positions, POSITIONS))
            states = _normalised(op, states, self.norm)
        else:
            states = op.input(TensorSpec(STATE, np.float32, [self.words.shape[1]]))
        for layer in self.layers[start:stop]:
            # Nothing reads the other tokens after the last layer, so only the first is computed.
            is_narrow = layer is self.layers[-1] and not self.pools_mean
            states = self._layer_nodes(op, layer, states, is_narrow)
        return finished(op, self._features(op, states) if stop == len(self.layers) else states)

    def _layer_nodes(self, op: Builder, layer: _Layer, states: str, is_narrow: bool) -> str:
        asking = first_token(op, states) if is_narrow else states
        parts = [
            op("Unsqueeze", op("MatMul", inputs, _array(linear.weight).T), [0])
            for inputs, linear in (
                (asking, layer.query),
                (states, layer.key),
                (states, layer.value),
            )
        ]
        biases = np.concatenate([_array(each.bias) for each in layer[:3]])
        rows = op("CumSum", op.cast(op("Equal", POSITIONS, 0), np.int64), 0, exclusive=1)

        def attend(op: Builder, start: str, end: str) -> str:
            row = op("Gather", rows, start)
            spans = [(row, op("Add", row, 1))] if is_narrow else [(start, end)]
            spans += [(start, end)] * 2
            own = (op("Slice", part, *span, [1]) for part, span in zip(parts, spans, strict=True))
            mixed = op("MultiHeadAttention", *own, biases, num_heads=self.heads, domain=MICROSOFT)
            return op("Squeeze", mixed, [0])

        states = _residual(op, asking, for_each_text(op, attend), layer.mix, layer.first_norm)
        wide = op("MatMul", states, _array(layer.widen.weight).T)
        active = op("BiasGelu", wide, _array(layer.widen.bias), domain=MICROSOFT)
        return _residual(op, states, active, layer.narrow, layer.second_norm)

    def _features(self, op: Builder, states: str) -> str:
        pooled = mean_of_tokens(op, states) if self.pools_mean else states
        if self.classifier is None:
            return op("LpNormalization", pooled)
        first, activation, second = self.classifier
        hidden = op(activation, op("Gemm", pooled, _array(first.weight).T, _array(first.bias)))
        logits = op("Gemm", hidden, _array(second.weight).T, _array(second.bias))
        return op("Concat", pooled, logits, axis=1)


def _bert_layer(layer: Any) -> _Layer:
    inner, outer = layer.attention.self, layer.attention.output
    feed_forward = layer.intermediate.dense, layer.output.dense, layer.output.LayerNorm
    return _Layer(inner.query, inner.key, inner.value, outer.dense, outer.LayerNorm, *feed_forward)


def _distilbert_layer(layer: Any) -> _Layer:
    own = layer.attention
    feed_forward = layer.ffn.lin1, layer.ffn.lin2, layer.output_layer_norm
    return _Layer(own.q_lin, own.k_lin, own.v_lin, own.out_lin, layer.sa_layer_norm, *feed_forward)


def _classifier(model: Any) -> tuple[nn.Linear, str, nn.Linear]:
    match model.config.model_type:
        case "distilbert":
            return model.pre_classifier, "Relu", model.classifier
        case "bert":
            return model.bert.pooler.dense, "Tanh", model.classifier
    return model.classifier.dense, "Tanh", model.classifier.out_proj


def _residual(op: Builder, states: str, inputs: str, linear: nn.Linear, norm: nn.LayerNorm) -> str:
    """ONNX Runtime's fused operator for this takes several times as long as the parts."""
    product = op("Add", op("MatMul", inputs, _array(linear.weight).T), _array(linear.bias))
    return _normalised(op, op("Add", product, states), norm)


def _normalised(op: Builder, states: str, norm: nn.LayerNorm) -> str:
    return op(
        "LayerNormalization", states, _array(norm.weight), _array(norm.bias), epsilon=norm.eps
    )


def _array(weights: Tensor) -> Array:
    return weights.detach().numpy()
