"""A pretrained timm model, conditioned between its blocks."""

from collections.abc import Sequence
from typing import Any

from torch import nn

from sepnet._errors import InputError, quote, suggestion
from sepnet_trainer._backbones.backbone import Backbone, Normalise
from sepnet_trainer._extra import require_vision_extra

_SITES = 3


def load_timm(name: str) -> Any:
    """From the model hub, or with `local-dir:FOLDER` from a folder. It has no classifier."""
    require_vision_extra()
    try:
        import timm
    except RuntimeError as fault:
        raise InputError(
            f"timm does not import ({fault}). Install torch and torchvision as a matching pair."
        ) from None
    if ":" not in name and not timm.is_model(name):
        advice = suggestion(name, ["lenet", *timm.list_models(pretrained=True)])
        raise InputError(f"There is no backbone {quote(name)}. {advice}")
    try:
        return timm.create_model(name, pretrained=True, num_classes=0)
    except Exception as fault:  # the hub, the disk and timm share no narrower base
        cause = str(fault).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise InputError(
            f"Cannot get the weights of {quote(name)}: {cause}. To read them from a folder, give "
            "the backbone as local-dir:FOLDER."
        ) from None


def timm_backbone(model: Any, widths: Sequence[int]) -> Backbone:
    settings = model.pretrained_cfg
    features = getattr(model, "head_hidden_size", model.num_features)
    trunk = Normalise(settings["mean"], settings["std"])
    return Backbone(trunk, model, _sites(model), features, widths)


def _sites(model: Any) -> list[str]:
    """After each third of the blocks, or else after the last three stages.

    For the 32 blocks of EfficientNet-B4 that is after 10, 20 and 30, as in Table A1 of the paper.
    """
    blocks: list[str] = []
    for name, part in getattr(model, "blocks", nn.Sequential()).named_children():
        inner = [f".{n}" for n, _ in part.named_children()] if type(part) is nn.Sequential else [""]
        blocks += [f"blocks.{name}{each}" for each in inner]
    if step := (len(blocks) - 1) // _SITES if blocks else 0:
        return blocks[step::step][:_SITES]
    return [stage["module"] for stage in getattr(model, "feature_info", [])][-_SITES:]
