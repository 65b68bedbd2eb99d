"""A row gets one prediction: alone or among others, and whichever way it comes.

Each table is generated from a seed. A cell is a value together with its spelling in the file.
"""

import csv
import io
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from fastapi.testclient import TestClient

from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config, train

TRAINING_ROWS = 240
NEW_ROWS = 40
CATEGORIES = {
    "offer": ["5%", "10%", "1,000", "(12)", "01/02/2024", "staff", "Paris", "\uff30aris", "Straße"],
    "code": ["NA", "null", "3.1", "3.10", "007", "7", "a", "A"],
}


class Cell(NamedTuple):
    value: Any
    text: str


def generate(seed, rows):
    """Columns of cells. The seed decides each column's format."""
    rng = np.random.default_rng(seed)
    marks = str.maketrans(",.", [",.", ".,", " ,"][seed % 3])
    day = ["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M"][seed % 3]

    def numbers(values, layout):
        return [Cell(float(value), layout(value).translate(marks)) for value in values]

    def words(choices):
        return [Cell(str(word), str(word)) for word in rng.choice(choices, rows)]

    hours = rng.integers(20_000, size=rows).tolist()
    times = [datetime(2021, 1, 1) + timedelta(hours=each) for each in hours]
    columns = {
        "small": numbers(rng.normal(0, 3, rows).round(3), lambda v: f"{v:.3f}"),
        "count": numbers(rng.integers(30, size=rows) * 701, lambda v: f"{v:,}"),
        "price": numbers(
            rng.normal(900, 900, rows).round(2),
            lambda v: f"${v:,.2f}" if v > 0 else f"(${-v:,.2f})",
        ),
        "rate": numbers(rng.integers(1, 3_000, rows) / 10_000, lambda v: f"{100 * v:.2f}%"),
        "at": [Cell(time, time.strftime(day)) for time in times],
        "owner": [Cell(text[0] in "yT", text) for _, text in words(["yes", "no", "TRUE", "0"])],
        **{name: words(choices) for name, choices in CATEGORIES.items()},
    }
    absent = {"code": [""], "offer": ["", "?", "NA"], "count": ["Exempt", "-999", "-", ""]}
    for name, cells in columns.items():
        for row in np.flatnonzero(rng.random(rows) < 0.08):
            cells[row] = Cell(None, str(rng.choice(absent.get(name, ["", "N/A", "unknown"]))))
    return columns


def as_csv(columns, rows):
    text = io.StringIO()
    csv.writer(text).writerows(
        [columns, *([c[row].text for c in columns.values()] for row in rows)]
    )
    return text.getvalue().encode()


def training_file(columns, folder):
    """The label depends on every column, so that any misreading shows."""
    rng = np.random.default_rng(0)
    ranks = pl.DataFrame({n: [cell.value for cell in c] for n, c in columns.items()})
    total = ranks.select(pl.all().rank().fill_null(0)).to_numpy()[:TRAINING_ROWS].sum(axis=1)
    labels = {
        "y": [Cell(None, "yes" if each > np.median(total) else "no") for each in total],
        "group": [Cell(None, str(each)) for each in rng.choice(["f", "m"], TRAINING_ROWS)],
    }
    (folder / "train.csv").write_bytes(as_csv(columns | labels, range(TRAINING_ROWS)))
    return folder / "train.csv"


def positive(answer):
    assert "predictions" in answer, answer
    return [each["y"]["probabilities"]["yes"] for each in answer["predictions"]]


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 9))]
)
def test_a_row_gets_one_prediction(seed, tmp_path):
    columns = generate(seed, TRAINING_ROWS + NEW_ROWS)
    declared = {"categorical": "code", "missing": {"count": ["Exempt", -999]}}
    config = Config(target="y", fair="group", epochs=1, **declared)
    model = train(training_file(columns, tmp_path), config, out=tmp_path / "m", quiet=True)
    assert [each["kind"] for each in model.describe()["inputs"]] == [
        *["numeric"] * 4,
        *("date", "boolean", "categorical", "categorical"),
    ]
    client = TestClient(create_app(Settings(path=tmp_path / "m")))

    def post(**body):
        return positive(client.post("/predict", **body).json())

    rng = np.random.default_rng(seed)
    new = range(TRAINING_ROWS, TRAINING_ROWS + NEW_ROWS)
    rows = [*new, *rng.choice(TRAINING_ROWS, 20).tolist()]
    values = {name: [cells[row].value for row in rows] for name, cells in columns.items()}
    texts = {name: [cells[row].text for row in rows] for name, cells in columns.items()}
    plain = values | {"at": [each and each.isoformat() for each in values["at"]]}
    expected = [post(json=record)[0] for record in pl.DataFrame(plain).to_dicts()]
    assert len(set(expected)) == len(set(rows))

    parquet = io.BytesIO()
    pl.DataFrame(values).write_parquet(parquet)
    tensors = [
        {"name": name, "shape": [len(rows)], "datatype": "BYTES", "data": cells}
        for name, cells in texts.items()
    ]
    outputs = client.post("/v2/models/m/infer", json={"inputs": tensors}).json()["outputs"]
    ways = {
        "typed JSON": post(json=pl.DataFrame(plain).to_dicts()),
        "JSON as the file wrote it": post(json=pl.DataFrame(texts).to_dicts()),
        "CSV": post(content=as_csv(columns, rows)),
        "CSV, alone": [post(content=as_csv(columns, [row]))[0] for row in rows],
        "Parquet": post(content=parquet.getvalue()),
        "polars": positive(model.predict(pl.DataFrame(values))),
        "polars, as text": positive(model.predict(pl.DataFrame(texts))),
        "pandas": positive(model.predict(pd.DataFrame(values))),
        "/v2": outputs[1]["data"][1::2],
    }
    for way, predictions in ways.items():
        assert predictions == expected, way
    for _ in range(10):
        some = rng.choice(len(rows), rng.integers(2, 6))
        assert post(content=as_csv(columns, np.take(rows, some))) == [*np.take(expected, some)]

    session = onnxruntime.InferenceSession(model.freeze(), providers=["CPUExecutionProvider"])
    feeds = {name: np.array(cells, object) for name, cells in texts.items()}
    feeds["at"] = np.array([each or "" for each in plain["at"]], object)
    feeds |= {name: np.array(values[name], float) for name in ("small", "count", "price", "rate")}
    (frozen,) = session.run(["y.probabilities"], feeds)
    np.testing.assert_allclose(frozen[:, 1], expected, rtol=0, atol=1e-5)
