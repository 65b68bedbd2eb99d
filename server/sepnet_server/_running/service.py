"""Everything that one worker process runs, and its life from start to SIGTERM."""

import asyncio
import signal
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from types import FrameType

from sepnet._cpus import available_cpus
from sepnet._runtime.engine import Engine
from sepnet_server._errors import DrainingError
from sepnet_server._running.lanes import Lane
from sepnet_server._running.logs import logger
from sepnet_server._running.metrics import Metrics
from sepnet_server._running.served import Served
from sepnet_server._running.store import Store
from sepnet_server._settings import Settings
from sepnet_server._wire.intake import Intake


class Service:
    """Creating it loads and warms the models, so a server that listens is ready."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.metrics = settings, Metrics()
        self.bulk, self.fronts, self.choices = (
            Lane(name, settings.max_queue, self.metrics) for name in ("bulk", "fronts", "choices")
        )
        self.intake = Intake(settings.max_body_bytes)
        self.store = Store(settings, self._load, self.metrics)
        self._draining = False

    def check_ready(self) -> None:
        if self._draining:
            raise DrainingError("The server is shutting down.")

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        self._drain_on_sigterm()
        watcher = asyncio.create_task(self._watch())
        yield
        watcher.cancel()
        for lane in (self.bulk, self.fronts, self.choices):
            lane.close()

    def _load(self, folder: Path) -> Served:
        settings = self.settings
        threads = settings.threads or max(1, available_cpus() // settings.workers)
        engine = Engine(folder, settings.device, threads)
        return Served(engine, settings.max_queue, self.choices, self.metrics)

    async def _watch(self) -> None:
        while seconds := self.settings.reload_seconds:
            await asyncio.sleep(seconds)
            try:
                await asyncio.to_thread(self.store.refresh)
            except Exception:  # such as a volume that has gone away; the next look may succeed
                logger.exception("Cannot look for new bundles")

    def _drain_on_sigterm(self) -> None:
        """uvicorn goes on serving for a while after the signal, but does not tell the app."""
        uvicorns = signal.getsignal(signal.SIGTERM)
        if threading.current_thread() is not threading.main_thread() or not callable(uvicorns):
            return

        def drain(number: int, frame: FrameType | None) -> None:
            self._draining = True
            uvicorns(number, frame)

        signal.signal(signal.SIGTERM, drain)
