"""The training loop that all methods share."""

import math
import time
from copy import deepcopy

import numpy as np
import torch

from sepnet._errors import TrainingError
from sepnet._reports.progress import Progress
from sepnet_trainer._benchmark.methods.method import Method
from sepnet_trainer._benchmark.protocol import TEST_RAYS, volume
from sepnet_trainer._benchmark.results import Result, Trial, Validated


def fit(method: Method, trial: Trial, progress: Progress) -> Result:
    """Train with Adam, keep the epoch with the best validation hypervolume, and test it."""
    bench, setup, data = method.bench, method.setup, method.bench.data
    parameters = [each for each in method.to(bench.device).parameters() if each.requires_grad]
    rate = method.learning_rate or setup.learning_rate
    optimiser = torch.optim.Adam(parameters, rate, fused=True)
    decay = torch.optim.lr_scheduler.MultiStepLR(optimiser, setup.decays)
    shuffler = np.random.default_rng([trial.seed, 1])  # so every method gets the same batches
    rows, epochs = len(data.training.labels), math.ceil(method.duration * trial.epochs)
    history: list[Validated] = []
    start, step_seconds = time.process_time(), 0.0

    for epoch in range(1, epochs + 1):
        step_seconds -= time.process_time()
        method.train()
        batches = np.array_split(shuffler.permutation(rows), -(-rows // setup.batch))
        for step, batch in enumerate(batches, start=1):
            optimiser.zero_grad()
            method.backward(*bench.batch(data.training, batch))
            optimiser.step()
            progress(f"  {trial.label}: epoch {epoch}/{epochs}, step {step}/{len(batches)}")
        decay.step()
        step_seconds += time.process_time()

        front = method.front(data.validation, method.validation_rays)
        if not np.isfinite(front).all():
            raise TrainingError(f"{trial.method} diverged on {trial.dataset} in epoch {epoch}.")
        history.append(Validated(hypervolume=volume(front), front=front, phi=method.phi()))
        if history[-1].hypervolume == max(each.hypervolume for each in history):
            best = deepcopy(method.state_dict())
        if epoch < epochs:
            method.after_epoch(epoch)

    seconds = time.process_time() - start
    method.load_state_dict(best)
    front = method.front(data.test, TEST_RAYS)
    return Result(
        trial=trial,
        hypervolume=volume(front),
        front=front,
        seconds=seconds,
        step_seconds=step_seconds,
        parameters=sum(each.numel() for each in parameters),
        models=method.models,
        history=history,
        findings=method.findings(),
    )
