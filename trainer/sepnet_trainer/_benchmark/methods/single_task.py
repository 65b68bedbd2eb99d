"""One plain network for each target, with no ray."""

from torch import Tensor, nn

from sepnet_trainer._benchmark.methods.method import Bench, Method, Outputs
from sepnet_trainer._method.film import Inputs


class SingleTask(Method):
    """Its front is one point: each task's loss by its own model, or a table's loss and DEO."""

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
