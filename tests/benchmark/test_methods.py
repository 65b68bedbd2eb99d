"""Each method's mathematics, against a solver or a value worked out by hand."""

import time

import numpy as np
import pytest
import torch
from scipy.optimize import linprog, minimize
from scipy.spatial.distance import jensenshannon

from sepnet import SepnetError
from sepnet_trainer._benchmark.datasets import DATASETS
from sepnet_trainer._benchmark.methods import METHODS, Bench
from sepnet_trainer._benchmark.methods.baselines import (
    COSINE,
    JENSEN_SHANNON,
    epo_weights,
    likeness,
    shortest_mix,
)
from sepnet_trainer._benchmark.methods.method import descend
from sepnet_trainer._benchmark.methods.sepnet import bin_centre, es_step
from sepnet_trainer._benchmark.protocol import TEST_RAYS, Part, Splits, fairness_scores
from sepnet_trainer._benchmark.results import Trial


def build(method, dataset, shape):
    rng = np.random.default_rng(0)
    inputs = rng.integers(0, 256, (8, *shape)).astype(np.uint8 if shape[1:] else np.float32)
    part = Part(inputs, rng.integers(2, size=(8, 2)))
    trial = Trial(dataset=dataset, method=method, seed=0, epochs=7)
    bench = Bench(
        DATASETS[dataset].setup, Splits(part, part, part), trial, torch.device("cpu"), print
    )
    return METHODS[method](bench)


def random_gram(rng):
    gradients = rng.normal(size=(2, 3)) * rng.lognormal(size=(2, 1))
    return gradients @ gradients.T


@pytest.mark.parametrize(
    ("dataset", "shape", "thousands"),
    [
        ("multi-mnist", (36, 36, 1), {"sepnet": 44, "cosmos": 43, "phn-ls": 3243, "pmtl": 42}),
        ("adult", (88,), {"sepnet": 16, "cosmos": 7, "phn-epo": 716, "single-task": 6}),
        ("compas", (20,), {"sepnet": 12, "cosmos": 2, "phn-ls": 304, "single-task": 2}),
    ],
)
def test_sizes_are_those_of_table_a4(dataset, shape, thousands):
    for name, expected in thousands.items():
        method = build(name, dataset, shape)
        count = sum(each.numel() for each in method.parameters() if each.requires_grad)
        assert abs(count / method.models / 1000 - expected) < 1, name


def test_the_deo_counts_true_positives_over_all_rows():
    logits = torch.tensor([[1.0], [1], [1], [1], [-1]])
    labels = torch.tensor([[1, 0], [1, 0], [1, 1], [0, 1], [1, 1]])
    loss, deo = fairness_scores([logits], labels)
    assert deo == pytest.approx((2 - 1) / 5)
    assert loss == pytest.approx((3 * 0.31326 + 2 * 1.31326) / 5, abs=1e-5)
    assert TEST_RAYS[0] == pytest.approx([0.9088, 0.0912], abs=1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_epo_solves_its_linear_programme(seed):
    rng = np.random.default_rng(seed)
    ray, losses, gram = rng.dirichlet([1, 1]), rng.lognormal(size=2), random_gram(rng)
    losses = losses if seed % 4 else 1 / ray
    shares = ray * losses / (ray @ losses)
    if abs(shares[0] - 0.5) < 0.007:  # even, by the threshold of 1e-4 on the divergence
        gains, floors = gram.sum(axis=1), {0: 0, 1: 0}
    else:
        gains = gram @ (ray * (np.log(2 * shares) - shares @ np.log(2 * shares)))
        floors = {j: gains[j] * (gains > 0).any() for j in (0, 1) if gains[j] <= 0}
        floors[shares.argmax()] = 0
    solved = linprog(-gains, -gram[[*floors]], [-each for each in floors.values()], [[1, 1]], [1])
    assert epo_weights(ray, losses, gram) == pytest.approx(solved.x if solved.success else ray)


@pytest.mark.parametrize("seed", range(20))
def test_pmtl_finds_the_shortest_gradient(seed):
    rng = np.random.default_rng(seed)
    mixes, gram = np.array([[1, 0], [0, 1], *(rng.random((2, 2)) * [1, -1])]), random_gram(rng)
    solved = minimize(
        lambda shares: shares @ mixes @ gram @ mixes.T @ shares,
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda shares: shares.sum() - 1},
        tol=1e-12,
    )
    found = shortest_mix(mixes, gram)
    assert found @ gram @ found == pytest.approx(solved.fun, abs=1e-6)


def test_descend_mixes_the_gradients():
    x, seen = torch.tensor([1.0, 2.0], requires_grad=True), []
    losses = torch.stack([x @ x, 3 * x[0]])  # gradients (2, 4) and (3, 0)
    descend(losses, [x], lambda *given: seen.extend(given) or np.array([0.5, -1]))
    assert [each.tolist() for each in seen] == [[5, 3], [[20, 6], [6, 9]]]
    assert x.grad.tolist() == [-2, 2]


def test_cosmos_is_one_convolution_of_the_image_joined_to_the_ray():
    method, ray = build("cosmos", "multi-mnist", (36, 36, 1)), torch.tensor([0.3, 0.7])
    inputs, _ = method.bench.batch(method.bench.data.training, np.arange(3))
    *drawing, on_ray = method.on_ray
    drawn = torch.nn.Sequential(*drawing)(ray[None]).expand(3, -1, -1, -1)
    joined = torch.cat([inputs["x"].permute(0, 3, 1, 2) / 255, drawn], dim=1)
    weight = torch.cat([method.first.weight, on_ray.weight], dim=1)
    pooled = torch.max_pool2d(torch.conv2d(joined, weight, method.first.bias), 2)
    expected = method.backbone.heads[0](method.backbone.body(pooled))
    torch.testing.assert_close(method(inputs, ray)[0], expected)


def test_the_literal_step_follows_the_noise_and_not_the_fitness():
    noise = np.array([1.0, -1, 2, -2])
    assert es_step(3 - 0.001 * noise, noise, literal=False) == pytest.approx(-0.1 * noise.std())
    lopsided = np.array([1.0, 2, 0, 1])
    assert es_step(3 - 0.001 * lopsided, lopsided, literal=True) == pytest.approx(0.3, abs=0.001)


def test_sparse_rays_are_the_centres_of_ten_bins():
    for first, centre in ((0.0, 0.05), (0.31, 0.35), (1.0, 0.95)):
        ray = bin_centre(np.array([first, 1 - first]))
        assert ray.tolist() == pytest.approx([centre, 1 - centre])


@pytest.mark.parametrize(("method", "moves"), [("sepnet-alpha", 0), ("sepnet-lambda", 1)])
def test_an_ablation_leaves_the_other_part_of_phi_alone(method, moves):
    sepnet = build(method, "adult", (4,))
    for film in sepnet.network.films:
        torch.nn.init.normal_(film.hidden.weight)
    sepnet.bench.data.validation.inputs[:] /= 255
    first, *_, last = sepnet.fit()  # past the fifth epoch, when the other part has its turn
    assert np.flatnonzero(np.not_equal(first.phi, last.phi)).tolist() == [moves]


def test_likeness_agrees_with_scipy():
    first, second = [0.2, 0.8], [1.0, 0.0]
    found = likeness(torch.tensor([[first], [second]]))
    assert found[JENSEN_SHANNON][0].tolist() == pytest.approx(
        [0, jensenshannon(first, second) ** 2]
    )
    assert found[COSINE][0].tolist() == pytest.approx([1, 0.2 / 0.68**0.5])


@pytest.mark.parametrize("name", ["sepnet", "cosmos"])
def test_progress_gives_the_epoch_and_the_total(name, capsys):
    build(name, "adult", (4,)).fit()
    assert f"{name}: epoch 2/7, step 1/1" in capsys.readouterr().out


def test_a_method_that_diverges_says_in_which_epoch():
    method = build("cosmos", "adult", (4,))
    method.after_epoch = lambda _: method.bench.data.validation.inputs.fill(np.nan)
    with pytest.raises(SepnetError, match=r"cosmos diverged on adult in epoch 2\."):
        method.fit()


def test_sepnets_steps_are_timed_with_the_drawing_of_their_rays(monkeypatch):
    drawn = []
    monkeypatch.setattr(time, "process_time", lambda: len(drawn))
    monkeypatch.setattr(
        "sepnet_trainer._benchmark.methods.sepnet.bin_centre", lambda ray: drawn.append(ray) or ray
    )
    method = build("sepnet", "adult", (4,))
    method.fit()
    assert method.bench.step_seconds == len(drawn) == 7
