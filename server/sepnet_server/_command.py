"""`sepnet serve`."""

import os
from pathlib import Path

import uvicorn
from pydantic import ValidationError
from uvicorn.config import LOGGING_CONFIG

from sepnet._errors import invalid_setting
from sepnet._runtime.session import Device
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_server._store import open_store

# Longer than a load balancer's idle timeout, so that the balancer is the one to hang up.
_KEEP_ALIVE_SECONDS = 75
_SHUTDOWN_SECONDS = 20


def serve(
    path: Path | None = None,
    /,
    *,
    host: str | None = None,
    port: int | None = None,
    workers: int | None = None,
    device: Device | None = None,
    default_model: str | None = None,
    max_body_bytes: int | None = None,
    max_rows: int | None = None,
) -> None:
    """Serve one bundle, or a folder of bundles, over HTTP.

    Each flag is also a variable, such as SEPNET_HOST. The port's is SEPNET_HTTP_PORT.

    Parameters
    ----------
    path
        A bundle or a folder of bundles. Default: the packaged example.
    host
        The address to listen on. Default: 127.0.0.1.
    port
        Default: 8000.
    workers
        The number of processes. Default: 1.
    device
        Default: auto, which takes a GPU if there is one.
    default_model
        The model behind the short routes, when several are loaded.
    max_body_bytes
        The largest body, after decompression. Default: 32 MiB.
    max_rows
        The most rows in one request. Default: 100,000.
    """
    settings = _settings(
        path=path,
        host=host,
        http_port=port,
        workers=workers,
        device=device,
        default_model=default_model,
        max_body_bytes=max_body_bytes,
        max_rows=max_rows,
    )
    open_store(settings)  # a broken bundle is one line here, not a traceback from each worker
    os.environ.update(settings.as_environment())
    loggers = {**LOGGING_CONFIG["loggers"], "sepnet": {"handlers": ["default"], "level": "INFO"}}
    uvicorn.run(
        f"{create_app.__module__}:{create_app.__name__}",
        factory=True,
        host=settings.host,
        port=settings.http_port,
        workers=settings.workers,
        log_config={**LOGGING_CONFIG, "loggers": loggers},
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )


def _settings(**flags: object) -> Settings:
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**given)  # type: ignore[arg-type]
    except ValidationError as invalid:
        raise invalid_setting(invalid) from None
