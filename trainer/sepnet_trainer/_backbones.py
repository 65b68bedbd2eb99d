"""The networks that sepnet brings, each with the layers that a SEPNet conditions."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from sepnet._errors import InputError, first_sentence, quote, require_extra, suggestion
from ._seo import Inputs, SEPNet, named_layers

_AFTER_TRUNK = "after the trunk"
MIN_LENET_SIDE = 16
_LENET_KERNEL = 5
_LENET_FEATURES = 50
_MLP_WIDTHS = (60, 25)
_TIMM_SITES = 3
_SIZE_STEP = 8


class Backbone(nn.Module):
    """One input, shared layers that end in `features` numbers, and a linear head for each target.

    `sites` names the layers of `body` whose outputs are conditioned, so no ray affects `trunk`.
    """

    def __init__(
        self,
        trunk: nn.Module,
        body: nn.Module,
        sites: Sequence[str],
        features: int,
        widths: Sequence[int],
    ) -> None:
        super().__init__()
        self.trunk = trunk
        self.body = body
        self.sites = sites
        self.heads = nn.ModuleList(nn.Linear(features, width) for width in widths)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, inputs: Inputs) -> list[Tensor]:
        features = self.body(self.prepared(inputs)[_AFTER_TRUNK])
        return [head(features) for head in self.heads]

    def prepared(self, inputs: Inputs) -> Inputs:
        """The inputs with the trunk's work done, for running many rays on them."""
        return inputs if _AFTER_TRUNK in inputs else {_AFTER_TRUNK: self.trunk(*inputs.values())}

    def conditioned(self, objectives: int, example: Inputs) -> SEPNet:
        return SEPNet(self, named_layers(self.body, self.sites), objectives, example)


class _Normalise(nn.Module):
    """From bytes `[batch, height, width, channels]` to floats `[batch, channels, height, width]`.

    In memory the channels stay last, in which order a CPU convolves about twice as fast.
    """

    def __init__(self, mean: Sequence[float] = (0.0,), deviation: Sequence[float] = (1.0,)) -> None:
        super().__init__()
        self.mean = nn.Buffer(255 * torch.tensor(mean))
        self.deviation = nn.Buffer(255 * torch.tensor(deviation))

    def forward(self, pixels: Tensor) -> Tensor:
        return ((pixels.float() - self.mean) / self.deviation).permute(0, 3, 1, 2)


def lenet(
    shape: Sequence[int], widths: Sequence[int], first_kernel: int = _LENET_KERNEL
) -> Backbone:
    """For images of `shape` (height, width, channels), conditioned as in the paper's Figure A1.

    Pooling comes before the conditioning and the ReLU, which then have a quarter of the work.
    """
    *sides, channels = shape
    height, width = (((side - first_kernel + 1) // 2 - _LENET_KERNEL + 1) // 2 for side in sides)
    trunk = nn.Sequential(_Normalise(), nn.Conv2d(channels, 10, first_kernel), nn.MaxPool2d(2))
    body = OrderedDict[str, nn.Module](
        first=nn.Identity(),
        second=nn.Sequential(nn.ReLU(), nn.Conv2d(10, 20, _LENET_KERNEL), nn.MaxPool2d(2)),
        shared=nn.Sequential(
            nn.ReLU(), nn.Flatten(), nn.Linear(20 * height * width, _LENET_FEATURES), nn.ReLU()
        ),
    )
    return Backbone(trunk, nn.Sequential(body), ["first", "second"], _LENET_FEATURES, widths)


def convnet(shape: Sequence[int], widths: Sequence[int], channels: int) -> Backbone:
    """For images of `shape`: pairs of convolutions, of which each halves the image. None is a site.

    The last layer keeps its places apart, since where a thing lies in a small image can matter.
    """

    def layer(inputs: int, outputs: int, stride: int) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        return [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]

    height, width, inputs = shape
    layers = []
    for outputs in (channels, 2 * channels, 3 * channels):
        layers += [*layer(inputs, outputs, stride=2), *layer(outputs, outputs, stride=1)]
        inputs, height, width = outputs, (height + 1) // 2, (width + 1) // 2
    features = 2 * channels
    shared = nn.Linear(inputs * height * width, features)
    body = nn.Sequential(*layers, nn.Flatten(), shared, nn.ReLU())
    return Backbone(_Normalise(), body, [], features, widths)


def mlp(shape: Sequence[int], widths: Sequence[int]) -> Backbone:
    """The paper's network for tables, conditioned after each hidden layer as in its Figure A2."""
    first, second = _MLP_WIDTHS
    body = OrderedDict[str, nn.Module](
        first=nn.Identity(),
        second=nn.Sequential(nn.ReLU(), nn.Linear(first, second)),
        last=nn.ReLU(),
    )
    trunk = nn.Linear(shape[0], first)
    return Backbone(trunk, nn.Sequential(body), ["first", "second"], second, widths)


def load_timm(name: str) -> Any:
    """From the model hub, or with `local-dir:FOLDER` from a folder. It has no classifier."""
    require_extra("A backbone other than lenet", "vision", ["timm"])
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
        cause = first_sentence(fault)
        raise InputError(
            f"Cannot get the weights of {quote(name)}: {cause}. To read them from a folder, give "
            "the backbone as local-dir:FOLDER."
        ) from None


def size_taken(model: Any, height: int, width: int) -> tuple[int, int]:
    """The least height and width, from these up, that a timm model runs on.

    Its stages halve the image, perhaps to nothing, or cut it into windows. Only a trial tells.
    """
    trained_on = tuple(model.pretrained_cfg["input_size"][1:])
    sizes = [(height, width)]
    for least in range(_SIZE_STEP, max(*trained_on, height, width) + 1, _SIZE_STEP):
        sizes.append((max(height, least), max(width, least)))
    was_training = model.training
    model.eval()  # so that the trials leave its statistics alone
    size = next((each for each in dict.fromkeys(sizes) if _runs_on(model, each)), trained_on)
    model.train(was_training)
    return size


def _runs_on(model: nn.Module, size: tuple[int, int]) -> bool:
    try:
        with torch.no_grad():
            model(torch.zeros(1, 3, *size))
    except (RuntimeError, AssertionError, ValueError):
        return False
    return True


def timm_backbone(model: Any, widths: Sequence[int]) -> Backbone:
    settings = model.pretrained_cfg
    features = getattr(model, "head_hidden_size", model.num_features)
    trunk = _Normalise(settings["mean"], settings["std"])
    return Backbone(trunk, model, _sites(model), features, widths)


def _sites(model: Any) -> list[str]:
    """After each third of the blocks, or else after the last three stages.

    For the 32 blocks of EfficientNet-B4 that is after 10, 20 and 30, as in Table A1 of the paper.
    """
    blocks: list[str] = []
    for name, part in getattr(model, "blocks", nn.Sequential()).named_children():
        inner = [f".{n}" for n, _ in part.named_children()] if type(part) is nn.Sequential else [""]
        blocks += [f"blocks.{name}{each}" for each in inner]
    if step := (len(blocks) - 1) // _TIMM_SITES if blocks else 0:
        return blocks[step::step][:_TIMM_SITES]
    return [stage["module"] for stage in getattr(model, "feature_info", [])][-_TIMM_SITES:]
