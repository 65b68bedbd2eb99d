"""A pretrained text encoder, from the Hugging Face hub or a folder, as a tokenizer and a graph."""

from pathlib import Path
from typing import Any, NamedTuple

import onnx
import torch
from torch import Tensor, nn

from sepnet._errors import (
    InputError,
    TooLargeError,
    TrainingError,
    first_sentence,
    quote,
    require_extra,
)
from sepnet._inputs import IDS, MASK, TOKENIZER, Tokens, padded
from ..._export import checked_export
from .sentence_settings import SentenceSettings, read_settings

_MAX_TOKENS = 512  # the work for a text grows with the square of its tokens
_MAX_TOKENS_OF_FORMAT_3 = 256
_MAX_PARAMETERS = 450_000_000  # an ONNX file holds 2 GB
_PROBES = ["A few words.", "A longer text, so that the first one is padded to reach its length."]


class Pretrained(NamedTuple):
    tokens: Tokens
    tokenizer: bytes
    graph: onnx.ModelProto
    """From ids to a text's embedding, with a length of 1."""


def load_pretrained(name: str, *, as_format_3: bool = False) -> Pretrained:
    """Bundles of format 3 ignored a model's own settings, and their checkpoints still need that."""
    try:
        settings, tokenizer, model = _fetch(name, as_format_3)
        if (size := model.num_parameters()) > _MAX_PARAMETERS:
            raise TooLargeError(
                f"{quote(name)} has {size:,} parameters; the limit is {_MAX_PARAMETERS:,}."
            )
        if model.config.is_encoder_decoder or not tokenizer.is_fast:
            raise TrainingError("it is not an encoder with a tokenizer.json")
        limits = (
            _MAX_TOKENS_OF_FORMAT_3 if as_format_3 else _MAX_TOKENS,
            settings.max_tokens or tokenizer.model_max_length,
            _positions(model),
        )
        tokens = Tokens(
            model=Path(name).resolve().name if Path(name).is_dir() else name,
            max_tokens=min(limits),
            prompt=settings.prompt,
            shares_limit=not as_format_3,
        )
        stored = _stored_tokenizer(tokenizer, tokens, settings.lowercase)
        graph = _graph(model, settings, tokens, stored, tokenizer.all_special_ids)
    except TrainingError as fault:
        raise TrainingError(f"{quote(name)} cannot be served: {fault}.") from None
    return Pretrained(tokens, stored, graph)


def _positions(model: Any) -> int:
    """How many tokens it has a position for. RoBERTa and its kin count from after their padding."""
    first = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    positions: int = getattr(model.config, "max_position_embeddings", _MAX_TOKENS)
    return positions if first is None else positions - first - 1


def _stored_tokenizer(tokenizer: Any, tokens: Tokens, lowercase: bool) -> bytes:
    from tokenizers import normalizers

    stored = tokenizer.backend_tokenizer
    stored.no_padding()
    stored.enable_truncation(tokens.max_tokens)  # for whoever gives it a frozen model's texts
    if lowercase:
        steps = [normalizers.Lowercase(), stored.normalizer]
        stored.normalizer = normalizers.Sequence([each for each in steps if each is not None])
    content: str = stored.to_str()
    return content.encode()


def _graph(
    model: Any, settings: SentenceSettings, tokens: Tokens, tokenizer: bytes, special: list[int]
) -> onnx.ModelProto:
    """The model's graph, checked against torch."""
    read = tokens.reader({TOKENIZER: tokenizer})
    prompt_tokens = 0
    if tokens.prompt:
        prompt, _ = read([""])
        prompt_tokens = len(prompt) - (int(prompt[-1]) in special)  # a closing [SEP] is the text's

    def embed(ids: Tensor, mask: Tensor) -> Tensor:
        states = model(input_ids=ids, attention_mask=mask).last_hidden_state
        return settings.embed(states, mask, prompt_tokens)

    def tensors(texts: list[str]) -> dict[str, Tensor]:
        arrays = padded([read([text])[0] for text in texts])
        return {name: torch.tensor(array) for name, array in arrays.items()}

    weights = nn.ModuleList([model, settings.layers])
    trial = tensors([" ".join(_PROBES), *_PROBES, ""])
    return checked_export(embed, tensors(_PROBES), trial, "text_embedding", weights, (IDS, MASK))


def _fetch(name: str, as_format_3: bool) -> tuple[SentenceSettings, Any, Any]:
    require_extra("--text-model", "train-text", ["transformers"])
    from transformers import AutoModel, AutoTokenizer
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        settings = SentenceSettings() if as_format_3 else read_settings(name)
        options: dict[str, Any] = {"subfolder": settings.subfolder, "trust_remote_code": False}
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
        model = AutoModel.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager", **options
        )
    except TrainingError:
        raise
    except Exception as fault:  # the hub, the disk and transformers share no narrower base
        cause = first_sentence(fault)
        raise InputError(
            f"Cannot get the text model {quote(name)}: {cause}. --text-model takes a name on the "
            "Hugging Face hub, or a folder that such a model was saved to."
        ) from None
    return settings, tokenizer, model.eval()
