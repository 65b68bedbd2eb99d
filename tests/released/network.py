"""The user's own network behind the module bundle and its checkpoint. Both depend on this text."""

import json
from pathlib import Path

import torch
from torch import nn
from torch.nn.functional import cross_entropy, huber_loss
from torch.utils.data import DataLoader

from sepnet_trainer import Objective, Schedule, train_module

DOCUMENTS = Path(__file__).parent / "files" / "documents.json"


class Reader(nn.Module):
    """Its masked mean is NaN for a row of zeros."""

    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(20, 6)
        self.shared = nn.Linear(7, 2)
        self.topic = nn.Linear(2, 3)
        self.minutes = nn.Linear(2, 1)

    def forward(self, tokens, mask, pages):
        kept = mask[:, :, None].float()
        mean = (self.words(tokens) * kept).sum(dim=1) / kept.sum(dim=1)
        hidden = self.shared(torch.cat([mean, pages], dim=1))
        return {"topic": self.topic(hidden), "minutes": self.minutes(hidden)[:, 0]}


def loader(part):
    def tensors(row, names):
        return {name: torch.tensor(row[name]) for name in names}

    rows = [
        (tensors(row, ["tokens", "mask", "pages"]), tensors(row, ["topic", "minutes"]))
        for row in json.loads(DOCUMENTS.read_text())[part]
    ]
    return DataLoader(rows, batch_size=16, shuffle=part == "training")


def train_reader(out, *, weights_seed=0, resume=False):
    torch.manual_seed(weights_seed)
    return train_module(
        Reader(),
        condition=["words", "shared"],
        objectives=[
            Objective("topic", cross_entropy, score="loss", classes=["sport", "art", "law"]),
            Objective("minutes", huber_loss),
        ],
        **{part: loader(part) for part in ("training", "validation", "test")},
        schedule=Schedule(epochs=6, learning_rate=0.05, device="cpu", resume=resume),
        out=out,
        verbose=True,
    )
