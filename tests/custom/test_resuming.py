"""A checkpoint resumes on its own data and settings, however a loader shuffles them."""

import numpy as np
import pytest
import torch
from tests.custom.test_modules import CLICK, Ranker, X, train_ranker
from tests.samples import ROOT
from torch.utils.data import DataLoader, DistributedSampler, RandomSampler, TensorDataset

from sepnet import SepnetError
from sepnet_trainer import Config, Schedule
from sepnet_trainer._modalities.module.adapter import Adapter
from sepnet_trainer._modalities.module.loader import loader_checksum
from sepnet_trainer._run import ProcessGroup, Reporter
from sepnet_trainer._run.checkpoint import fingerprint

ADAPTER = Adapter(Ranker(), {"score": "score"})


def checksum_of(loader):
    return loader_checksum(loader, ADAPTER, Reporter(quiet=True))


class Jittered(TensorDataset):
    """Its noise comes from a generator that nothing outside can seed."""

    noise = np.random.default_rng(0)

    def __getitem__(self, index):
        x, y = super().__getitem__(index)
        return x + self.noise.normal(), y


LOADERS = {
    "plain": lambda rows: DataLoader(rows, 500),
    "shuffled": lambda rows: DataLoader(rows, 500, shuffle=True),
    "own generator": lambda rows: DataLoader(rows, 500, shuffle=True, generator=torch.Generator()),
    "own sampler": lambda rows: DataLoader(
        rows, 500, sampler=RandomSampler(rows, generator=torch.Generator())
    ),
    "distributed": lambda rows: DataLoader(rows, 500, sampler=DistributedSampler(rows, 1, 0)),
}


@pytest.mark.parametrize("kind", LOADERS)
def test_the_checksum_covers_every_row_and_ignores_what_was_drawn_before(kind):
    x, y = torch.arange(3_000.0), torch.zeros(3_000)
    loader = LOADERS[kind](TensorDataset(x, y))
    first = checksum_of(loader)
    if kind == "distributed":
        loader.sampler.set_epoch(3)
    list(loader)
    assert checksum_of(loader) == first
    x[-1] = 0
    other_inputs = checksum_of(loader)
    y[-1] = 1
    assert len({first, other_inputs, checksum_of(loader)}) == 3


@pytest.mark.parametrize("kind", LOADERS)
def test_taking_the_checksum_leaves_the_order_of_training_as_it_was(kind):
    def order(before):
        torch.manual_seed(1)
        loader = LOADERS[kind](TensorDataset(X, torch.arange(64)))
        before(loader)
        return [labels.tolist() for _, labels in loader]

    assert order(checksum_of) == order(lambda _: None)


def test_an_augmentation_that_cannot_be_repeated_is_left_out_and_the_labels_still_count():
    same, again, other = (DataLoader(Jittered(X, y), 16) for y in (CLICK, CLICK, 1 - CLICK))
    assert checksum_of(same) == checksum_of(again) != checksum_of(other)


@pytest.mark.slow
def test_resuming_on_other_training_data_is_refused(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    def train_on(labels, resume):
        schedule = Schedule(epochs=2, resume=resume, device="cpu")
        return train_ranker(tmp_path, training=[(X, labels)], schedule=schedule)

    with monkeypatch.context() as patch:
        patch.setattr(Reporter, "detail", interrupt)
        with pytest.raises(KeyboardInterrupt):
            train_on(CLICK, resume=False)
    with pytest.raises(SepnetError, match="is of other data"):
        train_on(1 - CLICK, resume=True)
    train_on(CLICK, resume=True)
    assert not (tmp_path / ".model.checkpoint").exists()


def test_a_setting_that_is_added_later_counts_only_when_it_is_used():
    class Later(Config):
        added: list[str] = []

    configs = [Config(), Later(), Later(added=["x"])]
    before, unused, used = (
        fingerprint(c, "", "", ProcessGroup(torch.device("cpu"))) for c in configs
    )
    assert before == unused != used


@pytest.mark.slow
def test_processes_wait_for_a_slow_rank_zero_and_agree_on_one_checkpoint(torchrun):
    first, second = torchrun(ROOT / "tests" / "custom" / "slow_rank_zero.py").splitlines()
    assert first == second
    assert first.startswith("fitted ")
