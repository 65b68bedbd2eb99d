"""Several writers and readers of one bundle at once."""

import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from tests.processes import eventually
from tests.samples import DIGITS, applicants

import sepnet
from sepnet import _atomic
from sepnet._bundle import bundle as bundles
from sepnet._bundle import copy_bundle, read_bundle, replacing_bundle
from sepnet._cli import trade_offs
from sepnet._cli.trade_offs import select

SEPNET = [sys.executable, "-m", "sepnet"]


@pytest.fixture
def digits(tmp_path):
    """It has no held-out rows, so a selection takes no time."""
    return Path(shutil.copytree(DIGITS, tmp_path / "digits"))


def test_saves_at_once_lose_no_policy(digits):
    names = [f"p{index}" for index in range(18)]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: select(digits, save=name), names))
    assert {*sepnet.load(digits).describe()["policies"]} == {*names}


@pytest.mark.slow
def test_eighteen_commands_beside_a_retraining_leave_eighteen_policies(run, tmp_path):
    applicants(400).to_csv(tmp_path / "rows.csv", index=False)
    model = tmp_path / "model"
    train = ["train", tmp_path / "rows.csv", "--target", "approved", "--fair", "group"]
    assert run(*train, "--epochs", 1, "--out", model)[0] == 0
    limits = {f"p{index}": 1 + index / 100 for index in range(18)}

    with ExitStack() as stack:

        def start(*arguments):
            command = [*SEPNET, *map(str, arguments)]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        retraining = start(*train, "--epochs", 2, "--out", model)
        eventually(lambda: any(tmp_path.glob(".model.checkpoint/*/*.pt")), seconds=120)
        saves = [
            start("select", model, "--max", f"approved.loss:{limit}", "--save", name)
            for name, limit in limits.items()
        ]
        assert [each.wait(300) for each in (retraining, *saves)] == [0] * 19

    description = sepnet.load(model).describe()
    assert len(description["history"]) == 2
    assert {n: p["max"]["approved.loss"] for n, p in description["policies"].items()} == limits


def test_a_save_waits_for_a_retraining_and_is_made_on_its_bundle(bundle, digits):
    with ThreadPoolExecutor(1) as pool:
        with replacing_bundle(bundle):
            saving = pool.submit(select, bundle, save="knee")
            with pytest.raises(TimeoutError):
                saving.result(timeout=0.5)
            copy_bundle(read_bundle(digits), bundle)
        saving.result()
    model = sepnet.load(bundle)
    assert model.objectives == ("top_left", "bottom_right", "compute")
    assert [*model.describe()["policies"]] == ["knee"]


def test_a_save_is_refused_if_something_without_the_lock_replaced_the_bundle(
    run, bundle, digits, monkeypatch
):
    def replace_then_select(*given, original=trade_offs.compute_selection):
        shutil.rmtree(digits)
        shutil.copytree(bundle, digits)
        return original(*given)

    monkeypatch.setattr(trade_offs, "compute_selection", replace_then_select)
    assert "Something else replaced" in run("select", digits, "--save", "knee")[2]
    assert sepnet.load(digits).version == sepnet.load(bundle).version


def test_a_read_that_a_swap_overtakes_gives_the_new_bundle(bundle, digits, monkeypatch):
    pending = [read_bundle(digits)]

    def swap_then_parse(content, original=bundles.parse_manifest):
        if pending:
            copy_bundle(pending.pop(), bundle)
        return original(content)

    monkeypatch.setattr(bundles, "parse_manifest", swap_then_parse)
    assert read_bundle(bundle) == read_bundle(digits)


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_reader_always_gets_a_whole_bundle(bundle, digits, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(_atomic, "_exchange", lambda *_: False)
    sources = [read_bundle(digits), read_bundle(bundle)]
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [copy_bundle(each, bundle) for each in sources * 10])
        while not writing.done():
            assert read_bundle(bundle) in sources
        writing.result()


def test_a_reader_waits_while_the_folder_is_exchanged_in_two_steps(bundle, adult):
    retired = bundle.rename(bundle.with_name(".adult.0000.retired"))
    writer = threading.Timer(0.05, retired.rename, [bundle])
    writer.start()
    assert read_bundle(bundle).version == adult.version
    writer.join()


def test_a_mistyped_bundle_gets_no_lock_file(run, tmp_path):
    assert "is not a folder" in run("select", tmp_path / "a" / "b", "--save", "knee")[2]
    assert not any(tmp_path.iterdir())
