"""One version of one model, as the server holds it. A request keeps to the one it started with."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sepnet import Model, SepnetError
from sepnet._documents import Live, LivePolicyState
from sepnet._inputs import VALUES_PER_ROW_COST
from sepnet._runtime import Predictor
from .._errors import HttpError
from .._observability import DecisionLog, Metrics, log
from .._settings import Settings
from .executor import FairExecutor
from .keyring import Key
from .messages import BodyLimits
from .plans import Planner
from .recorder import PredictionRecorder
from .scheduler import Scheduler
from .traffic import Traffic
from .worker import CachedState

Value = TypeVar("Value")

_MAX_TENSOR_BYTES = 64 * 2**20  # of one request's encoded rows
_SPARE_DIGITS = 6  # for each number, which in another row may be longer


class ServedModel:
    """A loaded model, with its limits, its plans and its queues."""

    def __init__(
        self,
        predictor: Predictor,
        settings: Settings,
        searches: FairExecutor,
        metrics: Metrics,
        decisions: DecisionLog | None,
    ) -> None:
        self.predictor = predictor
        self.model = Model(predictor)
        self.description = self.model.describe()
        self.placeholder = predictor.placeholder(predictor.manifest.phi.found)
        self.has_costly_inputs = predictor.encoder.is_costly
        self.encodes_early = predictor.runner.is_costly and not self.has_costly_inputs
        """Whether rows are encoded as they arrive, which is quick and tells their work."""
        self.has_failed = False
        """Whether it could not run a row that it ran at first, when that was last tried."""
        self._settings = settings

        sample = predictor.sample()
        (self.example,) = predictor.run(sample)  # for its shapes; it warms up too
        values = sum(each.size for each in self.example.arrays().values())
        self.answer_bytes = len(self.example.outputs.json()) + _SPARE_DIGITS * values
        """About the most that one row's predictions take as JSON."""
        tensor_bytes = sum(each.nbytes for each in sample.tensors.values())
        most = (_MAX_TENSOR_BYTES // tensor_bytes, settings.max_answer_bytes // self.answer_bytes)
        self.limits = BodyLimits(settings.max_body_bytes, max(1, min(settings.max_rows, *most)))
        self.row_cost = predictor.encoder.row_cost + values // VALUES_PER_ROW_COST
        """The work of one row at one ray of a front, as a multiple of a table row's."""

        self.traffic = Traffic(predictor, settings.drift_rows)
        self.recorder = PredictionRecorder(
            predictor, self.traffic, metrics, decisions, settings.decision_log_columns
        )
        self.planner = Planner(predictor, partial(self.compute, searches))
        self.scheduler = Scheduler(predictor, settings, metrics, self.recorder, self._explain_fault)

    def compute(
        self,
        executor: FairExecutor,
        key: Key,
        work: Callable[[Predictor, Any], Value],
        parse: Callable[[Predictor], Any] | None = None,
    ) -> Future[Value]:
        """Run `work` in a process that has its own copy of the model.

        That copy is on the processor, since each process on a GPU would hold a context of its own.
        """
        predictor, settings = self.predictor, self._settings
        load = partial(Predictor, Path(predictor.name), "cpu", settings.cpus, predictor.bundle)
        cached = CachedState(predictor.name, predictor.version, load)
        owner = predictor.name, key.name
        return executor.submit(owner, lambda process: process.run(cached, parse, work, settings))

    def live(self) -> Live:
        """The state of this process's live policies."""
        now, scheduler = time.perf_counter(), self.scheduler
        states = {}
        for name, plan in self.planner.of_policies.items():
            if policy := scheduler.policies.get(name):
                steps = plan.steps[name]
                step = policy.resting_step(steps, now)
                bounds = self.predictor.manifest.policies[name]
                named = [*self.predictor.task.axes, *bounds.max, *bounds.min]
                states[name] = LivePolicyState(
                    ray=step.ray,
                    metrics={each: step.metrics[each] for each in named if each in step.metrics},
                    step=steps.steps.index(step),
                    steps=len(steps.steps),
                    spend=policy.spend,
                    limits={each.limit.metric: each.limit.value for each in policy.pacers},
                    overspend=policy.overspend,
                )
        answer = self.predictor.answer(self.placeholder.phi)
        return Live(**answer, pressure=scheduler.pressure.at(now), policies=states)

    def check_health(self) -> None:
        """Run the row that ran at first. A GPU's error can stick to the process. Use a thread."""
        try:
            self.predictor.run(self.predictor.sample())
        except SepnetError as fault:
            if not self.has_failed:
                log(logging.ERROR, "Model failed", model=self.model.name, cause=str(fault))
            self.has_failed = True
            message = "A model can no longer run in this process, which needs a restart."
            raise HttpError(message, 503, "model_failed") from None
        self.has_failed = False

    def _explain_fault(self, fault: Exception) -> Exception:
        """The fault of a request, unless the model fails on any row."""
        if isinstance(fault, SepnetError) and fault.code == "rejected_by_model":
            try:
                self.check_health()
            except HttpError as failure:
                return failure
        return fault
