"""timm's backbones. ResNet-18 comes from the model hub, and the others from a folder."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from tests.samples import celeba

from sepnet import SepnetError
from sepnet._onnx import Network
from sepnet._pareto import PhiValue, TunedPhi
from sepnet_trainer import Config, train
from sepnet_trainer._backbones import load_timm, timm_backbone
from sepnet_trainer._export import verified_graph
from sepnet_trainer._modalities import image_recipe

pytestmark = pytest.mark.vision

RESNET = "resnet18.a1_in1k"


def untrained(name):
    import timm

    return timm.create_model(name, num_classes=0)


def test_efficientnet_b4_is_conditioned_as_in_table_a1():
    model = untrained("efficientnet_b4")
    blocks = [block for stage in model.blocks for block in stage]
    sites = timm_backbone(model, [1, 1]).sites
    assert [blocks.index(model.get_submodule(site)) for site in sites] == [10, 20, 30]
    assert len(blocks) == 32


@pytest.mark.parametrize(
    "name", ["efficientnet_b0", "mobilenetv3_small_050", "convnext_atto", "vit_tiny_patch16_224"]
)
def test_other_families_load_from_a_folder_and_follow_the_ray(name, tmp_path):
    from timm.models import save_for_hf

    save_for_hf(untrained(name), tmp_path, safe_serialization=True)
    shape, recipe = image_recipe(f"local-dir:{tmp_path}", lambda _: (32, 32, 1))
    assert shape == ((224, 224, 3) if "vit" in name else (32, 32, 3))
    pixels = {"pixels": torch.randint(256, (2, *shape), dtype=torch.uint8)}
    network = recipe.build([1, 3]).conditioned(2, pixels).train()
    first, second = (network(pixels, ray[None], torch.ones(1, 2))[1] for ray in torch.eye(2))
    assert (len(network.sites), first.shape) == (3, (2, 3))
    assert not first.equal(second)


@pytest.mark.parametrize(
    ("name", "side"), [("convnext_atto", 32), ("densenet121", 32), ("resnet18", 28)]
)
def test_small_images_are_enlarged_only_as_far_as_the_backbone_needs(name, side, tmp_path):
    from timm.models import save_for_hf

    save_for_hf(untrained(name), tmp_path, safe_serialization=True)
    shape, recipe = image_recipe(f"local-dir:{tmp_path}", lambda _: (28, 28, 1))
    assert shape == (side, side, 3)
    pixels = {"pixels": torch.randint(256, (2, *shape), dtype=torch.uint8)}
    network = recipe.build([3]).conditioned(2, pixels).train()
    assert network(pixels, torch.ones(1, 2) / 2, torch.ones(1, 2))[0].shape == (2, 3)


def test_an_efficientnet_exports():
    rows = {"pixels": torch.randint(256, (4, 32, 32, 3), dtype=torch.uint8)}
    network = timm_backbone(untrained("test_efficientnet"), [1, 3]).conditioned(2, rows)
    rows, phi = {"pixels": rows["pixels"].numpy()}, PhiValue(0.5, 0.01)
    graph = verified_graph(network, TunedPhi(found=phi, low=phi, high=phi), rows, batch=4)
    assert Network(graph).over(rows)(np.array([1.0, 0.0]), phi)[1].shape == (4, 3)


def test_a_pretrained_backbone_trains_serves_and_freezes(tiles_folder, tmp_path):
    config = Config(target=["side", "tint"], backbone=RESNET, image_size=32, epochs=2)
    model = train(tiles_folder / "train.csv", config, out=tmp_path / "m", quiet=True)
    truth, answer = pd.read_csv(tiles_folder / "test.csv"), model.predict(tiles_folder / "test.csv")
    for target in ("side", "tint"):
        labels = [each[target]["label"] for each in answer["predictions"]]
        assert (truth[target] == labels).mean() > 0.95
    assert len(model.freeze()) < (tmp_path / "m" / "model.onnx").stat().st_size


def test_the_benchmark_runs_on_celebas_layout(run, tmp_path):
    celeba(tmp_path / "celeba", 128)
    methods = ["--method", "sepnet", "cosmos", "single-task", "--seeds", 1, "--epochs", 1]
    places = ["--data-dir", tmp_path, "--out", tmp_path / "out", "--backbone", RESNET]
    results = json.loads(run("benchmark", "celeba-easy", *methods, *places, "--json")[1])["results"]
    assert [round(each["parameters"] / 11.2e6) for each in results] == [1, 1, 2]
    assert all(each["hypervolume"] > 1 for each in results)


def test_a_backbone_that_is_not_there(tmp_path):
    with pytest.raises(SepnetError, match="Did you mean 'efficientnet_b4"):
        load_timm("efficentnet_b4.ra2_in1k")
    with pytest.raises(SepnetError, match="Cannot get the weights"):
        load_timm(f"local-dir:{tmp_path}")


def test_with_compute_a_backbone_is_kept_and_prepares_images_as_timm_does(tmp_path):
    import timm

    model = load_timm(RESNET).eval()
    config = Config(target="Goatee", backbone=RESNET, image_size=32, objective="compute", epochs=1)
    trained = train(celeba(tmp_path, 160), config, out=tmp_path / "model", quiet=True)
    full, cheapest = (point["metrics"] for point in trained.front(2)["points"])
    assert max(full["Goatee.error"], cheapest["Goatee.error"]) < 0.15
    assert cheapest["compute"] < full["compute"] == 1

    settings = timm.data.resolve_data_config({"input_size": (3, 32, 32)}, model=model)
    transform = timm.data.create_transform(**settings, normalize=False)
    rng = np.random.default_rng(0)
    for height, width in rng.integers(20, 200, (10, 2)):
        image = Image.fromarray(rng.integers(256, size=(height, width, 3), dtype=np.uint8))
        (pixels,) = trained._predictor.encoder.encode(image).tensors["pixels"]
        assert (pixels == transform(image).permute(1, 2, 0).numpy()).all()
