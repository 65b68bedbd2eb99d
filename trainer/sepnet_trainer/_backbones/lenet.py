"""LeNet, conditioned after each convolution as in Figure A1 of the paper."""

from collections import OrderedDict
from collections.abc import Sequence

from torch import nn

from sepnet_trainer._backbones.backbone import Backbone, Normalise

SMALLEST_SIDE = 16

_KERNEL = 5
_SHARED = 50


def lenet(shape: Sequence[int], widths: Sequence[int], first_kernel: int = _KERNEL) -> Backbone:
    """For pictures of `shape` (height, width, channels).

    Pooling comes before the conditioning and the ReLU, which then have a quarter of the work.
    """
    *sides, channels = shape
    height, width = (((side - first_kernel + 1) // 2 - _KERNEL + 1) // 2 for side in sides)
    trunk = nn.Sequential(Normalise(), nn.Conv2d(channels, 10, first_kernel), nn.MaxPool2d(2))
    body = OrderedDict[str, nn.Module](
        first=nn.Identity(),
        second=nn.Sequential(nn.ReLU(), nn.Conv2d(10, 20, _KERNEL), nn.MaxPool2d(2)),
        shared=nn.Sequential(
            nn.ReLU(), nn.Flatten(), nn.Linear(20 * height * width, _SHARED), nn.ReLU()
        ),
    )
    return Backbone(trunk, nn.Sequential(body), ["first", "second"], _SHARED, widths)
