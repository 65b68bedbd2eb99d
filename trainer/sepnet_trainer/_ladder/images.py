"""The steps of an image model: int8 copies at several resolutions, and then itself."""

import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx
import torch
from PIL import Image
from torch import Tensor, nn

from sepnet._arrays import Array, Tensors, TensorSpec
from sepnet._base_graphs import ImageLadder
from sepnet._errors import InputError, TrainingError, quote
from sepnet._inputs import PIXELS, Fitting, ImageEncoder
from sepnet._onnx import Builder, Session
from .._backbones import load_timm, size_taken
from .._config import Config
from .._export import checked_export
from .classifier import fetching, load_classifier
from .int8 import by_token, calibrated, is_convolutional
from .packed import finished
from .source import FULL, Source, Step, model_of, new_graph

Size = tuple[int, int]
"""Height and width."""
Forward = Callable[[Tensor], Tensor]

_SCALES = (2 / 7, 3 / 7, 4 / 7, 5 / 7)  # of 224 pixels: 64, 96, 128 and 160
_SIZE_STEP = 16
_CALIBRATION_ROWS = 32
_INPUT = "image"
_MAX_SHADES_APART = 1.5  # of 255, on average. Libraries' filters round differently.


def image_source(column: str, config: Config, levels: list[int]) -> Source:
    """The classifier of --base, or else the timm model of --backbone."""
    if config.classifier:
        network, fitting, classes = _from_transformers(config.classifier)
    else:
        assert config.backbone is not None
        network, fitting = _from_timm(config.backbone, config.image_size)
        classes = []
    encoder = ImageEncoder(name=column, shape=(*network.size, 3), levels=levels, fitting=fitting)
    return Source(
        encoder, ImageLadder(name=column, rungs=[]), classes, network.full, network.cheaper
    )


@dataclass(frozen=True)
class _Network:
    name: str
    size: Size
    mean: Array
    deviation: Array
    """These two are by channel, for values from 0 to 255."""
    at_size: Callable[[Size], tuple[Forward, nn.Module]]
    """From normalised images of a size to their features, and what holds the weights."""
    has_logits: bool

    def full(self) -> Step:
        return self._step(FULL, self.size, self._whole)

    def cheaper(self, rows: Tensors, say: Callable[[str], None]) -> list[Step]:
        steps = []
        smaller = (
            tuple(_SIZE_STEP * round(s * side / _SIZE_STEP) for side in self.size) for s in _SCALES
        )
        for height, width in dict.fromkeys(filter(all, smaller)):
            with suppress(RuntimeError, AssertionError, ValueError, TrainingError):
                steps.append(self._in_int8((height, width), self._exported((height, width)), rows))
        if not steps:
            say(f"{quote(self.name)} takes images of only one size, so sepnet tries int8 alone.")
        return [*steps, self._in_int8(self.size, self._whole, rows)]

    def _in_int8(self, size: Size, graph: onnx.ModelProto, rows: Tensors) -> Step:
        if is_convolutional(graph):
            op = new_graph()
            op.output(TensorSpec(_INPUT, np.float32, [3, *size]), self._prepared(op, size))
            prepare = Session(model_of(op).SerializeToString()).run_named
            images = rows[PIXELS][:_CALIBRATION_ROWS, None]
            graph = calibrated(graph, (prepare({PIXELS: each}) for each in images))
        else:
            graph = by_token(graph)
        return self._step(f"int8, {size[1]} x {size[0]}", size, graph)

    def _step(self, name: str, size: Size, graph: onnx.ModelProto) -> Step:
        op = new_graph()
        (features,) = op.include(graph, [self._prepared(op, size)])
        return Step(name, finished(op, features), has_logits=self.has_logits)

    def _prepared(self, op: Builder, size: Size) -> str:
        pixels = op.input(TensorSpec(PIXELS, np.uint8, [*self.size, 3]))
        if size != self.size:
            pixels = op("Resize", pixels, "", "", [1, *size, 3], mode="linear", antialias=1)
        values = op.cast(op("Transpose", pixels, perm=[0, 3, 1, 2]), np.float32)
        # In int8 the channels come last, where repeating three values is slower than reading all.
        mean, deviation = (
            np.float32(each[:, None, None] * np.ones(size)) for each in (self.mean, self.deviation)
        )
        return op("Div", op("Sub", values, mean), deviation)

    @cached_property
    def _whole(self) -> onnx.ModelProto:
        try:
            return self._exported(self.size)
        except TrainingError as fault:
            raise TrainingError(f"{quote(self.name)} cannot be served: {fault}.") from None

    def _exported(self, size: Size) -> onnx.ModelProto:
        forward, weights = self.at_size(size)
        example = {_INPUT: torch.randn(1, 3, *size)}
        with torch.no_grad():
            forward(example[_INPUT])  # which is far quicker to fail than the exporter
        return checked_export(forward, example, example, "features", weights)


def _from_timm(name: str, side: int | None) -> tuple[_Network, Fitting]:
    model = load_timm(name).eval()
    settings = model.pretrained_cfg
    _, *own = settings["input_size"]
    size = (side, side) if side else (own[0], own[1])
    if (taken := size_taken(model, *size)) != size:
        raise InputError(
            f"{name} cannot take --image-size {side}. The nearest size that it takes is {taken[0]}."
        )

    def at_size(other: Size) -> tuple[Forward, nn.Module]:
        resized = model
        if other != size and hasattr(model, "set_input_size"):
            resized = deepcopy(model)
            resized.set_input_size(other)
        return resized, resized

    height, width = (math.floor(each / settings["crop_pct"]) for each in size)
    keeps_shape = height == width and settings.get("crop_mode") != "squash"
    resample = Image.Resampling[settings["interpolation"].upper()]
    fitting = Fitting(
        size=height if keeps_shape else (height, width), resample=resample, rounds_margin=True
    )
    mean, deviation = (255 * np.array(settings[each]) for each in ("mean", "std"))
    return _Network(name, size, mean, deviation, at_size, has_logits=False), fitting


def _from_transformers(name: str) -> tuple[_Network, Fitting, list[str]]:
    model, classes = load_classifier(name, "AutoModelForImageClassification")
    with fetching(name) as transformers:
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    can_resize = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
    last = [each for each in model.modules() if isinstance(each, nn.Linear)][-1]

    def at_size(other: Size) -> tuple[Forward, nn.Module]:
        options = {"interpolate_pos_encoding": True} if can_resize and other != size else {}

        def forward(images: Tensor) -> Tensor:
            read: list[Tensor] = []
            with last.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0])):
                logits = model(pixel_values=images, **options).logits
            return torch.cat([read[0].flatten(1), logits], dim=1)

        return forward, model

    size, fitting, mean, deviation = _preparation(name, processor)
    return _Network(name, size, mean, deviation, at_size, has_logits=True), fitting, classes


def _preparation(name: str, processor: Any) -> tuple[Size, Fitting, Array, Array]:
    """What a processor does to an image, as its settings suggest and two trials confirm."""
    settings = processor.to_dict()
    scale = 1 / settings["rescale_factor"] if settings.get("do_rescale") else 1
    mean, deviation = np.zeros(3), np.full(3, scale)
    if settings.get("do_normalize"):
        mean, deviation = (scale * np.array(settings[each]) for each in ("image_mean", "image_std"))
    rng = np.random.default_rng(0)
    blots = Image.fromarray(rng.integers(256, size=(40, 40, 3), dtype=np.uint8))
    images = [blots.resize(each) for each in ((333, 250), (181, 402))]
    wanted = [
        np.asarray(processor(each)["pixel_values"][0]).transpose(1, 2, 0) * deviation + mean
        for each in images
    ]
    height, width, _ = wanted[0].shape
    stated = settings.get("size") or {}
    sizes: list[int | Size] = [(stated.get("height") or height, stated.get("width") or width)]
    if shortest := stated.get("shortest_edge"):
        sizes += [shortest, int(shortest / (settings.get("crop_pct") or 1))]
    for size in sizes:
        fitting = Fitting(size=size, resample=settings.get("resample", Image.Resampling.BILINEAR))
        got = [np.asarray(fitting.apply(each, height, width)) for each in images]
        if (
            wanted[0].shape == wanted[1].shape
            and np.abs(np.subtract(got, wanted)).mean() < _MAX_SHADES_APART
        ):
            return (height, width), fitting, mean, deviation
    raise InputError(
        f"{quote(name)} prepares images in a way that sepnet cannot repeat. It can resize, cut out "
        "the middle, and normalise."
    )
