"""Run under torchrun: one epoch, after which each process prints what it saw and concluded."""

import os
import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from sepnet_trainer import Objective, Schedule, train_module
from sepnet_trainer._custom import train
from sepnet_trainer._method import seo

rows, scored, evolved, conclusions = [], [], [], []
module = nn.Sequential(nn.Linear(1, 4), nn.Linear(4, 1))  # not seeded, so each starts elsewhere
data = TensorDataset(torch.arange(16.0)[:, None], torch.arange(16.0)[:, None])


def error(output, labels):
    if output.requires_grad:
        rows.extend(int(label) for label in labels)
    return (output - labels) ** 2


def fitness(*arguments, original=seo._fitness):
    scored.append(arguments[-1])
    return original(*arguments)


def evolve(*arguments, original=seo.evolve, **options):
    evolved.extend(original(*arguments, **options | {"negligible": 0}))
    return evolved


def optimise(*arguments):
    trained = seo.optimise(*arguments)
    conclusions.extend([*evolved, sum(p.sum().item() for p in trained.network.parameters())])
    return trained


seo._fitness, seo.evolve, train.optimise = fitness, evolve, optimise
train_module(
    module,
    condition=["0"],
    objectives=[
        Objective("near", error, score="rmse", output="y"),
        Objective("small", lambda output, _: output**2, score="mae", output="y"),
    ],
    training=DataLoader(data, batch_size=4, shuffle=True),
    validation=DataLoader(data, batch_size=4),
    test=DataLoader(data, batch_size=4),
    schedule=Schedule(epochs=1, device="cpu"),
    out="model",
    quiet=True,
)
fields = [os.environ["RANK"], ",".join(map(str, rows)), len(scored), *conclusions]
sys.stdout.write(" ".join(map(str, fields)) + "\n")
