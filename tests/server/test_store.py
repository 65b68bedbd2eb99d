"""Bundles that come and go under a running server, and workers that do."""

import json
import os
import shutil
import socket
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from fastapi.testclient import TestClient
from tests.bundles import write_bundle
from tests.processes import HTTP, eventually, serving
from tests.samples import EXAMPLE, ROOT

from sepnet._bundle import read_bundle, rewrite_manifest
from sepnet._task import Bounds
from sepnet_server._app import create_app
from sepnet_server._settings import Settings

SERVE = [sys.executable, "-m", "sepnet", "serve"]
RELEASED = ROOT / "tests" / "released" / "files" / "table"
# Root reads any folder, unless it gives up the right to.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)


def save_policy(bundle, name):
    """It takes the place of the bundle's policies."""
    policies = {name: Bounds(max={"parity_gap": 0.05})}
    return rewrite_manifest(bundle, read_bundle(bundle), policies=policies)


def set_limits(bundle, **limits):
    """A policy for each limit on the loss. No model meets a limit of 0.01."""
    policies = {name: Bounds(max={"income.loss": limit}) for name, limit in limits.items()}
    return rewrite_manifest(bundle, read_bundle(bundle), policies=policies)


def cut(bundle):
    (bundle / "model.onnx").write_bytes(b"cut")


def spoil_holdout(bundle):
    """With checksums that match, so that only loading finds the fault."""
    read = read_bundle(bundle)
    write_bundle(bundle, read.manifest, read.files | {"holdout.npz": b"no arrays"})


def versions(listing):
    return {each["model"]: each["version"] for each in listing["models"]}


@pytest.mark.parametrize("whole_folder", [True, False])
def test_a_refused_bundle_that_is_deleted_is_forgotten(bundle, record, whole_folder):
    refused = {"adult", "other"} if whole_folder else {"adult"}
    settings = Settings(path=bundle.parent if whole_folder else bundle, reload_seconds=0.02)
    with TestClient(create_app(settings)) as client:

        def alerts():
            lines = client.get("/metrics").text.splitlines()
            return sum(float(n.split()[1]) for n in lines if n.startswith("sepnet_bundle_refused"))

        for _ in range(2):
            for name in refused:
                bundle.with_name(name).mkdir(exist_ok=True)
                cut(bundle.with_name(name))
            eventually(lambda: client.get("/models").json()["broken"].keys() == refused, 10)
            eventually(lambda: alerts() == len(refused), 10)
            shutil.rmtree(settings.path)
            eventually(lambda: not client.get("/models").json()["broken"] and not alerts(), 10)
            bundle.parent.mkdir(exist_ok=True)
            assert client.get("/models/other").status_code == 404
            assert client.post("/predict", json=record).status_code == 200


def test_an_unforeseen_fault_in_one_bundle_does_not_stop_the_others(bundle):
    spoil_holdout(shutil.copytree(bundle, bundle.with_name("other")))
    listing = TestClient(create_app(Settings(path=bundle.parent))).get("/models").json()
    assert ([*versions(listing)], [*listing["broken"]]) == (["adult"], ["other"])


@pytest.mark.parametrize("mended", [{"easy": 1}, {"easy": 1, "hard": 1}])
def test_a_model_that_cannot_meet_a_policy_is_not_ready_until_it_is_mended(bundle, record, mended):
    set_limits(bundle, easy=1, hard=0.01)
    with TestClient(create_app(Settings(path=bundle.parent, reload_seconds=0.02))) as client:
        probes = ["/health/live", "/health/ready", "/v2/health/ready"]
        assert [client.get(path).status_code for path in probes] == [200, 503, 400]
        assert "cannot meet the policy 'hard'" in client.get("/models").json()["unready"]["adult"]
        assert 'sepnet_unmet_policies{model="adult"} 1' in client.get("/metrics").text
        assert client.post("/predict?policy=easy", json=record).status_code == 200
        set_limits(bundle, **mended)
        eventually(lambda: all(client.get(path).is_success for path in probes), 10)
        assert client.get("/models").json()["unready"] == {}


def test_a_ready_server_stays_ready_whatever_arrives(bundle):
    good = set_limits(bundle, easy=1)
    with TestClient(create_app(Settings(path=bundle.parent, reload_seconds=0.02))) as client:
        set_limits(bundle, easy=1, hard=0.01)
        shutil.copytree(bundle, bundle.with_name("new"))
        eventually(lambda: "new" in client.get("/models").json()["unready"], 10)
        listing = client.get("/models").json()
        assert (versions(listing)["adult"], [*listing["unready"]]) == (good, ["new"])
        assert "cannot meet the policy 'hard'" in listing["broken"]["adult"]
        probes = ["/health/ready", "/v2/models/adult/ready", "/v2/models/new/ready"]
        assert [client.get(path).status_code for path in probes] == [200, 200, 400]


@pytest.mark.skipif(AS_A_USER and not shutil.which("setpriv"), reason="root reads any folder")
def test_an_unreadable_folder_is_passed_over_until_it_can_be_read(bundle, tmp_path):
    bundle.with_name("lost+found").mkdir(mode=0)
    private = shutil.copytree(bundle, bundle.with_name("private"))
    private.chmod(0)
    log = tmp_path / "log"
    command = [*AS_A_USER, *SERVE, tmp_path, "--reload-seconds", 0.02, "--drain-seconds", 0]
    with log.open("w") as errors, serving(command, stderr=errors) as server:
        listing = HTTP.get(f"{server.address}/models").json()
        assert ([*versions(listing)], listing["broken"]) == (["adult"], {})
        private.chmod(0o700)
        eventually(lambda: server.status("/models/private") == 200)
    bundle.with_name("lost+found").rmdir()
    lines = map(json.loads, log.read_text().splitlines())
    named = [Path(each["folder"]).name for each in lines if "folder" in each]
    assert named == ["lost+found", "private"]


@contextmanager
def two_workers(path, reload_seconds, **options):
    flags = ["--workers", 2, "--reload-seconds", reload_seconds, "--drain-seconds", 0]
    with serving([*SERVE, path, *flags, "--no-access-log"], **options) as server:
        yield server


def workers_of(server):
    children = psutil.Process(server.process.pid).children()
    return [each for each in children if "--multiprocessing-fork" in each.cmdline()]


def listing_of(server, worker):
    """`/models`, from the one worker that is not held still."""
    (other,) = set(workers_of(server)) - {worker}
    other.suspend()
    try:
        return HTTP.get(f"{server.address}/models").json()
    finally:
        other.resume()


def restart_a_worker(server):
    """Returns the worker that was left alone, and the new one."""
    old, killed = workers_of(server)
    killed.kill()
    eventually(lambda: not killed.is_running() and len(workers_of(server)) == 2)
    (new,) = set(workers_of(server)) - {old}
    return old, new


@pytest.mark.slow
def test_a_restarted_worker_serves_what_the_others_do(bundle):
    models = bundle.parent
    with two_workers(models, reload_seconds=0.05) as server:
        for name in ("cut", "gone", "objectives"):
            shutil.copytree(EXAMPLE, models / name)
        shutil.copytree(RELEASED, models / "released")  # today's manifest would get another id
        save_policy(bundle, "fair")
        accepted = {each.name: read_bundle(each).version for each in models.glob("[!.]*")}
        for worker in workers_of(server):
            eventually(lambda worker=worker: versions(listing_of(server, worker)) == accepted)

        save_policy(bundle, "other")
        cut(models / "cut")
        shutil.copytree(RELEASED, models / "objectives", dirs_exist_ok=True)
        for name in ("gone", "released"):
            shutil.rmtree(models / name)
        old, new = restart_a_worker(server)
        listing = listing_of(server, new)
        assert (versions(listing), listing["default"]) == (accepted, "adult")
        assert listing["broken"].keys() == {"adult", "cut", "objectives"}
        eventually(lambda: listing_of(server, old) == listing)


@pytest.mark.slow
def test_a_worker_that_missed_a_version_catches_up(bundle):
    with two_workers(bundle, reload_seconds=0.05) as server:
        awake, asleep = workers_of(server)
        listing_of(server, asleep)
        asleep.suspend()
        try:
            accepted = save_policy(bundle, "fair")
            eventually(lambda: server.status(f"/models/adult?version={accepted}") == 200)
            save_policy(bundle, "other")  # which drops nothing from the version that it last saw
        finally:
            asleep.resume()
        eventually(lambda: listing_of(server, asleep)["broken"])
        for worker in (awake, asleep):
            assert versions(listing_of(server, worker)) == {"adult": accepted}


@pytest.mark.slow
def test_with_reloading_off_a_restarted_worker_takes_nothing_new(bundle):
    accepted = {"adult": read_bundle(bundle).version}
    with two_workers(bundle.parent, reload_seconds=0) as server:
        save_policy(bundle, "fair")
        shutil.copytree(bundle, bundle.with_name("new"))
        for worker in restart_a_worker(server):
            assert versions(listing_of(server, worker)) == accepted


@pytest.mark.slow
def test_workers_exit_and_free_the_port_when_their_parent_is_killed(tmp_path):
    def has_exited(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    with two_workers(EXAMPLE, reload_seconds=2, variables={"TMPDIR": str(tmp_path)}) as server:
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        try:
            eventually(lambda: all(map(has_exited, family)), 30)
        finally:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
    socket.create_server(("127.0.0.1", server.port)).close()
    assert [*tmp_path.rglob("model.onnx")] == []
