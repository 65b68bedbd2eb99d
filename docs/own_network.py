"""One small network, two tasks: the topic of a document, and the minutes it takes to read."""

import torch
from torch import nn
from torch.nn.functional import cross_entropy, huber_loss
from torch.utils.data import DataLoader

from sepnet_trainer import Objective, Schedule, train_module


class Reader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(50, 16)
        self.shared = nn.Linear(17, 2)  # too narrow for both tasks, so they compete
        self.topic, self.minutes = nn.Linear(2, 3), nn.Linear(2, 1)

    def forward(self, tokens: torch.Tensor, pages: torch.Tensor) -> dict[str, torch.Tensor]:
        x = self.shared(torch.cat([self.words(tokens).mean(dim=1), pages], dim=1))
        return {"topic": self.topic(x), "minutes": self.minutes(x)[:, 0]}


def documents(count: int) -> DataLoader:
    """Made-up rows of (inputs, labels)."""
    topic, pages = torch.randint(3, (count,)), 4 * torch.rand(count, 1)
    tokens = torch.randint(30, (count, 6)) + 10 * topic[:, None]
    rows = [
        ({"tokens": t, "pages": p}, {"topic": y, "minutes": 2 * p[0]})
        for t, p, y in zip(tokens, pages, topic, strict=True)
    ]
    return DataLoader(rows, batch_size=64, shuffle=True)


torch.manual_seed(0)
model = train_module(
    Reader(),
    condition=["words", "shared"],
    objectives=[
        Objective("topic", cross_entropy, score="loss", classes=["sport", "art", "law"]),
        Objective("minutes", huber_loss),  # no built-in score is named, so the loss is exported
    ],
    training=documents(3000),
    validation=documents(500),
    test=documents(500),
    schedule=Schedule(epochs=10, learning_rate=0.02),
    out="models/reader",
)
print(model.predict({"tokens": [1, 5, 9, 2, 0, 12], "pages": [1.5]}, ray="topic:3,minutes:1"))
