"""The blocks in C, as differentiable functions of maps `[blocks, channels, side, side, LANES]`."""

import ctypes
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

LANES = 16 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 8
_KERNEL = 5
_TILE = 4
_COMPILE = "gcc -O3 -march=native -fno-signed-zeros -fno-predictive-commoning -shared -fPIC"

# Winograd's G: the powers of each point, over the polynomial in its row of B' at that point.
_POINTS = torch.tensor([0, 1, -1, 2, -2, 0.5, -0.5], dtype=torch.float64)
_DIVISORS = torch.tensor([[1], [-4.5], [-4.5], [90], [90], [45 / 32], [45 / 32]])
_G = torch.cat([torch.linalg.vander(_POINTS, N=_KERNEL) / _DIVISORS, torch.eye(_KERNEL)[-1:]])
_KERNEL_TO_TILE = torch.kron(_G, _G).float()


def first_block(images: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A convolution and a max-pool. The bias may differ from pixel to pixel."""
    side = images.shape[2] - weight.shape[2] + 1
    library = _compiled("first.c", images.shape[2], weight.shape)
    pooled: Tensor = _Block.apply(library, images, weight, bias.expand(-1, side, side))
    return pooled


def second_block(maps: Tensor, film: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The same, after `film`, which is each channel's scale and shift, and a ReLU."""
    side = maps.shape[2] - _KERNEL + 1
    if spare := -side % _TILE:
        whole_tiles = second_block(pad(maps, (0, 0, 0, spare, 0, spare)), film, weight, bias)
        return whole_tiles[:, :, : side // 2, : side // 2]
    u = _KERNEL_TO_TILE @ weight.reshape(-1, _KERNEL**2).T
    library = _compiled("second.c", maps.shape[2], weight.shape)
    pooled: Tensor = _Block.apply(library, maps, film, u, bias.expand(-1, side, side))
    return pooled


class _Block(torch.autograd.Function):
    """The first operand is the maps, and the last the bias."""

    @staticmethod
    def forward(context: Any, library: ctypes.CDLL, *given: Tensor) -> Tensor:
        operands = [each.contiguous() for each in given]
        channels, side, _ = operands[-1].shape
        y = torch.empty(len(operands[0]), channels, side // 2, side // 2, LANES)
        winners = torch.zeros(*y.shape[:3], LANES, dtype=torch.int32)
        library.forward(len(y), *_addresses(*operands, y, winners))
        context.library = library
        context.save_for_backward(*operands, winners)
        return y

    @staticmethod
    def backward(context: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        *operands, winners = context.saved_tensors
        dy = dy.contiguous()
        gradients = [*map(torch.empty_like, operands)]
        context.library.backward(len(dy), *_addresses(*operands, dy, winners, *gradients))
        return None, *gradients


def _addresses(*tensors: Tensor) -> list[ctypes.c_void_p]:
    return [ctypes.c_void_p(each.data_ptr()) for each in tensors]


@cache
def _compiled(name: str, side: int, weight: torch.Size) -> ctypes.CDLL:
    sizes = f"-DSIDE={side} -DOUT={weight[0]} -DIN={weight[1]} -DKERNEL={weight[2]} -DLANES={LANES}"
    with TemporaryDirectory() as folder:
        library = Path(folder) / "block.so"
        command = [*f"{_COMPILE} {sizes}".split(), Path(__file__).with_name(name), "-o", library]
        subprocess.run(command, check=True)
        return ctypes.CDLL(library)
