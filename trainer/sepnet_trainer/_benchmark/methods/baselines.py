"""The methods that SEPNet is compared with, each written from its paper."""

from copy import deepcopy
from functools import partial
from itertools import combinations

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import normalize

from sepnet._arrays import Floats
from ..._objectives import probabilities
from ..._seo import Inputs
from ..protocol import TEST_RAYS
from .bench import Bench
from .method import DrawsRays, Method, Outputs, descend

_HYPERNETWORK_WIDTH = 100
_EPO_BALANCED = 1e-4  # weighted losses count as even below this KL divergence from uniform
_EPO_MIN_LOSS = 1e-8  # keeps the logarithm of a weighted loss finite
_ANGLES = np.linspace(0, np.pi / 2, 5)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_EPOCHS_TO_FIND_SECTOR = 2
SEPARATE_WEIGHTS = np.linspace(0.01, 0.99, 100)  # of the first loss, in each `Separate` network
COSINE = "cosine similarity"
JENSEN_SHANNON = "Jensen-Shannon divergence"


def cosmos_loss(losses: Tensor, ray: Tensor, lambda_: float | Tensor) -> Tensor:
    return ray @ losses - lambda_ * torch.cosine_similarity(ray, losses, dim=0)


class Cosmos(DrawsRays):
    """COSMOS (Ruchte and Grabocka 2021): the ray is one more input, and a cosine spreads the front.

    The ray is joined to a table's features, or drawn as two more channels of an image.

    The first layer is linear, so it is the sum of a part on the input and a part on the ray. The
    second part is the same for every row, and is computed once.
    """

    def __init__(
        self,
        bench: Bench,
        alpha: float | None = None,
        lambda_: float | None = None,
        odds: float | None = None,
    ) -> None:
        super().__init__(bench, alpha or bench.setup.cosmos_alpha or bench.setup.phi.alpha, odds)
        self._lambda = self.setup.phi.lambda_ if lambda_ is None else lambda_
        self.backbone = bench.backbone()
        self.first = next(
            each for each in self.backbone.modules() if isinstance(each, nn.Linear | nn.Conv2d)
        )
        self.on_ray = _part_on_ray(self.first, bench.data.training.inputs.shape[1:3])

    def forward(self, inputs: Inputs, ray: Tensor) -> Outputs:
        added = self.on_ray(ray[None])
        with self.first.register_forward_hook(lambda _, __, output: output.add_(added)):
            outputs: Outputs = self.backbone(inputs)
        return outputs

    def backward(self, inputs: Inputs, labels: Tensor) -> None:
        ray = self.draw_ray()
        cosmos_loss(self.setup.losses(self(inputs, ray), labels), ray, self._lambda).backward()

    def sweep(self, inputs: Inputs, rays: Tensor) -> list[Outputs]:
        return [self(inputs, ray) for ray in rays]


def _part_on_ray(first: nn.Linear | nn.Conv2d, size: tuple[int, ...]) -> nn.Module:
    part: nn.Linear | nn.Conv2d
    drawing: list[nn.Module] = []
    if isinstance(first, nn.Linear):
        part = nn.Linear(2, first.out_features, bias=False)
    else:
        geometry = {name: getattr(first, name) for name in ("kernel_size", "stride", "padding")}
        part = nn.Conv2d(2, first.out_channels, bias=False, **geometry)
        drawing = [
            nn.Unflatten(1, (2, 1, 1)),
            *(nn.ConvTranspose2d(2, 2, 4, bias=False), nn.ReLU()),
            *(nn.ConvTranspose2d(2, 2, 6, stride=2, padding=1, bias=False), nn.ReLU()),
            nn.Upsample(size),
        ]
    bound = (first.weight[0].numel() + part.weight[0].numel()) ** -0.5  # as for one joined layer
    nn.init.uniform_(part.weight, -bound, bound)
    return nn.Sequential(*drawing, part)


class PhnLs(DrawsRays):
    """PHN (Navon et al. 2021): a hypernetwork maps the ray to all the weights of the network."""

    learning_rate = 1e-4

    def __init__(self, bench: Bench, alpha: float = 0.2, odds: float | None = None) -> None:
        super().__init__(bench, alpha, odds)
        self.target = bench.backbone(self.setup.phn_network).requires_grad_(False)
        self._shapes = {name: each.shape for name, each in self.target.named_parameters()}
        self._sizes = [shape.numel() for shape in self._shapes.values()]
        self.hypernetwork = nn.Sequential(
            *(nn.Linear(2, _HYPERNETWORK_WIDTH), nn.ReLU()),
            *(nn.Linear(_HYPERNETWORK_WIDTH, _HYPERNETWORK_WIDTH), nn.ReLU()),
            nn.Linear(_HYPERNETWORK_WIDTH, _HYPERNETWORK_WIDTH),
            nn.Linear(_HYPERNETWORK_WIDTH, sum(self._sizes)),
        )

    def backward(self, inputs: Inputs, labels: Tensor) -> None:
        ray = self.draw_ray()
        self.scalarise(self.setup.losses(self.sweep(inputs, ray[None])[0], labels), ray)

    def scalarise(self, losses: Tensor, ray: Tensor) -> None:
        (ray @ losses).backward()

    def sweep(self, inputs: Inputs, rays: Tensor) -> list[Outputs]:
        return [self._run(flat, inputs) for flat in self.hypernetwork(rays)]

    def _run(self, flat: Tensor, inputs: Inputs) -> Outputs:
        pieces = zip(self._shapes.items(), flat.split(self._sizes), strict=True)
        weights = {name: piece.view(shape) for (name, shape), piece in pieces}
        outputs: Outputs = functional_call(self.target, weights, (inputs,))
        return outputs


class PhnEpo(PhnLs):
    """The hypernetwork, trained by exact Pareto optimal search (Mahapatra and Rajan 2020)."""

    def scalarise(self, losses: Tensor, ray: Tensor) -> None:
        weigh = partial(epo_weights, np.array(ray.tolist()))
        descend(losses, [*self.hypernetwork.parameters()], weigh)


def epo_weights(ray: Floats, losses: Floats, gram: Floats) -> Floats:
    """The mix of gradients that evens out `ray * losses`, or once they are even lowers both."""
    weighted = np.maximum(ray * losses, _EPO_MIN_LOSS)
    shares = weighted / weighted.sum()
    unevenness = shares @ np.log(2 * shares)
    if unevenness <= _EPO_BALANCED:
        return _best_mix(gram.sum(axis=1), gram, np.zeros(2), otherwise=ray)
    gains = gram @ (ray * (np.log(2 * shares) - unevenness))
    # The worst objective may not rise. The other may, by no more than evening out calls for.
    floors = np.where(gains > 0, -np.inf, gains) if (gains > 0).any() else np.zeros(2)
    floors[weighted.argmax()] = 0
    return _best_mix(gains, gram, floors, otherwise=ray)


def _best_mix(gains: Floats, gram: Floats, floors: Floats, otherwise: Floats) -> Floats:
    """The mix b = (t, 1 - t) with the highest `b @ gains` for which `gram @ b >= floors`.

    With two objectives, the paper's linear programme is a choice between the ends of an interval.
    """
    low = 0.0
    high = 1.0
    for (at_one, at_zero), floor in zip(gram, floors, strict=True):
        if at_one > at_zero:
            low = max(low, (floor - at_zero) / (at_one - at_zero))
        elif at_one < at_zero:
            high = min(high, (floor - at_zero) / (at_one - at_zero))
    if low > high:
        return otherwise
    share = high if gains[0] > gains[1] else low
    return np.array([share, 1 - share])


class Pmtl(Method):
    """Pareto MTL (Lin et al. 2019): one model for each sector of the plane of the losses."""

    models = len(_DIRECTIONS)

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.networks = nn.ModuleList(bench.backbone() for _ in _DIRECTIONS)
        self._seeking = [True] * self.models

    def backward(self, inputs: Inputs, labels: Tensor) -> None:
        for sector, network in enumerate(self.networks):
            losses = self.setup.losses(network(inputs), labels)
            descend(losses, [*network.parameters()], partial(self._weigh, sector))

    def sweep(self, inputs: Inputs, rays: Tensor) -> list[Outputs]:
        return [network(inputs) for network in self.networks]

    def after_epoch(self, epoch: int) -> None:
        if epoch == _EPOCHS_TO_FIND_SECTOR:
            self._seeking = [False] * self.models

    def get_extra_state(self) -> list[bool]:
        return [*self._seeking]

    def set_extra_state(self, state: list[bool]) -> None:
        self._seeking = [*state]

    def _weigh(self, sector: int, losses: Floats, gram: Floats) -> Floats:
        """A model first moves into its sector, and then lowers both losses without leaving it."""
        borders = _DIRECTIONS - _DIRECTIONS[sector]
        crossed = borders[borders @ losses > 0]
        self._seeking[sector] &= len(crossed) > 0
        mixes = crossed if self._seeking[sector] else np.concatenate([np.eye(2), crossed])
        weights = shortest_mix(mixes, gram)
        return np.asarray(weights / (np.abs(weights).sum() or 1))


def shortest_mix(mixes: Floats, gram: Floats) -> Floats:
    """The point of the rows' convex hull that mixes two gradients into the shortest one.

    The hull is in a plane and does not hold 0, so that point is between two of the rows.
    """
    candidates = [*mixes]
    for one, other in combinations(mixes, 2):
        edge = other - one
        along = -(one @ gram @ edge) / ((edge @ gram @ edge) or 1)
        candidates.append(one + np.clip(along, 0, 1) * edge)
    return np.asarray(min(candidates, key=lambda mix: float(mix @ gram @ mix)))


class SingleTask(Method):
    """A plain network for each target. Its front is one point."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.networks = nn.ModuleList(bench.backbone() for _ in self.setup.widths)
        self.models = len(self.networks)

    def forward(self, inputs: Inputs) -> Outputs:
        return [network(inputs)[task] for task, network in enumerate(self.networks)]

    def backward(self, inputs: Inputs, labels: Tensor) -> None:
        self.setup.losses(self(inputs), labels)[: self.models].sum().backward()

    def sweep(self, inputs: Inputs, rays: Tensor) -> list[Outputs]:
        return [self(inputs)]


class Separate(Method):
    """A plain network for each of 100 rays, to see how alike neighbours are (section 3.1).

    All start alike and see the same batches, so that they differ by their rays alone.
    """

    models = len(SEPARATE_WEIGHTS)

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        first = bench.backbone()
        self.networks = nn.ModuleList(deepcopy(first) for _ in SEPARATE_WEIGHTS)
        self._rays = bench.tensor(np.stack([SEPARATE_WEIGHTS, 1 - SEPARATE_WEIGHTS], axis=1))

    def backward(self, inputs: Inputs, labels: Tensor) -> None:
        for ray, network in zip(self._rays, self.networks, strict=True):
            (ray @ self.setup.losses(network(inputs), labels)).backward()

    def sweep(self, inputs: Inputs, rays: Tensor) -> list[Outputs]:
        return [network(inputs) for network in self.networks]

    def findings(self) -> dict[str, list[list[float]]]:
        outputs = self.outputs(self.bench.data.test, TEST_RAYS)
        chances = torch.stack([torch.cat([*map(probabilities, each)]) for each in outputs])
        return {name: each.round(decimals=6).tolist() for name, each in likeness(chances).items()}


def likeness(chances: Tensor) -> dict[str, Tensor]:
    """From probabilities `[models, rows, classes]` to means over the rows, `[models, models]`."""

    def entropy(each: Tensor) -> Tensor:
        return -each.xlogy(each).sum(dim=-1).mean(dim=-1)

    chances = chances.double()
    own = entropy(chances)
    unit = normalize(chances, dim=-1).flatten(1)
    mixed = torch.stack([entropy((chances + one) / 2) for one in chances])
    return {
        COSINE: unit @ unit.T / chances.shape[1],
        JENSEN_SHANNON: mixed - (own + own[:, None]) / 2,
    }
