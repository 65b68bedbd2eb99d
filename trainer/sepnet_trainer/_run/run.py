"""One training run, from its seeds to the message that it stops with."""

import hashlib
import os
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from sepnet import SepnetError
from sepnet._task import LabelledRows
from .._config import Schedule
from .checkpoint import Checkpoint, fingerprint
from .process_group import ProcessGroup, join_process_group
from .reporter import Reporter

Item = TypeVar("Item")


@dataclass(frozen=True)
class Run:
    schedule: Schedule
    group: ProcessGroup
    reporter: Reporter
    checkpoint: Checkpoint | None = None
    data_sha256: str = ""

    def save(self, stage: str, state: object) -> None:
        if self.checkpoint:
            self.checkpoint.save(stage, state)

    def restore(self, stage: str) -> Any:
        """A stage from rank zero's checkpoint, or None."""
        return self.checkpoint and self.group.on_rank_zero(partial(self.checkpoint.load, stage))

    def once(self, stage: str, compute: Callable[[], Item]) -> Item:
        """What rank zero computes for a stage, unless a run that is being resumed already has."""
        state: Item | None = self.restore(stage)
        if state is None:
            state = self.group.on_rank_zero(compute)
            self.save(stage, state)
        return state

    def seed_epoch(self, epoch: int) -> tuple[np.random.Generator, np.random.Generator]:
        """This process's generator, and one that all processes share.

        No epoch depends on the draws before it, so a resumed run needs no generator's state.
        """
        own = np.random.default_rng([self.schedule.seed, epoch, 1 + self.group.rank])
        _seed_globally(int(own.integers(2**32)))
        return own, np.random.default_rng([self.schedule.seed, epoch, 0])


@contextmanager
def start_run(
    schedule: Schedule, out: Path, data_sha256: Sequence[str], identity: str, reporter: Reporter
) -> Iterator[Run]:
    """A run on the first of these checksums, or on the one whose checkpoint it resumes."""
    with join_process_group(schedule.device) as group:
        checksums = {fingerprint(schedule, each, identity, group): each for each in data_sha256}
        names = list(checksums)
        checkpoint = Checkpoint(out, names, resume=schedule.resume, writes=group.is_rank_zero)
        if not group.is_rank_zero:
            reporter.silence()
        try:
            yield Run(schedule, group, reporter, checkpoint, checksums[checkpoint.folder.name])
        except (KeyboardInterrupt, SepnetError) as stop:
            if checkpoint.exists():
                advice = f"What had finished is saved in {checkpoint.folder.parent}"
                if getattr(stop, "code", None) != "diverged":
                    advice += "; --resume (resume=True) carries on from there"
                stop.args = (f"{str(stop) or 'Interrupted.'}\n{advice}.",)
            raise
        checkpoint.discard()


@contextmanager
def reproducibly(seed: int, threads: int | None = None) -> Iterator[None]:
    """Seed every global generator and choose deterministic kernels, then put all of it back."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    old_threads = torch.get_num_threads()
    old_mode = torch.get_deterministic_debug_mode()
    try:
        with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
            torch.set_num_threads(threads or old_threads)
            if torch.cuda.is_available():  # the CPU kernels in use are deterministic as they are
                torch.set_deterministic_debug_mode(old_mode or "warn")
            _seed_globally(seed)
            yield
    finally:
        torch.set_num_threads(old_threads)
        torch.set_deterministic_debug_mode(old_mode)
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def checksum(parts: Iterable[LabelledRows], texts: bytes = b"") -> str:
    """Of rows as they were encoded, so that it is the same however their file was saved."""
    digest = hashlib.sha256(texts)
    for part in parts:
        labels = part.labels
        groups = (membership.index for membership in labels.groups.values())
        known = (*labels.targets.values(), *groups, labels.weights)
        chances = [] if labels.chances is None else [labels.chances]
        for array in (*part.inputs.values(), *known, *labels.extras.values(), *chances):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _seed_globally(seed: int) -> None:
    """A user's data set may draw on any of these."""
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
