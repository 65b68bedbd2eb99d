"""Every skipped row, and every choice between two readings, reaches the caller."""

import csv
import io
import json

import pandas as pd
import pytest
from tests.samples import EXAMPLE


def as_csv(*records):
    return pd.DataFrame(records).to_csv(index=False)


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


@pytest.mark.parametrize(
    ("as_file", "neighbours"), [(True, []), (False, []), (False, ["0,5"]), (False, ["0.5"])]
)
def test_a_number_with_two_readings_is_named_unless_its_file_shows_the_mark(
    client, record, as_file, neighbours
):
    records = [record | {"capital_gain": cell} for cell in ("7,688", *neighbours)]
    body = {"content": as_csv(*records)} if as_file else {"json": records}
    answer = client.post("/predict", **body).json()
    clean = client.post("/predict", json=record | {"capital_gain": 7688}).json()
    assert answer["predictions"][0] == clean["predictions"][0]
    assert answer["warnings"] == [
        {
            "code": "ambiguous_value",
            "column": "capital_gain",
            "rows": [0],
            "message": "In column 'capital_gain', a number such as '1,234' is read as 1234, not "
            "as 1.234; see --decimal.",
        }
    ]
    assert 'sepnet_warnings_total{code="ambiguous_value"' in client.get("/metrics").text


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("bad", ["abc" + "," * 12, "abc,,def" + "," * 10])
def test_a_bad_row_is_an_error_wherever_it_stands(client, record, place, bad):
    header, *rows = as_csv(record, record, record).splitlines()
    rows.insert(place, bad)
    answer = client.post("/predict", content="\n".join([header, *rows]))
    assert answer.status_code == 422
    assert (
        f"line {place + 2} of the request body, column 'age' holds 'abc'" in answer.json()["error"]
    )


@pytest.mark.parametrize(
    ("place", "row"), [(3, "Total,,9,,,,,,,,,,"), (1, "," * 12), (0, "years,,kg,,-,,,,,USD,USD,h,")]
)
def test_a_skipped_row_is_named(client, run, tmp_path, record, place, row):
    header, *rows = as_csv(record, record, record).splitlines()
    rows.insert(place, row)
    (path := tmp_path / "rows.csv").write_text("\n".join([header, *rows]))
    answer = client.post("/predict", content=path.read_bytes()).json()
    assert len(answer["predictions"]) == 3
    assert [(w["code"], w["lines"]) for w in answer["warnings"]] == [("skipped_row", [place + 2])]
    _, printed, notes = run("predict", EXAMPLE, path, "--json")
    assert json.loads(printed)["warnings"] == answer["warnings"]
    assert notes.splitlines()[-1].startswith(f"Skipped line {place + 2} as")


def test_a_front_on_the_callers_rows_names_a_skipped_row(client, adult_rows):
    body = "Staff\n" + adult_rows[:200].to_csv(index=False)
    assert "skipped_row" in codes(client.post("/hypervolume?rays=2", content=body).json())


def test_a_name_matches_with_other_breaks_between_its_words(client, record):
    renamed = {name.replace("_", " ").title(): cell for name, cell in record.items()}
    expected = client.post("/predict", json=record).json()
    assert client.post("/predict", json=renamed).json() == expected
    assert client.post("/predict", content=as_csv(renamed)).json() == expected
    twice = renamed | {"education-num": 1}
    for body in ({"json": twice}, {"content": as_csv(twice)}):
        assert client.post("/predict", **body).json()["code"] == "repeated_column"


def test_kept_cells_are_as_written(run, tmp_path, record):
    cells = ["NA", "12-05-24", "13-05-24", "(12)", "1,234", "1.10", "007", "9007199254740993"]
    (tmp_path / "rows.csv").write_text(as_csv(*(record | {"ref": cell} for cell in cells)))
    printed = run("predict", EXAMPLE, tmp_path / "rows.csv", "--keep", "ref")[1]
    assert [row["ref"] for row in csv.DictReader(io.StringIO(printed))] == cells
