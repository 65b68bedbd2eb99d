"""Where a graph runs. `nvidia-smi`, and not sepnet, says whether this machine has a GPU."""

import ctypes
import shutil
import subprocess
import sys

import numpy as np
import pytest
from tests.samples import EXAMPLE

import sepnet
from sepnet._onnx import Session, network

CUDA = "CUDAExecutionProvider"
HAS_GPU = bool(shutil.which("nvidia-smi")) and (
    b"GPU 0" in subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True).stdout
)
with_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU")
without_gpu = pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")


@with_gpu
@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_gpu_is_used_and_agrees_with_the_cpu(tiles_folder, device):
    def probabilities(model):
        predictions = model.predict(tiles_folder / "test.csv")["predictions"]
        return [[*each["side"]["probabilities"].values()] for each in predictions]

    on_gpu = sepnet.load(tiles_folder / "tiler", device=device)
    on_cpu = sepnet.load(tiles_folder / "tiler", device="cpu")
    assert (on_gpu.device, on_cpu.device) == ("cuda", "cpu")
    np.testing.assert_allclose(probabilities(on_gpu), probabilities(on_cpu), atol=1e-4)


@without_gpu
def test_without_a_gpu_cuda_is_refused():
    with pytest.raises(sepnet.SepnetError, match="CUDA was asked for"):
        sepnet.load(EXAMPLE, device="cuda")


@without_gpu
def test_without_a_gpu_auto_prints_nothing(tiles_folder):
    script = "import sys, sepnet; print(sepnet.load(sys.argv[1], device='auto').device)"
    done = subprocess.run(
        [sys.executable, "-c", script, tiles_folder / "tiler"], capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("cpu\n", "")


@pytest.fixture
def runtime():
    """ONNX Runtime, with sepnet's search for CUDA still to come."""
    network._load_cuda.cache_clear()
    yield network._onnxruntime()
    network._load_cuda.cache_clear()


@pytest.fixture
def driver(runtime, monkeypatch):
    """Makes NVIDIA's driver seem installed."""
    if CUDA not in runtime.get_available_providers():
        pytest.skip("needs ONNX Runtime's GPU wheel")
    load = ctypes.CDLL
    monkeypatch.setattr(ctypes, "CDLL", lambda name: name == network._CUDA_DRIVER or load(name))


def pretend_cuda(runtime, monkeypatch, fault=None, on_run=len):
    """A session that is asked for CUDA raises `fault`, or else reports that it has CUDA."""

    class Pretender(runtime.InferenceSession):
        def __init__(self, graph, options, providers, **keywords):
            super().__init__(graph, options, providers[-1:], **keywords)
            if providers[0][0] == CUDA:
                if fault:
                    raise fault
                self._providers = [CUDA, *self._providers]

        def run(self, outputs, feeds):
            if CUDA in self._providers:
                on_run(next(iter(feeds.values())))
            return super().run(outputs, feeds)

    monkeypatch.setattr(runtime, "InferenceSession", Pretender)


@without_gpu
def test_without_a_driver_no_cuda_library_is_loaded(runtime, monkeypatch, tiles_folder):
    monkeypatch.setattr(network, "_CUDA_DRIVER", "no-such-driver")
    monkeypatch.setattr(runtime, "preload_dlls", pytest.fail)
    assert sepnet.load(tiles_folder / "tiler", device="auto").device == "cpu"


@without_gpu
def test_a_driver_alone_is_not_taken_for_a_gpu(driver, tiles_folder, capfd):
    capfd.readouterr()
    assert sepnet.load(tiles_folder / "tiler", device="auto").device == "cpu"
    with pytest.raises(sepnet.SepnetError, match="CUDA was asked for"):
        sepnet.load(EXAMPLE, device="cuda")
    assert capfd.readouterr() == ("", "")


def test_a_network_takes_the_gpu_in_a_few_sizes_and_a_table_stays_on_the_cpu(
    runtime, driver, monkeypatch, tiles_folder, tiler
):
    sizes = set()
    pretend_cuda(runtime, monkeypatch, on_run=lambda rows: sizes.add(len(rows)))
    for folder, expected in ((EXAMPLE, "cpu"), (tiles_folder / "tiler", "cuda")):
        devices = [sepnet.load(folder, device=each).device for each in ("auto", "cuda", "cpu")]
        assert devices == [expected, expected, "cpu"]
    on_gpu, images = sepnet.load(tiles_folder / "tiler"), sorted(tiles_folder.rglob("*.png"))
    for count in range(1, 10):
        padded, plain = (each.predict(images[:count])["predictions"] for each in (on_gpu, tiler))
        assert [each["side"]["label"] for each in padded] == [e["side"]["label"] for e in plain]
    assert sizes == {1, 2, 4, 8, 16}


def test_a_trial_run_decides(runtime, driver, monkeypatch, tiles_folder, run):
    def without_cudnn(_):
        raise RuntimeError("cuDNN is unavailable")

    pretend_cuda(runtime, monkeypatch, on_run=without_cudnn)
    model, rows = tiles_folder / "tiler", tiles_folder / "test.csv"
    assert sepnet.load(model, device="auto").device == "cpu"
    for command in (["predict", model, rows], ["front", model]):
        assert "cuDNN is unavailable" in run(*command, "--device", "cuda")[2]
        assert run(*command, "--device", "cpu")[0] == 0


def test_a_gpu_that_fails_is_not_taken_for_a_broken_bundle(
    runtime, driver, monkeypatch, tiles_folder
):
    pretend_cuda(runtime, monkeypatch, RuntimeError("CUDA failure 2: out of memory"))
    assert sepnet.load(tiles_folder / "tiler", device="auto").device == "cpu"
    with pytest.raises(sepnet.SepnetError, match=r"CUDA was asked for.*out of memory"):
        sepnet.load(EXAMPLE, device="cuda")
    with pytest.raises(sepnet.SepnetError, match="cannot load the graph"):
        Session(b"no graph", "cuda")
