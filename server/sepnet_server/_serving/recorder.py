"""What is kept of the predictions that callers got: metrics, spend, traffic and the log."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import orjson

from sepnet._arrays import Tensors, row_count, take_rows
from sepnet._evidence import Cells
from sepnet._inputs import Record
from sepnet._runtime import Predictor
from sepnet._tables import LOG_FORMAT, LOG_KEY, dump_json, text_of
from sepnet._task import DEFAULT_CONFIDENCE, PROPENSITY_PART, check_confidence
from .._observability import DecisionLog, Metrics
from .fair_queue import Job
from .queries import PredictQuery
from .traffic import Traffic

_ROWS_ON_THE_LOOP = 256


class LoggedColumns(NamedTuple):
    """What a decision log keeps of a row."""

    others: Sequence[str] | None
    """The columns besides the model's inputs. None is every column."""

    @staticmethod
    def of(predictor: Predictor, setting: str) -> "LoggedColumns":
        """An audit or a recalibration of the log needs the labels, groups, costs and entity."""
        added = [name.strip() for name in setting.split(",") if name.strip()]
        if "*" in added:
            return LoggedColumns(None)
        task = predictor.task
        entity = [task.entity_column] if task.entity_column else []
        inputs = {each.name for each in predictor.encoder.signature()}
        names = dict.fromkeys([*task.label_columns, *entity, *added])
        return LoggedColumns([name for name in names if name not in inputs])


def log_entries(records: Sequence[Record], ids: Sequence[bytes] | None) -> list[bytes]:
    """For each record, the part of its line that the request gave."""
    keys = (b'"id":%s,' % each for each in ids) if ids else repeat(b"")
    inputs = (dump_json(record, text_of) for record in records)
    pairs = enumerate(zip(keys, inputs, strict=False))
    return [b'"row":%d,%s"inputs":%s' % (row, key, record) for row, (key, record) in pairs]


class PredictionRecorder:
    """Counts and logs one model's decisions. A trial is none, nor is an answer that nobody got."""

    def __init__(
        self,
        predictor: Predictor,
        traffic: Traffic,
        metrics: Metrics,
        log: DecisionLog | None,
        other_columns: str,
    ) -> None:
        self._predictor = predictor
        self._traffic = traffic
        self._metrics = metrics
        self._log = log
        self.columns = LoggedColumns.of(predictor, other_columns) if log else None
        for outcome in ("written", "lost") if log else ():
            metrics.decisions(predictor.name, outcome)  # an alert needs a 0 to see the first loss

    def record(self, answered: Sequence[Job], batch_rows: int | None) -> None:
        name = self._predictor.name
        if batch_rows:
            self._metrics.batch_rows(name).add([batch_rows])
        if not (jobs := [job for job in answered if not job.asked.trial]):
            return
        calls: Any = [job.prepared for job in jobs]
        self._metrics.count_predictions(name, self._predictor.task.names, calls)
        self._traffic.add(self._scored(jobs), calls, self._sensitive(jobs))
        for job in jobs:
            if job.paced:
                self._settle(job)
        if not self._log:
            return
        lines = partial(self._lines_of_all, datetime.now(UTC), jobs)
        if jobs[0].rows > _ROWS_ON_THE_LOOP:
            self._log.write_later(name, lines)
        else:
            self._log.write(name, lines())

    def _scored(self, jobs: Sequence[Job]) -> Tensors:
        """The jobs' rows as the SEPNet took them. Most often they are one whole batch."""
        first, last = jobs[0].results[0].outputs, jobs[-1].results[-1].outputs
        if first is last and row_count(first.scored) == sum([job.rows for job in jobs]):
            return first.scored
        parts = [take_rows(each.outputs.scored, each.rows) for job in jobs for each in job.results]
        return self._predictor.encoder.collate(parts)

    def _sensitive(self, jobs: Sequence[Job]) -> list[Cells]:
        read = self._traffic.monitor.sensitive.cells
        parsed: list[Any] = [job.parsed for job in jobs]
        if not any(each.batch for each in parsed):  # the usual case, whose records are in lists
            return read([record for each in parsed for record in each.records])
        return [cells for e in parsed for cells in (e.sensitive if e.batch else read(e.records))]

    def _settle(self, job: Job) -> None:
        """Tell each paced policy what its rows have spent."""
        task, call = self._predictor.task, job.prepared
        assert call is not None
        for name, policy in (job.paced or {}).items():
            own = np.equal(call.row_policies, name) if call.row_policies else slice(None)
            for pacer in policy.pacers:
                metric = task.metrics[pacer.limit.metric]
                assert metric.kind.spend is not None
                parts = (take_rows(r.outputs.arrays[metric.target], r.rows) for r in job.results)
                target = task.target(metric.target)
                spent = np.hstack([metric.kind.spend(target, p, metric.about) for p in parts])
                pacer.settle(spent[own])

    def _choices(self, job: Job) -> Iterator[bytes]:
        """Each row's option and propensity, as the columns that the next training reads."""
        (target,) = self._predictor.task.targets
        for _, outputs, rows in job.results:
            parts = take_rows(outputs.arrays[target.name], rows)
            chances = parts[PROPENSITY_PART].tolist() if PROPENSITY_PART in parts else repeat(1.0)
            for option, chance in zip(parts["label"], chances, strict=False):
                yield b"," + orjson.dumps({target.name: option, PROPENSITY_PART: chance})[1:-1]

    def _lines_of_all(self, now: datetime, jobs: Sequence[Job]) -> list[bytes]:
        return [line for job in jobs for line in self._lines(now, job)]

    def _lines(self, now: datetime, job: Job) -> list[bytes]:
        assert self.columns is not None
        parsed, asked, call = job.parsed, job.asked, job.prepared
        assert call is not None
        entries = parsed.log_entries
        if not parsed.batch:
            ((_, outputs, rows),) = job.results
            own = take_rows(outputs.scored, rows)
            records = self._predictor.encoder.records_of(parsed.records, own, self.columns.others)
            entries = log_entries(records, parsed.ids)
        trade_off = call.trade_off
        head = {
            LOG_KEY: LOG_FORMAT,
            "time": now,
            "request_id": job.exchange.request_id,
            "key": job.exchange.caller.name,
            "model": self._predictor.name,
            "version": self._predictor.version,
            "phi": trade_off.phi.named(),
        }
        if asked.max or asked.min or asked.minimize or asked.maximize:
            head["bounds"] = _stated(asked)
        if trade_off.allow:
            head["allow"] = trade_off.allow
        if trade_off.spend:
            head["paced_spend"] = trade_off.spend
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
        answers = (row for _, outputs, rows in job.results for row in outputs.json_rows()[rows])
        if self._predictor.task.options:
            entries = [*map(bytes.__add__, entries, self._choices(job))]
        parts = zip(repeat(start), policies, rays, entries, answers, strict=False)
        return [*map(b'%s,"policy":%s,"ray":%s,%s,"prediction":%s}\n'.__mod__, parts)]


def _stated(asked: PredictQuery) -> dict[str, Any]:
    """A request's bounds, with the confidence that they were held to. A plain estimate has none."""
    given = asked.bounds()
    if asked.max or asked.min:
        given["confidence"] = check_confidence(given.get("confidence", DEFAULT_CONFIDENCE))
    return {name: each for name, each in given.items() if each}
