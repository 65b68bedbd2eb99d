"""A model's own pooling, prompt and length, by hand and against sentence-transformers."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from tests.text.samples import MINI_LM

import sepnet
from sepnet._inputs import TOKENIZER, padded
from sepnet._onnx import Session
from sepnet_trainer._base_models.text.pretrained import load_pretrained
from sepnet_trainer._base_models.text.sentence_settings import read_settings

TEXTS = ["My PARCEL is delayed again", "refund", "please reset the password , thanks"]


def write_model(folder, pooling, *later_modules):
    """The files that most models on the hub have, without the encoder's own."""
    kinds = ["Transformer", "Pooling", *later_modules]
    files = {
        "modules.json": [
            {"path": f"{n}_{kind}" if n else "", "type": f"sentence_transformers.models.{kind}"}
            for n, kind in enumerate(kinds)
        ],
        "sentence_bert_config.json": {"max_seq_length": 12, "do_lower_case": False},
        "config_sentence_transformers.json": {
            "prompts": {"query": "hello ", "passage": "today "},
            "default_prompt_name": "query",
        },
        "1_Pooling/config.json": pooling,
    }
    (folder / "1_Pooling").mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return str(folder)


def embedded(pretrained, texts):
    read = pretrained.tokens.reader({TOKENIZER: pretrained.tokenizer})
    session = Session(pretrained.graph.SerializeToString())
    return session.run(padded([read([text])[0] for text in texts]))[0]


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [6, 0]),
        ({"pooling_mode_mean_tokens": True}, [3, 1]),
        ({"pooling_mode_mean_tokens": True, "include_prompt": False}, [1.5, 1.5]),
        ({"pooling_mode_lasttoken": True}, [3, -1]),
        ({"pooling_mode": "weightedmean"}, [15 / 6, 5 / 6]),
        ({"pooling_mode": ["mean_sqrt_len_tokens", "max"]}, [9 / 3**0.5, 3 / 3**0.5, 6, 4]),
    ],
)
def test_each_pooling_by_hand(pooling, expected, tmp_path):
    settings = read_settings(write_model(tmp_path, pooling))
    assert (settings.prompt, settings.max_tokens) == ("hello ", 12)
    states = torch.tensor([[[6.0, 0], [0, 4], [3, -1], [99, 99]]])
    vectors = settings.embed(states, torch.tensor([[1, 1, 1, 0]]), prompt_tokens=1)
    np.testing.assert_allclose(vectors[0], expected / np.linalg.norm(expected), atol=1e-6)


def test_a_module_that_would_be_skipped_is_refused(tmp_path):
    folder = write_model(tmp_path, {"pooling_mode": "mean"}, "LSTM")
    with pytest.raises(sepnet.SepnetError, match=r"cannot be served.*models\.LSTM"):
        load_pretrained(folder)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """sentence-transformers, which needs nothing that the trainer does not."""
    folder = tmp_path_factory.mktemp("peer")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
    subprocess.run([*pip, "sentence-transformers==6.3.0"], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield __import__("sentence_transformers")


@pytest.mark.slow
def test_minilm_embeds_as_in_sentence_transformers(library):
    peer, ours = library.SentenceTransformer(MINI_LM), load_pretrained(MINI_LM)
    assert ours.tokens.max_tokens == peer.max_seq_length == 256
    np.testing.assert_allclose(embedded(ours, TEXTS), peer.encode(TEXTS), atol=1e-5)


@pytest.mark.slow
def test_every_setting_at_once_embeds_as_in_sentence_transformers(
    library, encoder_folder, tmp_path
):
    modules = library.sentence_transformer.modules
    cased = shutil.copytree(encoder_folder, tmp_path / "cased")
    config = json.loads((cased / "tokenizer_config.json").read_text())
    (cased / "tokenizer_config.json").write_text(json.dumps(config | {"do_lower_case": False}))
    poolings = modules.Pooling.POOLING_MODES
    library.SentenceTransformer(
        modules=[
            modules.Transformer(str(cased), max_seq_length=20),
            modules.Pooling(32, poolings, include_prompt=False),
            modules.Dense(32 * len(poolings), 16),
            modules.Normalize(),
        ],
        prompts={"sort": "help with: "},
        default_prompt_name="sort",
        truncate_dim=8,
    ).save(str(tmp_path / "saved"), create_model_card=False)
    (tmp_path / "saved" / "sentence_bert_config.json").write_text('{"do_lower_case": true}')

    peer = library.SentenceTransformer(str(tmp_path / "saved"))
    ours = load_pretrained(str(tmp_path / "saved"))
    assert ours.tokens.max_tokens == peer.max_seq_length == 20
    expected = peer.encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(embedded(ours, TEXTS), expected, atol=1e-5)
