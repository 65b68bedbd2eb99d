"""One version of one model, as the server holds it. A request keeps to the one it started with."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import suppress
from copy import copy
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sepnet import Model, SepnetError
from sepnet._errors import InputError, TooLargeError, quote
from sepnet._evidence import with_reasons
from sepnet._inputs import VALUES_PER_ROW_COST, Record
from sepnet._pareto import PhiValue, RayLike
from sepnet._runtime import Batch, Call, Predictor, TradeOff, prepare_batch
from sepnet._task import Bounds, find_policy
from .._errors import HttpError
from .._observability import DecisionLog, Metrics
from .._settings import Settings
from .batcher import Batcher
from .executor import BoundedExecutor
from .messages import BodyLimits, Origin, Parser, Reply, Upload, Writer
from .queries import PredictQuery, parse_predict_query
from .recorder import PredictionRecorder, log_entries, other_logged_columns
from .traffic import Traffic
from .worker import CachedState, worker_process

Value = TypeVar("Value")
RowPolicies = frozenset[str] | None
"""What `row_policies` gives for a request's body."""

_CACHED_QUERIES = 1_024
_MAX_TENSOR_BYTES = 64 * 2**20  # of one request's encoded rows
_SPARE_DIGITS = 6  # for each number, which in another row may be longer
_MAX_ROWS_WITH_REASONS = 100


class Isolated(NamedTuple):
    """A request that the worker process has parsed."""

    batch: Batch
    """Its encoded rows, at a placeholder for its trade-off."""
    query: bytes
    writer: Writer
    records: Sequence[Record]
    """Its records, if reasons were asked for."""
    log_entries: Sequence[bytes]
    policies: list[str] | None


class _Search:
    """The trade-off that bounds or `snap` select. All the requests with one query share it."""

    def __init__(self, start: Callable[[], Future[TradeOff]]) -> None:
        self._start = start
        self._future: Future[TradeOff] | None = None
        self._waiters = 0

    def found(self) -> TradeOff | None:
        future = self._future
        if not (future and future.done()):
            return None
        fault = None if future.cancelled() else future.exception()
        if isinstance(fault, InputError):
            raise copy(fault)  # the cached one would gather every request's traceback
        return None if future.cancelled() or fault else future.result()

    async def wait(self) -> TradeOff:
        if not self._future or self._future.done():
            self._future = self._start()
        future = self._future
        self._waiters += 1
        try:
            await asyncio.wait([waiting := asyncio.wrap_future(future)])
            waiting.exception()  # or asyncio would log it as never retrieved
            return self.found() or future.result()
        finally:
            self._waiters -= 1
            if not self._waiters:
                future.cancel()  # which stops only a search that has not begun


class ServedModel:
    """A loaded model, with its batcher, its limits and its cache of trade-offs."""

    def __init__(
        self,
        predictor: Predictor,
        settings: Settings,
        searches: BoundedExecutor,
        metrics: Metrics,
        log: DecisionLog | None,
    ) -> None:
        self.predictor = predictor
        self.model = Model(predictor)
        self.description = self.model.describe()
        self.asked = lru_cache(_CACHED_QUERIES)(parse_predict_query)
        self.traffic = Traffic(predictor, settings.drift_rows)
        others = other_logged_columns(predictor, settings.decision_log_columns)
        self._recorder = PredictionRecorder(
            predictor, self.asked, self.traffic, metrics, log, others
        )
        self.batcher = Batcher(predictor, settings.max_queue, metrics, self._recorder)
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
        self._settings = settings
        self._searches = searches
        self._resolve = lru_cache(_CACHED_QUERIES)(self._resolve_afresh)
        self._found_policies: set[str] = set()
        """The policies whose rays the predictor has cached, at the phi that training found."""
        for name in predictor.manifest.policies:
            with suppress(SepnetError):  # a request for it is told why
                bounds = predictor.bounds({"policy": name})
                predictor.resolve(predictor.manifest.phi.found, None, bounds)
                self._found_policies.add(name)

    def check_version(self, version: str | None) -> None:
        if version is not None and version != self.model.version:
            found = f"Model {quote(self.model.name)} is at version {self.model.version}"
            raise HttpError(f"{found}, not {quote(version)}.", 409, "version_conflict")

    def check_query(self, text: bytes) -> None:
        """Refuse a query string that would be wrong with any body."""
        query, _, _ = self._read(text)
        self.predictor.task.ray(query.ray)

    def known_trade_off(self, query: bytes, named: RowPolicies = None) -> TradeOff | None:
        """What a query string comes to, unless that takes a search which has yet to finish."""
        known = self._resolve(query, named)
        return known.found() if isinstance(known, _Search) else known

    async def trade_off(self, query: bytes, named: RowPolicies = None) -> TradeOff:
        known = self._resolve(query, named)
        return (known.found() or await known.wait()) if isinstance(known, _Search) else known

    def parse_isolated(self, parse: Parser, upload: Upload) -> Isolated:
        """Parse and encode a body in the worker process. Call it on a thread."""
        predictor = self.predictor
        placeholder = predictor.placeholder(predictor.manifest.phi.found)
        state = (predictor.encoder, predictor.task.ray, placeholder)
        cached = CachedState(predictor.name, predictor.version, partial(tuple, state))
        limits = self.limits._replace(is_isolated=True)
        recorder = self._recorder
        job = partial(_prepare, parse, upload, limits, recorder.keeps_log, recorder.other_columns)
        return worker_process("parsing").run(cached, job, None, self._settings)

    def predict_apart(self, batch: Batch, parsed: Isolated, origin: Origin) -> Reply:
        """Answer a request that shares no batch. Call it on a thread."""
        (call,) = batch.calls
        asked = self.asked(parsed.query)
        pieces = self.predictor.run_in_pieces(batch)
        if asked.reasons:
            pieces = with_reasons(self.predictor, call, parsed.records, asked.reasons, pieces)
        if not asked.trial:
            pieces = self._recorder.watching(origin, batch, pieces)
        return parsed.writer.write_bulk(self.predictor, call, pieces)

    def compute(
        self,
        purpose: str,
        work: Callable[[Predictor, Any], Value],
        parse: Callable[[Predictor], Any] | None = None,
    ) -> Value:
        """Run `work` in a process that has its own copy of the model. Call it on a thread."""
        predictor = self.predictor
        network = predictor.network
        load = partial(
            Predictor, Path(predictor.name), network.device, self._settings.cpus, predictor.bundle
        )
        cached = CachedState(predictor.name, predictor.version, load)
        return worker_process(purpose).run(cached, parse, work, self._settings)

    def _read(self, text: bytes) -> tuple[PredictQuery, PhiValue, Bounds | None]:
        query = self.asked(text)
        self.check_version(query.version)
        phi = self.predictor.manifest.phi.resolve(query.alpha, query.lambda_)
        return query, phi, self.predictor.bounds(query.bounds())

    def _resolve_afresh(self, text: bytes, named: RowPolicies) -> TradeOff | _Search:
        query, phi, bounds = self._read(text)
        for name in sorted(named or ()):
            find_policy(name, self.predictor.manifest.policies)
        resolve = partial(_resolved, phi, query.ray, bounds, query.snap, named)
        if not self._takes_search(query, phi, bounds, named):
            return resolve(self.predictor, None)
        return _Search(partial(self._searches.submit, partial(self.compute, "choices", resolve)))

    def _takes_search(
        self, query: PredictQuery, phi: PhiValue, bounds: Bounds | None, named: RowPolicies
    ) -> bool:
        """Whether rays would have to be scored, which takes too long for the event loop."""
        if query.ray is not None:
            return query.snap
        policies: Collection[str | None]
        if bounds and not bounds.keeps_ray:
            policies = [bounds.policy]  # None, for bounds that are not stored
        elif named is not None:
            policies = named
        else:
            default = self.predictor.default_policy
            policies = [default] if default else []
        is_usual = phi == self.predictor.manifest.phi.found and not query.allow
        is_found = is_usual and self._found_policies.issuperset(policies)
        return query.snap or (bool(policies) and not is_found)


def _resolved(
    phi: PhiValue,
    ray: RayLike,
    bounds: Bounds | None,
    snap: bool,
    named: RowPolicies,
    predictor: Predictor,
    _: None,
) -> TradeOff:
    return predictor.resolve(phi, ray, bounds, snap, named)


def _prepare(
    parse: Parser,
    upload: Upload,
    limits: BodyLimits,
    keeps_log: bool,
    other_columns: Sequence[str] | None,
    state: tuple[Any, ...],
) -> Isolated:
    encoder, parse_ray, placeholder = state
    records, rays, query, writer, ids, policies = parse(upload, encoder, limits)
    asked = parse_predict_query(query)
    if asked.reasons and len(records) > _MAX_ROWS_WITH_REASONS:
        raise TooLargeError(
            f"Reasons are given for up to {_MAX_ROWS_WITH_REASONS} rows in a request, and this has "
            f"{len(records):,}. Split it up, or use `sepnet predict --reasons`."
        )
    batch = prepare_batch(encoder, parse_ray, [Call(records, placeholder, rays)])
    # Millions of Python's integers would hold the server up while it unpickled them.
    warnings: Any = batch.calls[0].warnings
    for each in warnings:
        each.update(
            {key: np.array(each[key], np.int32) for key in ("rows", "lines") if key in each}
        )
    is_logged = keeps_log and not asked.trial
    needs_cells = asked.reasons or is_logged
    cells = encoder.records_of(records, batch.tensors, other_columns) if needs_cells else []
    entries = log_entries(cells, ids) if is_logged else []
    return Isolated(batch, query, writer, cells if asked.reasons else [], entries, policies)
