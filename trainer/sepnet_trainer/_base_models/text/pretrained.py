"""A pretrained text encoder, from the Hugging Face hub or a folder, as a tokenizer and a graph."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import onnx
import torch
from torch import Tensor, nn

from sepnet._arrays import Array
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


@dataclass(frozen=True)
class TextModel:
    """A transformer in torch, with the tokenizer that a bundle stores for it."""

    model: Any
    settings: SentenceSettings
    tokens: Tokens
    tokenizer: bytes
    special_ids: list[int]

    def embed(self, ids: Tensor, mask: Tensor) -> Tensor:
        states = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        return self.settings.embed(states, mask, self._prompt_tokens)

    def probe_ids(self) -> list[Array]:
        """Texts of several lengths, on which graphs are checked against torch."""
        return self._ids([" ".join(_PROBES), *_PROBES, ""])

    def exported(self, function: Callable[[Tensor, Tensor], Tensor]) -> onnx.ModelProto:
        """The graph of a function of padded ids and their mask, checked against torch."""

        def tensors(ids: list[Array]) -> dict[str, Tensor]:
            return {name: torch.tensor(array) for name, array in padded(ids).items()}

        weights = nn.ModuleList([self.model, self.settings.layers])
        example, trial = tensors(self._ids(_PROBES)), tensors(self.probe_ids())
        function(*example.values())  # so that nothing is first computed while it is traced
        with _about(self.tokens.model):
            return checked_export(function, example, trial, "text_embedding", weights, (IDS, MASK))

    def _ids(self, texts: list[str]) -> list[Array]:
        read = self.tokens.reader({TOKENIZER: self.tokenizer})
        return [read([text])[0] for text in texts]

    @cached_property
    def _prompt_tokens(self) -> int:
        if not self.tokens.prompt:
            return 0
        (prompt,) = self._ids([""])
        return len(prompt) - (int(prompt[-1]) in self.special_ids)  # a closing [SEP] is the text's


def load_pretrained(name: str, *, as_format_3: bool = False) -> Pretrained:
    own = fetch_text_model(name, as_format_3=as_format_3)
    return Pretrained(own.tokens, own.tokenizer, own.exported(own.embed))


def fetch_text_model(name: str, *, as_format_3: bool = False) -> TextModel:
    """Bundles of format 3 ignored a model's own settings, and their checkpoints still need that."""
    with _about(name):
        settings, tokenizer, model = _fetch(name, as_format_3)
    check_size(name, model)
    most = _MAX_TOKENS_OF_FORMAT_3 if as_format_3 else _MAX_TOKENS
    return text_model_of(name, settings, tokenizer, model, most, shares_limit=not as_format_3)


def text_model_of(
    name: str,
    settings: SentenceSettings,
    tokenizer: Any,
    model: Any,
    most_tokens: int = _MAX_TOKENS,
    *,
    shares_limit: bool,
) -> TextModel:
    with _about(name):
        if model.config.is_encoder_decoder or not tokenizer.is_fast:
            raise TrainingError("it is not an encoder with a tokenizer.json")
    own_limit = settings.max_tokens or tokenizer.model_max_length
    tokens = Tokens(
        model=Path(name).resolve().name if Path(name).is_dir() else name,
        max_tokens=min(most_tokens, own_limit, _positions(model.base_model)),
        prompt=settings.prompt,
        shares_limit=shares_limit,
    )
    stored = _stored_tokenizer(tokenizer, tokens, settings.lowercase)
    return TextModel(model, settings, tokens, stored, tokenizer.all_special_ids)


def check_size(name: str, model: nn.Module) -> None:
    if (size := sum(each.numel() for each in model.parameters())) > _MAX_PARAMETERS:
        raise TooLargeError(
            f"{quote(name)} has {size:,} parameters; the limit is {_MAX_PARAMETERS:,}."
        )


@contextmanager
def _about(name: str | None) -> Iterator[None]:
    try:
        yield
    except TrainingError as fault:
        raise TrainingError(f"{quote(name)} cannot be served: {fault}.") from None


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
