"""The steps of small images' own networks, which are trained from scratch, side by side."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from sepnet._arrays import Tensors, TensorSpec
from sepnet._base_graphs import ImageLadder
from sepnet._inputs import PIXELS, ImageEncoder
from .._backbones import convnet
from .._export import checked_export
from .._seo import Inputs
from .int8 import calibrated
from .packed import finished
from .source import FULL, Source, Step, new_graph

_CHANNELS = (8, 16, 32)


class Committee(nn.Module):
    """One network at rising widths. It gives every label column's logits from each in turn."""

    def __init__(self, shape: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__()
        self.members = nn.ModuleList(convnet(shape, widths, each) for each in _CHANNELS)

    def forward(self, inputs: Inputs) -> list[Tensor]:
        return [logits for member in self.members for logits in member(inputs)]


def scratch_source(committee: Committee, encoder: ImageEncoder) -> Source:
    """The last member is the full model. The others, and int8 copies, are the cheaper steps."""
    example = {PIXELS: torch.randint(256, (1, *encoder.shape), dtype=torch.uint8)}

    @cache
    def exported(at: int) -> onnx.ModelProto:
        member = committee.members[at]

        def scores(pixels: Tensor) -> Tensor:
            return torch.cat(member({PIXELS: pixels}), dim=1)

        return checked_export(scores, example, example, "scores", member)

    def step(name: str, graph: onnx.ModelProto) -> Step:
        op = new_graph()
        (scores,) = op.include(graph, [op.input(TensorSpec(PIXELS, np.uint8, [*encoder.shape]))])
        return Step(name, finished(op, scores), scores_every_column=True)

    def cheaper(rows: Tensors, _: Callable[[str], None]) -> list[Step]:
        narrow = [step(f"{n} channels", exported(at)) for at, n in enumerate(_CHANNELS[:-1])]
        int8 = calibrated(exported(-1), ({PIXELS: each} for each in rows[PIXELS][:, None]))
        return [*narrow, step(f"int8, {_CHANNELS[-1]} channels", int8)]

    ladder = ImageLadder(name=encoder.name, rungs=[])
    return Source(encoder, ladder, [], lambda: step(FULL, exported(-1)), cheaper)
