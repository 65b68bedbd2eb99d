"""`sepnet predict` writes from arrays, in pieces. `Model.predict` gives the answers to expect."""

import csv
import io
import json

import pytest
from tests.samples import EXAMPLE

from sepnet._inputs import Encoder
from sepnet._runtime import Predictor, batch, predictor

KEPT = {
    "007": "007",
    "": "",
    'a,"b"\tc\nd': 'a,"b"\tc\nd',
    "=1+1": "'=1+1",
    "-1.5": "-1.5",
    "\N{NO-BREAK SPACE}@a": "'\N{NO-BREAK SPACE}@a",
}


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(Encoder, "rows_at_once", 700)
    monkeypatch.setattr(predictor, "_PIECE_VALUES", 900)


@pytest.fixture
def rows_file(tmp_path, adult_rows):
    notes = [[*KEPT][row % len(KEPT)] for row in range(len(adult_rows))]
    adult_rows.assign(note=notes).to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


@pytest.mark.parametrize(("suffix", "separator"), [(".csv", ","), (".tsv", "\t")])
def test_kept_cells_stay_beside_their_predictions(run, adult, rows_file, suffix, separator):
    out = rows_file.with_name("out").with_suffix(suffix)
    assert run("predict", EXAMPLE, rows_file, "--keep", "note", "--out", out)[0] == 0
    _, *rows = csv.reader(io.StringIO(out.read_text("utf-8")), delimiter=separator)
    expected = [each["income"] for each in adult.predict(rows_file)["predictions"]]
    for index, ((note, label, *shares), each) in enumerate(zip(rows, expected, strict=True)):
        assert note == [*KEPT.values()][index % len(KEPT)]
        assert label == each["label"]
        assert [*map(float, shares)] == pytest.approx([*each["probabilities"].values()], abs=1e-6)


def test_warnings_number_their_rows_from_the_start_of_the_file(run, adult_rows, rows_file):
    document = json.loads(run("predict", EXAMPLE, rows_file, "--json")[1])
    (warning,) = (each for each in document["warnings"] if each.get("column") == "workclass")
    is_missing = adult_rows.workclass.isna() | (adult_rows.workclass == "?")
    assert warning["rows"] == adult_rows.index[is_missing].tolist()
    assert len(document["predictions"]) == len(adult_rows)


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_output_is_made_in_bounded_pieces_with_no_object_for_a_row(
    run, rows_file, monkeypatch, flags
):
    sizes = []
    outputs = Predictor._outputs

    def measured(self, tensors, conditions, *rest):
        sizes.append(len(conditions))
        return outputs(self, tensors, conditions, *rest)

    monkeypatch.setattr(Predictor, "_outputs", measured)
    monkeypatch.delattr(batch.Outputs, "objects")
    assert run("predict", EXAMPLE, rows_file, *flags)[0] == 0
    assert max(sizes) == 300  # a label and two probabilities in each row


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_nothing_is_printed_before_a_malformed_last_row_is_known(run, rows_file, flags):
    rows_file.write_bytes(rows_file.read_bytes() + b"1,2,3\n")
    status, out, errors = run("predict", EXAMPLE, rows_file, *flags)
    assert (status, out) == (1, "")
    assert "is 3, but the header names 16" in errors
