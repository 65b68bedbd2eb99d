"""One model's queues: which of them a request joins, at what ray, and as how much work."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from sepnet._arrays import Array
from sepnet._choice import nearest_ray
from sepnet._runtime import Batch, Call, Predictor, PreparedCall, TradeOff
from sepnet._task import COMPUTE
from .._observability import Metrics
from .._priority import processor
from .._settings import Settings
from .admission import Door, Pressure, Speed, check_size
from .batcher import MAX_BATCH_ROWS, Batcher
from .control import LivePolicy
from .exchange import Exchange
from .fair_queue import Job
from .messages import Parsed
from .plans import Plan
from .recorder import PredictionRecorder

_BULK_SECONDS = 0.5
_ROWS_IN_REASONS = 1_000  # about how many mixtures of a row are run to explain it
_OVERHEAD = 0.03  # of the full model's work, which a row takes at any ray
_TIMED_SECONDS = 0.02
_TIMED_ROWS = 1, 4, 16, 64
_SAMPLED_RAYS = 64
_CACHED_RAYS = 1_024
_USUAL_WEIGHT = 0.05


class Scheduler:
    """Small requests, large ones and those for reasons queue apart, and wait for no other kind.

    Queues count work and not requests: the rows, or a pretrained model's tokens, times the ray's
    share of compute. Large requests and those for reasons run in parts, between which keys take
    turns.
    """

    def __init__(
        self,
        predictor: Predictor,
        settings: Settings,
        metrics: Metrics,
        recorder: PredictionRecorder,
        explain_fault: Callable[[Exception], Exception],
    ) -> None:
        self._predictor = predictor
        self._has_ladder = predictor.task.trades_compute
        self._is_costly = predictor.runner.is_costly
        self._share_at = lru_cache(_CACHED_RAYS)(self._stored_share)
        seconds, lone_row = _timed(predictor)
        self._small, self._bulk, self._reasons = (
            Batcher(
                name, predictor, Speed(each, lone_row), settings, metrics, recorder, explain_fault
            )
            for name, each in (
                ("predictions", seconds),
                ("bulk", seconds),
                ("reasons", seconds * _ROWS_IN_REASONS),
            )
        )
        self.policies = {
            name: LivePolicy(bounds, predictor.task)
            for name, bounds in predictor.manifest.policies.items()
            if bounds.is_live
        }
        self.pressure = Pressure(time.perf_counter())
        self._usual_length = 1.0
        self._doors: defaultdict[str | None, Door] = defaultdict(Door)

    def check_room(self, key: str | None, rows: int, latency: float) -> None:
        """Refuse a request with a latency before anything is spent on its rows."""
        batcher = self._bulk if rows > MAX_BATCH_ROWS else self._small
        work = rows * self._usual_length
        try:
            self._doors[key].check(time.perf_counter(), batcher.wait(key, work), latency)
        except Exception:
            processor().need_loop()
            self.pressure.asked_seconds += work * batcher.speed.seconds
            raise

    def submit(self, exchange: Exchange, parsed: Parsed, rows: int, plan: Plan) -> None:
        """Queue a request, or refuse it at once."""
        if parsed.batch or plan.steps or self._has_ladder:
            self._submit_weighed(exchange, parsed, rows, plan)
            return
        call = Call(parsed.records, plan.trade_off, parsed.rays, parsed.policies)
        self.pressure.asked_seconds += rows * self._small.speed.seconds
        self._small.submit(Job(exchange, parsed, plan.asked, call, rows, rows))

    def _submit_weighed(self, exchange: Exchange, parsed: Parsed, rows: int, plan: Plan) -> None:
        """`submit`, where a request's work is more than its count of rows tells."""
        asked, trade_off, _, latency = plan
        batch = parsed.batch
        lengths = self._predictor.runner.work(batch.tensors) if batch else np.ones(rows)
        work = float(lengths.sum())
        is_long = self._is_costly and work * self._small.speed.seconds > _BULK_SECONDS
        is_bulk = batch and (rows > MAX_BATCH_ROWS or (is_long and not latency))
        batcher = self._reasons if asked.reasons else self._bulk if is_bulk else self._small

        full_work, share, paced = work, None, {}
        if plan.steps:
            trade_off, share = self._steered(exchange, plan, batcher, lengths)
            paced = {n: self.policies[n] for n in plan.steps if self.policies[n].pacers}
        call: Call | Batch = Call(parsed.records, trade_off, parsed.rays, parsed.policies)
        if batch:
            call = Batch(batch.tensors, [batch.calls[0].at(trade_off, parsed.policies)])
        if self._has_ladder:
            work *= _OVERHEAD + (share or self._share_of(call))
        self.pressure.asked_seconds += (full_work if latency else work) * batcher.speed.seconds
        if latency:
            self._usual_length += _USUAL_WEIGHT * (full_work / rows - self._usual_length)
            least = min(each.least_compute for each in plan.steps.values())
            check_size(rows, min(work, full_work * least) * batcher.speed.least_seconds, latency)
        batcher.submit(Job(exchange, parsed, asked, call, rows, work, latency, paced))

    def _steered(
        self, exchange: Exchange, plan: Plan, batcher: Batcher, lengths: Array
    ) -> tuple[TradeOff, float | None]:
        """The plan's trade-off at the rays that its live policies now give, and any one compute."""
        now, trade_off = time.perf_counter(), plan.trade_off
        wait = batcher.wait(exchange.caller.name, len(lengths) * self._usual_length)
        if batcher is self._bulk:  # whose parsing has used a part of the latency
            wait += now - exchange.start
        chosen = {
            name: self.policies[name].step(
                steps, now, wait, batcher.speed.seconds, lengths, batcher.rows
            )
            for name, steps in plan.steps.items()
        }
        if not (policy := trade_off.policy):
            rays = {name: each.ray for name, each in chosen.items()}
            return trade_off._replace(policy_rays={**trade_off.policy_rays, **rays}), None
        ray, metrics = chosen[policy]
        exchange.more = {"policy": policy, "ray": ray}
        spend = self.policies[policy].spend
        return trade_off._replace(ray=ray, spend=spend), metrics.get(COMPUTE.name)

    def _share_of(self, call: Call | Batch) -> float:
        """The mean share of the full model's work that the call's rows will take.

        Rays of their own that are yet to be parsed count as the full model.
        """
        if isinstance(call, Call):
            is_one_ray = call.rays is None and call.policies is None
            return self._share_at((*call.trade_off.ray,)) if is_one_ray else 1
        (prepared,) = call.calls
        rays = prepared.row_rays or [prepared.trade_off.ray]
        some = rays[:: 1 + len(rays) // _SAMPLED_RAYS]
        return sum(self._share_at((*each,)) for each in some) / len(some)

    def _stored_share(self, ray: tuple[float, ...]) -> float:
        scores = nearest_ray(self._predictor.selector.stored.scores, ray)
        return scores.metrics[COMPUTE.name]


def _timed(predictor: Predictor) -> tuple[float, float]:
    """The full model's seconds for a unit of work and for a lone row, on made-up rows."""
    task = predictor.task
    placeholder = predictor.placeholder(predictor.manifest.phi.found)
    full = placeholder._replace(ray=task.ray({task.names[0]: 1}))
    times = []
    for rows in _TIMED_ROWS:
        tensors = predictor.encoder.collate([predictor.sample().tensors for _ in range(rows)])
        start = time.perf_counter()
        predictor.run(Batch(tensors, [PreparedCall(rows, full)]))
        times.append(time.perf_counter() - start)
        if rows > 1 and times[-1] > _TIMED_SECONDS:
            break
    return times[-1] / float(predictor.runner.work(tensors).sum()), min(times)
