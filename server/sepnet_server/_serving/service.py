"""Everything that one worker process runs, and its life from start to SIGTERM."""

import asyncio
import signal
import threading
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from types import FrameType

from sepnet import Drift
from sepnet._bundle import Bundle
from sepnet._runtime import Predictor
from .._errors import HttpError
from .._observability import DecisionLog, Metrics, logger, remove_folder_of_orphan
from .._priority import give_way
from .._settings import Settings
from .exchange import HeldBytes
from .executor import FairExecutor
from .keyring import Keyring
from .served import ServedModel
from .store import ModelStore

_KEYS_SECONDS = 0.5
_METRICS_SECONDS = 1
_TALLY_SECONDS = 1
_MAX_TALLY_SHARE = 0.01  # of the time, beyond which the rows between two tallies go unseen


class Service:
    """One worker's models, queues and logs.

    Creating it loads and warms the models, so a server that listens can answer.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.keyring = Keyring(settings, self.metrics)
        # Child processes: for bodies that are large, compressed or a table's file; for fronts,
        # selections, audits and frozen models; and for finding the ray of a prediction's bounds.
        self.parsing = FairExecutor("parsing", settings.max_queue, self.metrics, processes=2)
        self.fronts = FairExecutor("fronts", settings.max_queue, self.metrics)
        self.choices = FairExecutor("choices", settings.max_queue, self.metrics)
        self._log = None
        if settings.decision_log:
            self._log = DecisionLog(
                settings.decision_log, settings.decision_log_bytes, self.metrics
            )
        self.held = HeldBytes(settings.max_body_bytes)
        self.store = ModelStore(settings, self._load, self.metrics)
        self._draining = False

    async def check_live(self) -> None:
        for served in self.store.listing():
            if served.has_failed:
                await asyncio.to_thread(served.check_health)

    async def check_ready(self) -> None:
        await self.check_live()
        if self._draining:
            raise HttpError("The server is shutting down.", 503, "draining")
        self.store.check_ready()

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        self._drain_on_sigterm()
        if self._log:
            self._log.start()
        loops = self._watch(), self._tally_traffic(), self._follow_keys(), self._update_metrics()
        chores = [*map(asyncio.create_task, loops)]
        yield
        for each in chores:
            each.cancel()
        for executor in (self.parsing, self.fronts, self.choices):
            executor.close()
        if self._log:
            self._log.close()
        remove_folder_of_orphan()

    def update_metrics(self) -> None:
        self.metrics.flush()
        for served in self.store.listing():
            self.metrics.set_live(served.live())

    def drifts(self) -> list[Drift]:
        """The drift of each model that has had requests. Call it on a thread."""
        watched = (
            each.traffic for each in self.store.listing() if each.traffic.monitor.has_baseline
        )
        return [drift for each in watched if (drift := each.drift())["rows"]]

    def _load(self, folder: Path, bundle: Bundle) -> ServedModel:
        settings = self.settings
        predictor = Predictor(folder, settings.device, settings.cpus, bundle)
        if any(each.latency_ms for each in predictor.manifest.policies.values()):
            self.parsing.warm()  # which takes a second
        return ServedModel(predictor, settings, self.choices, self.metrics, self._log)

    async def _watch(self) -> None:
        while seconds := self.settings.reload_seconds:
            await asyncio.sleep(seconds)
            try:
                await asyncio.to_thread(self.store.refresh)
            except Exception:  # such as a volume that has gone away; the next look may succeed
                logger.exception("Cannot look for new bundles")

    async def _follow_keys(self) -> None:
        while self.settings.keys:
            await asyncio.sleep(_KEYS_SECONDS)
            await asyncio.to_thread(self.keyring.refresh)

    async def _update_metrics(self) -> None:
        """Keep the metrics fresh for a scrape that reaches another worker."""
        while self.settings.workers > 1:
            await asyncio.sleep(_METRICS_SECONDS)
            self.update_metrics()

    async def _tally_traffic(self) -> None:
        """Keep tallying, so that whichever worker is asked about drift has the others' rows too."""

        def tally() -> float:
            start = time.thread_time()
            for served in self.store.listing():
                served.traffic.catch_up()
            return time.thread_time() - start

        spent = 0.0
        thread = ThreadPoolExecutor(1, "tally", give_way)
        while self.settings.drift_rows:
            await asyncio.sleep(max(_TALLY_SECONDS, spent / _MAX_TALLY_SHARE))
            try:
                spent = await asyncio.wrap_future(thread.submit(tally))
            except Exception:  # such as a full temporary folder
                logger.exception("Cannot tally the traffic")

    def _drain_on_sigterm(self) -> None:
        """Make readiness fail at SIGTERM.

        uvicorn goes on serving for a while after the signal, but does not tell the app.
        """
        uvicorns = signal.getsignal(signal.SIGTERM)
        if threading.current_thread() is not threading.main_thread() or not callable(uvicorns):
            return

        def drain(number: int, frame: FrameType | None) -> None:
            self._draining = True
            uvicorns(number, frame)

        signal.signal(signal.SIGTERM, drain)
