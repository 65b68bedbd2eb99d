"""Texts that are over the limit, and texts that tell everything or nothing."""

from string import ascii_lowercase

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.text.samples import FILLER, RECIPE, TOPIC_WORDS, parts, tickets
from tokenizers import Tokenizer

import sepnet
from sepnet._inputs import BUCKETS, TOKENIZER, Tokens, padded
from sepnet_trainer import Config, train

HISTORY = "please help again " * 600


def one_word_decides(count, seed=0):
    rng = np.random.default_rng(seed)
    words = rng.choice(["refund", "locked"], count)
    asks = [" ".join([*rng.choice(FILLER, 4), word]) for word in words]
    return pd.DataFrame({"ask": asks, "team": np.where(words == "refund", "billing", "login")})


def trained(rows, folder, **settings):
    config = Config(target="team", defer=True, epochs=2, **settings)
    return train(rows, config, out=folder / "model", quiet=True)


def error(model, rows):
    return np.mean(parts(model.predict(rows, ray=[0, 1]), "team", "label") != rows.team)


@pytest.fixture(scope="module")
def tokenizer(encoder_folder):
    return Tokenizer.from_file(str(encoder_folder / TOKENIZER))


def read(tokenizer, cells, **settings):
    tokens = Tokens(model="tiny", **settings)
    ids, is_cut = tokens.reader({TOKENIZER: tokenizer.to_str().encode()})(cells)
    return ids.tolist(), is_cut


def words(tokenizer, ids):
    """A word of a later column has that column's position after it."""
    pairs = (divmod(each, BUCKETS) for each in ids)
    return " ".join(f"{tokenizer.id_to_token(token)}{column or ''}" for column, token in pairs)


def test_what_short_cells_leave_goes_to_the_ends_of_the_long_ones():
    cells = ["abcdefghij", "xy", "0123456789", "klmn"]
    assert Tokens(shares_limit=True).cut(cells, 16) == ["abcij", "xy", "01289", "klmn"]
    assert Tokens(shares_limit=True).cut(cells, 26) == cells


def test_the_prompt_and_the_marks_are_kept_and_each_cell_gets_its_share(tokenizer):
    cells = ["invoice refund charged payment receipt password", "", "parcel"]
    settings = {"prompt": "hello ", "shares_limit": True}
    ids, is_cut = read(tokenizer, cells, max_tokens=7, **settings)
    assert words(tokenizer, ids) == "[CLS] hello invoice refund password parcel2 [SEP]"
    assert is_cut
    assert not read(tokenizer, cells, max_tokens=10, **settings)[1]


def test_a_bundle_without_the_setting_still_reads_only_the_start(tokenizer):
    cells = ["invoice refund", "charged payment", "parcel"]
    ids, is_cut = read(tokenizer, cells, max_tokens=5)
    assert (words(tokenizer, ids), is_cut) == ("[CLS] invoice refund charged [SEP]", True)
    ids, is_cut = Tokens().reader({})([HISTORY, "refund"])
    assert (ids.tolist(), is_cut) == (RECIPE["ngram_ids"](HISTORY[:10_000]), True)


@given(st.lists(st.lists(st.sampled_from(FILLER)).map(" ".join), min_size=1, max_size=4))
def test_the_recipe_in_the_docs_cuts_tokens_alike(tokenizer, cells):
    ours, _ = read(tokenizer, cells, max_tokens=12, prompt="parcel: ", shares_limit=True)
    assert ours == RECIPE["token_ids"](tokenizer, *cells, limit=12, prompt="parcel: ")


@pytest.mark.slow
@pytest.mark.parametrize(("is_pretrained", "count"), [(False, 150), (True, 500)])
def test_a_short_column_after_a_long_one_is_read(is_pretrained, count, encoder_folder, tmp_path):
    """The long one has thousands of n-grams that vary, and the very words that decide."""
    rng = np.random.default_rng(0)
    vocabulary = [*TOPIC_WORDS * 100, *map("".join, rng.choice([*ascii_lowercase], (2_000, 6)))]
    rows, fresh = one_word_decides(count), one_word_decides(150, seed=1)
    for each in (rows, fresh):
        each["history"] = [*map(" ".join, rng.choice(vocabulary, (len(each), 1_500)))]
    encoder = str(encoder_folder) if is_pretrained else None
    model = trained(rows, tmp_path, text=["history", "ask"], text_model=encoder)
    assert error(model, fresh) < 0.02

    cells = fresh[["history", "ask"]][:5].to_numpy()
    if is_pretrained:
        stored = Tokenizer.from_file(str(tmp_path / "model" / f"sepnet.encoder.{TOKENIZER}"))
        ids = [RECIPE["token_ids"](stored, *each, limit=40) for each in cells]
    else:
        ids = [RECIPE["ngram_ids"](*each) for each in cells]
    session = onnxruntime.InferenceSession(
        model.freeze(ray=[0, 1]), providers=["CPUExecutionProvider"]
    )
    (frozen,) = session.run(["team.probabilities"], padded(ids))
    served = parts(model.predict(fresh[:5], ray=[0, 1]), "team", "probabilities")
    np.testing.assert_allclose(np.log(frozen), np.log([[*p.values()] for p in served]), atol=1e-2)


def test_a_word_learnt_in_one_column_counts_in_another(tmp_path):
    rows, fresh = (one_word_decides(150, seed) for seed in (0, 1))
    model = trained(rows.assign(subject=""), tmp_path, text=["subject", "ask"])
    assert error(model, fresh.assign(subject=fresh.ask, ask="")) == 0


def test_the_end_of_a_long_text_is_read(tmp_path):
    rows, fresh = (one_word_decides(150, seed) for seed in (0, 1))
    for each in (rows, fresh):
        each["ask"] = HISTORY + each.ask
    assert error(trained(rows, tmp_path, text="ask"), fresh) == 0


def test_a_text_that_leaves_no_doubt_trains_with_deferral(tmp_path):
    model = trained(one_word_decides(200), tmp_path, text="ask")
    fresh = one_word_decides(200, seed=1)
    assert error(model, fresh) == 0
    answer = model.predict(fresh, ray=[0, 1])
    assert np.median([min(each.values()) for each in parts(answer, "team", "probabilities")]) < 1e-9
    unknown = model.predict([{"ask": ""}, {"ask": "世界"}], ray=[0, 1])
    for each in parts(unknown, "team", "probabilities"):
        assert each["billing"] == pytest.approx(0.5, abs=0.1)


def test_what_an_empty_text_means_is_learnt_if_it_is_common(tmp_path):
    rows = one_word_decides(200)
    rows.loc[:59, ["ask", "team"]] = "", "spam"
    assert error(trained(rows, tmp_path, text="ask"), rows) == 0


def test_texts_that_differ_only_in_what_no_two_share_give_the_base_rate(tmp_path):
    rows = tickets(200)[["team"]].assign(ask=[HISTORY + chr(0x4E00 + n) for n in range(200)])
    (answer,) = trained(rows, tmp_path, text="ask").predict({"ask": "refund"})["predictions"]
    shares = rows.team.value_counts(normalize=True).to_dict()
    assert answer["team"]["probabilities"] == pytest.approx(shares, abs=0.05)


def test_texts_that_differ_only_in_what_is_not_read_are_refused(tmp_path):
    rows = one_word_decides(100)
    rows["ask"] = HISTORY + rows.ask + HISTORY
    with pytest.raises(sepnet.SepnetError, match=r"same text in 'ask'.*the middle of a long text"):
        trained(rows, tmp_path, text="ask")
