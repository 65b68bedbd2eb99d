"""Problems whose Pareto fronts are known in closed form, from training to the served front."""

import moocore
import numpy as np
import pytest
import torch
from torch import nn

from sepnet_trainer import Objective, Schedule, train_module

CENTRES = torch.tensor([[1.0, 0.0], [-1.0, 0.0]])


def squared_distance(centre, unit=1.0):
    return lambda point, _: unit * ((point - centre) ** 2).sum(dim=1)


def fonseca_fleming(centre):
    return lambda point, _: 1 - torch.exp(-((point - centre) ** 2).sum(dim=1))


def front_of(losses, out, **settings):
    """The network has a constant input, so it maps a ray to a point in the plane."""
    torch.manual_seed(0)
    module = nn.Sequential(
        nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 2)
    )
    batch = (torch.ones(2, 1), torch.zeros(2))
    model = train_module(
        module,
        condition=["0", "2"],
        objectives=[Objective(f"f{i}", loss, output="point") for i, loss in enumerate(losses)],
        training=[batch] * 60,
        validation=[batch],
        test=[batch],
        schedule=Schedule(**settings),
        out=out / "model",
        quiet=True,
    )
    return np.array([point["values"] for point in model.front(25)["points"]])


def share_of_true_hypervolume(values, losses):
    """Against as many points, evenly spread along the true front, up to its nadir."""
    line = torch.lerp(*CENTRES, torch.linspace(0, 1, 10_001)[:, None])
    dense = torch.stack([loss(line, None) for loss in losses], dim=1).numpy()
    nadir = dense.max(axis=0)
    length = np.r_[0, np.linalg.norm(np.diff(dense / nadir, axis=0), axis=1).cumsum()]
    even = dense[np.searchsorted(length, np.linspace(0, length[-1], len(values)))]
    return moocore.hypervolume(values, ref=nadir) / moocore.hypervolume(even, ref=nadir)


@pytest.mark.slow
def test_a_convex_front_is_found_within_two_percent_whatever_the_units(tmp_path):
    losses = [squared_distance(CENTRES[0]), squared_distance(CENTRES[1], unit=1e4)]
    values = front_of(losses, tmp_path)
    assert share_of_true_hypervolume(values, losses) > 0.98
    assert values[12] == pytest.approx([1, 1e4], rel=0.25)  # equal weights land in the middle


@pytest.mark.slow
@pytest.mark.parametrize("lambda_", [0, 10])
def test_more_weight_makes_an_objective_better(tmp_path, lambda_):
    losses = [squared_distance(centre) for centre in CENTRES]
    values = front_of(losses, tmp_path, lambda_=lambda_, fixed_phi=True, epochs=12)[::4]
    assert (np.diff(values[:, 0]) > 0).all()
    assert (np.diff(values[:, 1]) < 0).all()


@pytest.mark.slow
def test_the_cosine_term_reaches_a_concave_front(tmp_path):
    losses = [fonseca_fleming(centre) for centre in CENTRES]
    values = front_of(losses, tmp_path, lambda_=3)
    assert share_of_true_hypervolume(values, losses) > 0.9
