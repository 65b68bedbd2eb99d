"""Versions, rival writers, denials and silence, in S3 and in Google's store alike."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from tests.samples import DIGITS
from tests.stores import SECRET, s3_store, switched_gcs_store
from werkzeug import Response

import sepnet
from sepnet import _remote
from sepnet._bundle import copy_bundle, new_bundle, read_bundle
from sepnet._cli.trade_offs import select
from sepnet._errors import BundleError
from sepnet._model import publish_bundle
from sepnet._task import Bounds
from sepnet_server._serving import Service
from sepnet_server._settings import Settings

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),
    pytest.mark.filterwarnings("ignore:Sending a large body"),  # from how gcsfs calls aiohttp
]


@pytest.fixture(scope="module", params=[s3_store, switched_gcs_store])
def running(request):
    with request.param() as store:
        yield store


@pytest.fixture
def store(running):
    yield running
    running.reset()
    for key in running.files.find("bucket"):
        running.files.rm_file(key)


@pytest.fixture
def address(store):
    return f"{store.scheme}://bucket/models/digits"


def model(number, **changes):
    """The example that holds no rows, so that it selects at once, with a file of its own."""
    example = read_bundle(DIGITS)
    files = example.files | {"sepnet.encoder.number": b"%d" % number}
    return new_bundle(example.manifest.model_copy(update=changes), files)


def checksums(*bundles):
    return {hashlib.sha256(each).hexdigest() for one in bundles for each in one.files.values()}


def stored(store):
    """The name of each file, but for the empty one that shows that the store takes writes."""
    names = {key.rpartition("/")[2] for key in store.files.find("bucket")}
    return names - {hashlib.sha256().hexdigest()}


def copy_in(store, bundle, name="digits"):
    for file, content in {**bundle.files, "manifest.json": bundle.manifest_json}.items():
        store.files.pipe_file(f"bucket/models/{name}/{file}", content)


def at_the_commit(action):
    """A switch that runs the action once, when a manifest is first written."""
    pending = [action]

    def switch(verb, key):
        if pending and (verb, key) == ("write", "models/digits/manifest.json"):
            return pending.pop()()
        return False

    return switch


def policies_at(address):
    return {*read_bundle(address).manifest.policies}


def server_on(path):
    return Service(Settings(path=path))


def gauge(service, name):
    lines = service.metrics.render([]).decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"sepnet_{name}"))


def test_a_store_keeps_two_versions_and_rolls_back_between_them(store, address, run):
    first, second, third = map(model, range(3))
    copy_in(store, first)
    store.files.pipe_file("bucket/models/digits/sha256/0123", b"rows that an earlier release left")
    publish_bundle(address, second, force=False)
    assert stored(store) == {"manifest.json", "previous.json", *checksums(first, second)}
    publish_bundle(address, third, force=False)
    for expected in (second, third):
        assert (run("rollback", address)[0], read_bundle(address)) == (0, expected)
        assert stored(store) == {"manifest.json", "previous.json", *checksums(second, third)}
    select(address, save="since")
    assert run("rollback", address)[0] == 0
    assert (read_bundle(address).files, policies_at(address)) == (second.files, {"since"})


def test_a_refused_model_waits_unserved_until_it_is_promoted(store, address, run):
    old = model(0, policies={"hard": Bounds(max={"top_left.loss": 0})})
    copy_bundle(old, address)
    for number in (1, 2):
        with pytest.raises(sepnet.SepnetError, match=f"kept in {address}/.candidate"):
            publish_bundle(address, model(number), force=False)
    assert stored(store) == {"manifest.json", *checksums(old, model(2))}
    for path in (address, address.rpartition("/")[0]):
        assert [each.model.version for each in server_on(path).store.listing()] == [old.version]
    assert [run("promote", address, *flags)[0] for flags in ([], ["--force"])] == [1, 0]
    assert read_bundle(address).files == model(2).files
    assert not [key for key in store.files.find("bucket") if ".candidate" in key]


@pytest.mark.parametrize("loser", ["select", "train", "rollback"])
def test_of_two_writers_the_later_fails_and_nothing_is_lost(store, address, run, loser):
    for number in (0, 1):
        copy_bundle(model(number), address)
    store.before = at_the_commit(lambda: select(address, save="first"))
    if loser == "train":
        with pytest.raises(BundleError, match="Something else replaced"):
            publish_bundle(address, model(2), force=False)
    else:
        flags = ["--save", "second"] if loser == "select" else []
        assert "Something else replaced" in run(loser, address, *flags)[2]
    assert (read_bundle(address).files, policies_at(address)) == (model(1).files, {"first"})
    assert (run("rollback", address)[0], read_bundle(address).files) == (0, model(0).files)
    assert stored(store) == {"manifest.json", "previous.json", *checksums(model(0), model(1))}


def test_of_two_first_writers_the_later_fails(store, address):
    store.before = at_the_commit(lambda: copy_bundle(model(0), address))
    with pytest.raises(BundleError, match="Something else replaced"):
        copy_bundle(model(1), address)
    assert read_bundle(address) == model(0)


def test_every_save_that_succeeds_is_stored(store, address):
    def save(name):
        with suppress(BundleError):
            select(address, save=name)
            return name
        return None

    copy_bundle(model(0), address)
    with ThreadPoolExecutor(6) as pool:
        saved = {*pool.map(save, "abcdef")} - {None}
    assert policies_at(address) == saved != set()


def test_a_write_whose_answer_is_lost_is_no_conflict(store, address):
    copy_bundle(model(0), address)
    store.after = at_the_commit(lambda: True)
    select(address, save="once")
    assert policies_at(address) == {"once"}


@pytest.mark.parametrize("denied", [("write", "previous.json"), ("delete", "")])
def test_a_write_that_cannot_tidy_up_stands_and_can_be_rolled_back(store, address, run, denied):
    for number in (0, 1):
        copy_bundle(model(number), address)
    store.denies = lambda verb, key: verb == denied[0] and key.endswith(denied[1])
    with pytest.warns(sepnet.SepnetWarning, match="still holds files.*access is denied"):
        copy_bundle(model(2), address)
    store.reset()
    assert read_bundle(address) == model(2)
    assert (run("rollback", address)[0], read_bundle(address)) == (0, model(1))


@pytest.mark.parametrize("denied", ["models/b/", "models/b/sepnet.encoder.number"])
def test_a_denial_refuses_one_model_and_downloads_nothing_again(store, denied, caplog):
    for name in "abc":
        copy_in(store, model(0), name)
    store.files.pipe_file("bucket/models/private/notes", b"no model")
    store.denies = lambda _, key: key.startswith((denied, "models/private/"))
    service = server_on(f"{store.scheme}://bucket/models")
    store.downloads.clear()
    for _ in range(3):
        service.store.refresh()
    assert ([*service.store.models], [*service.store.broken]) == (["a", "c"], ["b", "private"])
    assert "access is denied" in service.store.broken["b"]
    assert SECRET not in str(service.store.broken) + caplog.text
    assert store.downloads.keys() <= {"models/b/manifest.json"}
    assert gauge(service, "store_unavailable") == 0
    assert len([each for each in caplog.records if each.levelname == "WARNING"]) == 2

    store.denies = lambda _, key: key.startswith(("models/a/", "models/private/"))
    service.store.refresh()
    assert ({*service.store.models}, {*service.store.broken}) == ({*"abc"}, {"a", "private"})
    assert gauge(service, "bundle_refused") == 1  # an address that may be no model is no alert
    store.reset()
    service.store.refresh()
    assert (service.store.broken, gauge(service, "bundle_refused")) == ({}, 0)


@pytest.mark.parametrize("by_checksum", [True, False])
def test_a_bundle_that_is_copied_manifest_first_loads_when_it_is_whole(store, address, by_checksum):
    copy_in(store, model(0))
    service = server_on(address)
    new = model(1)
    store.files.pipe_file("bucket/models/digits/manifest.json", new.manifest_json)
    for name, content in new.files.items():
        service.store.refresh()
        assert [*service.store.broken] == ["digits"]
        file = f"sha256/{hashlib.sha256(content).hexdigest()}" if by_checksum else name
        store.files.pipe_file(f"bucket/models/digits/{file}", content)
    service.store.refresh()
    assert (service.store.get("digits").model.version, service.store.broken) == (new.version, {})


@pytest.mark.parametrize("is_copied", [True, False])
def test_a_bundle_is_loaded_served_and_followed_with_no_right_to_list(store, address, is_copied):
    def put(bundle):
        store.reset()
        if is_copied:
            copy_in(store, bundle)
        else:
            copy_bundle(bundle, address)
        store.denies = lambda verb, _: verb == "list"

    put(model(0))
    assert sepnet.load(address).version == model(0).version
    service = server_on(address)
    put(model(1))
    service.store.refresh()
    assert service.store.get("digits").model.version == model(1).version
    with pytest.raises(sepnet.SepnetError, match=r"Cannot list .*access is denied"):
        server_on(address.rpartition("/")[0])


def test_the_words_of_a_store_are_neither_raised_nor_logged(store, address, caplog, monkeypatch):
    monkeypatch.setattr(store, "answer", lambda *_: Response(SECRET, 401))
    with pytest.raises(sepnet.SepnetError, match="credentials") as failure:
        sepnet.load(address)
    monkeypatch.undo()
    assert SECRET not in str(failure.value) + caplog.text


def test_a_silent_store_fails_at_the_deadline_and_costs_no_download(store, address, monkeypatch):
    copy_bundle(model(0), address)
    service = server_on(address)
    store.speaks.clear()
    with monkeypatch.context() as patch:
        patch.setattr(_remote, "_ANSWER_SECONDS", 0.5)
        start = time.monotonic()
        for job in (sepnet.load, server_on, lambda place: copy_bundle(model(1), place)):
            with pytest.raises(sepnet.SepnetError, match="did not answer in time"):
                job(address)
        service.store.refresh()
    assert time.monotonic() - start < 8
    assert gauge(service, "store_unavailable") == 1
    store.reset()
    service.store.refresh()
    assert (gauge(service, "store_unavailable"), store.downloads) == (0, {})
