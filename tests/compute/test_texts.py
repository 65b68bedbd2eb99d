"""A text classifier that is kept, and answers most rows from cheaper rungs."""

import io
import shutil
from collections import Counter

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from tests.bundle.test_privacy import contents, count_found
from tests.compute.networks import probabilities, probabilities_in_transformers, text_classifier
from tests.text.samples import TOPICS, tickets
from tokenizers import Tokenizer

import sepnet
from sepnet._base_graphs import Ladder
from sepnet._bundle import copy_bundle, read_bundle
from sepnet._bundle.bundle import amended
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config, train

FRESH = tickets(400, 2)
TEXTS = FRESH[["body"]]
RAYS = [(1 - share, share) for share in (0, 0.001, 0.25, 0.5, 0.75, 1)]


@pytest.fixture(scope="module")
def cheap(cheap_folder):
    return sepnet.load(cheap_folder)


@pytest.fixture
def rows_run(monkeypatch):
    """How many rows each rung has been given."""
    counts, run = Counter(), Ladder.run

    def counted(ladder, rung, rows):
        scores, state = run(ladder, rung, rows)
        counts[rung] += len(scores)
        return scores, state

    monkeypatch.setattr(Ladder, "run", counted)
    return counts


def test_with_no_weight_on_compute_it_is_the_model_in_transformers(cheap, sorter):
    texts = pd.DataFrame({"body": [*FRESH.body[:50], "hello " * 60 + "refund", "Unknown wörds"]})
    with pytest.warns(sepnet.SepnetWarning, match="cut to its first 40 tokens"):
        made = cheap.predict_frame(texts, ray=(1, 0))
    expected = probabilities_in_transformers(sorter, texts.body)
    assert probabilities(made) == pytest.approx(expected, abs=1e-5)
    assert made["label.label"].tolist() == [[*TOPICS][at] for at in expected.argmax(axis=1)]
    assert (made["label.compute"] == 1).all()


def test_a_front_on_unlabelled_rows_is_what_their_predictions_give(cheap):
    front = cheap.front(5, data=TEXTS)
    assert (front["objectives"], front["warnings"]) == (["changed", "compute"], [])
    full = cheap.predict_frame(TEXTS, ray=(1, 0))["label.label"]
    for point in front["points"]:
        made = cheap.predict_frame(TEXTS, ray=point["ray"])
        expected = [(made["label.label"] != full).mean(), made["label.compute"].mean()]
        assert point["values"] == pytest.approx(expected, abs=1e-3)
    assert front["points"][-1]["values"][0] > 0


def test_a_bound_that_only_the_full_model_meets_is_warned_of(cheap):
    tight, loose = (cheap.select(max={"changed": bound}) for bound in (0.0001, 0.1))
    assert (tight["ray"], tight["warnings"][-1]["code"]) == ([1, 0], "nothing_saved")
    assert not loose["warnings"]


def test_more_weight_on_compute_never_costs_a_row_more(cheap):
    work = np.array([cheap.predict_frame(TEXTS, ray=ray)["label.compute"] for ray in RAYS[1:]])
    assert (np.diff(work, axis=0) <= 0).all()
    assert len({*work[0]}) > len({*work[-1]}) == 1


def test_a_row_gets_the_same_answer_alone_and_among_other_callers_rays(cheap):
    rng = np.random.default_rng(0)
    records = TEXTS[:120].to_dict("records")
    rays = [RAYS[at] for at in rng.integers(len(RAYS), size=len(records))]
    alone = [
        cheap.predict(*each)["predictions"][0]["label"] for each in zip(records, rays, strict=True)
    ]
    for size in (2, 7, 120):
        rows = rng.permutation(len(records))[:size]
        answer = cheap.predict([records[at] for at in rows], rays=[rays[at] for at in rows])
        for at, each in zip(rows, answer["predictions"], strict=True):
            expected = alone[at] | {
                "probabilities": pytest.approx(alone[at]["probabilities"], abs=1e-6)
            }
            assert each["label"] == expected


def test_no_rung_runs_for_a_row_that_does_not_need_it(cheap, cheap_folder, rows_run):
    cheap.predict(TEXTS[:1], (1, 0))
    rows_run.clear()
    cheap.front(7)
    cheap.select(max={"changed": 0.05})
    assert not rows_run

    rays = [RAYS[row % len(RAYS)] for row in range(len(TEXTS))]
    work = np.array([e["label"]["compute"] for e in cheap.predict(TEXTS, rays=rays)["predictions"]])
    rungs = read_bundle(cheap_folder).manifest.ladder.rungs
    counted = [rows_run[each] for each in cheap._predictor.runner._sessions]
    assert counted[0] == sum(on_compute > 0 for _, on_compute in rays)
    reading = 1 - rungs[-1].work
    spent = reading * len(work) + np.dot(counted, [each.work for each in rungs])
    assert work.sum() == pytest.approx(spent, rel=0.005)


def test_a_policy_is_served_logged_audited_and_recalibrated_without_labels(
    run, cheap_folder, tmp_path
):
    folder = shutil.copytree(cheap_folder, tmp_path / "cheap")
    assert run("select", folder, "--max", "changed:0.03", "--save", "fast")[0] == 0
    model = sepnet.load(folder)
    made = model.predict_frame(TEXTS)
    assert (
        made["label.label"] != model.predict_frame(TEXTS, ray=(1, 0))["label.label"]
    ).mean() < 0.04

    with TestClient(create_app(Settings(path=folder))) as server:
        records = TEXTS[:5].to_dict("records")
        assert server.post("/predict", json=records).json() == model.predict(records)
        assert "label.compute" in [
            each["name"] for each in server.get("/v2/models/cheap").json()["outputs"]
        ]
        server.post("/predict?ray=1,0", json=TEXTS.to_dict("records"))
        drift = server.get("/models/cheap/drift").json()
        assert (drift["rows"], drift["drifted"]) == (405, [])

    file = tmp_path / "new.csv"
    TEXTS.to_csv(file, index=False)
    written = pd.read_csv(io.StringIO(run("predict", folder, file)[1]))
    assert written["label.compute"].tolist() == made["label.compute"].tolist()
    assert run("audit", folder, "--policy", "fast", "--out", tmp_path / "audit.html")[0] == 0
    assert "differ from the full model" in (tmp_path / "audit.html").read_text()
    assert run("recalibrate", folder, file)[0] == 0
    assert sepnet.load(folder).front()["rows"] < 600
    assert model.drift(pd.DataFrame({"body": ["refund invoice"] * 300}))["drifted"]
    assert count_found([each.encode() for each in FRESH.body[:50]], contents(folder)) == 0


@pytest.mark.parametrize("ray", [RAYS[0], RAYS[2], RAYS[-1]])
def test_a_frozen_model_gives_the_same_answers(cheap, cheap_folder, ray):
    tokenizer = Tokenizer.from_file(str(cheap_folder / "sepnet.encoder.tokenizer.json"))
    tokenizer.enable_padding()
    encoded = tokenizer.encode_batch([*TEXTS.body[:100]])
    feeds = {
        "input_ids": [e.ids for e in encoded],
        "attention_mask": [e.attention_mask for e in encoded],
    }
    session = onnxruntime.InferenceSession(cheap.freeze(ray), providers=["CPUExecutionProvider"])
    (found,) = session.run(["label.probabilities"], feeds)
    assert found == pytest.approx(
        probabilities(cheap.predict_frame(TEXTS[:100], ray=ray)), abs=1e-5
    )


def test_a_rung_that_scores_otherwise_on_this_processor_is_refused(cheap_folder, tmp_path):
    bundle = read_bundle(cheap_folder)
    ladder = bundle.manifest.ladder
    first, *others = ladder.rungs
    moved = first.model_copy(update={"probe_scores": np.add(first.probe_scores, 2).tolist()})
    elsewhere = ladder.model_copy(update={"rungs": [moved, *others]})
    copy_bundle(amended(bundle, bundle.files, ladder=elsewhere), tmp_path / "moved")
    with pytest.raises(sepnet.SepnetError, match=f"the rung '{first.name}' differ by 2 "):
        sepnet.load(tmp_path / "moved").predict(TEXTS, (1, 0))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"base": None, "target": "team"}, "needs a network to save work in"),
        ({"defer": True}, "--defer needs labels"),
        ({"objective": "computer"}, "the only --objective is compute, and not 'computer'"),
        ({"base": None, "text_model": "any"}, "name a classifier with --base"),
        ({"target": "team,urgent"}, "needs one target"),
        ({"target": "waited"}, "needs a target with classes"),
        ({"target": "region"}, "has the label '(north|south)', and the classes of --base are"),
        ({"text": ["body", "region"]}, "reads one text"),
        ({"text": []}, "Name the column of texts"),
        ({"monotone": "waited:up"}, "does not go with --monotone"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(sorter, tmp_path, settings, message):
    config = Config(**{"text": "body", "base": sorter, "objective": "compute"} | settings)
    with pytest.raises(sepnet.SepnetError, match=message):
        train(tickets(200), config, out=tmp_path / "m", quiet=True)


def test_a_model_that_gives_no_one_class_is_refused(sorter, tmp_path):
    from transformers import AutoModel

    AutoModel.from_pretrained(sorter).save_pretrained(tmp_path / "encoder")
    text_classifier(tmp_path / "tagger", problem_type="multi_label_classification")
    for name, message in (("encoder", "is no classifier"), ("tagger", "several labels")):
        with pytest.raises(sepnet.SepnetError, match=message):
            train(TEXTS, Config(text="body", base=tmp_path / name), out=tmp_path / "m", quiet=True)


def test_an_audit_gives_the_work_and_the_changed_answers_of_plain_predictions(cheap_folder):
    model, rows = sepnet.load(cheap_folder), tickets(600, 1)[["body"]]
    audit = model.audit(max="changed:0.1")
    made, full = (model.predict_frame(rows, ray) for ray in (audit["chosen"]["ray"], "1,0"))
    changed, work = (made["label.label"] != full["label.label"]).mean(), made["label.compute"]
    shares = [share for share in audit["rungs"].values() if share]
    assert shares == pytest.approx(work.value_counts(normalize=True).sort_index().tolist())
    said = " ".join(line for each in audit["account"] for line in each["sentences"])
    assert f"takes {work.mean():.1%} of the full model's work" in said
    assert f"{1_000 * changed:.0f} of every 1,000 cases get another answer" in said
    assert audit["comparison"]["name"] == "the full model"
    assert audit["prices"][0]["point"]["metrics"] == model.select(minimize="compute")["metrics"]
