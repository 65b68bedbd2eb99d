"""The paper's network for tables, conditioned after each hidden layer as in its Figure A2."""

from collections import OrderedDict
from collections.abc import Sequence

from torch import nn

from sepnet_trainer._backbones.backbone import Backbone

_FIRST, _SECOND = 60, 25


def mlp(shape: Sequence[int], widths: Sequence[int]) -> Backbone:
    body = OrderedDict[str, nn.Module](
        first=nn.Identity(),
        second=nn.Sequential(nn.ReLU(), nn.Linear(_FIRST, _SECOND)),
        last=nn.ReLU(),
    )
    trunk = nn.Linear(shape[0], _FIRST)
    return Backbone(trunk, nn.Sequential(body), ["first", "second"], _SECOND, widths)
