"""What a user or a file declares is kept, and nothing is merged, skipped or lost in silence."""

import io
import json
import shlex

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from tests.tabular.prepared import prepare

from sepnet import SepnetError
from sepnet._tables import as_table
from sepnet_trainer import Config, train

ROWS = 240
RNG = np.random.default_rng(0)
BASE = {
    "x": RNG.normal(size=ROWS).round(2).tolist(),
    "sex": RNG.choice(["F", "M"], ROWS).tolist(),
    "y": RNG.choice(["no", "yes"], ROWS).tolist(),
}
AMOUNTS = [str(each) for each in RNG.integers(100, 160, ROWS)]


def cycled(*cells):
    return [cells[row % len(cells)] for row in range(ROWS)]


def as_csv(**columns):
    return pl.DataFrame(BASE | columns).write_csv().encode()


def as_parquet(metadata=None, **columns):
    content = io.BytesIO()
    pl.DataFrame(BASE | columns).write_parquet(content, metadata=metadata)
    return content.getvalue()


def as_xlsx(**columns):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for position, (name, cells) in enumerate((BASE | columns).items()):
            sheet.write_column(0, position, [name, *cells])
    return content.getvalue()


def as_arff(declared, **column):
    ((name, cells),) = column.items()
    head = "@relation r\n@attribute x real\n@attribute sex {F,M}\n@attribute y {no,yes}\n"
    rows = pl.DataFrame(BASE | {name: cells}).write_csv(include_header=False)
    return f"{head}@attribute {name} {declared}\n@data\n{rows}".encode()


def prepared(data, **settings):
    return prepare(as_table(data), Config(**{"target": "y", "fair": "sex", **settings}), {})


REGIONS = cycled("NA", "EU", "AS")


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (as_csv(region=REGIONS), {"categorical": "region"}),
        (as_parquet(region=REGIONS), {}),
        (as_xlsx(region=REGIONS), {}),
        (as_arff("{NA,EU,AS}", region=REGIONS), {}),
        (pd.DataFrame(BASE | {"region": REGIONS}), {}),
    ],
    ids=["CSV", "Parquet", "xlsx", "ARFF", "pandas"],
)
def test_a_declared_na_is_a_group(data, settings):
    dataset = prepared(data, fair="region", **settings)
    assert dataset.task.groupings[0].groups == ["AS", "EU", "NA"]
    assert dataset.holdout.labels.groups["region"].sizes().sum() == len(dataset.holdout)
    crossed = prepared(data, fair="region+sex", **settings).holdout.labels.groups["region+sex"]
    assert "NA + F" in crossed.groups
    assert crossed.sizes().all()


def test_an_undeclared_na_is_missing_and_the_note_offers_the_flag():
    dataset = prepared(as_csv(region=REGIONS), fair="region")
    assert dataset.task.groupings[0].groups == ["AS", "EU"]
    assert "'NA' as missing, in 80 rows; --categorical region" in dataset.notes[0]


def test_the_gap_counts_a_declared_na(tmp_path):
    """Only NA is approved, and x gives that away, so the gap is 1."""
    is_na = np.array(REGIONS) == "NA"
    data = as_csv(region=REGIONS, x=BASE["x"] + 20 * is_na, y=np.where(is_na, "yes", "no"))
    config = Config(target="y", fair="region", categorical="region", epochs=1)
    model = train(data, config, out=tmp_path / "m", quiet=True)
    assert model.front(2, data=data, ray="1,0")["chosen"]["metrics"]["parity_gap"] == 1


CODES = cycled("250.0", "250.00", "345.1", "345.10")


@pytest.mark.parametrize(
    ("data", "settings"),
    [(as_csv(code=CODES), {"categorical": "code"}), (as_parquet(code=CODES), {})],
    ids=["CSV", "Parquet"],
)
def test_declared_codes_stay_apart(data, settings):
    dataset = prepared(data, target="code", **settings)
    assert sorted(dataset.task.targets[0].classes) == CODES[:4]
    assert np.bincount(dataset.holdout.labels.targets["code"].astype(int)).min() >= 8
    assert sorted(prepared(data, **settings).encoder.columns[1].categories) == CODES[:4]


@pytest.mark.parametrize(
    ("cells", "note"),
    [(cycled("a", "a", "A", "b"), "'A' as 'a'"), (cycled("3.1", "3.1", "3.10"), "'3.10' as '3.1'")],
)
def test_undeclared_spellings_are_merged_with_a_note(cells, note):
    assert prepared(as_csv(c=cells)).notes[-1] == (
        f"Column 'c' reads {note}; --categorical c keeps them apart."
    )


@pytest.mark.parametrize("save", [as_csv, as_xlsx])
def test_a_full_stop_makes_no_new_category(save):
    dataset = prepared(save(c=cycled("Paris", "Paris", "Paris.", "Rome")))
    assert dataset.encoder.columns[1].categories == ["Paris", "Rome"]
    assert "reads 'Paris.' as 'Paris'" in dataset.notes[-1]


TENS = cycled(10, 20, 40)
PANDAS_SAYS = {
    "pandas": json.dumps({"columns": [{"field_name": "t", "pandas_type": "categorical"}]})
}


@pytest.mark.parametrize(
    "data",
    [
        as_arff("{10,20,40}", t=TENS),
        as_parquet(t=pl.Series(map(str, TENS), dtype=pl.Categorical)),
        as_parquet(t=pl.Series(map(str, TENS), dtype=pl.Enum(["10", "20", "40"]))),
        as_parquet(t=list(map(str, TENS))),
        as_parquet(PANDAS_SAYS, t=TENS),
        as_xlsx(t=list(map(str, TENS))),
        pd.DataFrame(BASE | {"t": pd.Categorical(TENS)}),
    ],
    ids=["nominal", "Categorical", "Enum", "String", "pandas' Parquet", "xlsx text", "category"],
)
def test_declared_categories_are_classes(data):
    assert prepared(data, target="t").task.targets[0].classes == ["10", "20", "40"]
    assert prepared(data).verdicts["t"] == "categorical, 3 values"


@pytest.mark.parametrize(
    ("data", "verdict"),
    [
        (as_csv(t=TENS), "numeric"),
        (as_parquet(t=TENS), "numeric"),
        (as_parquet(t=pl.Series(TENS, dtype=pl.Duration("ms"))), "numeric"),
        (pd.DataFrame(BASE | {"t": pd.to_timedelta(TENS, "h")}), "numeric"),
        (pd.DataFrame(BASE | {"t": pd.array(cycled(1, 5, None), "Int64")}), "numeric"),
        (pd.DataFrame(BASE | {"t": TENS}).astype(str), "numeric"),
        (as_parquet(t=cycled("10", "20", "?")), "numeric"),
        (as_csv(t=cycled("1,5", "2,25")), "numeric, decimal comma"),
        (as_csv(t=cycled("$5", "$7", "9")), "numeric, in $"),
        (as_csv(t=cycled("13/02/2024", "01/02/2024")), "date, day first, with its weekday"),
        (
            as_arff('date "MM/dd/yyyy"', t=cycled("01/02/2024", "01/09/2024")),
            "date",  # two Tuesdays in January, where day first would give two months
        ),
    ],
    ids=range(11),
)
def test_the_user_is_told_each_columns_type_and_format(data, verdict):
    assert prepared(data).verdicts["t"] == verdict


def test_a_typed_number_is_in_no_doubt_and_text_in_a_workbook_gets_a_note():
    assert not any("read as" in note for note in prepared(as_xlsx(t=cycled(77.516, 8.125))).notes)
    notes = prepared(as_xlsx(t=cycled("77.516", "8.125"))).notes
    assert "'1.234' is read as 1.234, not as 1234" in notes[0]


def test_numbers_that_may_be_a_spreadsheets_dates_get_a_note():
    assert (
        "serial numbers for dates" in prepared(as_csv(t=cycled(44_911, 45_002, 45_300))).notes[-1]
    )
    assert "serial" not in str(prepared(as_csv(t=cycled(44_911, 45_002, 60_000))).notes)


def test_declared_codes_keep_na_and_numbers_left_as_text_get_a_note():
    dataset = prepared(as_parquet(icd=cycled("345.10", "401.9", "NA"), hp=cycled("130", "95", "?")))
    assert sorted(dataset.encoder.columns[1].categories) == ["345.10", "401.9", "NA"]
    assert (
        dataset.notes[0]
        == "Column 'hp' is text, read as numbers; --categorical hp keeps it as text."
    )


@pytest.mark.parametrize("layout", ["{}.5 kg", "${}K", "2022-04-19 21:45:{} CET", "{}:45"])
def test_measurements_that_cannot_be_read_are_not_called_identifiers(layout):
    dataset = prepared(as_csv(t=[layout.format(row) for row in range(ROWS)]))
    assert dataset.verdicts["t"] == "left out: numbers or dates in an unknown format"
    assert f"values such as '{layout.format(0)}'" in dataset.notes[-1]


def test_a_row_of_sums_without_a_label_draws_a_warning():
    notes = prepared(as_csv(cost=[*range(ROWS - 1), sum(range(ROWS - 1))]), target="cost").notes
    assert "line 241 of the request body, 'cost' is the sum" in notes[0]


def test_test_rows_without_a_label_are_counted():
    test = as_table(as_csv(y=[None] * 70 + BASE["y"][70:]))
    notes = prepare(
        as_table(as_csv()),
        Config(target="y", fair="sex", independent_rows=True),
        {"held-out": test},
    ).notes
    assert "70 of 240 rows have no label for 'y'" in notes[0]


def test_infinities_are_numbers(tmp_path):
    is_infinite = np.arange(ROWS) % 6 == 0
    data = as_csv(
        ratio=np.where(is_infinite, np.inf, RNG.random(ROWS)), y=np.where(is_infinite, "yes", "no")
    )
    model = train(data, Config(target="y", fair="sex", epochs=1), out=tmp_path / "m", quiet=True)
    answer = model.predict([{"x": 0, "ratio": "inf"}, {"x": 0, "ratio": 0.5}], ray="1,0")
    assert [each["y"]["label"] for each in answer["predictions"]] == ["yes", "no"]
    assert model.freeze()


def test_one_message_names_every_column_with_strays_and_its_flags_mend_them():
    data = as_csv(
        ltv=["Exempt", *AMOUNTS[1:]],
        value=[*AMOUNTS[:200], *["not given"] * 40],
        diagnosis=[*AMOUNTS[:230], *(f"V{code}" for code in range(10))],
    )
    with pytest.raises(SepnetError, match=r"line 2 .*'ltv'.*\n.*line 202 .*'value'") as refusal:
        prepared(data)
    assert shlex.split(str(refusal.value).partition("Try: ")[2]) == [
        *("--missing", "ltv=Exempt", "--missing", "value=not given", "--categorical", "diagnosis")
    ]
    verdicts = prepared(
        data, missing=["Exempt", "value=not given"], categorical="diagnosis"
    ).verdicts
    assert verdicts["value"] == "numeric, 'Exempt', 'not given' missing"


def test_missing_applies_to_targets_groups_and_typed_numbers():
    data = as_parquet(
        y=["pending"] * 20 + BASE["y"][20:],
        sex=BASE["sex"][:-30] + ["<=0"] * 30,
        n=cycled(1, 2, 3, -999),
    )
    dataset = prepared(data, missing=["y=pending", "<=0", "N=-999"])
    assert dataset.task.targets[0].classes == ["no", "yes"]
    assert dataset.task.groupings[0].groups == ["F", "M"]
    assert dataset.encoder.columns[1].scale < 1
    with pytest.raises(SepnetError, match=r"no column 'sexx'.*Did you mean 'sex'"):
        prepared(data, missing="sexx=U")


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "__index_level_0__"])
def test_a_saved_index_is_left_out(name):
    index = RNG.choice(5_000, ROWS, replace=False)
    data = pd.DataFrame({name: index} | BASE).to_csv(index=False).encode()
    dataset = prepared(data)
    assert dataset.encoder.names == ["x"]
    assert "saved row index" in dataset.notes[0]
    assert len(prepared(data, numeric=name or "column_1").encoder.names) == 2


@pytest.mark.parametrize("fair", ["sex", "sex+region"])
def test_a_copy_of_a_sensitive_column_draws_a_warning(fair):
    data = as_csv(is_male=[int(each == "M") for each in BASE["sex"]], region=cycled("n", "s"))
    warnings = [note for note in prepared(data, fair=fair).notes if "sensitive column" in note]
    assert [note.partition(":")[0] for note in warnings] == [
        "'is_male' nearly determines the sensitive column 'sex'"
    ]


def test_a_label_that_depends_on_the_hour_is_learnt(tmp_path):
    hours = np.random.default_rng(1).integers(24 * 700, size=1_500)
    frame = pl.DataFrame(
        {
            "at": (np.datetime64("2022-01-01T00") + hours).astype("datetime64[ms]"),
            "sex": np.where(np.arange(1_500) % 2, "F", "M"),
            "night": hours % 24 < 10,
        }
    )
    config = Config(target="night", fair="sex", epochs=1)
    model = train(frame, config, out=tmp_path / "m", quiet=True)
    assert model.front(2, ray="1,0")["chosen"]["metrics"]["night.error"] < 0.02
