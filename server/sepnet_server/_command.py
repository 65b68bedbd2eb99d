"""`sepnet serve`."""

import gc
import logging.config
import multiprocessing
import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import uvicorn
from cyclopts import Parameter
from pydantic import BaseModel, Field, ValidationError, create_model
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from sepnet._errors import invalid_setting
from ._app import create_app
from ._http import Connection
from ._observability import LOG_CONFIG, SHARED_FOLDER
from ._priority import favour_the_event_loop
from ._serving import ACCEPTED_FOLDER, Service
from ._settings import Settings

# Longer than a load balancer's idle timeout, so that the balancer is the one to hang up.
_KEEP_ALIVE_SECONDS = 75
_SHUTDOWN_SECONDS = 20
# The workers map their metrics from files, and would die of SIGBUS if a log filled that disk.
_MEMORY_FOLDER = "/dev/shm"
_WORKER_START_SECONDS = 120

# The settings without their limits, so that `Settings` refuses a bad flag as it does a variable.
_FLAGS: dict[str, Any] = {
    name.removeprefix("http_"): (f.annotation, Field(f.default, description=f.description))
    for name, f in Settings.model_fields.items()
    if name not in ("path", "api_keys")
}
if TYPE_CHECKING:
    Flags = BaseModel
else:
    Flags = create_model("Flags", **_FLAGS)


def serve(
    path: Path | None = None, /, *, flags: Annotated[Flags | None, Parameter(name="*")] = None
) -> None:
    """Serve one bundle, or a folder of bundles, over HTTP.

    Each flag is also a variable, such as SEPNET_HOST. The port's is SEPNET_HTTP_PORT.
    SEPNET_API_KEYS lists admin keys, between commas.

    Args:
        path: A bundle or a folder of bundles, also at an s3:// or gs:// address. Default: the
            packaged example.
    """
    given = flags.model_dump(exclude_unset=True) if flags else {}
    given |= {"path": path, "http_port": given.pop("port", None)}
    try:
        settings = Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as invalid:
        raise invalid_setting(invalid) from None

    logging.config.dictConfig(LOG_CONFIG)
    options: dict[str, Any] = {
        "host": settings.host,
        "port": settings.http_port,
        "workers": settings.workers,
        "http": Connection,
        "ws": "none",
        "proxy_headers": False,
        "log_config": LOG_CONFIG,
        "access_log": False,
        "timeout_keep_alive": _KEEP_ALIVE_SECONDS,
        "timeout_lame_duck": settings.drain_seconds,
        "timeout_graceful_shutdown": _SHUTDOWN_SECONDS,
        "timeout_worker_healthcheck": _WORKER_START_SECONDS,
    }
    if settings.workers == 1:
        uvicorn.run(_tuned_app(settings), **options)
        return
    with _prepared_for_workers(settings):
        config = uvicorn.Config(f"{__name__}:{worker_app.__name__}", factory=True, **options)
        _Supervisor(config, [config.bind_socket()]).run()


class _Supervisor(Multiprocess):
    def keep_subprocess_alive(self) -> None:
        # While this process holds the worker's end of the pipe too, a check on a worker that has
        # died waits for its whole timeout, and so do every restart and every signal.
        for worker in self.processes:
            worker.child_conn.close()
        super().keep_subprocess_alive()


@contextmanager
def _prepared_for_workers(settings: Settings) -> Iterator[None]:
    """Fill the environment from which each worker starts, now or after a crash."""
    in_memory = _MEMORY_FOLDER if os.access(_MEMORY_FOLDER, os.W_OK) else None
    with (
        TemporaryDirectory(prefix="sepnet-") as accepted,
        TemporaryDirectory(prefix="sepnet-", dir=in_memory) as shared,
    ):
        os.environ[ACCEPTED_FOLDER] = accepted
        try:
            # A broken bundle is one error here, not one from each worker.
            default = Service(settings).store.default
            gc.collect()
            # The only model stays the default for a worker that starts when there are more.
            pinned = settings.model_copy(update={"default_model": default})
            os.environ.update(pinned.as_environment(), **{SHARED_FOLDER: shared})
            yield
        finally:
            del os.environ[ACCEPTED_FOLDER]


def worker_app() -> ASGIApp:
    """The application of one worker among several."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    return _tuned_app(Settings())


def _exit_with_parent() -> None:
    """Wait for the parent to die, and then clean up and stop.

    A parent that is killed can neither stop its workers nor delete its copies of the models.
    """
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    shutil.rmtree(os.environ[ACCEPTED_FOLDER], ignore_errors=True)
    signal.raise_signal(signal.SIGTERM)


def _tuned_app(settings: Settings) -> ASGIApp:
    app = create_app(settings)
    favour_the_event_loop()
    return app
