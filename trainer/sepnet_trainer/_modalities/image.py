"""Training on the images that a column of a table names."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import prod
from pathlib import Path

import numpy as np
from torch import nn

from sepnet._bundle import MAX_HOLDOUT_ROWS
from sepnet._errors import InputError, listing, quote
from sepnet._inputs import (
    SUFFIXES,
    ImageEncoder,
    Levels,
    Shape,
    deep_values_in,
    levels_of,
    open_file,
    paths_in,
    pixels_of,
)
from sepnet._tables import Table
from .._backbones import MIN_LENET_SIDE, lenet, load_timm, size_taken, timm_backbone
from .._config import Config
from .._dataset import assign_roles, find_columns
from .._run import Reporter
from .._split import Subset, split_table
from .._targets import trainer_of
from .end_to_end import MAX_VALIDATION_ROWS, EndToEnd, HeadOnBackbone, Recipe, pictures_of
from .modality import Modality

_SAMPLE = 64
_DEEP_SAMPLE = 1_000
_IMAGE_SETTINGS = ("backbone", "image_size", "batch_size")
_MAX_LENET_SIDE = 64
_HOLDOUT_BYTES = 2**24
_MIN_HOLDOUT_ROWS = 200


def prepare_images(
    table: Table, config: Config, given: Mapping[Subset, Table], reporter: Reporter
) -> Modality | None:
    column = image_column(table, config)
    if column is None:
        return None
    if config.fair_input:
        raise InputError("An image model reads only the image, so --fair-input does not apply.")
    for name in ("monotone", "text", "option", "score", "base"):
        if getattr(config, name):
            raise InputError(
                f"--{name} is for a table's columns, and {quote(column)} holds images. Drop that "
                "column, or add an image model's score as a column and name it with --score."
            )
    roles = assign_roles(table, config)
    encoder, recipe = image_encoder(table, column, config)
    height, width, channels = encoder.shape
    held_out = min(MAX_HOLDOUT_ROWS, max(_MIN_HOLDOUT_ROWS, _HOLDOUT_BYTES // prod(encoder.shape)))
    caps = {Subset.VALIDATION: min(MAX_VALIDATION_ROWS, held_out), Subset.HOLDOUT: held_out}
    pictures = partial(pictures_of, encoder=encoder, reporter=reporter)
    split = split_table(table, roles, config, given, caps, pictures=pictures)
    colour = "grey" if channels == 1 else "colour"
    read_as = {column: f"{colour} images, at {width} x {height}: the only input"}
    has_head = trainer_of(split.task.targets[0]).needs_base_models(split.task)
    return (HeadOnBackbone if has_head else EndToEnd)(split, encoder, recipe, read_as, reporter)


def image_encoder(table: Table, column: str, config: Config) -> tuple[ImageEncoder, Recipe]:
    """How to read the images for a backbone that is trained on them, and that backbone."""
    paths = paths_in(table, column)
    levels = sampled_levels(paths)

    def shape_within(longest: int) -> Shape:
        height, width, channels = natural_shape(paths, longest, levels)
        return config.image_size or height, config.image_size or width, channels

    shape, recipe = image_recipe(config.backbone, shape_within)
    if config.image_size not in (None, shape[0]):
        raise InputError(
            f"{config.backbone} cannot take --image-size {config.image_size}. The nearest size "
            f"that it takes is {shape[0]}."
        )
    encoder = ImageEncoder(name=column, shape=shape, levels=levels)
    return encoder, recipe._replace(chosen_batch=config.batch_size)


def image_recipe(
    backbone: str | None, shape_within: Callable[[int], Shape]
) -> tuple[Shape, Recipe]:
    """`shape_within` gives the images' shape, from the longest side that is of any use."""
    if backbone is None or backbone.casefold() == "lenet":
        shape = shape_within(_MAX_LENET_SIDE)
        return shape, Recipe(partial(lenet, shape), batch=128, learning_rate=0.01)
    model = load_timm(backbone)
    _, *trained_on = model.pretrained_cfg["input_size"]
    is_fixed = model.pretrained_cfg.get("fixed_input_size")
    height, width, *_ = trained_on if is_fixed else shape_within(max(trained_on))
    height, width = size_taken(model, height, width)
    for layer in model.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.register_forward_pre_hook(_use_stored_statistics)
    return (height, width, 3), Recipe(partial(timm_backbone, model), batch=32, learning_rate=3e-4)


def image_column(table: Table, config: Config) -> str | None:
    """The column asked for, or else the one that names images which are there."""
    if config.image:
        return table.find(config.image)
    dropped = find_columns(table, config.drop)
    first = table.take(np.arange(len(table))[:_SAMPLE])
    named = [name for name in table.names if name not in dropped and _names_images(first, name)]
    found = [name for name in named if any(map(Path.exists, _known_paths(first, name)))]
    if len(found) > 1:
        raise InputError(f"Columns {listing(found)} all name images. Choose one with --image.")
    for setting in _IMAGE_SETTINGS:
        if not named and getattr(config, setting):
            flag = "--" + setting.replace("_", "-")
            raise InputError(f"{flag} is for images. Name their column with --image.")
    # Where the images are clearly meant, their absence is an error and no reason to go without.
    is_meant = any(getattr(config, setting) for setting in _IMAGE_SETTINGS) or (
        len(table.names) - len(find_columns(table, config.target)) == 1
    )
    return next(iter(found or (named if is_meant else [])), None)


def natural_shape(paths: Sequence[Path], longest: int, levels: Levels = None) -> Shape:
    """The median size of a sample, shrunk to `longest`, with one channel if none has colour."""
    sizes = []
    coloured = False
    shades: set[int] = set()
    for path in paths[:: 1 + len(paths) // _SAMPLE]:
        with open_file(path) as image:
            full = max(image.size)
            pixels = pixels_of(image, (32, 32, 3), str(path), levels)
            coloured |= bool(np.ptp(pixels, axis=2).any())
            shades.update(np.unique(pixels).tolist())
            upright = np.array(image.size)  # perhaps of a draft
            sizes.append(upright * min(full, longest) / upright.max())
    if len(shades) == 1 and len(paths) > 1:
        raise InputError(
            f"Images such as {paths[0]} are all blank, so there is nothing to learn from. "
            "Transparency is read as white: give a white drawing a dark background."
        )
    width, height = np.median(sizes, axis=0).round().clip(min=MIN_LENET_SIDE).astype(int).tolist()
    return height, width, 3 if coloured else 1


def sampled_levels(paths: Sequence[Path]) -> list[int]:
    """How to narrow 16-bit images, by the values that a sample uses, if all of it has 16 bits."""
    used = np.empty(0, int)
    for path in paths[:: 1 + len(paths) // _DEEP_SAMPLE]:
        if (values := deep_values_in(path)) is None:
            return []
        used = np.union1d(used, values)
    return levels_of(used)


def _names_images(table: Table, column: str) -> bool:
    cells = table.column(column).drop_nulls()
    return len(cells) > 0 and all(cell.lower().endswith(SUFFIXES) for cell in cells)


def _known_paths(table: Table, column: str) -> list[Path]:
    return paths_in(table.take(table.column(column).is_not_null().to_numpy()), column)


def _use_stored_statistics(layer: nn.Module, _: object) -> None:
    """A batch has one ray, so normalising by the batch would undo what the ray has done."""
    layer.training = False
