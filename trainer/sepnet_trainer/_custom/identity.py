"""What tells one `train_module` run from another, so that a checkpoint resumes only its own."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice

import torch
from rich.console import Console
from torch import nn
from torch.utils.data import DistributedSampler

from sepnet._reports.progress import track
from sepnet._task.targets import ClassTarget, Target
from sepnet._task.task import Task
from sepnet_trainer._custom.adapter import Adapter
from sepnet_trainer._custom.share import Loader
from sepnet_trainer._method.problem import Batch
from sepnet_trainer._running.run import reproducibly

_COMPARED_ROWS = 2_048


def loader_checksum(loader: Loader, adapter: Adapter, console: Console) -> str:
    """The SHA-256 of one seeded pass over a loader.

    A tensor that differs between two seeded passes, as under an augmentation with a generator of
    its own, is left out. It would stop the run from ever resuming.
    """
    with _seeded(loader):
        first = adapter.collect(loader, _COMPARED_ROWS)
    with _seeded(loader):
        second = adapter.collect(loader, _COMPARED_ROWS)
    repeatable = _digests(first).items() & _digests(second).items()
    with _seeded(loader):
        batches = map(adapter.batch, islice(loader, len(loader)))
        digests = _digests(track(console, batches, len(loader), "checking training data: batch"))
    counted = sorted(f"{name}={digests.get(name)}" for name, _ in repeatable)
    return hashlib.sha256(f"{len(loader)} {' '.join(counted)}".encode()).hexdigest()


def describe_model(module: nn.Module, task: Task) -> str:
    """The layers, targets and objectives. Checkpoints are found by this text, so it is fixed."""
    targets = ", ".join(map(_describe_target, task.targets))
    objectives = ", ".join(
        f"Objective(name={each.name!r}, metric=Metric(target={each.metric.target!r}, "
        f"kind={each.metric.kind!r}, grouping=None))"
        for each in task.objectives
    )
    return f"{module}targets=[{targets}] objectives=[{objectives}] groupings=[] weight_column=None"


def _describe_target(target: Target) -> str:
    if isinstance(target, ClassTarget):
        fields = f"kind='classes', name={target.name!r}, classes={target.classes!r}"
        return f"ClassTarget({fields}, threshold=0.5)"
    return f"NumericTarget(kind='numeric', name={target.name!r}, centre=0.0, scale=1.0)"


@contextmanager
def _seeded(loader: Loader) -> Iterator[None]:
    """Seed all that a DataLoader shuffles with, then put it back so that training is unaffected."""
    batch_sampler = getattr(loader, "batch_sampler", None)
    parts = [loader, getattr(loader, "sampler", None), getattr(batch_sampler, "sampler", None)]
    with reproducibly(seed=0), ExitStack() as restore:
        for part in parts:
            if isinstance(generator := getattr(part, "generator", None), torch.Generator):
                restore.callback(generator.set_state, generator.get_state())
                generator.manual_seed(0)
            if isinstance(part, DistributedSampler):
                restore.callback(part.set_epoch, part.epoch)
                part.set_epoch(0)
        yield


def _digests(batches: Iterable[Batch]) -> dict[str, str]:
    """One for each input and each label, over all the batches."""
    digests = defaultdict[str, "hashlib._Hash"](hashlib.sha256)
    for batch in batches:
        for role, tensors in (("input", batch.inputs), ("label", batch.labels)):
            for name, tensor in tensors.items():
                digests[f"{role} {name}"].update(tensor.numpy(force=True).tobytes())
    return {name: digest.hexdigest() for name, digest in digests.items()}
