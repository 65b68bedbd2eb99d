"""Models that read text, with the default features and through a pretrained encoder."""

import numpy as np
import onnxruntime
import pytest
import torch
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from tests.text.samples import RECIPE, TOPIC_WORDS, parts, tickets
from tokenizers import Tokenizer

import sepnet
from sepnet._base_graphs import run_on_ids
from sepnet._inputs import BUCKETS, padded
from sepnet._inputs.ngrams import ngram_ids
from sepnet._onnx import Session
from sepnet._tables.cells import PADDING, text_of
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config, train
from sepnet_trainer._base_models.text.features import EmbeddingFeatures
from sepnet_trainer._base_models.text.pretrained import load_pretrained

documented_ids = RECIPE["ngram_ids"]
ODD_TEXTS = ["", "refund", 'a "parcel",\nlate', "Grüße 世界 🙂", "NA", "my password " * 30]


@given(st.text(st.characters(codec="utf-8") | st.sampled_from(PADDING), max_size=60))
def test_the_recipe_in_the_docs_gives_the_same_ids(text):
    assert ngram_ids(text_of(text)).tolist() == documented_ids(text)


def test_the_ids_that_bundles_depend_on():
    # " a ": the word's CRC-32 is 0xE8B7BE43, and five distinct runs follow.
    assert len(ngram_ids("A")) == 6
    assert {0xE8B7B, 32 * 2_654_435_761 % 2**32 >> 12} < {*ngram_ids("A")}


def test_tickets_that_name_a_topic_are_decided_and_the_rest_deferred(reader):
    rows = tickets(500, seed=2)
    is_clear = rows.body.str.contains("|".join(TOPIC_WORDS)).to_numpy()
    answer = reader.predict(rows, max={"team.error": 0.02})
    is_deferred = parts(answer, "team", "deferred")
    assert np.mean(parts(answer, "team", "label")[is_clear] == rows.team[is_clear]) > 0.97
    assert is_deferred[~is_clear].mean() > 0.5 > 0.1 > is_deferred[is_clear].mean()


def test_a_text_gets_one_answer_alone_in_a_batch_from_a_file_and_as_in_training(reader, tmp_path):
    rows = tickets(600, 1)
    error = np.mean(parts(reader.predict(rows, ray=[0, 1]), "team", "label") != rows.team)
    assert reader.front(rays=2)["points"][-1]["metrics"]["team.error"] == pytest.approx(error)

    rows.loc[: len(ODD_TEXTS) - 1, "body"] = ODD_TEXTS
    rows.to_csv(tmp_path / "rows.csv", index=False)
    alone = [reader.predict({"body": text})["predictions"][0]["team"] for text in rows.body[:40]]
    rounded = [
        {"team": own | {"probabilities": pytest.approx(own["probabilities"], abs=1e-5)}}
        for own in alone
    ]
    for batch in (rows, rows.to_dict("records"), tmp_path / "rows.csv"):
        assert reader.predict(batch)["predictions"][:40] == rounded


@pytest.mark.slow
def test_the_graph_reads_repeated_and_padded_tokens_as_training_does(encoder_folder):
    rng = np.random.default_rng(0)
    tokens = [rng.integers(1, 7, length) for length in [1, 2, *rng.integers(1, 20, 80)]]
    ids = [own + BUCKETS * (np.arange(len(own)) > len(own) / 2) for own in tokens]  # two columns
    encoder = load_pretrained(str(encoder_folder)).graph
    embeddings = run_on_ids(Session(encoder.SerializeToString()), tokens)
    features = EmbeddingFeatures(ids, 2, encoder, embeddings, blank_length=0)
    count = len(features.transposed_times(torch.ones(len(ids), 1)))
    assert (
        count == 32 + 1 + 2 * (6 + 6 * 6) + 2
    )  # the embedding, no slot, tokens, pairs and lengths
    weights = rng.normal(size=(count, 3)).astype(np.float32)
    (scores,) = Session(features.graph(weights, np.zeros(3))).run(padded(ids))
    np.testing.assert_allclose(scores, features.times(torch.tensor(weights)), atol=2e-3)


def test_an_empty_text_gets_the_base_rates_and_is_deferred(reader):
    (answer,) = reader.predict({"body": ""}, ray=[1, 1])["predictions"]
    shares = tickets(900).team.value_counts(normalize=True).to_dict()
    assert answer["team"]["probabilities"] == pytest.approx(shares, abs=0.02)
    assert answer["team"]["deferred"]


def test_an_empty_text_and_one_that_is_cut_draw_warnings(reader_folder):
    client = TestClient(create_app(Settings(path=reader_folder)))
    texts = ["refund", " ", None, "refund " * 300_000]
    answer = client.post("/predict", json=[{"body": text} for text in texts]).json()
    assert [(each["code"], each["rows"]) for each in answer["warnings"]] == [
        ("missing_value", [1, 2]),
        ("truncated_text", [3]),
    ]
    refusal = client.post("/predict", json={"body": ["refund"]})
    assert (refusal.status_code, refusal.json()["code"]) == (422, "invalid_value")


def test_a_frozen_model_takes_the_ids_that_it_names(reader, reader_folder):
    stored = reader_folder / "sepnet.encoder.tokenizer.json"
    if stored.exists():
        tokenizer = Tokenizer.from_file(str(stored))
        ids = [RECIPE["token_ids"](tokenizer, text, limit=40) for text in ODD_TEXTS]
    else:
        ids = [*map(documented_ids, ODD_TEXTS)]
    width = max(map(len, ids))
    feeds = {
        "input_ids": [own + [0] * (width - len(own)) for own in ids],
        "attention_mask": [[int(n < len(own)) for n in range(width)] for own in ids],
    }
    session = onnxruntime.InferenceSession(
        reader.freeze(ray=[0.3, 0.7]), providers=["CPUExecutionProvider"]
    )
    (frozen,) = session.run(["team.probabilities"], feeds)
    answer = reader.predict([{"body": text} for text in ODD_TEXTS], ray=[0.3, 0.7])
    served = [[*each.values()] for each in parts(answer, "team", "probabilities")]
    np.testing.assert_allclose(frozen, served, atol=1e-4)
    said = session.get_modelmeta().custom_metadata_map["warnings"]
    assert ("*cells, limit=40" if stored.exists() else "ngram_ids(*cells)") in said


@pytest.mark.slow
def test_text_beside_columns_closes_a_gap_and_leaves_no_words_in_the_bundle(tmp_path):
    config = Config(target="urgent", text="body", fair="region", drop="team", epochs=6)
    model = train(tickets(6_000), config, out=tmp_path / "m", quiet=True)
    rows = tickets(20_000, seed=1)  # so that the noise of a gap is under 0.01
    accurate, fair = (
        parts(model.predict(rows, ray=ray), "urgent", "label") for ray in ([1, 0], [0, 1])
    )

    def gap(labels):
        return np.ptp(rows.assign(yes=labels == "yes").groupby("region").yes.mean())

    assert np.mean(accurate == rows.urgent) > 0.8  # `waited` alone reaches 0.72, the text 0.70
    assert gap(fair) < 0.06 < 0.15 < gap(accurate)
    assert model.freeze(ray=[1, 1])
    for file in (tmp_path / "m").iterdir():
        assert b"password" not in file.read_bytes()


def test_a_language_without_spaces_is_offered_the_flag_and_then_read(run, tmp_path):
    rows = tickets(400)[["body", "team", "waited"]]
    rows["body"] = [
        "".join(chr(0x4E00 + 50 * ord(each)) for each in body.replace(" ", ""))
        for body in rows.body
    ]
    rows[:300].to_csv(tmp_path / "rows.csv", index=False)
    command = ["train", tmp_path / "rows.csv", "--target", "team", "--defer", "--epochs", 1]
    assert "--text body reads it" in "".join(run(*command, "--out", tmp_path / "m")[1:])
    run(*command, "--text", "body", "--out", tmp_path / "m")
    answer = sepnet.load(tmp_path / "m").predict(rows[300:])
    assert np.mean(parts(answer, "team", "label") == rows.team[300:]) > 0.85


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"text": "bdy"}, "Did you mean 'body'"),
        ({"text": "team"}, "must read 'team', which is a target"),
        ({"text": "body", "numeric": "body"}, "cannot be numeric and text"),
        ({"text_model": "any"}, "Name it with --text"),
        ({"text": "body", "text_model": "./no/such/folder"}, "Cannot get the text model"),
    ],
)
def test_slips_are_named(settings, message, tmp_path):
    with pytest.raises(sepnet.SepnetError, match=message):
        train(tickets(100), Config(target="team", defer=True, **settings), out=tmp_path / "m")


@pytest.mark.slow
def test_a_score_beside_a_text_adds_what_the_text_lacks(tmp_path):
    rows, fresh = (tickets(1_500, seed).drop(columns=["team", "region"]) for seed in (0, 1))
    settings = {"target": "urgent", "defer": True, "epochs": 1}

    def loss(**inputs):
        model = train(
            rows, Config(**settings, **inputs), test=fresh, out=tmp_path / "m", quiet=True
        )
        return model.front(2)["points"][-1]["metrics"]["urgent.loss"]

    both = loss(score="waited", text="body")
    assert both < loss(score="waited", drop="body") - 0.1
    assert both < loss(text="body", drop="waited") - 0.1


def test_a_deferral_says_how_sure_the_model_was_against_the_cut_off(triage_folder):
    model, rows = sepnet.load(triage_folder), tickets(600, 1)
    made = model.predict_frame(rows, "1,1")
    chances, deferred = made["team.probabilities"].map(max), made["team.deferred"]
    own = model.predict(rows[deferred][:1], "1,1", reasons=1)["predictions"][0]["team"]["explained"]
    chance, needed = chances[deferred].iloc[0], chances[~deferred].min()
    assert own["deferral"] == {
        "chance": pytest.approx(chance),
        "needed": pytest.approx([needed] * 2),
    }
    assert f"a chance of {chance:.1%}, and decides alone only from {needed:.1%}." in own["text"]
