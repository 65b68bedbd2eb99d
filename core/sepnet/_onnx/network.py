"""Running graphs with ONNX Runtime: any graph, a SEPNet's, and that of a user's own score."""

import ctypes
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from functools import cache, cached_property, partial
from importlib import metadata
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .._arrays import Array, Floats, Tensors, TensorSpec, row_count, take_rows
from .._cpus import available_cpus
from .._errors import BundleError, InputError, SepnetError
from .._pareto import PhiValue

if TYPE_CHECKING:
    import onnx

    from .stages import Stages

OutputsAt = Callable[[Floats, PhiValue], list[Array]]
"""Each target's outputs for some rows, from one ray and phi."""

Device = Literal["auto", "cpu", "cuda"]
_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
# TF32 breaks agreement with the CPU, and an exhaustive search repeats for each new batch size.
_CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
_CUDA_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_FATAL_ONLY = 4  # failures reach the caller as exceptions, so the runtime need not print them
RAY = "ray"
PHI = "phi"
# ONNX Runtime never gives memory back, so no call is larger than this.
_CHUNK_ROWS = 1_024
_CHUNK_VALUES = 2**21  # a convolution makes many of each pixel


class Session:
    """One ONNX graph, ready to run on the device that was asked for or not at all."""

    def __init__(self, graph: bytes, device: Device = "cpu", threads: int | None = None) -> None:
        self._session = _open(graph, device, threads)
        self.device: Device = "cuda" if _CUDA in self._session.get_providers() else "cpu"
        self.inputs = {each.name: _spec_of(each) for each in self._session.get_inputs()}
        self._outputs = [each.name for each in self._session.get_outputs()]

    def run(self, feeds: Tensors) -> list[Array]:
        try:
            outputs: list[Array] = self._session.run(None, {n: feeds[n] for n in self.inputs})
        except Exception as fault:
            raise SepnetError(
                f"The model cannot take this input: {_summary(fault)}", code="rejected_by_model"
            ) from None
        return outputs

    def run_in_chunks(self, feeds: Tensors) -> list[Array]:
        """For a graph whose every input and output has a line for each row."""
        return _join(map(self._run_rows, _chunks({name: feeds[name] for name in self.inputs})))

    def _run_rows(self, feeds: Tensors) -> list[Array]:
        """On a GPU the rows are padded to a power of two, since cuDNN plans each size afresh."""
        if self.device == "cpu":
            return self.run(feeds)
        rows = row_count(feeds)
        padded = np.arange(2 ** (rows - 1).bit_length()) % rows
        return [each[:rows] for each in self.run(take_rows(feeds, padded))]

    def run_named(self, feeds: Tensors) -> Tensors:
        return dict(zip(self._outputs, self.run(feeds), strict=True))


def _open(graph: bytes, device: Device, threads: int | None) -> Any:
    """ONNX Runtime's session. Only creating one shows whether CUDA works.

    Without CUDA's libraries it silently takes the CPU, and without a usable GPU it raises.
    """
    runtime = _onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads or available_cpus()
    options.log_severity_level = _FATAL_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    create = partial(runtime.InferenceSession, graph, options, enable_fallback=0)
    session = None
    cause = ""
    if device != "cpu" and _load_cuda():
        try:
            session = create([(_CUDA, _CUDA_OPTIONS), _CPU])
        except Exception as fault:  # the runtime's exceptions share no narrower base
            cause = f" ({_summary(fault)})"
    try:
        session = session or create([_CPU])  # for `cuda` too, since the graph may be at fault
    except Exception as fault:
        raise BundleError(f"ONNX Runtime cannot load the graph: {_summary(fault)}") from None
    if device == "cuda" and _CUDA not in session.get_providers():
        raise no_cuda(cause)
    return session


def no_cuda(cause: str) -> SepnetError:
    return SepnetError(
        f"CUDA was asked for, but ONNX Runtime cannot use it here{cause}. It needs an NVIDIA "
        "GPU, its driver and the extra `cuda`. Otherwise choose the device cpu.",
        code="no_cuda",
    )


@cache
def _onnxruntime() -> ModuleType:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when the library loads
    if all(_installed(wheel) for wheel in ("onnxruntime", "onnxruntime-gpu")):
        raise SepnetError(
            "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other. Run "
            "`pip uninstall onnxruntime onnxruntime-gpu`, then install one of them.",
            code="two_runtimes",
        )
    import onnxruntime

    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    module: ModuleType = onnxruntime
    return module


@cache
def _load_cuda() -> bool:
    """Load CUDA's libraries, which are large, unless CUDA is sure not to work."""
    runtime = _onnxruntime()
    if _CUDA not in runtime.get_available_providers():  # the GPU wheel lists it on any machine
        return False
    try:
        ctypes.CDLL(_CUDA_DRIVER)
    except OSError:
        return False
    with redirect_stdout(io.StringIO()):  # it prints each library that it misses
        runtime.preload_dlls()
    return True


def _installed(wheel: str) -> bool:
    try:
        metadata.distribution(wheel)
    except metadata.PackageNotFoundError:
        return False
    return True


def _summary(fault: Exception) -> str:
    return " ".join(str(fault).rpartition("Status Message:")[2].split())[:300]


def _spec_of(declared: Any) -> TensorSpec:
    kind = declared.type.removeprefix("tensor(").removesuffix(")")
    dtype = {"float": "float32", "string": "object"}.get(kind, kind)
    return TensorSpec(declared.name, dtype, declared.shape[1:])


class Network:
    """A SEPNet's graph, run for rows that each have a ray, or for many rays on the same rows."""

    def __init__(self, graph: bytes, device: Device = "cpu", threads: int | None = None) -> None:
        self.graph = graph
        self._threads = threads or available_cpus()
        self._whole = Session(graph, device, threads)
        self.device = self._whole.device
        self.inputs = [each for name, each in self._whole.inputs.items() if name not in (RAY, PHI)]
        self.feature_names = [each.name for each in self.inputs]

    def run(self, features: Tensors, rays: Floats, phi: PhiValue | Floats) -> list[Array]:
        """Each target's output. `rays` and `phi` are each one for all rows, or one for each."""
        feeds = self.inputs_in(features) | _condition(rays, phi, row_count(features))
        if self._suits_a_thread_for_each_chunk(feeds):
            with ThreadPoolExecutor(self._threads) as pool:
                return _join(pool.map(self._on_one_thread.run, _chunks(feeds)))
        return self._whole.run_in_chunks(feeds)

    def inputs_in(self, tensors: Tensors) -> Tensors:
        """The tensors that the graph takes, in its order."""
        return {name: tensors[name] for name in self.feature_names}

    def over(self, features: Tensors) -> OutputsAt:
        """`run` for these rows at any one ray, with the work that all rays share done once."""
        chunks = _chunks(self.inputs_in(features))
        return _at_any_ray(self._head, [*map(self._trunk.run_named, chunks)])

    def signals(self, features: Tensors) -> Tensors:
        """What the head reads of these rows."""
        parts = [*map(self._trunk.run_named, _chunks(self.inputs_in(features)))]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    @property
    def head_graph(self) -> bytes:
        graph: bytes = self._stages.head.SerializeToString()
        return graph

    def frozen(self, ray: Floats, phi: PhiValue) -> "onnx.ModelProto":
        """The graph at one ray and phi, which are no longer among its inputs."""
        from .fold import fix_conditioning

        conditioner = self._open(self._stages.conditioner)
        conditioning = conditioner.run_named(_condition(ray, phi, rows=1))
        return fix_conditioning(self.graph, self.feature_names, conditioning)

    def _suits_a_thread_for_each_chunk(self, feeds: Tensors) -> bool:
        """A table's operators are so small that threads lose a quarter of the time sharing one."""
        is_long = row_count(feeds) >= _CHUNK_ROWS * self._threads > _CHUNK_ROWS
        return is_long and self.device == "cpu" and rows_per_call(feeds) == _CHUNK_ROWS

    @cached_property
    def _on_one_thread(self) -> Session:
        return Session(self.graph, "cpu", threads=1)

    @cached_property
    def _stages(self) -> "Stages":
        from .stages import split_stages

        return split_stages(self.graph, condition=(RAY, PHI))

    @cached_property
    def _trunk(self) -> Session:
        return self._open(self._stages.trunk)

    @cached_property
    def _head(self) -> Session:
        return self._open(self._stages.head)

    def _open(self, stage: "onnx.ModelProto") -> Session:
        return Session(stage.SerializeToString(), self.device, self._threads)


class Head:
    """A `Network.head_graph`, for rows of which only the signals are kept."""

    def __init__(self, graph: bytes) -> None:
        self._graph = graph

    def over(self, signals: Tensors) -> OutputsAt:
        # It is so small that more threads, a GPU or short chunks would only slow it.
        session = Session(self._graph, "cpu", threads=1)
        return _at_any_ray(session, [*_chunks(signals, most_rows=row_count(signals))])


def _at_any_ray(head: Session, chunks: Sequence[Tensors]) -> OutputsAt:
    def at_ray(ray: Floats, phi: PhiValue) -> list[Array]:
        condition = _condition(ray, phi, rows=1)
        return _join(head.run({**chunk, **condition}) for chunk in chunks)

    return at_ray


def _condition(rays: Floats, phi: PhiValue | Floats, rows: int) -> Tensors:
    return {
        RAY: np.full((rows, rays.shape[-1]), rays, dtype=np.float32),
        PHI: np.full((rows, 2), phi, dtype=np.float32),
    }


def rows_per_call(tensors: Tensors, most_rows: int = _CHUNK_ROWS) -> int:
    values_per_row = sum(tensor[:1].size for tensor in tensors.values())
    return min(most_rows, 1 + _CHUNK_VALUES // values_per_row)


def _chunks(tensors: Tensors, most_rows: int = _CHUNK_ROWS) -> Iterator[Tensors]:
    rows = rows_per_call(tensors, most_rows)
    for start in range(0, row_count(tensors), rows):
        yield take_rows(tensors, slice(start, start + rows))


def _join(chunks: Iterable[list[Array]]) -> list[Array]:
    return [np.concatenate(parts) for parts in zip(*chunks, strict=True)]


class ScoreGraph:
    """A user's own score: a graph from one output and its labels to numbers, which are averaged."""

    def __init__(self, graph: bytes) -> None:
        self._session = Session(graph)

    def __call__(self, output: Array, labels: Array) -> float:
        _, dtype, shape = self._session.inputs["labels"]
        try:
            labels = labels.reshape(len(labels), *map(int, shape)).astype(dtype, copy=False)
        except ValueError:
            raise InputError(f"Each row of labels must have shape {shape}.") from None
        (values,) = self._session.run({"output": output, "labels": labels})
        return float(values.mean(dtype=np.float64))
