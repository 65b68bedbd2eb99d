"""The product's SEPNet and Algorithm 1, with the paper's choices (section 5.1) for our defaults."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from torch import Tensor

from sepnet._arrays import Array, Floats
from sepnet._pareto import PhiValue, TunedPhi
from ..._config import Schedule
from ..._seo import (
    OFFSETS,
    POPULATION,
    Batch,
    Inputs,
    Loss,
    Problem,
    Strategy,
    Validation,
    optimise,
)
from ..protocol import REFERENCE, TEST_RAYS, VALIDATION_RAYS, Part
from ..results import Validated
from .baselines import cosmos_loss
from .bench import Bench
from .method import Method, Outputs

_BINS = 10
_REACH = np.array([0.2, 1.0])  # of the offsets to alpha and lambda
_MIN_PHI = (0.05, 0.0)
_SIGMA = 0.1
_RATE = 0.01
_EPOCHS_PER_TURN = 5


class PaperStrategy(Strategy):
    """`tuned` names the parts of phi that SEO moves. `literal` takes equation 8 at its word."""

    def __init__(self, bench: Bench, sparse: bool, tuned: Sequence[str], literal: bool) -> None:
        self._bench = bench
        self._sparse = sparse
        self._literal = literal
        self._parts = [PhiValue._fields.index(name) for name in tuned]
        self._units = np.array([1.0, bench.setup.lambda_unit]) * np.isin(PhiValue._fields, tuned)

    def begin_epoch(self, epoch: int) -> None:
        self._axis = np.eye(2)[self._parts[(epoch - 1) // _EPOCHS_PER_TURN % len(self._parts)]]

    def sample(self, phi: PhiValue, problem: Problem) -> tuple[Floats, Floats]:
        rays = np.empty((problem.steps, 1, 2))
        phis = np.empty_like(rays)
        rng = self._bench.rng
        with self._bench.step_timer():  # the baselines draw their rays within their steps
            for step in range(problem.steps):
                offsets = rng.choice(OFFSETS, 2) if self._sparse else rng.uniform(-1, 1, 2)
                phis[step] = moved = self._moved(phi, _REACH * offsets)
                ray = rng.dirichlet([moved.alpha] * 2).astype(np.float32)
                rays[step] = bin_centre(ray) if self._sparse else ray
        return rays, phis

    def perturb(self, phi: PhiValue) -> tuple[Floats, list[PhiValue]]:
        noise = self._bench.rng.normal(size=POPULATION)
        if not self._literal:
            noise[1::2] = -noise[::2]
        return noise, [self._moved(phi, _SIGMA * each * self._axis) for each in noise]

    def step(self, phi: PhiValue, noise: Floats, fitness: Floats, current: float) -> PhiValue:
        step = es_step(fitness, noise, literal=self._literal)
        return _as_input(self._moved(phi, step * self._axis))

    def trained_range(self, phi: PhiValue) -> TunedPhi:
        return TunedPhi(found=phi, low=self._moved(phi, -_REACH), high=self._moved(phi, _REACH))

    def _moved(self, phi: PhiValue, offsets: Floats) -> PhiValue:
        return PhiValue(*np.maximum(phi + offsets * self._units, _MIN_PHI).tolist())


class Sepnet(Method):
    _phi: TunedPhi

    def __init__(
        self,
        bench: Bench,
        sparse: bool = True,
        tuned: Sequence[str] = PhiValue._fields,
        literal: bool = False,
    ) -> None:
        super().__init__(bench)
        self._strategy = PaperStrategy(bench, sparse, tuned, literal)
        example, _ = bench.batch(bench.data.training, np.arange(2))
        self.backbone = bench.backbone()
        self.network = self.backbone.conditioned(2, example)

    def fit(self) -> list[Validated]:
        bench = self.bench
        setup = self.setup
        epochs = bench.trial.epochs
        problem = Problem(
            network=self.network,
            losses={
                axis: Loss(partial(_on_batch, loss))
                for axis, loss in zip(setup.axes, setup.losses, strict=True)
            },
            batches=lambda epoch: (Batch(x, {"y": y}) for x, y in bench.batches(epoch, epochs)),
            steps=bench.steps,
            learning_rate=setup.learning_rate,
            validation=Validation(
                lambda _, rays, phis: self._fronts(bench.data.validation, rays, phis),
                rays=VALIDATION_RAYS,
                fitness_rays=VALIDATION_RAYS,
                reference=lambda _: [*REFERENCE],
            ),
        )
        descent = setup.descent(epochs)._replace(
            scalarise=lambda losses, rays, lambdas: cosmos_loss(losses[0], rays[0], lambdas[0])
        )
        alpha, lambda_ = _as_input(setup.phi)
        run = bench.run(Schedule(epochs=epochs, alpha=alpha, lambda_=lambda_))
        network, self._phi, tracker = optimise(problem, run, self._strategy, descent)
        self.network.load_state_dict(network.state_dict())
        return [
            Validated(hypervolume=epoch.hypervolume, front=front, phi=[*epoch.phi])
            for epoch, front in zip(tracker.history, tracker.fronts, strict=True)
        ]

    def sweep(self, inputs: Inputs, rays: Tensor) -> list[Outputs]:
        """A ray may be followed by its own phi."""
        inputs = self.backbone.prepared(inputs)
        phis = rays[:, 2:] if rays.shape[1] > 2 else rays.new_tensor([self._phi.found] * len(rays))
        return [self.network(inputs, r[None, :2], p[None]) for r, p in zip(rays, phis, strict=True)]

    def findings(self) -> dict[str, list[list[float]]]:
        """The test front at each end of the range of phi that it last trained on."""
        alpha, lambda_ = self._phi.found
        phis = [
            PhiValue(*each)
            for end in (self._phi.low, self._phi.high)
            for each in ((end.alpha, lambda_), (alpha, end.lambda_))
        ]
        fronts = self._fronts(self.bench.data.test, TEST_RAYS[::3], phis)
        names = (f"α {each.alpha:.2g}, λ {each.lambda_:.2g}" for each in phis)
        return dict(zip(names, fronts.tolist(), strict=True))

    def _fronts(self, part: Part, rays: Floats, phis: Sequence[PhiValue]) -> Floats:
        conditions = np.array([[*ray, *phi] for phi in phis for ray in rays])
        return np.reshape(self.front(part, conditions), (len(phis), len(rays), 2))


def bin_centre(ray: Array) -> Array:
    first = (np.floor(ray[0] * _BINS).clip(max=_BINS - 1) + 0.5) / _BINS
    return np.array([first, 1 - first])


def es_step(fitness: Floats, noise: Floats, *, literal: bool) -> float:
    """Equation 8. Salimans et al., whom it follows, also mirror the noise and shape the fitness.

    Without that, the step is mostly the mean fitness times the mean noise: a random walk.
    """
    if not literal:
        fitness = (fitness - fitness.mean()) / (fitness.std() or 1)
    return float(_RATE * (fitness @ noise) / (len(noise) * _SIGMA))


def _as_input(phi: PhiValue) -> PhiValue:
    """In the precision that the network takes it in."""
    return PhiValue(*np.array(phi, np.float32).tolist())


def _on_batch(loss: Callable[..., Tensor], outputs: Outputs, labels: Inputs) -> Tensor:
    return loss(outputs, labels["y"])
