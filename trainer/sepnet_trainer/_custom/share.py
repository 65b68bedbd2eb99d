"""One process's share of a user's training loader."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Protocol

import torch
from torch.utils.data import DistributedSampler

from sepnet._errors import InputError
from sepnet_trainer._running.world import World


class Loader(Protocol):
    """Batches whose number is known."""

    def __iter__(self) -> Iterator[object]: ...

    def __len__(self) -> int: ...


class Share:
    """A loader with a DistributedSampler is shared out already. Any other is dealt out by batch."""

    def __init__(self, loader: Loader, world: World) -> None:
        self._loader, self._world = loader, world
        self._sampler = getattr(loader, "sampler", None)
        self.steps = len(loader) // (
            1 if isinstance(self._sampler, DistributedSampler) else world.size
        )
        if self.steps == 0:
            raise InputError("The training loader has fewer batches than there are processes.")

    def batches(self, epoch: int) -> Iterator[object]:
        if isinstance(self._sampler, DistributedSampler):
            self._sampler.set_epoch(epoch)
            return iter(self._loader)
        # The processes must shuffle alike to deal one pack, and a resumed run as the first did.
        seed = self._world.lead(lambda: int(torch.randint(2**31, ())))
        with torch.random.fork_rng(devices=[]):
            for generator in (torch.default_generator, getattr(self._loader, "generator", None)):
                if generator is not None:
                    generator.manual_seed(seed)
            pack = iter(self._loader)
            first = list(islice(pack, 1))  # a DataLoader shuffles when its first batch is drawn
        return islice(chain(first, pack), self._world.rank, None, self._world.size)
