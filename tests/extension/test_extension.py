"""A new kind of input and a new objective join the one path, with no other change to the code.

Each is one file for the core and one for the trainer, here beside this one.
"""

import json

import moocore
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from scipy.stats import binomtest
from sklearn.metrics import recall_score
from tests.extension.recall_kind import RECALL
from tests.extension.recall_surrogate import RECALL_LOSS
from tests.extension.words_encoder import WordsEncoder
from tests.extension.words_modality import prepare_words
from tests.samples import EXAMPLE, applicants

import sepnet
from sepnet._cli import main
from sepnet._inputs import ENCODERS
from sepnet._runtime import Call, Predictor
from sepnet._task import Metric
from sepnet._task.objectives import OBJECTIVE_KINDS
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config, train
from sepnet_trainer._modalities import TABLE_MODALITIES
from sepnet_trainer._objectives import SURROGATES
from sepnet_trainer._objectives.surrogate import named_objectives

EFFECTS = {"fire": 1.5, "leak": 0.7, "slow": 0.0, "thanks": -0.7, "hello": -1.5}
METRIC = "urgent.toy_recall"


@pytest.fixture(scope="module", autouse=True)
def _registered():
    ENCODERS["words"] = WordsEncoder
    TABLE_MODALITIES.insert(0, prepare_words)
    OBJECTIVE_KINDS[RECALL.name] = RECALL
    SURROGATES.append(RECALL_LOSS)
    yield
    del ENCODERS["words"], TABLE_MODALITIES[0], OBJECTIVE_KINDS[RECALL.name], SURROGATES[-1]


def tickets(rows, seed):
    rng = np.random.default_rng(seed)
    texts = [rng.choice([*EFFECTS], rng.integers(1, 8)) for _ in range(rows)]
    logits = np.array([sum(map(EFFECTS.get, words)) - 1 for words in texts])
    urgent = np.where(rng.logistic(size=rows) < logits, "yes", "no")
    return pd.DataFrame({"words": map(" ".join, texts), "urgent": urgent})


HELD_OUT = tickets(1_000, seed=1)


@pytest.fixture(scope="module")
def folder(_registered, tmp_path_factory):
    files = tmp_path_factory.mktemp("tickets")
    tickets(3_000, seed=0).to_csv(files / "train.csv", index=False)
    HELD_OUT.to_csv(files / "test.csv", index=False)
    flags = ["--target", "urgent", "--epochs", 6, "--test", files / "test.csv"]
    main([*map(str, ["train", files / "train.csv", *flags, "--out", files / "tickets"])])
    return files / "tickets"


def labels(answer, target="urgent"):
    return [each[target]["label"] for each in answer["predictions"]]


def urgency(answer):
    return [each["urgent"]["probabilities"]["yes"] for each in answer["predictions"]]


def test_the_ray_trades_the_loss_for_the_new_objective(folder):
    model = sepnet.load(folder)
    front = model.front(5)
    assert (front["objectives"], front["maximized"]) == (["urgent", "toy_recall"], [METRIC])
    assert model.describe()["meanings"][METRIC] == "share of positives found"
    for point in front["points"]:
        predicted = labels(model.predict(HELD_OUT, point["ray"]))
        expected = recall_score(HELD_OUT.urgent, predicted, pos_label="yes")
        assert point["metrics"][METRIC] == pytest.approx(expected)
    (least_loss, least_recall), *_, (most_loss, most_recall) = values = [
        point["values"] for point in front["points"]
    ]
    assert least_loss < most_loss
    assert least_recall + 0.1 < most_recall
    assert front["reference"][1] < least_recall
    volume = moocore.hypervolume(values, ref=front["reference"], maximise=[False, True])
    assert front["hypervolume"] == pytest.approx(volume)
    assert front["dial"]["rank_correlation"] == pytest.approx([-1, -1], abs=0.11)


def test_a_bound_on_the_new_objective_becomes_a_policy_that_is_served(folder, run):
    bound = ["--min", "toy_recall:0.9", "--confidence", 0.95]
    chosen = json.loads(run("select", folder, *bound, "--save", "thorough", "--json")[1])
    assert not chosen["dominated"]
    client = TestClient(create_app(Settings(path=folder)))
    answer = client.post("/predict?policy=thorough", json=HELD_OUT.to_dict("records")).json()
    assert answer["ray"] == chosen["ray"]
    found = np.array(labels(answer))[HELD_OUT.urgent == "yes"] == "yes"
    assert binomtest(found.sum(), len(found), 0.9, "greater").pvalue < 0.05
    assert found.mean() < 0.97  # the bound is not met by giving up all of the loss


def test_a_bound_on_the_loss_makes_the_new_objective_highest(folder):
    model = sepnet.load(folder)
    chosen = model.select(max={"urgent": 0.6}, confidence=None)
    within = [point["values"] for point in model.front()["points"]]
    assert chosen["bounds"]["maximize"] == METRIC
    assert chosen["metrics"][METRIC] >= max(recall for loss, recall in within if loss <= 0.6)


def test_the_new_input_is_served_as_json_as_its_own_media_type_and_over_v2(folder):
    client = TestClient(create_app(Settings(path=folder)))
    as_json = client.post("/predict", json=[{"words": "fire leak"}, {"words": "hello"}]).json()
    assert labels(as_json) == ["yes", "no"]
    plain = client.post("/predict", content="fire leak", headers={"Content-Type": "text/plain"})
    assert urgency(plain.json()) == pytest.approx(urgency(as_json)[:1])
    assert client.get("/v2/models/tickets").json()["inputs"] == [
        {"name": "words", "datatype": "BYTES", "shape": [-1]}
    ]
    tensor = {"name": "words", "datatype": "BYTES", "shape": [2], "data": ["fire leak", "hello"]}
    v2 = client.post("/v2/models/tickets/infer", json={"inputs": [tensor]}).json()
    assert v2["outputs"][0]["data"] == ["yes", "no"]
    operation = client.get("/openapi.json").json()["paths"]["/predict"]["post"]
    assert "text/plain" in operation["requestBody"]["content"]


def test_callers_whose_inputs_differ_in_length_share_a_batch(folder):
    predictor = Predictor(folder)
    asked = {"fire": (1, 0), "slow leak thanks " * 20: (0, 1), "hello unheard-of": (1, 1)}
    phi = predictor.manifest.phi.found
    calls = [Call([{"words": text}], predictor.resolve(phi, ray)) for text, ray in asked.items()]
    batches = [predictor.prepare(*calls[:2]), predictor.prepare(calls[2])]
    together = map(predictor.present, predictor.run(*batches))
    alone = (sepnet.load(folder).predict({"words": text}, ray) for text, ray in asked.items())
    np.testing.assert_allclose([*map(urgency, together)], [*map(urgency, alone)], atol=1e-6)


def test_the_frozen_model_reads_the_new_input_raw(folder, run, tmp_path):
    assert run("freeze", folder, "--min", "toy_recall:0.9", "--out", tmp_path / "t.onnx")[0] == 0
    session = onnxruntime.InferenceSession(tmp_path / "t.onnx", providers=["CPUExecutionProvider"])
    frozen, probabilities = session.run(None, {"words": HELD_OUT.words.to_numpy(object)})
    served = sepnet.load(folder).predict(HELD_OUT, min={"toy_recall": 0.9})
    assert frozen.tolist() == labels(served)
    np.testing.assert_allclose(probabilities[:, 1], urgency(served), atol=1e-5)


def test_the_encoders_file_is_verified_and_goes_when_another_model_takes_its_place(tmp_path):
    out = tmp_path / "model"
    train(tickets(300, seed=2), Config(target="urgent", epochs=1), out=out, quiet=True)
    (out / "sepnet.encoder.vocabulary").write_text("fire hello")
    with pytest.raises(sepnet.SepnetError, match="vocabulary does not match its checksum"):
        sepnet.load(out)
    model = train(applicants(2_000), Config(target="approved", epochs=6), out=out, quiet=True)
    assert not (out / "sepnet.encoder.vocabulary").exists()
    first, last = (point["metrics"]["approved.toy_recall"] for point in model.front(2)["points"])
    assert first + 0.05 < last  # the new objective trains on a table's base models too


def test_a_bundle_from_before_the_new_objective_reports_it_and_takes_it_as_an_axis(adult_rows):
    model = sepnet.load(EXAMPLE)
    front = model.front(3, data=adult_rows, axes="income.toy_recall,parity_gap")
    predicted = labels(model.predict(adult_rows, (1, 0)), "income")
    expected = recall_score(adult_rows.income, predicted, pos_label=">50K")
    assert front["points"][0]["values"][0] == pytest.approx(expected)
    assert front["hypervolume"] > 0


@pytest.mark.parametrize(("kinds", "kind"), [(ENCODERS, "words"), (OBJECTIVE_KINDS, "toy_recall")])
def test_a_sepnet_without_the_kind_refuses_the_bundle_by_its_name(folder, monkeypatch, kinds, kind):
    monkeypatch.delitem(kinds, kind)
    with pytest.raises(sepnet.SepnetError, match=f"knows no kind '{kind}'; a newer one may"):
        sepnet.load(folder)


def test_a_kind_is_refused_for_a_target_that_it_does_not_suit(monkeypatch, tmp_path):
    asked = named_objectives([Metric(target="amount", kind=RECALL)], short=True)
    surrogates = [SURROGATES[0], RECALL_LOSS._replace(requested=lambda *_: asked)]
    monkeypatch.setattr("sepnet_trainer._targets.task.SURROGATES", surrogates)
    with pytest.raises(sepnet.SepnetError, match=r"toy_recall does not suit .amount. .*numeric"):
        train(applicants(300), Config(target="amount"), out=tmp_path / "model", quiet=True)
