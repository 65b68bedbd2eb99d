"""Object stores on loopback. Nothing that they are given is looked for anywhere else."""

import io
import json
import logging
import re
import threading
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.processes import HTTP, free_port

SECRET = "do-not-print-this"


class Store:
    """A store behind switches. Each is asked about a verb (list, read, write, delete) and a key.

    `fails` answers 500, and `denies` 403. `before` and `after` run around any other request.
    """

    def __init__(self):
        self.speaks = threading.Event()
        """While it is clear, the store takes requests and answers none."""
        self.reset()

    def reset(self):
        self.fails = self.denies = self.before = self.after = lambda *_: False
        self.speaks.set()
        self.downloads = Counter()
        """How often the whole of each key was sent."""

    def __call__(self, environment, start):
        from werkzeug import Request

        return self._respond(Request(environment))(environment, start)

    def _respond(self, request):
        from werkzeug import Response

        request.get_data()
        verb, key = self.meaning(request)
        if not self.speaks.is_set():
            self.speaks.wait(60)
        if self.fails(verb, key):
            return Response(SECRET, 500)
        if self.denies(verb, key):
            return Response(self.denial, 403)
        self.before(verb, key)
        response = self.answer(request, verb, key)
        if self.after(verb, key):  # the work is done, and its answer is lost
            return Response(SECRET, 500)
        if response.status_code == 200 and self.is_download(request, verb):
            self.downloads[key] += 1
        return response


class S3(Store):
    """moto. As S3 does, it denies a missing key to a caller who may not list."""

    scheme = "s3"
    denial = f"<Error><Code>AccessDenied</Code><Message>{SECRET}</Message></Error>"

    def __init__(self):
        from moto.s3.models import s3_backends
        from moto.server import DomainDispatcherApplication, create_backend_app

        super().__init__()
        s3_backends.reset()  # the buckets belong to the process, and not to a server
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._one_at_a_time = threading.Lock()  # moto tests a condition and writes in two steps

    def meaning(self, request):
        if "list-type" in request.args:
            return "list", request.args.get("prefix", "")
        verb = {"GET": "read", "HEAD": "read", "DELETE": "delete"}.get(request.method, "write")
        return verb, request.path.removeprefix("/bucket/")

    def is_download(self, request, verb):
        return (verb, request.method) == ("read", "GET")

    def answer(self, request, verb, key):

        from werkzeug import Response

        environment = request.environ | {"wsgi.input": io.BytesIO(request.get_data())}
        with self._one_at_a_time:
            response = Response.from_app(self._moto, environment, buffered=True)
        is_hidden = response.status_code == 404 and self.denies("list", key)
        return Response(self.denial, 403) if is_hidden else response


class Gcs(Store):
    """Google's store's emulator, which knows no conditions, with `ifGenerationMatch` added."""

    scheme = "gs"
    denial = json.dumps({"error": {"code": 403, "message": SECRET}})

    def __init__(self, emulator):
        super().__init__()
        self._emulator = emulator
        self._generations = {}
        self._writes = 0
        self._one_at_a_time = threading.Lock()

    def meaning(self, request):
        if request.method == "POST":
            return "write", re.search(rb'"name": "(.*?)"', request.get_data())[1].decode()
        if request.path.rstrip("/").endswith("/o"):
            return "list", request.args.get("prefix", "")
        return "delete" if request.method == "DELETE" else "read", request.path.partition("/o/")[2]

    def is_download(self, request, verb):
        return request.args.get("alt") == "media" and "Range" not in request.headers

    def answer(self, request, verb, key):
        from werkzeug import Response

        headers = {n: request.headers[n] for n in ("Content-Type", "Range") if n in request.headers}
        url = self._emulator + request.environ["RAW_URI"]
        with self._one_at_a_time:
            generation = str(self._generations.get(key, 0))
            if request.args.get("ifGenerationMatch", generation) != generation:
                return Response(status=412)
            answer = HTTP.request(request.method, url, headers=headers, content=request.get_data())
            if verb == "write":
                self._writes += 1
                self._generations[key] = self._writes
            if verb == "delete":
                self._generations.pop(key, None)
        if verb == "read" and answer.is_success and "alt" not in request.args:
            return Response(json.dumps(answer.json() | {"generation": generation}))
        return Response(answer.content, answer.status_code)


@contextmanager
def _reachable(store, variables):
    """Serves the store, and sets the environment's `variables(address)` that lead to it."""
    import fsspec
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, store, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    try:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in variables(f"http://127.0.0.1:{server.port}").items():
                patch.setenv(name, value)
            library = fsspec.get_filesystem_class(store.scheme)
            assert library.__module__.endswith(".core"), "gcsfs was imported too early"
            library.clear_instance_cache()  # which holds the last address
            yield library
    finally:
        store.reset()
        server.shutdown()
        server.server_close()


@contextmanager
def s3_store():
    """With the bucket `bucket`, and the environment set to reach it."""

    def variables(address):
        return {
            "AWS_ENDPOINT_URL": address,
            "AWS_ACCESS_KEY_ID": SECRET,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    with _reachable(store := S3(), variables) as library:
        store.files = library(use_listings_cache=False)
        store.files.mkdir("bucket")
        yield store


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


@contextmanager
def switched_gcs_store():
    """`gcs_store` as a `Store`, with this process set to reach it."""
    import fsspec

    with gcs_store() as direct, pytest.MonkeyPatch.context() as patch:
        patch.setitem(fsspec.config.conf, "gs", {"token": "anon"})  # it has read the environment
        store = Gcs(direct["STORAGE_EMULATOR_HOST"])
        with _reachable(store, lambda at: direct | {"STORAGE_EMULATOR_HOST": at}) as library:
            store.files = library(token="anon", use_listings_cache=False)
            yield store
