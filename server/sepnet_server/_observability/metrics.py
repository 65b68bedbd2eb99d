"""Prometheus metrics. With several workers, a scrape of any one reports them all."""

import multiprocessing
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead

from sepnet import Drift
from sepnet._documents import Live
from sepnet._runtime import PreparedCall

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_MAX_UNCOUNTED = 4_096
_ROWS = tuple(2**power for power in range(11))
_WEIGHTS = tuple(tenths / 10 for tenths in range(11))


class Metrics:
    """The server's Prometheus metrics."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._observations: list[_Observations] = []

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"sepnet_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, *labels: str, mode: Any = "livesum") -> Gauge:
            return Gauge(
                f"sepnet_{name}", meaning, labels, registry=registry, multiprocess_mode=mode
            )

        highest = partial(gauge, mode="livemax")

        def histogram(
            name: str, meaning: str, buckets: Sequence[float], *labels: str
        ) -> Callable[..., _Observations]:
            whole = Histogram(f"sepnet_{name}", meaning, labels, registry=registry, buckets=buckets)

            @cache
            def series(*values: object) -> _Observations:
                self._observations.append(_Observations(whole.labels(*values)))
                return self._observations[-1]

            return series

        # Finding a label's series costs more than counting in it, hence the caches.
        self.seconds = histogram("request_seconds", "Time to answer.", _SECONDS, "route", "status")
        self.errors = cache(counter("errors", "Requests that failed.", "code").labels)
        self.key_requests = cache(
            counter("key_requests", "Requests, by the name of their key.", "key", "status").labels
        )
        self.keys_unreadable = gauge("keys_unreadable", "Workers that cannot read the keys.")
        self._pressure = highest("pressure", "Work asked for, over what can be done.", "model")
        policy = "model", "policy"
        self._policy_ray = gauge(
            "policy_ray", "Weights in use.", *policy, "objective", mode="livemostrecent"
        )
        self._policy_slide = highest("policy_slide", "0 at its best ray, 1 at its last.", *policy)
        self._policy_spend = highest("policy_spend", "Mean of recent rows.", *policy, "metric")
        self._overspend = highest("policy_overspend", "Share past the bound.", *policy, "metric")
        self.batch_rows = histogram("batch_rows", "Rows in one call of the model.", _ROWS, "model")
        self.queue_depth = cache(gauge("queue_depth", "Jobs waiting or running.", "queue").labels)
        self._weights = histogram("ray_weight", "Weights used.", _WEIGHTS, "model", "objective")
        self._warnings = cache(
            counter("warnings", "Warnings given with predictions.", "model", "code").labels
        )
        self._cells = {
            "unseen_category": counter(
                "unseen_categories", "Cells with a category new to the model.", "model", "column"
            ),
            "missing_value": counter("missing_values", "Cells with no value.", "model", "column"),
            "out_of_range": counter(
                "out_of_range_values", "Cells far outside the training range.", "model", "column"
            ),
        }
        self.decisions = cache(
            counter("decisions", "Lines written to the log, or lost.", "model", "outcome").labels
        )
        self.loaded = gauge("model_loaded", "Workers serving a version.", "model", "version").labels
        self.refused = gauge(
            "bundle_refused", "Workers that refused the bundle now on disk.", "model"
        ).labels
        self.unmet_policies = gauge(
            "unmet_policies", "Policies that cannot be served, summed over workers.", "model"
        ).labels
        self.store_unavailable = gauge("store_unavailable", "Workers that cannot reach the store.")
        self.loads = counter("model_loads", "Bundles loaded or refused.", "model", "outcome").labels

    def count_predictions(
        self, model: str, objectives: Sequence[str], calls: Sequence[PreparedCall]
    ) -> None:
        rays = [
            (own[0] if len(own) == 1 else np.mean(own, axis=0))
            if (own := call.row_rays)
            else call.trade_off.ray
            for call in calls
        ]
        for objective, weights in zip(objectives, zip(*rays, strict=True), strict=False):
            self._weights(model, objective).add(weights)
        for warning in [warning for call in calls for warning in call.warnings]:
            self._warnings(model, warning["code"]).inc()
            if cells := self._cells.get(warning["code"]):
                cells.labels(model, warning["column"]).inc(len(warning["rows"]))

    def flush(self) -> None:
        """Bring the histograms up to date. Call it on the event loop."""
        for each in self._observations:
            each.flush()

    def set_live(self, live: Live) -> None:
        model = live["model"]
        self._pressure.labels(model).set(live["pressure"])
        for name, state in live["policies"].items():
            self._policy_slide.labels(model, name).set(state["step"] / max(1, state["steps"] - 1))
            for gauge, values in (
                (self._policy_ray, dict(zip(live["objectives"], state["ray"], strict=True))),
                (self._policy_spend, state["spend"]),
                (self._overspend, state["overspend"]),
            ):
                for label, value in values.items():
                    gauge.labels(model, name, label).set(value)

    def render(self, drifts: Sequence[Drift]) -> bytes:
        return generate_latest(self._of_all_workers()) + generate_latest(_DriftGauges(drifts))

    def _of_all_workers(self) -> CollectorRegistry:
        if SHARED_FOLDER not in os.environ:
            return self._registry
        _forget_dead_workers(Path(os.environ[SHARED_FOLDER]))
        everyone = CollectorRegistry()
        MultiProcessCollector(everyone)  # type: ignore[no-untyped-call]
        return everyone


class _DriftGauges(NamedTuple):
    """The gauges of drift, made at each scrape from reports that already cover all the workers."""

    drifts: Sequence[Drift]

    def collect(self) -> list[GaugeMetricFamily]:
        labels = ["model", "column", "role"]
        rows = GaugeMetricFamily("sepnet_drift_rows", "Recent rows compared.", labels=labels[:1])
        drifted = GaugeMetricFamily("sepnet_drifted", "1 if it has drifted.", labels=labels)
        change = GaugeMetricFamily("sepnet_drift_change", "Change in a share.", labels=labels)
        for drift in self.drifts:
            rows.add_metric([drift["model"]], drift["rows"])
            for each in drift["columns"]:
                own = [drift["model"], each["name"], each["role"]]
                drifted.add_metric(own, each["drifted"])
                change.add_metric(own, abs(each["change"]))
        return [rows, drifted, change]


class _Observations:
    """Values for a histogram, which counts them in bulk. The library takes a lock for each one."""

    def __init__(self, histogram: Histogram) -> None:
        self._histogram = histogram
        self._values: list[float] = []

    def add(self, values: Iterable[float]) -> None:
        self._values += values
        if len(self._values) >= _MAX_UNCOUNTED:
            self.flush()

    def flush(self) -> None:
        values, self._values = self._values, []
        histogram = self._histogram
        histogram._sum.inc(sum(values))
        counts = np.bincount(np.searchsorted(histogram._upper_bounds, values))
        for bucket, count in zip(histogram._buckets, counts.tolist(), strict=False):
            bucket.inc(count)


def _forget_dead_workers(folder: Path) -> None:
    """Delete the gauges that a killed worker leaves behind, in a file named after it."""
    for file in folder.glob("gauge_live*.db") if os.name == "posix" else ():
        worker = int(file.stem.rpartition("_")[2])
        try:
            os.kill(worker, 0)
        except OSError:
            mark_process_dead(worker)  # type: ignore[no-untyped-call]


def remove_folder_of_orphan() -> None:
    """Delete the workers' shared folder, if the parent that would have done so was killed."""
    parent = multiprocessing.parent_process()
    if parent and not parent.is_alive() and SHARED_FOLDER in os.environ:
        shutil.rmtree(os.environ[SHARED_FOLDER], ignore_errors=True)
