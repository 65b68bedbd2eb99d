"""The one path of a request for predictions, whatever its protocol and its size.

It is parsed, planned, steered and queued. A small request goes through without a task, since
one would cost more than its row does. Any other waits for a child process at the first step.
"""

from functools import partial
from typing import Any

import numpy as np

from sepnet._arrays import size_of
from sepnet._errors import TooLargeError
from sepnet._evidence import SensitiveColumns
from sepnet._inputs import Encoder
from sepnet._runtime import Call, RayParser, TradeOff, prepare_batch, row_policies
from .admission import check_in_time
from .batcher import MAX_BATCH_ROWS
from .exchange import SMALL_BYTES, Exchange
from .messages import BodyLimits, NeedsIsolation, Parsed, Parser, Upload
from .plans import Plan, Search
from .queries import parse_predict_query
from .recorder import LoggedColumns, log_entries
from .served import ServedModel
from .service import Service
from .worker import CachedState, WorkerProcess

_MAX_ROWS_WITH_REASONS = 100


def predict(service: Service, served: ServedModel, exchange: Exchange, parse: Parser) -> None:
    """Start on a request. It raises only what is found wrong at once."""
    exchange.model = served.model
    head, encoder = exchange.head, served.predictor.encoder
    upload = Upload(exchange.content, head.headers, head.query)
    try:
        if len(upload.content) > SMALL_BYTES:
            raise NeedsIsolation
        parsed = parse(upload, encoder, served.limits)
        records: Any = parsed.records
        rows = len(records)
        if rows > MAX_BATCH_ROWS or (served.has_costly_inputs and not encoder.is_light(records)):
            raise NeedsIsolation
    except NeedsIsolation:
        _parse_in_child(service, served, exchange, upload, parse)
    else:
        _queue(served, exchange, parsed, rows)


def _parse_in_child(
    service: Service, served: ServedModel, exchange: Exchange, upload: Upload, parse: Parser
) -> None:
    owner = served.model.name, exchange.caller.name
    if latency := served.planner.preview(upload.query, exchange.caller):
        served.scheduler.check_room(exchange.caller.name, 1, latency)
        check_in_time(2 * service.parsing.wait(owner), latency)  # parsing may have half of it
    predictor = served.predictor
    # Two applications in one process share the child, and may log different columns.
    version = f"{predictor.version} {served.recorder.columns}"
    cached = CachedState(predictor.name, version, partial(tuple, _for_encoding(served)))
    job = partial(_parse_and_encode, parse, upload, served.limits._replace(is_isolated=True))

    def in_child(process: WorkerProcess) -> Parsed:
        return process.run(cached, job, None, service.settings)

    def go_on(parsed: Parsed) -> None:
        assert parsed.batch is not None
        tensors, (call,) = parsed.batch
        size = size_of(tensors) + sum(map(len, parsed.log_entries))
        service.held.hold(exchange, size + call.rows * served.answer_bytes)
        _queue(served, exchange, parsed, call.rows)

    exchange.content = b""
    exchange.after(service.parsing.run(owner, in_child), go_on)


def _queue(
    served: ServedModel, exchange: Exchange, parsed: Parsed, rows: int, found: Plan | None = None
) -> None:
    named = row_policies(parsed.rays, parsed.policies)
    plan = found or served.planner.plan(parsed.query, named, exchange.caller)
    if isinstance(plan, Search):
        search = plan
        if not (found := search.found()):
            exchange.after(search.wait(), partial(_queue, served, exchange, parsed, rows))
            return
        plan = found
    if plan.latency and not plan.asked.reasons:
        served.scheduler.check_room(exchange.caller.name, rows, plan.latency)
    if not parsed.batch and (served.encodes_early or plan.asked.reasons or not rows):
        _encode(parsed, *_for_encoding(served))
    served.scheduler.submit(exchange, parsed, rows, plan)


def _parse_and_encode(
    parse: Parser, upload: Upload, limits: BodyLimits, state: tuple[Any, ...]
) -> Parsed:
    """The work of the child process, which sends back as few objects as it can."""
    parsed = parse(upload, state[0], limits)
    _encode(parsed, *state)
    assert parsed.batch is not None
    # Millions of Python's integers would hold the server up while it unpickled them.
    warnings: Any = parsed.batch.calls[0].warnings
    for each in warnings:
        each.update(
            {key: np.array(each[key], np.int32) for key in ("rows", "lines") if key in each}
        )
    return parsed


def _for_encoding(served: ServedModel) -> tuple[Any, ...]:
    """What `_encode` needs of a model, which a child process is sent once."""
    predictor = served.predictor
    columns = served.recorder.columns, served.traffic.monitor.sensitive
    return predictor.encoder, predictor.task.ray, served.placeholder, *columns


def _encode(
    parsed: Parsed,
    encoder: Encoder,
    parse_ray: RayParser,
    placeholder: TradeOff,
    logged: LoggedColumns | None,
    sensitive: SensitiveColumns,
) -> None:
    """Replace the records with their tensors, and with what the log and reasons need of them."""
    records, reasons = parsed.records, parse_predict_query(parsed.query).reasons
    if reasons and len(records) > _MAX_ROWS_WITH_REASONS:
        raise TooLargeError(
            f"Reasons are given for up to {_MAX_ROWS_WITH_REASONS} rows in a request, and this has "
            f"{len(records):,}. Split it up, or use `sepnet predict --reasons`."
        )
    parsed.batch = prepare_batch(encoder, parse_ray, [Call(records, placeholder, parsed.rays)])
    others = logged.others if logged else ()
    cells = encoder.records_of(records, parsed.batch.tensors, others) if reasons or logged else []
    parsed.sensitive = sensitive.cells(records)
    parsed.log_entries = log_entries(cells, parsed.ids) if logged else ()
    parsed.records = cells if reasons else []
    parsed.rays = None if parsed.rays is None else []  # the batch has them
    parsed.ids = None
