"""A SEPNet: any backbone, with chosen layers scaled and shifted by the ray and phi (FiLM)."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from sepnet._arrays import Array, Floats, Tensors, row_count, take_rows
from sepnet._bundle import FilmSite
from sepnet._errors import InputError, quote, suggestion
from sepnet._pareto import PhiValue

PHI_OFFSET = PhiValue(alpha=0.0, lambda_=0.01)
"""Added before phi is multiplied, so that lambda can reach 0 and leave it again."""

Inputs = Mapping[str, Tensor]

LOG_PHI_UNIT = 4
_MIN_CONDITIONER_WIDTH = 16
_CHANNELS_FIRST = (nn.modules.conv._ConvNd, nn.modules.batchnorm._NormBase, nn.GroupNorm)


class Film(nn.Module):
    """`x * (1 + scale) + shift`, where a two-layer MLP maps the condition to both.

    The paper has `x * scale + shift`, from the raw ray and phi. Here the condition is the centred
    ray and the logarithm of phi. This form trains better, as benchmarks/paper/README.md shows.
    """

    def __init__(self, conditions: int, channels: int, channel_axis: int) -> None:
        super().__init__()
        self.channels = channels
        self.channel_axis = channel_axis
        width = max(channels, _MIN_CONDITIONER_WIDTH)
        self.hidden = nn.Linear(conditions, width)
        self.out = nn.Linear(width, 2 * channels)
        # Near the identity at first, so that a pretrained backbone starts as it was.
        with torch.no_grad():
            self.out.weight *= 0.1
            self.out.bias.zero_()
            # SEO follows whatever effect phi has, so it should have only the effect that it learns.
            self.hidden.weight[:, -2:] = 0

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        hidden = nn.functional.silu(self.hidden(condition))
        film: Tensor = self.out(hidden)  # [batch or 1, 2 * channels]
        for axis in range(1, x.ndim):
            if axis != self.channel_axis:
                film = film.unsqueeze(axis)
        scale, shift = film.chunk(2, dim=self.channel_axis)
        return x * (1 + scale) + shift


class SEPNet(nn.Module):
    """`backbone` maps named inputs to one output for each target.

    `example` is a batch of those inputs, from which the width of each of `layers` is read.
    """

    def __init__(
        self, backbone: nn.Module, layers: Mapping[str, nn.Module], objectives: int, example: Inputs
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.objectives = objectives
        paths = {module: path for path, module in backbone.named_modules()}
        self._paths = [paths[layer] for layer in layers.values()]
        outputs = self._probe(example)
        self.films = nn.ModuleList()
        self.sites = []
        for (name, layer), output in zip(layers.items(), outputs, strict=True):
            axis = _channel_axis(name, layer, output, rows=len(next(iter(example.values()))))
            assert isinstance(output, Tensor)
            self.films.append(Film(objectives + 2, output.shape[axis], axis))
            self.sites.append(FilmSite(layer=name, channels=output.shape[axis]))
        self.phi_offset = nn.Buffer(torch.tensor(PHI_OFFSET), persistent=False)
        self.origin = nn.Buffer(torch.ones(2))

    def centre_on(self, phi: PhiValue) -> None:
        """Make this phi the input 0, so that the weights on phi cannot serve as a second bias."""
        self.origin[:] = self.phi_offset + self.phi_offset.new_tensor(phi)

    def forward(self, inputs: Inputs, ray: Tensor, phi: Tensor) -> list[Tensor]:
        """`ray` is `[batch or 1, objectives]` and `phi` is `[batch or 1, 2]`."""
        centred_ray = 2 * (ray - 1 / self.objectives)
        condition = torch.cat(
            [centred_ray, ((phi + self.phi_offset) / self.origin).log() / LOG_PHI_UNIT], dim=1
        )
        with self._after_layers(lambda site, output: self.films[site](output, condition)):
            outputs: list[Tensor] = self.backbone(inputs)
        return outputs

    def _probe(self, example: Inputs) -> list[object]:
        outputs: list[object] = [None] * len(self._paths)
        with torch.no_grad(), self._after_layers(outputs.__setitem__):
            self.backbone.eval()(example)
        return outputs

    @contextmanager
    def _after_layers(self, edit: Callable[[int, Tensor], Tensor | None]) -> Iterator[None]:
        """Hooks that last for one call, so that the backbone needs no change and holds no state."""
        with ExitStack() as hooks:
            for site, path in enumerate(self._paths):
                layer = self.backbone.get_submodule(path)
                hook = layer.register_forward_hook(lambda _, __, out, site=site: edit(site, out))
                hooks.callback(hook.remove)
            yield


def named_layers(module: nn.Module, names: Sequence[str]) -> dict[str, nn.Module]:
    layers = {name: layer for name, layer in module.named_modules() if name}
    if not names:
        raise InputError("Name at least one layer to condition. " + suggestion("", layers))
    for name in names:
        if name not in layers:
            raise InputError(f"The module has no layer {quote(name)}. {suggestion(name, layers)}")
    return {name: layers[name] for name in names}


def _channel_axis(name: str, layer: nn.Module, output: object, rows: int) -> int:
    if output is None:
        raise InputError(f"Layer {quote(name)} is never called, so it cannot be conditioned.")
    is_float = isinstance(output, Tensor) and output.is_floating_point()
    if not (isinstance(output, Tensor) and is_float and output.ndim >= 2 and len(output) == rows):
        raise InputError(
            f"Layer {quote(name)} must return one float tensor [batch, ..., channels] or "
            "[batch, channels, ...] to be conditioned. Name the layer before or after it."
        )
    parts = list(layer.modules())
    if any(isinstance(part, _CHANNELS_FIRST) for part in parts):
        return 1
    is_map = output.ndim > 3 and not any(isinstance(part, nn.Linear) for part in parts)
    return 1 if is_map else output.ndim - 1


@torch.no_grad()
def infer(network: SEPNet, inputs: Tensors, ray: Floats, phi: PhiValue, batch: int) -> list[Array]:
    """Each target's output at one ray and phi, computed `batch` rows at a time."""
    device = network.phi_offset.device
    condition = [torch.tensor([[*part]], dtype=torch.float32, device=device) for part in (ray, phi)]
    chunks = []
    for start in range(0, row_count(inputs), batch):
        rows = take_rows(inputs, slice(start, start + batch))
        tensors = {name: torch.as_tensor(array, device=device) for name, array in rows.items()}
        chunks.append(network(tensors, *condition))
    return [torch.cat(parts).cpu().numpy() for parts in zip(*chunks, strict=True)]
