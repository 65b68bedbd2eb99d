"""A user's training loader: each process's shard of it, and its checksum."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from typing import Protocol

import torch
from torch.utils.data import DistributedSampler

from sepnet._errors import InputError
from ..._run import ProcessGroup, Reporter, reproducibly
from ..._seo import Batch
from .adapter import Adapter

_COMPARED_ROWS = 2_048


class Loader(Protocol):
    """Batches whose number is known."""

    def __iter__(self) -> Iterator[object]: ...

    def __len__(self) -> int: ...


class ShardedLoader:
    """One process's batches: those of its DistributedSampler, or else every nth of the loader's."""

    def __init__(self, loader: Loader, group: ProcessGroup) -> None:
        self._loader = loader
        self._group = group
        self._sampler = getattr(loader, "sampler", None)
        shards = 1 if isinstance(self._sampler, DistributedSampler) else group.size
        self.steps = len(loader) // shards
        if self.steps == 0:
            raise InputError("The training loader has fewer batches than there are processes.")

    def batches(self, epoch: int) -> Iterator[object]:
        if isinstance(self._sampler, DistributedSampler):
            self._sampler.set_epoch(epoch)
            return iter(self._loader)
        # All processes, and a resumed run, need the same order, or their shards would overlap.
        seed = self._group.on_rank_zero(lambda: int(torch.randint(2**31, ())))
        with torch.random.fork_rng(devices=[]):
            for generator in (torch.default_generator, getattr(self._loader, "generator", None)):
                if generator is not None:
                    generator.manual_seed(seed)
            batches = iter(self._loader)
            first = list(islice(batches, 1))  # a DataLoader shuffles when its first batch is drawn
        return islice(chain(first, batches), self._group.rank, None, self._group.size)


def loader_checksum(loader: Loader, adapter: Adapter, reporter: Reporter) -> str:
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
        digests = _digests(reporter.track(batches, len(loader), "Checking the training data"))
    counted = sorted(f"{name}={digests.get(name)}" for name, _ in repeatable)
    return hashlib.sha256(f"{len(loader)} {' '.join(counted)}".encode()).hexdigest()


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
