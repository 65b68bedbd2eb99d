"""One suite, for a local model and for a client of a live server."""

import json
import pickle
import shutil
import sys
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml
from PIL import Image
from tests.processes import serving
from tests.samples import EXAMPLE, KEY, applicants, records_of, run_frozen, saved

import sepnet

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def models(tmp_path_factory, mixed_folder, router_folder, tiles_folder):
    folder = tmp_path_factory.mktemp("served")
    sepnet.load(EXAMPLE).with_policy("fair", max={"parity_gap": 0.05}).save(folder / "adult")
    for each in (mixed_folder, router_folder, tiles_folder / "tiler"):
        shutil.copytree(each, folder / each.name)
    return folder


@pytest.fixture(scope="module")
def server(models):
    flags = ["--max-rows", 700, "--no-access-log"]
    command = [sys.executable, "-m", "sepnet", "serve", models, *flags]
    with serving(command, variables={"SEPNET_API_KEYS": KEY}) as server:
        yield server


@pytest.fixture(scope="module", params=["local", "served"])
def model(request, models, server):
    """From a name to that model."""
    if request.param == "local":
        return lambda name: sepnet.load(models / name)
    return lambda name: sepnet.connect(server.address, api_key=KEY, model=name)


@pytest.fixture(scope="module")
def local(models):
    return lambda name: sepnet.load(models / name)


@pytest.fixture(scope="module")
def rows():
    return applicants(1_600, seed=2).set_axis([f"case {n % 800}" for n in range(1_600)])


def test_a_frame_gets_the_frozen_models_columns_under_its_own_index(model, rows):
    mixed = model("mixed")
    ray = {"approved": 3, "parity_gap": 1}
    predicted = mixed.predict_frame(rows, ray)
    frozen = run_frozen(mixed.freeze(ray), rows)
    assert [*predicted] == [*frozen]
    assert predicted.index.equals(rows.index)
    for name, values in frozen.items():
        if values.dtype == object:
            assert predicted[name].tolist() == values.tolist()
        else:
            assert np.stack(predicted[name]) == pytest.approx(values, 1e-4, 1e-5)

    as_polars = mixed.predict_frame(pl.DataFrame(records_of(rows)), ray)
    assert (
        as_polars["band.probabilities"].to_numpy().tolist()
        == np.stack(predicted["band.probabilities"]).tolist()
    )
    assert as_polars["approved.label"].to_list() == predicted["approved.label"].tolist()
    assert mixed.predict_frame(rows[:0], reasons=1).dtypes.equals(
        mixed.predict_frame(rows[:2], reasons=1).dtypes
    )


def test_a_frames_warnings_are_pythons(model, rows):
    with pytest.warns(sepnet.SepnetWarning, match="'score' holds a number far outside"):
        model("mixed").predict_frame(rows.assign(score=rows.score * 100))
    with pytest.warns(sepnet.SepnetWarning, match="'owner' has no value"):
        model("mixed").predict_frame(rows.assign(owner=None))


def test_every_way_to_give_rows_gives_one_document(model, local, rows, tmp_path):
    rays = np.random.default_rng(0).dirichlet([1] * 6, len(rows))
    typed = rows.assign(joined=pd.to_datetime(rows.joined), owner=rows.owner == "yes")
    typed = typed.astype({"district": "category", "years": "Int64"})
    expected = local("mixed").predict(records_of(rows), rays=rays)
    assert expected["warnings"][0]["rows"] == np.flatnonzero(rows.years.isna()).tolist()
    for data in (rows, typed, typed.to_dict("records")):
        assert model("mixed").predict(data, rays=rays) == expected
    rows[:50].to_csv(tmp_path / "rows.csv", sep=";", decimal=",", index=False)
    assert model("mixed").predict(tmp_path / "rows.csv") == local("mixed").predict(
        tmp_path / "rows.csv"
    )


@pytest.mark.parametrize(
    ("column", "typed", "plain"),
    [
        ("score", Decimal("1.234"), 1.234),
        ("years", timedelta(seconds=28), 28),
        ("years", np.timedelta64(28 * 10**9, "ns"), 28),
        ("joined", datetime(2020, 1, 2, 9, 30), "2020-01-02 09:30:00"),
    ],
)
def test_a_typed_cell_gives_what_its_plain_value_does(model, local, rows, column, typed, plain):
    (record,) = records_of(rows[:1])
    expected = local("mixed").predict(record | {column: plain}, reasons=5)
    # Of a number, every column that moves it is a reason.
    assert column in [each["column"] for each in expected["predictions"][0]["amount"]["reasons"]]
    for data in (record | {column: typed}, pd.DataFrame([record | {column: typed}], dtype=object)):
        assert model("mixed").predict(data, reasons=5) == expected


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("adult", lambda m, r: m.predict(r[:150], policy="fair", reasons=1)),
        ("adult", lambda m, r: m.predict(r[:2], (0.9, 0.1), snap=True, alpha=0.3)),
        ("adult", lambda m, r: m.front(5, axes=["income.error", "parity_gap"], reference=(1, 1))),
        ("adult", lambda m, r: m.front(3, data=r[:500], policy="fair", confidence=0.9)),
        ("adult", lambda m, r: m.select(max={"parity_gap": 0.05}, min=["income.auc:0.5"])),
        ("adult", lambda m, r: m.audit(policy="fair", data=r[:500]) | {"created": "", "data": ""}),
        ("adult", lambda m, r: m.drift(r[:500].assign(age=99))),
        ("adult", lambda m, r: (m.describe(), m.name, m.version, m.objectives)),
        ("adult", lambda m, r: m.predict(r[:2].assign(race=b"White"))),
        ("router", lambda m, r: m.predict({"prompt": "lost parcel"}, allow=["small", "medium"])),
        ("router", lambda m, r: m.predict_frame(pl.DataFrame({"prompt": ["a"]})).to_dicts()),
    ],
)
def test_each_method_gives_what_the_bundle_does(model, local, adult_rows, name, call):
    assert call(model(name), adult_rows) == call(local(name), adult_rows)


def test_an_image_is_sent_however_it_is_given(model, tiler, tiles_folder):
    path = tiles_folder / "tiles" / "1-0.png"
    expected = tiler.predict(path)["predictions"]
    with Image.open(path) as image:
        for data in (path, str(path), path.read_bytes(), image, [{"photo": path}]):
            assert model("tiler").predict(data)["predictions"] == expected
    assert model("tiler").predict(tiles_folder / "test.csv")["predictions"][0] == expected[0]


@pytest.mark.parametrize(
    ("call", "code", "words"),
    [
        (lambda m, r: m.predict(r, (1, 2, 3)), "invalid_ray", "needs 2 weights"),
        (lambda m, r: m.predict(r, "1,1", policy="fair"), "invalid_ray", "not both"),
        (lambda m, r: m.predict(r, rays=[(1, 0)]), "invalid_ray", "each of the 2000 records"),
        (lambda m, r: m.predict(r, policy="fare"), "unknown_policy", "Did you mean 'fair'"),
        (lambda m, r: m.predict(r.drop(columns="age")), "missing_column", "no column 'age'"),
        (
            lambda m, r: m.predict(pd.concat([r, r.age + 1], axis=1)),
            "repeated_column",
            "named 'age'",
        ),
        (lambda m, r: m.predict([]), "no_records", "no records"),
        (lambda m, r: m.predict("absent.csv"), "missing_file", "absent.csv"),
        (
            lambda m, r: m.predict(r.astype({"age": object}).replace({"age": {90: "x"}})),
            "invalid_value",
            "In row 900 of the data frame, column 'age'",
        ),
        (
            lambda m, r: m.predict([*records_of(r), records_of(r)[0] | {"age": np.inf}]),
            "invalid_value",
            "row 2000",
        ),
        (
            lambda m, r: m.drift(r[:9].assign(age="x")),
            "invalid_value",
            "In row 1 of the data frame, c",
        ),
        (
            lambda m, r: m.front(data=r[:9].assign(income="x")),
            "invalid_value",
            "In row 1 of the data frame, c",
        ),
        (lambda m, r: m.predict_frame(records_of(r)), "invalid_input", "data frame"),
        (lambda m, r: m.select(max={"gap": 1}), "unknown_metric", "no metric 'gap'"),
        (lambda m, r: m.select(max="parity_gap:1", confidence=95), "invalid_confidence", "0.95"),
        (lambda m, r: m.front(rays=1), "invalid_rays", "from 2 to 1,000"),
    ],
)
def test_errors(model, adult_rows, call, code, words):
    with pytest.raises(ValueError, match=words) as refusal:
        call(model("adult"), adult_rows)
    assert isinstance(refusal.value, sepnet.SepnetError)
    assert refusal.value.code == code


@pytest.mark.parametrize("spoil", [lambda record: record | {"age": "x"}, lambda _: {}, lambda _: 7])
def test_an_error_about_a_record_has_its_row(model, adult_rows, spoil):
    records = records_of(adult_rows)
    records[1_500] = spoil(records[1_500])
    with pytest.raises(sepnet.SepnetError, match=r"ow 1500\b") as refusal:
        model("adult").predict(records)
    assert refusal.value.details == {"row": 1_500}


def test_an_error_about_a_frame_or_an_image_has_its_row(model, adult_rows):
    with pytest.raises(sepnet.SepnetError, match="row 3 of the data frame") as refusal:
        model("adult").predict(adult_rows[:3].assign(age=["30", "40", "x"]))
    assert refusal.value.details == {"row": 2}
    picture = saved(Image.new("L", (36, 36)))
    with pytest.raises(sepnet.SepnetError, match="Row 1 is a damaged") as refusal:
        model("tiler").predict([picture, picture[:50]])
    assert refusal.value.details == {"row": 1}


def test_unmet_bounds_carry_the_nearest_values_and_a_misspelt_keyword_is_a_type_error(model):
    with pytest.raises(sepnet.SepnetError) as refusal:
        model("adult").select(max={"income.error": 0.01})
    assert 0.1 < refusal.value.details["nearest"]["income.error"] < 0.13
    with pytest.raises(TypeError, match="polcy"):
        model("adult").select(polcy="fair")


def test_it_pickles(model, record):
    adult = model("adult")
    assert pickle.loads(pickle.dumps(adult)).predict(record) == adult.predict(record)


def test_results_show_themselves_and_stay_plain_dictionaries(model):
    adult = model("adult")
    front, selection = adult.front(5), adult.select(policy="fair")
    assert "Policies: fair" in adult._repr_html_()
    assert "data:image/png" in front._repr_html_()
    assert f"{selection['metrics']['parity_gap']:.3g}" in selection._repr_html_()
    assert 'srcdoc="&lt;!doctype' in adult.audit()._repr_html_()
    for write, read in (
        (json.dumps, json.loads),
        (yaml.safe_dump, yaml.safe_load),
        (yaml.dump, yaml.safe_load),
    ):
        assert read(write(selection)) == selection
    assert type(pickle.loads(pickle.dumps(front))) is dict
    drawn = np.concatenate(
        [each.get_offsets() for each in sepnet.plot(front).axes[0].collections[:2]]
    )
    assert sorted(drawn.tolist()) == sorted(point["values"] for point in front["points"])
