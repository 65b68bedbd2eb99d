"""Runs the product's own LeNet through the blocks in C, by handing it a stand-in for its images."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn.functional import conv2d, max_pool2d, pad, relu

from sepnet_trainer._backbones import _Normalise
from sepnet_trainer._benchmark.methods import bench
from sepnet_trainer._seo import SEPNet
from .block import LANES, first_block, second_block

_SCORED_VALUES = 256 * 36 * 36  # more at once than PyTorch's convolution likes


@contextmanager
def fast_lenet() -> Iterator[None]:
    """For grey images on a CPU. Colour images are left to PyTorch."""
    normalise = _Normalise.forward

    def stand_in(layer: _Normalise, pixels: Tensor) -> Tensor | _Pending:
        if pixels.shape[-1] > 1:
            return normalise(layer, pixels)
        whole_blocks = pad(pixels, (0, 0, 0, 0, 0, 0, 0, -len(pixels) % LANES))
        in_lanes = whole_blocks.unflatten(0, (-1, LANES)).transpose(1, -1).contiguous()
        return _Pending(len(pixels), in_lanes / layer.deviation)

    probe_real_tensors = patch.object(_Normalise, "forward", normalise)(SEPNet._probe)
    with (
        patch.object(_Normalise, "forward", stand_in),
        patch.object(SEPNet, "_probe", probe_real_tensors),
        patch.object(bench, "_SCORED_VALUES", _SCORED_VALUES),
        patch.object(bench.Bench, "timed_on", "fast_lenet"),
    ):
        yield


@dataclass
class _Pending:
    """Notes what LeNet does to some maps, and does it all at once when a max-pool is reached."""

    rows: int
    maps: Tensor
    film: Tensor | None = None
    weight: Tensor | None = None
    bias: Tensor | None = None

    @property
    def ndim(self) -> int:
        return 4

    def __mul__(self, scale: Tensor) -> "_Pending":
        assert self.film is not None
        return replace(self, film=self.film * scale.flatten())

    def __add__(self, shift: Tensor) -> "_Pending":
        assert self.film is not None
        return replace(self, film=self.film + pad(shift.view(1, -1), (0, 0, 1, 0)))

    def add_(self, ray_maps: Tensor) -> "_Pending":
        """COSMOS adds the ray's part to the first convolution."""
        assert self.bias is not None
        return replace(self, bias=self.bias + ray_maps.squeeze(0))

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], _: object, args: Any, kwargs: object = None
    ) -> Any:
        pending, *rest = args
        if function is relu:  # a hidden block always has one
            return pending
        if function is conv2d:
            return replace(pending, weight=rest[0], bias=rest[1][:, None, None])
        return pending._pooled() if function is max_pool2d else NotImplemented

    def _pooled(self) -> "Tensor | _Pending":
        assert self.weight is not None
        assert self.bias is not None
        if self.film is None:
            maps = first_block(self.maps, self.weight, self.bias)
            return _Pending(self.rows, maps, film=torch.eye(2, 1).expand(2, len(self.weight)))
        maps = second_block(self.maps, self.film, self.weight, self.bias)
        return maps.permute(1, 2, 3, 0, 4).flatten(3)[..., : self.rows].permute(3, 0, 1, 2)
