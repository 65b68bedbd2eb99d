"""SEPNet as its paper describes it (Algorithm 1 and section 5.1), without the product's changes."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from sepnet._arrays import Floats
from sepnet._pareto.phi import NAMES, PhiValue
from sepnet_trainer._benchmark.methods.cosmos import cosmos_loss
from sepnet_trainer._benchmark.methods.method import Bench, Method, Outputs
from sepnet_trainer._benchmark.protocol import TEST_RAYS, VALIDATION_RAYS, Part, volume
from sepnet_trainer._method.film import Inputs

_BINS = 10
_REACH = np.array([0.2, 1.0])  # of the offsets to alpha and lambda
_OFFSETS = (-1.0, -0.5, 0.0, 0.5, 1.0)  # as shares of the reach
_LOWEST_PHI = (0.05, 0.0)
_POPULATION, _SIGMA, _RATE = 10, 0.1, 0.01
_EPOCHS_PER_TURN = 5


class Sepnet(Method):
    """`tuned` names the parts of phi that SEO moves. `literal` takes equation 8 at its word."""

    def __init__(
        self,
        bench: Bench,
        sparse: bool = True,
        tuned: Sequence[str] = NAMES,
        literal: bool = False,
    ) -> None:
        super().__init__(bench)
        self._sparse, self._literal = sparse, literal
        self._parts = [NAMES.index(name) for name in tuned]
        self._units = np.array([1.0, self.setup.lambda_unit]) * np.isin(NAMES, tuned)
        example, _ = bench.batch(bench.data.training, np.arange(2))
        self.backbone = bench.backbone()
        self.network = self.backbone.conditioned(2, example).to(bench.device)
        self.network.centre_on(self.setup.phi)
        self.found = nn.Buffer(bench.tensor(self.setup.phi))  # so the best epoch keeps its phi

    def backward(self, inputs: Inputs, labels: Tensor) -> None:
        rng = self.bench.rng
        offsets = rng.choice(_OFFSETS, 2) if self._sparse else rng.uniform(-1, 1, 2)
        phi = PhiValue(*self._moved(_REACH * offsets).tolist())
        ray = self.bench.tensor(rng.dirichlet([phi.alpha] * 2))
        if self._sparse:
            ray = bin_centre(ray)
        outputs = self.network(inputs, ray[None], self.bench.tensor([phi]))
        cosmos_loss(self.setup.losses(outputs, labels), ray, phi.lambda_).backward()

    def sweep(self, inputs: Inputs, rays: Tensor) -> list[Outputs]:
        """A ray may be followed by its own phi."""
        inputs = self.backbone.prepared(inputs)
        phis = rays[:, 2:] if rays.shape[1] > 2 else self.found.expand(len(rays), 2)
        return [self.network(inputs, r[None, :2], p[None]) for r, p in zip(rays, phis, strict=True)]

    def after_epoch(self, epoch: int) -> None:
        axis = np.eye(2)[self._parts[(epoch - 1) // _EPOCHS_PER_TURN % len(self._parts)]]
        noise = self.bench.rng.normal(size=_POPULATION)
        if not self._literal:
            noise[1::2] = -noise[::2]
        population = self._moved(np.outer(_SIGMA * noise, axis))
        fronts = self._fronts(self.bench.data.validation, VALIDATION_RAYS, population)
        step = es_step(np.array([*map(volume, fronts)]), noise, literal=self._literal)
        self.found[:] = self.bench.tensor(self._moved(step * axis))

    def phi(self) -> list[float]:
        return self.found.tolist()

    def findings(self) -> dict[str, list[list[float]]]:
        """The test front at each end of the range of phi that it last trained on."""
        phis = self._moved(np.concatenate([-np.diag(_REACH), np.diag(_REACH)]))
        fronts = self._fronts(self.bench.data.test, TEST_RAYS[::3], phis)
        names = (f"α {alpha:.2g}, λ {lambda_:.2g}" for alpha, lambda_ in phis)  # noqa: RUF001
        return dict(zip(names, fronts.tolist(), strict=True))

    def _moved(self, offsets: Floats) -> Floats:
        return np.asarray(np.maximum(self.phi() + offsets * self._units, _LOWEST_PHI))

    def _fronts(self, part: Part, rays: Floats, phis: Floats) -> Floats:
        conditions = np.array([[*ray, *phi] for phi in phis for ray in rays])
        return np.reshape(self.front(part, conditions), (len(phis), len(rays), 2))


def bin_centre(ray: Tensor) -> Tensor:
    first = ((ray[0] * _BINS).floor().clamp(max=_BINS - 1) + 0.5) / _BINS
    return ray.new_tensor([first, 1 - first])


def es_step(fitness: Floats, noise: Floats, *, literal: bool) -> float:
    """Equation 8. Salimans et al., whom it follows, also mirror the noise and shape the fitness.

    Without that, the step is mostly the mean fitness times the mean noise: a random walk.
    """
    if not literal:
        fitness = (fitness - fitness.mean()) / (fitness.std() or 1)
    return float(_RATE * (fitness @ noise) / (len(noise) * _SIGMA))
