"""Prometheus metrics. With several workers, a scrape of any one reports them all."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead

from sepnet import Drift
from sepnet._runtime import PreparedCall

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_ROWS = tuple(2**power for power in range(11))
_WEIGHTS = tuple(tenths / 10 for tenths in range(11))


class Metrics:
    """The server's Prometheus metrics."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"sepnet_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(
                f"sepnet_{name}", meaning, labels, registry=registry, multiprocess_mode="livesum"
            )

        def histogram(name: str, meaning: str, buckets: Sequence[float], *labels: str) -> Histogram:
            return Histogram(f"sepnet_{name}", meaning, labels, registry=registry, buckets=buckets)

        # Finding a label's series costs more than counting in it, hence the caches.
        self.seconds = cache(
            histogram("request_seconds", "Time to answer.", _SECONDS, "route", "status").labels
        )
        self.errors = cache(counter("errors", "Requests that failed.", "code").labels)
        self.batch_rows = cache(
            histogram("batch_rows", "Rows in one call of the model.", _ROWS, "model").labels
        )
        self.queue_depth = cache(gauge("queue_depth", "Jobs waiting or running.", "queue").labels)
        self._weights = cache(
            histogram("ray_weight", "Weights asked for.", _WEIGHTS, "model", "objective").labels
        )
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
        rays = [_mean(call.row_rays) if call.row_rays else call.trade_off.ray for call in calls]
        for objective, weights in zip(objectives, zip(*rays, strict=True), strict=False):
            observe_all(self._weights(model, objective), weights)
        for warning in (warning for call in calls for warning in call.warnings):
            self._warnings(model, warning["code"]).inc()
            if cells := self._cells.get(warning["code"]):
                cells.labels(model, warning["column"]).inc(len(warning["rows"]))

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


def observe_all(histogram: Histogram, values: Sequence[float]) -> None:
    """`observe` for each value, which the library offers only one locked call at a time."""
    histogram._sum.inc(sum(values))
    ordered = sorted(values)
    counted = 0
    while counted < len(ordered):
        bucket = bisect_left(histogram._upper_bounds, ordered[counted])
        end = bisect_right(ordered, histogram._upper_bounds[bucket])
        histogram._buckets[bucket].inc(end - counted)
        counted = end


def _mean(rays: list[list[float]]) -> list[float]:
    return rays[0] if len(rays) == 1 else np.mean(rays, axis=0).tolist()


def _forget_dead_workers(folder: Path) -> None:
    """Delete the gauges that a killed worker leaves behind, in a file named after it."""
    for file in folder.glob("gauge_live*.db") if os.name == "posix" else ():
        worker = int(file.stem.rpartition("_")[2])
        try:
            os.kill(worker, 0)
        except OSError:
            mark_process_dead(worker)  # type: ignore[no-untyped-call]
