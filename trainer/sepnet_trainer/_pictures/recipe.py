"""The backbone that a user names, with the settings that suit it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from torch import nn

from sepnet._errors import InputError
from sepnet._inputs.pictures import Shape
from sepnet_trainer._backbones.backbone import Backbone
from sepnet_trainer._backbones.lenet import lenet
from sepnet_trainer._backbones.pretrained import load_timm, timm_backbone
from sepnet_trainer._config import Config
from sepnet_trainer._pictures.survey import natural_shape

_LONGEST_FOR_LENET = 64


@dataclass(frozen=True)
class Recipe:
    shape: Shape
    build: Callable[[Sequence[int]], Backbone]
    """From the widths of the heads."""
    batch: int
    learning_rate: float


def choose_recipe(config: Config, paths: Sequence[Path]) -> Recipe:
    def shape_within(longest: int) -> Shape:
        height, width, channels = natural_shape(paths, longest)
        return config.image_size or height, config.image_size or width, channels

    recipe = recipe_for(config.backbone, shape_within)
    if config.image_size not in (None, recipe.shape[0]):
        raise InputError(f"{config.backbone} takes only --image-size {recipe.shape[0]}.")
    return recipe


def recipe_for(backbone: str | None, shape_within: Callable[[int], Shape]) -> Recipe:
    """`shape_within` gives the pictures' shape, from the longest side that is of any use."""
    if backbone is None or backbone.casefold() == "lenet":
        shape = shape_within(_LONGEST_FOR_LENET)
        return Recipe(shape, partial(lenet, shape), batch=128, learning_rate=0.01)
    model = load_timm(backbone)
    _, *trained_on = model.pretrained_cfg["input_size"]
    is_fixed = model.pretrained_cfg.get("fixed_input_size")
    height, width, *_ = trained_on if is_fixed else shape_within(max(trained_on))
    for layer in model.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.register_forward_pre_hook(_use_stored_statistics)
    return Recipe((height, width, 3), partial(timm_backbone, model), batch=32, learning_rate=3e-4)


def _use_stored_statistics(layer: nn.Module, _: object) -> None:
    """A batch has one ray, so normalising by the batch would undo what the ray has done."""
    layer.training = False
