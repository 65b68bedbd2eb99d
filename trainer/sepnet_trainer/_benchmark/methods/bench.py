"""What a method is given: its batches, its random numbers, its clocks and its checkpoint."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sepnet._arrays import Array, in_chunks
from sepnet._reports import Progress
from ..._backbones import Backbone
from ..._config import Schedule
from ..._run import Checkpoint, ProcessGroup, Reporter, Run
from ..._seo import Inputs
from ..protocol import BuildBackbone, Part, Setup, Splits
from ..results import Trial

_SCORED_VALUES = 2**17  # at once: few enough for a convolution's output to stay in the cache


@dataclass
class Bench:
    setup: Setup
    data: Splits
    trial: Trial
    device: torch.device
    progress: Progress
    out: Path | None = None
    """The folder of runs, in which each epoch is saved. A trial carries on from what is there."""
    step_seconds: float = 0.0
    """The processor time that has gone into training steps, and into drawing their rays."""
    epoch: int = 0

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.trial.seed)
        self.steps = math.ceil(len(self.data.training.labels) / self.setup.batch)
        self.checkpoint = _TrialCheckpoint(self.trial.file_in(self.out), self) if self.out else None
        self._shuffler = np.random.default_rng([self.trial.seed, 1])
        self._start = time.process_time()

    def __deepcopy__(self, _: object) -> "Bench":
        """The copy of a method that holds its averaged weights stands on the same bench."""
        return self

    @property
    def seconds(self) -> float:
        """The processor time of the trial so far, without any epoch that was cut off."""
        return time.process_time() - self._start

    @property
    def timed_on(self) -> str:
        return self.device.type

    def run(self, schedule: Schedule, *, quiet: bool = True) -> Run:
        output = Reporter(quiet=quiet, verbose=True, stderr=True)
        return Run(schedule, ProcessGroup(self.device), output, self.checkpoint)

    @contextmanager
    def step_timer(self) -> Iterator[None]:
        start = time.process_time()
        yield
        self.step_seconds += time.process_time() - start

    def batches(self, epoch: int, epochs: int) -> Iterator[tuple[Inputs, Tensor]]:
        """One epoch's. Every method gets the same ones."""
        self.epoch = epoch
        label = self.trial.label
        with self.step_timer():
            order = self._shuffler.permutation(len(self.data.training.labels))
            for step, rows in enumerate(np.array_split(order, self.steps), start=1):
                yield self.batch(self.data.training, rows)
                self.progress(f"  {label}: epoch {epoch}/{epochs}, step {step}/{self.steps}")

    def backbone(self, network: BuildBackbone | None = None) -> Backbone:
        build = network or self.setup.network
        return build(self.data.training.inputs.shape[1:], self.setup.widths).to(self.device)

    def batch(self, part: Part, rows: Array) -> tuple[Inputs, Tensor]:
        return {"x": self.tensor(part.inputs[rows], None)}, self.tensor(part.labels[rows], None)

    def chunks(self, part: Part) -> Iterator[Inputs]:
        at_once = max(64, _SCORED_VALUES // math.prod(part.inputs.shape[1:]))
        for rows in in_chunks(len(part.labels), at_once):
            yield self.batch(part, rows)[0]

    def tensor(self, values: object, dtype: torch.dtype | None = torch.float32) -> Tensor:
        return torch.as_tensor(values, dtype=dtype, device=self.device)

    def state_dict(self) -> dict[str, Any]:
        on_gpu = self.device.type == "cuda"
        return {
            "numpy": [each.bit_generator.state for each in (self.rng, self._shuffler)],
            "torch": torch.cuda.get_rng_state(self.device) if on_gpu else torch.get_rng_state(),
            "on_gpu": on_gpu,
            "seconds": self.seconds,
            "step_seconds": self.step_seconds,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rng.bit_generator.state, self._shuffler.bit_generator.state = state["numpy"]
        if not state["on_gpu"]:
            torch.set_rng_state(state["torch"])
        elif self.device.type == "cuda":
            torch.cuda.set_rng_state(state["torch"], self.device)
        self._start = time.process_time() - state["seconds"]
        self.step_seconds = state["step_seconds"]


class _TrialCheckpoint(Checkpoint):
    """The bench is saved in one file with the weights, so that the two are of the same epoch."""

    def __init__(self, result: Path, bench: Bench) -> None:
        super().__init__(result, ["trial"], resume=True, writes=True)
        self._bench = bench

    def save(self, stage: str, state: object) -> None:
        super().save(stage, {"method": state, "bench": self._bench.state_dict()})

    def load(self, stage: str) -> Any:
        if saved := super().load(stage):
            self._bench.load_state_dict(saved["bench"])
        return saved and saved["method"]
