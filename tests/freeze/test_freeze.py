import json
import re
import runpy
from datetime import date
from itertools import product

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper
from onnx.reference import ReferenceEvaluator
from tests.samples import EXAMPLE, ROOT, applicants, records_of
from torch import nn
from torch.nn.functional import mse_loss
from torch.utils.data import DataLoader

from sepnet import SepnetError
from sepnet._arrays import TensorSpec
from sepnet._inputs import (
    PERIODS,
    CategoricalColumn,
    DateColumn,
    NumericColumn,
    TableEncoder,
    patterns,
)
from sepnet._inputs.dates import DATE
from sepnet._onnx import Builder
from sepnet._onnx.fold import fold
from sepnet._tables import CategoryFormat, NumberFormat
from sepnet_server._app import create_app
from sepnet_server._settings import Settings
from sepnet_trainer import Config, Objective, Schedule, train, train_module


def run_alone(frozen, records):
    """With ONNX Runtime and nothing of sepnet's."""
    session = onnxruntime.InferenceSession(frozen, providers=["CPUExecutionProvider"])
    feeds = {}
    for each in session.get_inputs():
        cells, kind = [record[each.name] for record in records], each.type[7:-1]
        if kind == "string":
            feeds[each.name] = np.array(["" if c is None else str(c) for c in cells], object)
        else:
            feeds[each.name] = np.array(cells, {"float": "float32"}.get(kind, kind))
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def check_agreement(frozen, answer, records):
    outputs = run_alone(frozen, records)
    for name, values in outputs.items():
        target, _, part = name.rpartition(".")
        expected = [prediction[target][part] for prediction in answer["predictions"]]
        if part == "label":
            assert values.tolist() == expected
        elif part == "probabilities":
            np.testing.assert_allclose(values, [[*p.values()] for p in expected], rtol=0, atol=1e-5)
        else:
            np.testing.assert_allclose(values, expected, rtol=1e-5, atol=1e-5)
    assert len(outputs) == sum(map(len, answer["predictions"][0].values()))


def test_the_route_gives_a_model_that_agrees_with_predict(client, adult_rows):
    records = records_of(adult_rows)
    records[0] |= {"workclass": "Pirate", "age": None, "race": " white "}
    frozen = client.get("/model?max=parity_gap:0.05").content
    onnx.checker.check_model(frozen, full_check=True)
    check_agreement(
        frozen, client.post("/predict?max=parity_gap:0.05", json=records).json(), records
    )

    chosen = client.get("/select?max=parity_gap:0.05").json()
    facts = {p.key: json.loads(p.value) for p in onnx.load_from_string(frozen).metadata_props}
    assert (facts["ray"], facts["scores"]) == (chosen["ray"], chosen["metrics"])
    assert (facts["classes"], facts["dominated"]) == ({"income": ["<=50K", ">50K"]}, False)


def test_every_kind_of_column_and_target_agrees(mixed, mixed_test_rows):
    records = records_of(mixed_test_rows)
    records[0] |= {"owner": None, "joined": None, "district": None, "score": 1e30}
    records[1] |= {"owner": "TRUE", "joined": "2021-03-04T05:06:07Z", "district": "7.0"}
    records[2] |= {"owner": "n/a", "joined": "unknown", "district": "Atlantis"}
    ray = "approved:1,parity_gap:3,amount:1"
    frozen = mixed.freeze(ray)
    check_agreement(frozen, mixed.predict(records, ray), records)
    for column, cell in (("owner", "maybe"), ("joined", "03/04/2021")):
        with pytest.raises(Exception, match=f"{column} takes"):
            run_alone(frozen, [records[3] | {column: cell}])


def test_no_conditioning_is_left_in_the_graph(adult):
    graph = onnx.load_from_string(adult.freeze("3,7")).graph
    of_the_ray = {"Sigmoid", "Tanh", "Floor"}
    served = onnx.load(EXAMPLE / "model.onnx").graph
    assert of_the_ray <= {node.op_type for node in served.node}
    assert not of_the_ray & {node.op_type for node in graph.node}
    assert [each.name for each in graph.input] == [i["name"] for i in adult.describe()["inputs"]]


def encoded_alike(column, cells):
    encoder, op = TableEncoder(columns=[column]), Builder()
    features = TensorSpec("features", np.float32, ["width"])
    op.output(features, encoder.freeze(op, [features])["features"])
    graph = op.graph("g")
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])
    records = [{"x": cell} for cell in cells]
    np.testing.assert_array_equal(
        run_alone(model.SerializeToString(), records)["features"],
        encoder.encode_records(records).tensors["features"],
    )


@settings(max_examples=20)
@given(st.lists(st.datetimes(), min_size=1), st.sampled_from("T "))
def test_the_graph_counts_days_as_python_does(moments, separator):
    cells = [m.isoformat(separator, "seconds") for m in moments]
    cells += [moments[0].date().isoformat(), moments[0].isoformat(separator, "minutes"), ""]
    encoded_alike(DateColumn(name="x", centre=19_000, scale=300, parts=[*PERIODS]), cells)


def test_the_graph_takes_the_days_that_exist_and_no_others():
    years = ["0000", "1900", "2000", "2023", "2024"]
    for year, month, day in product(years, range(14), [0, 1, 28, 29, 30, 31, 32]):
        text = f"{year}-{month:02}-{day:02}"
        try:
            exists = bool(date.fromisoformat(text))
        except ValueError:
            exists = False
        assert bool(re.fullmatch(DATE, text)) == exists, text
    for cell in ("2024-02-31", "2024-01-01 25:00"):
        with pytest.raises(Exception, match="x takes a date"):
            encoded_alike(DateColumn(name="x", centre=0, scale=1), [cell])


def test_the_graph_matches_categories_as_python_does():
    categories = ["a.c", "(x|y)*", "Straße", "São Paulo", "1", "2.5", "10", "\\d", "None", "-3"]
    categories += ["a", "A", "3.1", "3.10", "NA"]
    cells = ["abc", "x", "STRASSE", "são\N{NO-BREAK SPACE} PAULO", "1.00", "2.50", "1.01", "5"]
    cells += ["Sa\N{COMBINING TILDE}o Paulo", "100", "-3.0", "N/A", " ", *categories]
    cells += [
        "3.100",
        "2,5",
        "2,500",
        "1,0",
        "na",
        "null",
        "\uff21.c",
        "x1",
        "\u200bA ",
        "none.",
        "a..",
    ]
    format = CategoryFormat(missing=["x1"], spellings=["\uff21.c"])
    encoded_alike(CategoricalColumn(name="x", categories=categories, format=format), cells)


@settings(max_examples=20)
@given(
    st.lists(st.text("aAsß11..,0% \u0301é\uff41\u0130i", max_size=3), min_size=1, max_size=8),
    st.booleans(),
)
def test_the_graph_agrees_on_a_category_or_refuses_what_it_cannot_normalise(cells, respelt):
    categories = ["a", "ss", "é", "1", "0.1", "1.10", "i\u0307", "aé"]
    format = CategoryFormat(respelt=respelt)
    column = CategoricalColumn(name="x", categories=categories, format=format)
    encoded_alike(column, categories)
    for cell in cells:
        try:
            encoded_alike(column, [cell])
        except onnxruntime.capi.onnxruntime_pybind11_state.RuntimeException as fault:
            refusal = str(fault)
        else:
            continue
        assert "x takes its categories as training wrote them" in refusal
        # Only Python can normalise these letters, or knows that 10% may be stored as 0.1.
        is_unusual = not {"ß", "\u0301", "\uff41", "\u0130"}.isdisjoint(cell)
        is_quantity = re.search("[0-9]", cell) and not re.search("[A-Za-z]", cell)
        assert is_unusual or (respelt and is_quantity and not re.fullmatch("0|1[01]*", cell))


def test_a_full_width_spelling_that_training_never_saw_fails():
    with pytest.raises(Exception, match="x takes its categories as training wrote them"):
        encoded_alike(CategoricalColumn(name="x", categories=["Paris"]), ["\uff30aris"])


def test_the_graph_knows_declared_missing_numbers_and_refuses_infinity():
    column = NumericColumn(name="x", centre=1, scale=2, format=NumberFormat(missing=["-999"]))
    encoded_alike(column, [-999.0, 5.0, None])
    with pytest.raises(Exception, match="x takes a finite number"):
        encoded_alike(column, [np.inf])


def test_a_column_named_as_an_output_is_refused(tmp_path):
    frame = applicants(100).rename(columns={"score": "amount.value"})
    config = Config(target="amount", fair="group", epochs=1)
    with pytest.raises(SepnetError, match=r"both be called 'amount\.value'"):
        train(frame, config, out=tmp_path / "m", quiet=True).freeze()


def test_a_frozen_file_that_disagrees_is_never_handed_out(adult, monkeypatch):
    """Here the graph would not know one country."""
    spellings = patterns.spellings
    monkeypatch.setattr(patterns, "spellings", lambda texts: spellings({*texts} - {"Italy"}))
    with pytest.raises(SepnetError, match="predictions of 'income' differ"):
        adult.freeze()


class EveryLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(1, 3, 2), nn.BatchNorm2d(3)
        self.words, self.each_word = nn.Embedding(9, 4), nn.Linear(4, 4)
        self.level, self.curve, self.last = nn.LayerNorm(7), nn.Tanh(), nn.Linear(7, 4)

    def forward(self, image, tokens):
        seen = self.norm(self.conv(image).relu()).mean(dim=(2, 3))
        read = self.each_word(self.words(tokens).relu()).mean(dim=1)
        x = self.last(self.curve(self.level(torch.cat([seen, read], dim=1))))
        return {"pair": x[:, :2], "side": x[:, 2:]}


@pytest.mark.slow
def test_a_users_own_network_is_folded_where_its_layers_allow(tmp_path):
    torch.manual_seed(0)
    rows = [
        (
            {"image": torch.randn(1, 3, 3), "tokens": torch.randint(9, (5,))},
            {"pair": torch.randn(2), "side": torch.tensor(row % 2)},
        )
        for row in range(32)
    ]
    model = train_module(
        EveryLayer(),
        condition=["conv", "norm", "words", "each_word", "level", "curve"],
        objectives=[
            Objective("pair", mse_loss),
            Objective("side", nn.functional.cross_entropy, classes=["left", "right"]),
        ],
        **{part: DataLoader(rows, 8) for part in ("training", "validation", "test")},
        schedule=Schedule(epochs=2, learning_rate=0.05),
        out=tmp_path / "own",
        quiet=True,
    )
    records = [{k: v.tolist() for k, v in (inputs | labels).items()} for inputs, labels in rows]
    frozen = model.freeze("1,4")
    check_agreement(frozen, model.predict(records, "1,4"), records)
    graph = onnx.load_from_string(frozen).graph
    producers = {name: node.op_type for node in graph.node for name in node.output}
    scaled = [producers.get(node.input[0]) for node in graph.node if node.op_type == "Mul"]
    assert scaled == ["Tanh", "Reshape"]  # the one site without weights, and the target's units

    labelled = [record | {"side": ["left", "right"][record["side"]]} for record in records]
    fresh, held_out = (model.front(3, data=data)["points"] for data in (labelled, None))
    np.testing.assert_allclose(*([p["values"] for p in each] for each in (fresh, held_out)), 1e-6)


@pytest.mark.parametrize(("scale", "is_folded"), [(2.0, True), (-2.0, False)])
def test_only_a_positive_scale_is_folded_through_a_pooling(scale, is_folded):
    op = Builder()
    pooled = op("MaxPool", op("Conv", "x", np.ones((1, 1, 1), np.float32)), kernel_shape=[2])
    factor = op.constant(np.full((1, 1, 1), scale, np.float32))
    op("Mul", pooled, factor, output="y")
    op.input(TensorSpec("x", np.float32, [1, 2]))
    op.outputs.append(TensorSpec("y", np.float32, [1, 1]))
    graph = op.graph("pooled")
    fold(graph, [factor])
    inputs = {"x": np.float32([[[1, 3]]])}
    assert ("Mul" not in [node.op_type for node in graph.node]) == is_folded
    assert ReferenceEvaluator(helper.make_model(graph)).run(None, inputs)[0] == 3 * scale


def test_the_documented_example_runs_on_what_the_command_writes(run, adult, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "freezing.md").read_text()
    assert run("freeze", EXAMPLE, "--max", "parity_gap:0.05", "--out", "adult.onnx")[0] == 0
    (tmp_path / "example.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    found = runpy.run_path("example.py")
    (expected,) = adult.predict(found["record"], max="parity_gap:0.05")["predictions"]
    assert found["labels"].tolist() == [expected["income"]["label"]]


def test_an_operator_can_switch_the_route_off():
    client = TestClient(create_app(Settings(path=EXAMPLE, no_freeze=True)))
    assert client.get("/models/adult/model").json()["code"] == "freezing_disabled"
    assert client.get("/models").json()["freeze"] is False
