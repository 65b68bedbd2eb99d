"""PHN-LS (Navon et al. 2021): a hypernetwork maps the ray to all the weights of the network."""

from torch import Tensor, nn
from torch.func import functional_call

from sepnet_trainer._benchmark.methods.method import Bench, Outputs
from sepnet_trainer._benchmark.methods.rays import DrawsRays
from sepnet_trainer._method.film import Inputs

_WIDTH = 100


class PhnLs(DrawsRays):
    learning_rate = 1e-4

    def __init__(self, bench: Bench, alpha: float = 0.2, odds: float | None = None) -> None:
        super().__init__(bench, alpha, odds)
        self.target = bench.backbone(self.setup.phn_network).requires_grad_(False)
        self._shapes = {name: each.shape for name, each in self.target.named_parameters()}
        self._sizes = [shape.numel() for shape in self._shapes.values()]
        self.hypernetwork = nn.Sequential(
            *(nn.Linear(2, _WIDTH), nn.ReLU()),
            *(nn.Linear(_WIDTH, _WIDTH), nn.ReLU()),
            nn.Linear(_WIDTH, _WIDTH),
            nn.Linear(_WIDTH, sum(self._sizes)),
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
