"""Self-evolutionary optimisation: Algorithm 1 of the paper."""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch

from sepnet._bundle import Epoch
from sepnet._pareto import PhiValue, TunedPhi, hypervolume
from .._run import Run
from .film import SEPNet
from .learner import Descent, Learner
from .problem import Problem
from .strategy import DefaultStrategy, Strategy


class Trained(NamedTuple):
    network: SEPNet
    """As it was after the best epoch."""
    phi: TunedPhi
    tracker: "BestEpochTracker"


def optimise(
    problem: Problem, run: Run, strategy: Strategy | None = None, descent: Descent = Descent()
) -> Trained:
    """Train a SEPNet's weights θ by gradient descent, and its φ = (α, λ) by evolution.

    The comments are the lines of Algorithm 1, with the ray r added. The fitness S is the validation
    hypervolume. `strategy` holds σ, n and the sampling, and `descent` the loss L and the rate γ_θ.
    `sepnet benchmark` passes the paper's; docs/method.md says how the defaults differ, and why.
    """
    schedule = run.schedule
    validation = problem.validation
    strategy = strategy or DefaultStrategy(run)
    phi = PhiValue(schedule.alpha, schedule.lambda_)
    learner = Learner(problem, descent, phi, run)
    tracker = BestEpochTracker(problem, schedule.epochs, learner.network)
    if saved := run.restore(problem.stage):
        phi = PhiValue(*saved["phi"])
        learner.load_state_dict(saved["learner"])
        tracker.load_state_dict(saved["logbook"])  # the tracker's key in stored checkpoints
        run.reporter.say(f"Resuming after epoch {len(tracker.history)}.")

    # for training epochs k
    for k in range(len(tracker.history) + 1, schedule.epochs + 1):
        strategy.begin_epoch(k)
        learner.begin_epoch()

        # Sample ε ~ U(l, h) for φ + ε, and r ~ Dir(α + ε): here for all of the epoch at once
        sampled = strategy.sample(phi, problem)
        rays, phis = (torch.tensor(each).to(run.group.device, torch.float32) for each in sampled)

        # for training iterations t: sample (x, y) ~ p_D
        batches = run.reporter.track(
            problem.batches(k), problem.steps, "Training", (k, schedule.epochs)
        )
        for batch, r, phi_t in zip(batches, rays, phis, strict=False):
            # g_θ ← ∇_θ L(y, f(x, r, φ + ε; θ), φ + ε)
            losses = learner.losses(batch, r, phi_t)  # [rays, objectives]
            learner.scalarise(losses, r, lambdas=phi_t[:, 1]).backward()
            # θ ← θ - γ_θ g_θ
            learner.step(losses)

        learner.end_epoch(phi)
        epoch = tracker.validate(learner.network, phi)  # it keeps the best θ with its φ

        if not schedule.fixed_phi and k < schedule.epochs:  # no training would use a last step
            # Sample ε_1, ..., ε_n ~ N(0, I)
            noise, population = strategy.perturb(phi)
            # Compute S_i = S(f(φ + σ ε_i; θ)) on the validation rows
            fronts = validation.fronts(learner.network, validation.fitness_rays, population)
            fitness = np.array([hypervolume(each, tracker.reference).value for each in fronts])
            # φ ← φ + γ / (n σ) Σ S_i ε_i
            phi = strategy.step(phi, noise, fitness, epoch.hypervolume)

        state = {"phi": [*phi], "learner": learner.state_dict(), "logbook": tracker.state_dict()}
        run.save(problem.stage, state)
        run.reporter.detail(_progress(epoch, schedule.epochs))

    run.reporter.detail(f"Keeping the best from epoch {tracker.first_eligible} on:")
    run.reporter.detail(_progress(tracker.best, schedule.epochs))
    network = tracker.best_network.cpu().eval()
    return Trained(network, strategy.trained_range(tracker.best.phi), tracker)


class BestEpochTracker:
    """Each epoch's validation front, the reference point that they share, and the best of them."""

    def __init__(self, problem: Problem, epochs: int, network: SEPNet) -> None:
        self._validation = problem.validation
        self._phis: list[list[float]] = []
        self._best = 0
        self.fronts: list[list[list[float]]] = []
        self.first_eligible = 1 + int(problem.burn_in * epochs)
        self.best_network = deepcopy(network)
        self.reference: list[float] = []
        self.history: list[Epoch] = []

    @property
    def best(self) -> Epoch:
        return self.history[self._best]

    def validate(self, network: SEPNet, phi: PhiValue) -> Epoch:
        """Enter one more epoch, and keep its weights if it is the best so far."""
        (front,) = self._validation.fronts(network, self._validation.rays, [phi])
        self.fronts.append(front.tolist())
        self._phis.append([*phi])
        self._measure()
        latest = self.history[-1]
        if latest.epoch <= self.first_eligible or latest.hypervolume >= self.best.hypervolume:
            self._best = len(self.history) - 1
            self.best_network.load_state_dict(network.state_dict())
        return latest

    def state_dict(self) -> dict[str, Any]:
        network = self.best_network.state_dict()
        return {"fronts": self.fronts, "phis": self._phis, "best": self._best, "network": network}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.fronts = state["fronts"]
        self._phis = state["phis"]
        self._best = state["best"]
        self.best_network.load_state_dict(state["network"])
        self._measure()

    def _measure(self) -> None:
        """Hypervolumes compare only under one reference, so a new one recomputes them all."""
        reference = self._validation.reference(np.concatenate(self.fronts))
        if reference != self.reference:
            self.reference = reference
            self.history = []
        for index in range(len(self.history), len(self.fronts)):
            volume = hypervolume(np.array(self.fronts[index]), reference).value
            phi = PhiValue(*self._phis[index])
            self.history.append(Epoch(epoch=index + 1, phi=phi, hypervolume=volume))


def _progress(epoch: Epoch, epochs: int) -> str:
    return (
        f"epoch {epoch.epoch:>{len(str(epochs))}}/{epochs}  hypervolume {epoch.hypervolume:<#10.5g}"
        f"alpha {epoch.phi.alpha:<7.3g}lambda {epoch.phi.lambda_:.3g}"
    )
