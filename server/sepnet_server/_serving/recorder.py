"""What is kept of predictions once they are made: metrics, recent traffic and the decision log."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import repeat
from typing import Any

import orjson

from sepnet._arrays import Tensors, take_rows
from sepnet._inputs import Record
from sepnet._runtime import Batch, Call, Outputs, Predictor, PreparedCall, Result
from sepnet._tables import LOG_FORMAT, LOG_KEY, dump_json, text_of
from sepnet._task import DEFAULT_CONFIDENCE, check_confidence
from .._observability import DecisionLog, Metrics
from .messages import Job, Origin
from .queries import PredictQuery
from .traffic import Traffic


def other_logged_columns(predictor: Predictor, setting: str) -> list[str] | None:
    """The columns that a log keeps besides the model's inputs. None is every column.

    An audit or a recalibration of the log needs the labels, groups, costs, weights and entity.
    """
    added = [name.strip() for name in setting.split(",") if name.strip()]
    if "*" in added:
        return None
    task = predictor.task
    entity = [task.entity_column] if task.entity_column else []
    inputs = {each.name for each in predictor.encoder.signature()}
    names = dict.fromkeys([*task.label_columns, *entity, *added])
    return [name for name in names if name not in inputs]


def log_entries(records: Sequence[Record], ids: Sequence[bytes] | None) -> list[bytes]:
    """For each record, the part of its line that the request gave."""
    keys = (b'"id":%s,' % each for each in ids) if ids else repeat(b"")
    inputs = (dump_json(record, text_of) for record in records)
    pairs = enumerate(zip(keys, inputs, strict=False))
    return [b'"row":%d,%s"inputs":%s' % (row, key, record) for row, (key, record) in pairs]


class PredictionRecorder:
    """Counts and logs one model's predictions, and passes their rows on to be watched for drift."""

    def __init__(
        self,
        predictor: Predictor,
        asked: Callable[[bytes], PredictQuery],
        traffic: Traffic,
        metrics: Metrics,
        log: DecisionLog | None,
        other_columns: Sequence[str] | None,
    ) -> None:
        self._predictor = predictor
        self._asked = asked
        self._traffic = traffic
        self._metrics = metrics
        self._log = log
        self.other_columns = other_columns
        self.keeps_log = log is not None
        for outcome in ("written", "lost") if log else ():
            metrics.decisions(predictor.name, outcome)  # an alert needs a 0 to see the first loss

    def saw_batch(self, jobs: Sequence[Job], results: Sequence[Result]) -> None:
        encoder = self._predictor.encoder
        tensors = results[0].outputs.scored
        self._count(tensors, [each.call for each in results])
        if not self._log:
            return
        now = datetime.now(UTC)
        lines: list[bytes] = []
        for job, (call, outputs, rows) in zip(jobs, results, strict=True):
            entries = job.origin.entries
            if isinstance(job.work, Call):
                own = take_rows(tensors, rows)
                records = encoder.records_of(job.work.records, own, self.other_columns)
                entries = log_entries(records, job.origin.ids)
            lines += self._lines(now, job.origin, call, entries, outputs.json_rows()[rows])
        self._log.write(self._predictor.name, lines)

    def watching(
        self, origin: Origin, batch: Batch, pieces: Iterable[Outputs]
    ) -> Iterator[Outputs]:
        """Pass on one call's outputs. They count as decisions only once the last has been made."""
        (call,) = batch.calls
        answers: list[bytes] = []
        scored = []
        for outputs in pieces:
            scored.append(outputs.scored)
            answers += outputs.json_rows() if self._log else ()
            yield outputs
        self._count(self._predictor.encoder.collate(scored), batch.calls)
        if self._log:
            lines = self._lines(datetime.now(UTC), origin, call, origin.entries, answers)
            self._log.write(self._predictor.name, lines)

    def _count(self, tensors: Tensors, calls: Sequence[PreparedCall]) -> None:
        self._metrics.count_predictions(self._predictor.name, self._predictor.task.names, calls)
        self._traffic.add(tensors)

    def _lines(
        self,
        now: datetime,
        origin: Origin,
        call: PreparedCall,
        entries: Sequence[bytes],
        answers: Sequence[bytes],
    ) -> list[bytes]:
        trade_off = call.trade_off
        asked = self._asked(origin.query)
        head = {
            LOG_KEY: LOG_FORMAT,
            "time": now,
            "request_id": origin.request_id,
            "model": self._predictor.name,
            "version": self._predictor.version,
            "phi": trade_off.phi.named(),
        }
        if asked.max or asked.min or asked.minimize or asked.maximize:
            head["bounds"] = _stated(asked)
        if trade_off.allow:
            head["allow"] = trade_off.allow
        start = orjson.dumps(head)[:-1]
        rays = (
            map(orjson.dumps, call.row_rays)
            if call.row_rays
            else repeat(orjson.dumps(trade_off.ray))
        )
        policies = (
            map(orjson.dumps, call.row_policies)
            if call.row_policies
            else repeat(orjson.dumps(trade_off.policy))
        )
        parts = zip(repeat(start), policies, rays, entries, answers, strict=False)
        return [*map(b'%s,"policy":%s,"ray":%s,%s,"prediction":%s}\n'.__mod__, parts)]


def _stated(asked: PredictQuery) -> dict[str, Any]:
    """A request's bounds, with the confidence that they were held to. A plain estimate has none."""
    given = asked.bounds()
    if asked.max or asked.min:
        given["confidence"] = check_confidence(given.get("confidence", DEFAULT_CONFIDENCE))
    return {name: each for name, each in given.items() if each}
