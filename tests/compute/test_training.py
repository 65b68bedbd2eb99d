"""Other families of model, labels, other objectives beside compute, and resuming."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image
from tests.compute.networks import probabilities, probabilities_in_transformers, text_classifier
from tests.text.samples import TOPICS, tickets

from sepnet._base_graphs import Ladder
from sepnet_trainer import Config, train

pytestmark = pytest.mark.slow

ROWS, FRESH = tickets(900), tickets(300, 2)


def fit(tmp_path, rows=ROWS, quiet=True, **settings):
    return train(rows, Config(epochs=1, **settings), out=tmp_path / "m", quiet=quiet, verbose=True)


@pytest.mark.parametrize(
    ("family", "can_cut"), [("distilbert", True), ("roberta", True), ("electra", False)]
)
def test_each_family_is_kept_and_cut_if_it_can_be(family, can_cut, tmp_path, capfd):
    folder = text_classifier(tmp_path / family, family, classes=("yes", "no"))
    model = fit(tmp_path, ROWS[["body"]], quiet=False, text="body", base=folder)
    printed = "".join(capfd.readouterr())
    assert ("int8, to layer 1" in printed, "cannot cut" in printed) == (can_cut, not can_cut)
    made = model.predict_frame(FRESH, ray=(1, 0))
    assert probabilities(made) == pytest.approx(
        probabilities_in_transformers(folder, FRESH.body), abs=1e-4
    )
    assert model.freeze((0.9, 0.1))


@pytest.mark.parametrize("spelling", [str.upper, lambda team: [*TOPICS].index(team)])
def test_labels_name_the_classes_or_number_them_and_may_lack_one(sorter, tmp_path, spelling):
    rows = ROWS[ROWS.team != "login"].assign(team=lambda rows: rows.team.map(spelling))
    model = fit(tmp_path, rows, text="body", base=sorter, target="team")
    assert model.describe()["objectives"] == ["team", "compute"]
    found = probabilities_in_transformers(sorter, FRESH.body).argmax(axis=1)
    names = [team if team == "login" else str(spelling(team)) for team in TOPICS]
    assert model.predict_frame(FRESH, ray=(1, 0))["team.label"].tolist() == [
        names[n] for n in found
    ]


@pytest.mark.parametrize(
    ("settings", "between"),
    [
        ({"target": "team"}, []),
        ({"target": "team", "defer": True}, ["deferral_rate"]),
        ({"target": "urgent", "fair": "region"}, ["parity_gap"]),
        ({"target": "urgent", "cost": {"false_positive": 1, "false_negative": 4}}, []),
    ],
)
def test_compute_stands_last_beside_other_objectives(sorter, tmp_path, settings, between):
    model = fit(tmp_path, text="body", text_model=str(sorter), objective="compute", **settings)
    target = settings["target"]
    names = model.describe()["objectives"]
    assert names == [target, *between, "compute"]
    front = model.front(len(names), data=FRESH)
    values = np.array([point["values"] for point in front["points"]])
    corners = np.array([point["ray"] for point in front["points"]]).argmax(axis=0)
    assert (values[corners, range(len(names))] <= values.min(axis=0) + 0.02).all()
    assert values[corners[0], 0] < 0.05 if between == ["deferral_rate"] else values[0, -1] == 1

    ray = np.full(len(names), 1 / len(names))
    made = model.predict_frame(FRESH, ray=ray)
    full = model.predict_frame(FRESH, ray=[*ray[:-1], 0])
    metrics = model.audit(ray=ray, data=FRESH)["chosen"]["metrics"]
    assert metrics["changed"] == pytest.approx(
        (made[f"{target}.label"] != full[f"{target}.label"]).mean(), abs=0.005
    )
    assert metrics["compute"] == pytest.approx(made[f"{target}.compute"].mean(), abs=0.005)
    assert model.freeze(ray)


def test_an_encoder_serves_several_targets(sorter, tmp_path):
    targets = ["team", "urgent"]
    model = fit(tmp_path, text="body", text_model=str(sorter), objective="compute", target=targets)
    made = model.predict_frame(FRESH, ray=(1, 1, 1))
    for target in targets:
        commonest = FRESH[target].value_counts(normalize=True).max()
        assert (made[f"{target}.label"] == FRESH[target].astype(str)).mean() > commonest


def test_a_classifier_may_be_kept_whole_under_a_rule(sorter, tmp_path):
    model = fit(tmp_path, text="body", base=sorter, target="team", defer=True)
    assert model.describe()["objectives"] == ["team", "deferral_rate"]
    made = model.predict_frame(FRESH, ray=(0.4, 0.6))
    found = probabilities_in_transformers(sorter, FRESH.body).argmax(axis=1)
    assert made["team.label"].tolist() == [[*TOPICS][at] for at in found]
    sureness, is_deferred = probabilities(made, "team").max(axis=1), made["team.deferred"]
    assert sureness[is_deferred].max() < sureness[~is_deferred].min()
    assert model.freeze((0.4, 0.6))


def test_a_resumed_run_does_not_run_its_finished_rows_again(sorter, tmp_path, monkeypatch):
    sizes, run_all = [], Ladder.run_all

    def counted(ladder, rungs, tensors):
        sizes.append(len(tensors["tokens"]))
        if len(sizes) == 2:
            raise KeyboardInterrupt
        return run_all(ladder, rungs, tensors)

    monkeypatch.setattr(Ladder, "run_all", counted)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path, text="body", base=sorter)
    fit(tmp_path, text="body", base=sorter, resume=True)
    assert sizes[2] == sizes[1] != sizes[0]


IMAGE_MODELS = {
    "resnet": (
        {"embedding_size": 16, "hidden_sizes": [32, 64], "depths": [1, 1]},
        lambda: transformers.ConvNextImageProcessorPil(size={"shortest_edge": 48}),
    ),
    "vit": (
        {
            "hidden_size": 32,
            "intermediate_size": 64,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "image_size": 32,
            "patch_size": 8,
            "initializer_range": 0.1,
        },
        lambda: transformers.ViTImageProcessorPil(size={"height": 32, "width": 32}),
    ),
}


@pytest.mark.parametrize("family", IMAGE_MODELS)
def test_an_image_classifier_is_kept_with_its_own_preprocessing(family, tmp_path):
    sizes, make_processor = IMAGE_MODELS[family]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, num_labels=4, **sizes)
    network = transformers.AutoModelForImageClassification.from_config(config).eval()
    [*network.parameters()][-2].data *= 10  # so that it is sure of some answers
    processor = make_processor()
    for part in (network, processor):
        part.save_pretrained(tmp_path / family)
    rng = np.random.default_rng(0)
    blots = (Image.fromarray(rng.integers(256, size=(3, 3, 3), dtype=np.uint8)) for _ in range(120))
    images = [each.resize(tuple(rng.integers(30, 90, 2))) for each in blots]
    paths = [str(tmp_path / f"{row}.png") for row in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        image.save(path)
    rows = pd.DataFrame({"photo": paths})

    model = fit(tmp_path, rows, base=tmp_path / family)
    with torch.no_grad():
        expected = network(**processor(images, return_tensors="pt")).logits.softmax(dim=1).numpy()
    assert probabilities(model.predict_frame(rows, ray=(1, 0))) == pytest.approx(expected, abs=1e-4)
    together = model.predict(images[:20], (0.5, 0.5))["predictions"]
    assert together == [model.predict(each, (0.5, 0.5))["predictions"][0] for each in images[:20]]
    assert model.freeze((0.5, 0.5))
    cheapest = probabilities(model.predict_frame(rows, ray=(0, 1)))
    agrees = cheapest.argmax(axis=1) == expected.argmax(axis=1)
    assert cheapest.max(axis=1).mean() == pytest.approx(agrees.mean(), abs=0.15)
