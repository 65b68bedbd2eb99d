"""What one cell means in a stored format. Every expected value is worked out by hand."""

import math
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sepnet._errors import InputError
from sepnet._tables import (
    OTHER,
    Assumed,
    Categories,
    CategoryFormat,
    DateFormat,
    Dialect,
    FormatInference,
    NumberFormat,
    ReadOptions,
    as_table,
    count_categories,
    match_names,
    read_table,
)
from sepnet._tables.columns import read_column

WHOLE = NumberFormat(magnitude=1e5, thousandths=False)
SMALL = NumberFormat(decimal=".", magnitude=10)
WIDE = NumberFormat(decimal=".", magnitude=1e5)
GERMAN = NumberFormat(decimal=",", magnitude=1e5)
PERCENT = NumberFormat(unit="%", magnitude=1)
SEMICOLONS = Dialect(local_decimal=",")
WORKBOOK = Dialect(local_decimal=".")


def read(format, cell, dialect=None):
    """The value, and whether the caller is told of a choice."""
    value = format.read(cell, dialect or Dialect())
    return (value.value, True) if isinstance(value, Assumed) else (value, False)


@pytest.mark.parametrize(
    ("format", "cell", "dialect", "value", "is_told"),
    [
        (WHOLE, "7,688", None, 7688, True),
        (WHOLE, "0,5", None, 0.5, False),
        (WHOLE, "7,688", SEMICOLONS, 7688, True),
        (WHOLE, "77.516", SEMICOLONS, 77_516, True),
        (WHOLE, "77.516", WORKBOOK, 77_516, True),
        (WHOLE, "77.516", None, 77.516, True),
        (WHOLE, 77.516, WORKBOOK, 77.516, False),
        (WHOLE, "7,688", Dialect(decimal=","), 7.688, False),
        (SMALL, "1,437", None, 1.437, True),
        (SMALL, "1.437", None, 1.437, False),
        (SMALL, "1.437", SEMICOLONS, 1.437, True),
        (WIDE, "1,437", SEMICOLONS, 1437, True),
        (WIDE, "1.437", WORKBOOK, 1.437, True),
        (WIDE, "1.437", Dialect(decimal=","), 1437, True),
        (GERMAN, "1.437", None, 1437, True),
        (GERMAN, "1,437", None, 1.437, True),
        (GERMAN, "1,437", Dialect(decimal=","), 1.437, False),
        (GERMAN, 1.437, None, 1.437, False),
        (WIDE, timedelta(hours=2), None, 7200, False),
        (WIDE, np.timedelta64(1_500_000_000, "ns"), None, 1.5, False),
        (PERCENT, "14.90%", None, 0.149, False),
        (PERCENT, 0.149, None, 0.149, False),
        (PERCENT, 14.9, None, 14.9, True),
        (WIDE, "15%", None, 0.15, True),
        (NumberFormat(unit="$"), "$5", None, 5, False),
        (NumberFormat(unit="$"), "€5", None, 5, True),
        (NumberFormat(infinite=True), "-inf", None, -math.inf, False),
    ],
)
def test_a_number(format, cell, dialect, value, is_told):
    assert read(format, cell, dialect) == (value, is_told)


def trained_on(*cells):
    return FormatInference(as_table({"x": cells})).number_format("x")


@pytest.mark.parametrize(
    ("training", "cell", "value"),
    [
        (["5%", "30%"], 0.149, 0.149),
        (["5%", "30%"], "0.9", 0.9),
        (["5%", "30%"], "1500%", 15),
        (["5%", "30%"], 15, "may be 15% or 1500%"),
        (["5%", "30%"], "15", "may be 15% or 1500%"),
        (["0.1%", "0.9%"], 0.5, "may be 0.5% or 50%"),
        (["1%", "99%"], 1.2, "may be 1.2% or 120%"),
        (["20%", "250%"], 2.6, 2.6),
        (["5%", "30%"], "$15", "training had '%'"),
        (["0.05", "0.3"], "15%", 0.15),
        (["5", "30"], "15%", 15),
        (["0.1", "30"], "15%", "may be 0.15 or 15"),
        (["5000", "30000"], "15%", "may be 0.15 or 15"),
        (["$5", "USD 30"], "15 USD", 15),
        (["$5", "$30"], 15, 15),
        (["$5", "$30"], "€0", 0),
        (["$5", "$30"], "€15", r"training had '\$'. Convert"),
        (["$5", "$30"], "15 CAD", r"training had '\$'. Convert"),
        (["5 €", "30 €"], "EUR 15", 15),
    ],
)
def test_another_unit_is_refused_unless_it_has_one_reading(training, cell, value):
    format = trained_on(*training)
    table = as_table({"x": [training[0], str(cell)]})
    if isinstance(value, str):
        with pytest.raises(ValueError, match=value):
            format.read(cell)
        with pytest.raises(InputError, match=f"row 2 .*{value}"):
            table.read("x", format)
    else:
        assert format.value_of(cell) == table.read("x", format).values[1] == value


@pytest.mark.parametrize(
    ("training", "content", "value"),
    [
        (["0.125", "90000"], "x;k\n1,437;a\n0,5;b", 1.437),
        (["0.125", "90000"], "x;k\n1,437;a\n0.5;b", 1437),
        (["0.125", "90000"], "x;k\n1,437;a", None),
        (["0.125", "90000"], "x;k\n1.437;a", 1.437),
        (["0.125", "90000"], 'x,k\n"1,437",a', 1437),
        (["0,125", "90000"], "x,k\n1.437,a\n0.5,b", 1.437),
        (["0,125", "90000"], "x;k\n1.437;a\n1.000.000;b", 1437),
        (["5", "90000"], 'x,k\n"7,688",a', 7688),
        (["5", "90000"], "x,k\n77.516,a", None),
        (["5", "90000"], "x,k\n77.516,a\n12.5,b", 77.516),
        (["5", "900"], 'x,k\n"7,688",a', None),
    ],
)
def test_a_mark_in_doubt_follows_its_column_or_training_or_is_refused(training, content, value):
    table = read_table(content.encode())
    if value is None:
        with pytest.raises(InputError, match=r"line 2 .*--decimal"):
            table.read("x", trained_on(*training))
    else:
        assert table.read("x", trained_on(*training)).values[0] == value


@pytest.mark.parametrize(
    ("content", "value", "is_told"),
    [
        ('x,k\n"7,688",a', 7688, False),
        ("x;k\n7,688;a", 7688, False),
        ("x;k\n7.688;a", 7688, True),  # training had no thousandths
    ],
)
def test_the_mark_that_training_was_told_is_no_guess(content, value, is_told):
    training = read_table(b"x;k\n1,500;a\n90,000;b", ReadOptions(decimal="."))
    stored = FormatInference(training).number_format("x").model_dump_json()
    reading = read_table(content.encode()).read("x", NumberFormat.model_validate_json(stored))
    assert bool(reading.warnings) == is_told
    assert reading.values[0] == value


@pytest.mark.parametrize("cell", [-999, -999.0, "-999", "-999.00", " exempt", "n/a", None])
def test_declared_spellings_of_no_value(cell):
    assert math.isnan(NumberFormat(missing=["-999", "Exempt"]).read(cell))


@pytest.mark.parametrize("cell", ["inf", math.inf, 10**400, "1e999", "Exempt", [1], "12,-"])
def test_what_is_no_finite_number(cell):
    with pytest.raises(ValueError, match="not"):
        NumberFormat().read(cell)


@given(
    st.lists(
        st.from_regex(r"-?[0-9]{1,4}([.,][0-9]{1,4})?(e-?[0-9])?", fullmatch=True), min_size=1
    ),
    st.sampled_from([WHOLE, SMALL, WIDE, GERMAN, PERCENT, NumberFormat(missing=["1"])]),
    st.sampled_from([Dialect(), SEMICOLONS, WORKBOOK, Dialect(decimal="."), Dialect(decimal=",")]),
)
def test_the_short_cut_through_polars_reads_as_one_cell_does(cells, format, dialect):
    values, warnings = read_column(pl.Series("x", cells), format, dialect, str)
    alone, is_told = zip(*(read(format, cell, dialect) for cell in cells), strict=True)
    np.testing.assert_array_equal(values, alone)
    assert sorted(row for each in warnings for row in each["rows"]) == [*np.flatnonzero(is_told)]


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("format", "cell", "dialect", "day", "is_told"),
    [
        (DateFormat(order="mdy"), "07/10/83", None, (1983, 7, 10), True),
        (DateFormat(order="dmy"), "07/10/1983", None, (1983, 10, 7), True),
        (DateFormat(order="dmy"), "07/10/1983", Dialect(shown_order="mdy"), (1983, 10, 7), True),
        (DateFormat(order="dmy"), "07/10/1983", Dialect(date_order="mdy"), (1983, 7, 10), False),
        (DateFormat(order="dmy"), "13/10/1983", None, (1983, 10, 13), False),
        (DateFormat(order="dmy", mixed=True), "10/13/1983", None, (1983, 10, 13), False),
        (DateFormat(), "07/10/1983", Dialect(shown_order="mdy"), (1983, 7, 10), True),
        (DateFormat(), "10/13/1983", None, (1983, 10, 13), False),
        (DateFormat(), "13-Oct-29", None, (2029, 10, 13), True),
        (DateFormat(order="dmy"), date(1983, 7, 10), None, (1983, 7, 10), False),
        (DateFormat(), 19830710, None, (1983, 7, 10), False),
    ],
)
def test_a_date(format, cell, dialect, day, is_told):
    assert read(format, cell, dialect) == (seconds(*day), is_told)


@pytest.mark.parametrize(
    ("format", "cell", "message"),
    [
        (DateFormat(), "07/10/1983", "day or the month"),
        (DateFormat(order="dmy"), "10/13/1983", "month first, unlike .* --date-order mdy"),
        (DateFormat(), "2024-02-31", "not a date"),
    ],
)
def test_a_date_that_is_refused(format, cell, message):
    with pytest.raises(ValueError, match=message):
        format.read(cell)


@pytest.mark.parametrize(
    ("training", "cell", "year"),
    [
        (["01/Mar/25", "01/Mar/27"], "01/Mar/31", 2031),
        (["01/Mar/25", "01/Mar/27", "01/Mar/32"], "01/Mar/32", 2032),
        (["01/Mar/25", "01/Mar/27"], "01/Mar/99", 1999),
        ([f"01/Mar/{n % 100:02}" for n in range(26, 106)], "01/Mar/26", 1926),
        (["1940-03-01", "2005-03-01"], "01/Mar/28", 1928),
        (["01/Mar/40", "01/Mar/05"], "01/Mar/40", 1940),
        (["2024-03-01", "9999-12-31"], "01/Mar/24", 2024),
    ],
)
def test_a_two_digit_year_is_the_one_nearest_to_training(training, cell, year):
    format = FormatInference(as_table({"x": training})).date_format("x")
    assert format.value_of(cell) == seconds(year, 3, 1)


CODES = Categories(values=["3.1", "3.10", "a", "A", "NA", "10%", "007", "yes", "1000"])


@pytest.mark.parametrize(
    ("cell", "position", "is_told"),
    [
        ("3.10", 1, False),
        (3.1, 0, True),
        ("3.100", 0, True),
        (" A ", 3, False),
        ("Yes.", 7, False),
        ("NA", 4, False),
        ("10%", 5, False),
        ("0.1", OTHER, False),
        (0.1, OTHER, False),
        (7, 6, False),
        ("7", OTHER, False),
        (True, 7, False),
        ("1,000", OTHER, False),
    ],
)
def test_a_category(cell, position, is_told):
    assert read(CODES, cell) == (position, is_told)


def test_no_value_is_no_category():
    assert np.isnan([CODES.read(cell) for cell in (None, "", "null", math.nan)]).all()


@pytest.mark.parametrize(("cell", "position"), [("10%", 0), ("1,000", 1), ("31.01.2024", 2)])
def test_format_1_stored_its_categories_respelt(cell, position):
    assert (
        Categories.of(["0.1", "1000", "2024-01-31"], CategoryFormat(respelt=True)).read(cell)
        == position
    )


WAITS = [timedelta(hours=30), timedelta(seconds=1.5), timedelta(hours=-2), timedelta(0)]
PYTHONS_WAITS = ["1 day, 6:00:00", "0:00:01.500000", "-1 day, 22:00:00", "0:00:00"]
PANDAS_WAITS = ["1 days 06:00:00", "0 days 00:00:01.500000", "-1 days +22:00:00", "0 days 00:00:00"]


@pytest.mark.parametrize(
    ("column", "stored"),
    [
        (pl.Series(WAITS), PYTHONS_WAITS),
        (pl.Series(WAITS, dtype=pl.Duration("ns")), PYTHONS_WAITS),
        (pd.Series(WAITS), PANDAS_WAITS),
        (pd.Series(WAITS, dtype="duration[ns][pyarrow]"), PANDAS_WAITS),
        (
            pd.Series([7, 1_500], dtype="m8[ns]"),
            ["0 days 00:00:00.000000007", "0 days 00:00:00.000001500"],
        ),
        (pl.Series([0.1, 0.7, 2], dtype=pl.Float32), ["0.1", "0.7", "2"]),
        (pl.Series([time(9), time(1, 2, 3, 500_000)]), ["09:00:00", "01:02:03"]),
        (pl.Series([datetime(2023, 6, 5, 1, 1, 1, 5_000)]), ["2023-06-05 01:01:01.005"]),
        (pd.Series(["due", datetime(2020, 1, 2)]), ["due", "2020-01-02 00:00:00"]),
    ],
)
def test_a_typed_column_finds_the_categories_that_the_release_made_of_it(column, stored):
    categories = Categories.of(stored, CategoryFormat(respelt=True))
    values, warnings = as_table({"x": column}).read("x", categories)
    assert (values.tolist(), warnings) == ([*range(len(stored))], [])
    assert [*map(categories.read, column.to_list())] == [*range(len(stored))]


@given(st.timedeltas(timedelta(days=-50), timedelta(days=50)), st.sampled_from(["us", "ns"]))
def test_any_duration_finds_its_text(duration, unit):
    table = as_table({"x": pl.Series([duration], dtype=pl.Duration(unit))})
    for text in (str(duration), str(pd.Timedelta(duration))):
        assert table.read("x", Categories(values=[text])).values.tolist() == [0]


@pytest.mark.parametrize(("category", "cell"), [("00:00:00", 0), ("123456790", 123_456_792)])
def test_a_number_that_only_resembles_a_category_is_none_of_them(category, cell):
    assert Categories(values=[category]).read(cell) == OTHER


@given(st.floats(width=32, allow_nan=False))
def test_any_float32_finds_the_category_that_it_became(number):
    table = as_table({"x": np.float32([number])})
    categories = Categories(values=[*count_categories(table.cells("x")).rows])
    assert table.read("x", categories).values.tolist() == [0]


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
def test_a_float32_becomes_the_category_that_was_meant(dtype):
    table = as_table({"x": pd.Series([0.1, 0.1, 2, None], dtype=dtype)})
    assert count_categories(table.cells("x")).rows == {"0.1": 2, "2": 1}


@pytest.mark.parametrize(
    ("column", "format", "value"),
    [
        (pd.Series([timedelta(hours=2), None], dtype=object), WIDE, 7200),
        (pd.Series([timedelta(hours=2), None], dtype="duration[ns][pyarrow]"), WIDE, 7200),
        (pl.Series([timedelta(hours=2), None]), WIDE, 7200),
        ([*np.array([7200 * 10**9, "NaT"], "m8[ns]")], WIDE, 7200),
        ([*np.array(["1970-01-02", "NaT"], "M8[ns]")], DateFormat(), 86_400),
    ],
)
def test_time_is_in_seconds_however_a_frame_holds_it(column, format, value):
    values = as_table({"x": column}).read("x", format).values
    np.testing.assert_array_equal(values, [value, np.nan])


@pytest.mark.parametrize(
    ("wanted", "given", "matches"),
    [
        (["education_num"], ["Education Num"], [["Education Num"]]),
        (["a_b"], ["A_B", "a b"], [["A_B"]]),
        (["a_b"], ["a-b", "a b"], [["a-b", "a b"]]),
        (["x1", "x_1"], ["x_1"], [[], ["x_1"]]),
        (["x1", "x_1"], ["X 1"], [[], []]),
        (["a_2", "a_3"], ["a", "a.1", "a.2"], [["a.1"], ["a.2"]]),
        (["a_1", "a_2"], ["a", "a.1", "a.2"], [["a.1"], ["a.2"]]),
        (["rate%"], ["rate"], [[]]),
    ],
)
def test_a_name_goes_to_the_one_column_that_it_fits_best(wanted, given, matches):
    assert [*match_names(wanted, given).values()] == matches
