"""What training leaves behind holds no input of any row, unless its owner asks for that."""

import io
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tests.released.stored import SECOND, assert_includes
from tests.stores import s3_store

import sepnet
from sepnet_trainer import Config, ParetoClassifier, train

PLANTED = 40
WORDS = [f"zq{row}xylo{row}" for row in range(PLANTED)]


def contents(folder):
    """Every file under the folder, hidden or not, and each array of an archive unpacked."""
    for path in filter(lambda each: each.is_file(), folder.rglob("*")):
        yield from unpacked(path.read_bytes())


def unpacked(content):
    yield content
    if content.startswith(b"PK") and b".npy" in content[:100]:
        with np.load(io.BytesIO(content)) as arrays:
            yield from (np.ascontiguousarray(each).tobytes() for each in arrays.values())


def count_found(needles, haystacks):
    haystacks = [*haystacks]
    return sum(any(needle in each for each in haystacks) for needle in needles)


def claims(seed=0):
    """The first rows have a word of their own, and all have two fine numbers."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(500, 2)).round(7)
    is_yes = x[:, 0] + rng.logistic(size=500) > 0
    notes = [f"claim was {'late' if each else 'early'}" for each in rng.random(500) < 0.5]
    notes[:PLANTED] = [f"{note} {word}" for note, word in zip(notes, WORDS, strict=False)]
    columns = {"a": x[:, 0], "b": x[:, 1], "note": notes, "group": rng.choice(["m", "f"], 500)}
    return pd.DataFrame(columns).assign(y=np.where(is_yes, "yes", "no"))


def encoded(model, rows):
    """Each row's two numbers, as the network takes them."""
    tensors, _ = model._predictor.encoder.encode(rows.to_dict("records"))
    return [row[:2].tobytes() for row in tensors["features"]]


def spellings(model, rows):
    """Also as they are, and as text where that has too many digits to turn up by chance."""
    numbers = rows[["a", "b"]].to_numpy()
    raw = [row.astype(kind).tobytes() for row in numbers for kind in (np.float32, np.float64)]
    long = [each for each in numbers[:, 0] if abs(each) > 0.1 and each != round(each, 6)]
    return [*encoded(model, rows), *raw, *(str(each).encode() for each in long)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{"fair": "group", "drop": "note"}, {"defer": True, "text": "note", "drop": "group"}],
    ids=["fair", "deferring with a text"],
)
def test_no_held_out_number_or_word_is_stored_or_pickled(tmp_path, settings):
    config = Config(target="y", epochs=1, **settings)
    held_out = claims(1)
    for _ in range(2):  # the second run leaves a previous version
        model = train(claims(), config, test=held_out, out=tmp_path / "m", quiet=True)
        config = config.model_copy(update={"seed": 1})
    needles = [*spellings(model, held_out), *map(str.encode, WORDS)]
    assert count_found(needles, [*contents(tmp_path), pickle.dumps(model)]) == 0

    computed, given = model.front(7, alpha=0.4), model.front(7, alpha=0.4, data=held_out)
    assert computed["source"] == "computed"
    assert_includes(computed["points"], given["points"], 1e-6)


@pytest.mark.slow
def test_an_interrupted_runs_checkpoint_holds_no_row(tmp_path, monkeypatch):
    config = Config(target="y", defer=True, text="note", drop="group", epochs=1)
    model = train(claims(), config, test=claims(1), out=tmp_path / "whole", quiet=True)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("sepnet_trainer._pipeline.publish", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(claims(), config, test=claims(1), out=tmp_path / "m", quiet=True)
    stored = [*contents(tmp_path / ".m.checkpoint")]
    assert stored
    needles = [*spellings(model, claims()), *spellings(model, claims(1)), *map(str.encode, WORDS)]
    assert count_found(needles, stored) == 0


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
def test_neither_an_object_store_nor_an_mlflow_model_gets_a_row(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    config = Config(target="y", defer=True, text="note", drop="group", epochs=1)
    with s3_store() as store:
        model = train(claims(), config, test=claims(1), out="s3://bucket/claims", quiet=True)
        objects = [store.files.cat_file(key) for key in store.files.find("bucket")]
    sepnet.mlflow.save_model(model, tmp_path / "logged")
    needles = [*spellings(model, claims(1)), *map(str.encode, WORDS)]
    assert len(objects) >= 4
    assert count_found(needles, (each for content in objects for each in unpacked(content))) == 0
    assert count_found(needles, contents(tmp_path)) == 0


def test_inputs_are_stored_on_request_and_stay_through_a_recalibration(run, tmp_path):
    config = Config(target="y", fair="group", drop="note", epochs=1, keep_inputs=True)
    folder = tmp_path / "m"
    model = train(claims(), config, test=claims(1), out=folder, quiet=True)
    assert count_found(encoded(model, claims(1)), contents(folder)) == 500
    claims(2).to_csv(tmp_path / "new.csv", index=False)
    assert run("recalibrate", folder, tmp_path / "new.csv")[0] == 0
    assert count_found(encoded(model, claims(2)), contents(folder)) == 500

    (tmp_path / "new.csv").unlink()
    assert "its previous version" in run("strip", folder)[1]
    needles = [*encoded(model, claims(1)), *encoded(model, claims(2))]
    assert count_found(needles, contents(tmp_path)) == 0
    assert run("rollback", folder)[0] == 0
    assert sepnet.load(folder).front()["hypervolume"] == model.front()["hypervolume"]


def test_an_estimators_pickle_holds_no_row():
    rows = claims()
    fitted = ParetoClassifier(config=Config(epochs=1)).fit(rows[["a", "b"]], rows.y)
    pickled = pickle.dumps(fitted)
    files = fitted.model_._predictor.bundle.files.values()
    haystacks = [pickled, *(each for content in files for each in unpacked(content))]
    # A column's median, ends and quantiles are values of single rows.
    assert count_found(spellings(fitted.model_, rows), haystacks) <= 23


def test_no_pixels_are_stored_and_rays_are_those_of_the_lattice(tiles_folder, tiler):
    held_out = tiles_folder / "test.csv"
    photos = [np.array(Image.open(tiles_folder / each)) for each in pd.read_csv(held_out).photo]
    lines = [each[5].astype(kind).tobytes() for each in photos for kind in (np.uint8, np.float32)]
    assert count_found(lines, contents(tiles_folder / "tiler")) == 0

    assert_includes(tiler.front()["points"], tiler.front(data=held_out)["points"], 1e-5)
    front = tiler.front(ray=[0.3333, 0.6667], alpha=tiler.describe()["phi_range"]["alpha"][1])
    assert front["chosen"]["ray"] == pytest.approx([1 / 3, 2 / 3])
    assert front["phi"] == tiler.front()["phi"]
    assert "stored_rays" in [each["code"] for each in front["warnings"]]
    # What is certified is of the very ray that is served.
    chosen = tiler.select(max={"side.error": 0.5})
    exact = tiler.front(data=held_out, ray=chosen["ray"])["chosen"]
    assert_includes(chosen["metrics"], exact["metrics"], 1e-5)
    with pytest.raises(sepnet.SepnetError, match="--keep-inputs"):
        tiler.select(max={"side.error": 0.5}, alpha=tiler.describe()["phi_range"]["alpha"][1])


@pytest.mark.parametrize(
    "bundle",
    [
        *(SECOND.parent / each for each in ("table", "image", "module")),
        *(path.parent for path in sorted(SECOND.glob("*/holdout.npz"))),
    ],
    ids=lambda path: path.name,
)
def test_a_released_bundle_is_stripped_and_answers_as_it_did(run, tmp_path, bundle):
    folder = shutil.copytree(bundle, tmp_path / "m")
    with np.load(folder / "holdout.npz") as arrays:
        inputs = [row.tobytes() for row in arrays["input_0"] if row.size > 1]
    old = sepnet.load(folder)
    assert run("strip", folder)[1].startswith("Stripped: the model.")
    assert count_found(inputs, contents(tmp_path)) == 0
    assert run("strip", folder)[1].endswith("holds no inputs.\n")

    new = sepnet.load(folder)
    assert_includes(new.front()["points"], old.front()["points"], 1e-6)
    for policy in old.describe()["policies"]:
        assert new.select(policy=policy)["ray"] == old.select(policy=policy)["ray"]
    records = [old._predictor.encoder.example()]
    ray = old.front()["points"][3]["ray"]
    before, after = (each.predict(records, ray=ray) for each in (old, new))
    assert after == before | {"version": new.version}
    assert new.drift(records)["columns"] == old.drift(records)["columns"]
