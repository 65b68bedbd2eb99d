"""Each epoch's validation front, the reference point that they share, and the best of them."""

from copy import deepcopy
from typing import Any

import numpy as np

from sepnet._bundle.manifest import Epoch
from sepnet._pareto.hypervolume import hypervolume, parse_reference
from sepnet._pareto.phi import PhiValue
from sepnet._pareto.rays import DEFAULT_RAYS, spread_rays
from sepnet._task.trivial import default_reference
from sepnet_trainer._config import Schedule
from sepnet_trainer._method.film import SEPNet
from sepnet_trainer._method.problem import Problem
from sepnet_trainer._method.validation import validation_front

_RAYS_PER_OBJECTIVE = 6


class Logbook:
    def __init__(self, problem: Problem, schedule: Schedule, network: SEPNet) -> None:
        self._problem = problem
        axes = problem.scorer.task.axes
        self._chosen = parse_reference(schedule.reference, axes) if schedule.reference else None
        self._fronts: list[list[list[float]]] = []
        self._phis: list[list[float]] = []
        self._best = 0
        self.first_eligible = 1 + int(problem.settling * schedule.epochs)
        self.best_network = deepcopy(network)
        self.reference: list[float] = []
        self.history: list[Epoch] = []

    @property
    def best(self) -> Epoch:
        return self.history[self._best]

    def validate(self, network: SEPNet, phi: PhiValue) -> Epoch:
        """Enter one more epoch, and keep its weights if it is the best so far."""
        rays = spread_rays(
            min(DEFAULT_RAYS, _RAYS_PER_OBJECTIVE * network.objectives), network.objectives
        )
        self._fronts.append(validation_front(self._problem, network, rays, phi).tolist())
        self._phis.append([*phi])
        self._measure()
        latest = self.history[-1]
        if latest.epoch <= self.first_eligible or latest.hypervolume >= self.best.hypervolume:
            self._best = len(self.history) - 1
            self.best_network.load_state_dict(network.state_dict())
        return latest

    def state_dict(self) -> dict[str, Any]:
        network = self.best_network.state_dict()
        return {"fronts": self._fronts, "phis": self._phis, "best": self._best, "network": network}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._fronts, self._phis, self._best = state["fronts"], state["phis"], state["best"]
        self.best_network.load_state_dict(state["network"])
        self._measure()

    def _measure(self) -> None:
        """Hypervolumes compare only under one reference, so when it moves all are taken again."""
        reference = self._chosen or self._default_reference()
        if reference != self.reference:
            self.reference, self.history = reference, []
        for index in range(len(self.history), len(self._fronts)):
            volume = hypervolume(np.array(self._fronts[index]), reference).value
            phi = PhiValue(*self._phis[index])
            self.history.append(Epoch(epoch=index + 1, phi=phi, hypervolume=volume))

    def _default_reference(self) -> list[float]:
        task, fronts = self._problem.scorer.task, np.concatenate(self._fronts)
        return [
            default_reference(task, axis, seen, self._problem.trivial)
            for axis, seen in zip(task.axes, fronts.T, strict=True)
        ]
