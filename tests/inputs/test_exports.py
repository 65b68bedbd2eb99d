"""Tables as other programs export them, from training's reading to a request's."""

import io

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from tests.tabular.prepared import prepare

from sepnet import SepnetError
from sepnet._tables import as_table, read_table
from sepnet_trainer import Config, train
from sepnet_trainer._base_models.score import find_codes

ROWS = 120
LABELS = ["no", "yes"] * (ROWS // 2)


def encoder_of(table):
    return prepare(table, Config(target="y", defer=True), {}).encoder


def features(encoder, data):
    return encoder.encode(data).tensors["features"]


@pytest.mark.parametrize("second", [["S1", "S2", ""], [""], ["S1"]])
def test_columns_under_one_heading_go_by_their_place(second):
    lines = [
        f"{y},S{n % 4},{second[n % len(second)]},{'S3' if n % 5 else ''}"
        for n, y in enumerate(LABELS)
    ]
    content = "\n".join(["y,Sprint,Sprint,Sprint", *lines]).encode()
    encoder = encoder_of(read_table(content))
    cells = (line.split(",") for line in lines)
    records = [{"Sprint": a, "Sprint_2": b, "Sprint_3": c} for _, a, b, c in cells]
    expected = features(encoder, records)
    np.testing.assert_array_equal(features(encoder, content), expected)
    np.testing.assert_array_equal(features(encoder, pd.read_csv(io.BytesIO(content))), expected)
    shorter = features(encoder, b"y,Sprint\nno,S1")
    np.testing.assert_array_equal(shorter, features(encoder, b"y,Sprint,Sprint,Sprint\nno,S1,,"))


def test_a_repeat_that_training_did_not_have_is_refused():
    encoder = encoder_of(as_table({"y": LABELS, "Sprint": ["S1", "S2", "S3"] * 40}))
    with pytest.raises(SepnetError, match="Two columns are named 'Sprint'"):
        encoder.encode(b"Sprint,Sprint\nS1,S2")


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    "codes",
    [
        [2**53, 2**53 + 1],
        [7, 2**63 - 2, 2**63 - 1],
        [10**20 + 1, 10**20 + 2, 10**20 + 3],
        [1_000_000_001, 1_000_000_002, 5_000_000_001, 5_000_000_002],
    ],
)
def test_long_codes_stay_distinct(codes, as_file):
    columns = {"y": LABELS, "plan": codes * (ROWS // len(codes))}
    content = pd.DataFrame(columns).to_csv(index=False).encode()
    encoder = encoder_of(read_table(content) if as_file else as_table(columns))
    typed = features(encoder, [{"plan": code} for code in codes])
    assert sorted(typed.ravel()) == [*range(len(codes))]
    assert (features(encoder, content)[: len(codes)] == typed).all()


def test_times_in_nanoseconds_stay_numbers():
    times = 1_700_000_000 * 10**9 + np.random.default_rng(0).integers(10**15, size=3 * ROWS)
    assert encoder_of(as_table({"y": LABELS * 3, "at": times})).columns[0].kind == "numeric"


@pytest.mark.parametrize(
    ("codes", "cell"), [(["3.1", "3.10"], 3.1), ([str(2**53), str(2**53 + 1)], 2.0**53)]
)
def test_a_number_that_fits_two_categories_is_refused(codes, cell):
    table = as_table({"y": LABELS, "plan": pd.Categorical(codes * 60)})
    with pytest.raises(SepnetError, match=f"may be '{codes[0]}' or '{codes[1]}'"):
        encoder_of(table).encode({"plan": cell})


SCORES = np.random.default_rng(0).normal(600, 80, 2_000).round()


@pytest.mark.parametrize(
    ("scores", "codes"),
    [
        (SCORES, []),
        (SCORES, [-999, -998, 0, 9001, 9002]),
        (np.arange(2_000) % 10, [99]),
        (np.exp(SCORES / 20), []),
        (0.5 ** (np.arange(2_000) % 24), []),
    ],
)
def test_which_scores_are_codes(scores, codes):
    assert find_codes(np.concatenate([scores, codes * 10])).tolist() == codes


@pytest.mark.slow
def test_rows_with_no_score_get_their_own_rate_and_bend_no_other(tmp_path):
    rng = np.random.default_rng(0)
    score = rng.uniform(300, 850, 6_000).round()
    chance = 1 / (1 + np.exp((575 - score) / 90))
    score[::5], chance[::5] = -999, 0.7
    rows = pd.DataFrame({"score": score, "y": rng.random(6_000) < chance})
    config = Config(target="y", score="score", objective="selection_rate", epochs=2)
    model = train(rows, config, out=tmp_path / "m", quiet=True)
    asked = np.array([-999.0, 320, 575, 830])
    answers = model.predict([{"score": each} for each in asked])["predictions"]
    chances = [each["y"]["probabilities"]["true"] for each in answers]
    assert chances == pytest.approx([0.7, 0.056, 0.5, 0.944], abs=0.04)
    frozen = onnxruntime.InferenceSession(model.freeze((0.5, 0.5)))
    assert frozen.run(["y.probabilities"], {"score": asked})[0][:, 1] == pytest.approx(chances)


@pytest.mark.slow
def test_a_percentage_is_safe_in_reasons_and_in_a_frozen_model(tmp_path):
    rates = [f"{5 + n % 20 + 8 * (y == 'yes')}%" for n, y in enumerate(LABELS)]
    config = Config(target="y", objective="selection_rate", epochs=1)
    model = train({"y": LABELS, "rate": rates}, config, out=tmp_path / "m", quiet=True)
    assert model.predict(b"rate,n\n1500%,1", reasons=1)["predictions"]
    frozen = onnxruntime.InferenceSession(model.freeze((0.5, 0.5)))
    frozen.run(None, {"rate": np.array([0.15])})
    with pytest.raises(Exception, match="rate takes a fraction"):
        frozen.run(None, {"rate": np.array([15.0])})
