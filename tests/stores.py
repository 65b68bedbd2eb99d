"""Object stores on loopback. Nothing that they are given is looked for anywhere else."""

import logging
import threading
from contextlib import contextmanager

import pytest

from tests.processes import free_port

SECRET = "do-not-print-this"


class Store:
    """moto, behind a switch. `fails` says of a method and a path whether to answer 500."""

    def __init__(self):
        from moto.s3.models import s3_backends
        from moto.server import DomainDispatcherApplication, create_backend_app

        s3_backends.reset()  # the buckets belong to the process, and not to a server
        self.fails = lambda *_: False
        self._moto = DomainDispatcherApplication(create_backend_app)

    def __call__(self, environment, start):
        if self.fails(environment["REQUEST_METHOD"], environment["PATH_INFO"]):
            environment["wsgi.input"].read(int(environment.get("CONTENT_LENGTH") or 0))
            start("500 Broken", [("Content-Length", str(len(SECRET)))])
            return [SECRET.encode()]
        return self._moto(environment, start)


@contextmanager
def s3_store():
    """With the bucket `bucket`, and the environment set to reach it."""
    import fsspec
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    store = Store()
    server = make_server("127.0.0.1", 0, store, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
        "AWS_ACCESS_KEY_ID": SECRET,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        fsspec.get_filesystem_class("s3").clear_instance_cache()  # which holds the last address
        store.files = fsspec.filesystem("s3", use_listings_cache=False)
        try:
            store.files.mkdir("bucket")
            yield store
        finally:
            server.shutdown()
            server.server_close()


@contextmanager
def gcs_store():
    """Gives the variables that lead another process to the bucket `bucket`."""
    from gcp_storage_emulator.server import create_server

    server = create_server(
        "127.0.0.1", port := free_port(), in_memory=True, default_bucket="bucket"
    )
    server.start()
    try:
        yield {
            "STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}",
            "FSSPEC_GS_TOKEN": "anon",
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # or it asks Google about the bucket
        }
    finally:
        server.stop()
