"""How a model that sentence-transformers saved turns a text into one vector.

It keeps that in files beside the encoder's own, which transformers does not read.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from sepnet._errors import TrainingError, quote

_LOWEST_STATE = -1e9  # finite, so that a text without a token still has an embedding


def _weighted_sum(states: Tensor, weights: Tensor) -> Tensor:
    return (states * weights[:, :, None]).sum(dim=1)


def _weighted_mean(states: Tensor, weights: Tensor) -> Tensor:
    return _weighted_sum(states, weights) / weights.sum(dim=1, keepdim=True).clamp(min=1)


# From `states` [rows, tokens, width], and `mask` and `positions` (from 1) [rows, tokens].
_POOLINGS: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "cls": lambda states, mask, _: _weighted_sum(states, mask * (mask.cumsum(dim=1) == 1)),
    "max": lambda states, mask, _: states.masked_fill(mask[:, :, None] == 0, _LOWEST_STATE).amax(1),
    "mean": lambda states, mask, _: _weighted_mean(states, mask),
    "mean_sqrt_len_tokens": lambda states, mask, _: (
        _weighted_mean(states, mask) * mask.sum(dim=1, keepdim=True).sqrt()
    ),
    "weightedmean": lambda states, mask, positions: _weighted_mean(states, mask * positions),
    "lasttoken": lambda states, mask, positions: _weighted_sum(
        states, mask * (positions == positions.amax(dim=1, keepdim=True))
    ),
}
# Most models on the hub have a flag for each pooling, in place of a list. They join in this order.
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


@dataclass
class SentenceSettings:
    """A model's pooling, prompt and length. The defaults are for an encoder that states none."""

    subfolder: str = ""
    """Where the encoder and its tokenizer are."""
    max_tokens: int | None = None
    lowercase: bool = False
    prompt: str = ""
    pools_prompt: bool = True
    poolings: list[str] = field(default_factory=lambda: ["mean"])
    layers: nn.Sequential = field(default_factory=nn.Sequential)
    """What follows the pooling."""
    width: int | None = None
    """How many of the vector's numbers to keep."""

    def embed(self, states: Tensor, mask: Tensor, prompt_tokens: int) -> Tensor:
        """From the last layer of texts that are padded at their ends, to vectors of length 1."""
        mask = mask.to(states.dtype)
        positions = mask.cumsum(dim=1)
        if not self.pools_prompt:
            mask = mask * (positions > prompt_tokens)
        pooled = [_POOLINGS[name](states, mask, positions) for name in self.poolings]
        return normalize(self.layers(torch.cat(pooled, dim=1))[:, : self.width])


class _Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return normalize(vectors)


def read_settings(name: str) -> SentenceSettings:
    """The settings of a model on the hub, or in a folder."""
    settings = SentenceSettings()
    modules = _json(name, "", "modules.json")
    if not modules:
        return settings
    general = _json(name, "", "config_sentence_transformers.json")
    settings.prompt = general.get("prompts", {}).get(general.get("default_prompt_name")) or ""
    settings.width = general.get("truncate_dim")
    for module in modules:
        folder = module["path"]
        match module["type"].split("."):
            case ["sentence_transformers", *_, "Transformer"]:
                config = _json(name, folder, "sentence_bert_config.json")
                settings.subfolder = folder
                settings.max_tokens = config.get("max_seq_length")
                settings.lowercase = config.get("do_lower_case", False)
            case ["sentence_transformers", *_, "Pooling"]:
                config = _json(name, folder, "config.json")
                settings.poolings = _poolings(config)
                settings.pools_prompt = config.get("include_prompt", True)
            case ["sentence_transformers", *_, "Dense"]:
                settings.layers.extend(_dense(name, folder))
            case ["sentence_transformers", *_, "Normalize"]:
                settings.layers.append(_Normalize())
            case _:
                raise TrainingError(f"sepnet cannot run its module {quote(module['type'])}")
    return settings


def _poolings(config: dict[str, Any]) -> list[str]:
    if not config:
        raise TrainingError("the config.json of its pooling is missing")
    flagged = [pooling for flag, pooling in _POOLING_FLAGS.items() if config.get(flag)]
    stated = config.get("pooling_mode") or flagged or "mean"
    poolings = [stated] if isinstance(stated, str) else stated
    if unknown := [each for each in poolings if each not in _POOLINGS]:
        raise TrainingError(f"sepnet cannot run its pooling {quote(unknown[0])}")
    return poolings


def _dense(name: str, folder: str) -> list[nn.Module]:
    from transformers.modeling_utils import load_state_dict

    config = _json(name, folder, "config.json")
    activation = config.get("activation_function", "torch.nn.Tanh")
    file = _file(name, folder, "model.safetensors") or _file(name, folder, "pytorch_model.bin")
    if file is None or config.get("use_residual") or not activation.startswith("torch.nn."):
        raise TrainingError(f"sepnet cannot run its layer {quote(folder)}")
    linear = nn.Linear(config["in_features"], config["out_features"], config.get("bias", True))
    nn.ModuleDict({"linear": linear}).load_state_dict(load_state_dict(file))
    return [linear, getattr(nn, activation.rpartition(".")[2])()]


def _json(name: str, folder: str, file: str) -> Any:
    """A file's content, which is empty if the model has no such file."""
    path = _file(name, folder, file)
    return json.loads(Path(path).read_bytes()) if path else {}


def _file(name: str, folder: str, file: str) -> str | None:
    from transformers.utils import cached_file

    path = str(PurePosixPath(folder, file))
    return cached_file(name, path, _raise_exceptions_for_missing_entries=False)
