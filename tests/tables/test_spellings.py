import pytest

from sepnet._errors import InputError
from sepnet._tables import read_table


def tabbed(*cells):
    return "id\tx\n" + "".join(f"k\t{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("1,234.5", "1234.5"),
        ("1.234,5", "1234.5"),
        ("1.234.567", "1234567"),
        ("12,34,567", "1234567"),
        ("1\N{NARROW NO-BREAK SPACE}234,5", "1234.5"),
        ("1'234.5", "1234.5"),
        ("0,123", "0.123"),
        ("1,5E-3", "0.0015"),
        ("\N{MINUS SIGN}3", "-3"),
        ("3-", "-3"),
        ("($1,200.00)", "-1200"),
        ("-$5", "-5"),
        ("12,5 €", "12.5"),
        ("1.1%", "0.011"),
        ("100 %", "1"),
        ("31.01.2024", "2024-01-31"),
        ("1/31/24 2:05 PM", "2024-01-31 14:05:00"),
        ("1/31/2024 12:00 AM", "2024-01-31"),
        ("3/3/47", "1947-03-03"),
        ("2024/1/2", "2024-01-02"),
        ("2-Jan-2024", "2024-01-02"),
        ("01/Mar/25 1:15 PM", "2025-03-01 13:15:00"),
        ("01/Mar/2025:13:15:00 +0100", "2025-03-01 12:15:00"),
        ("Sat, 01 Mar 2025 13:15:00 GMT", "2025-03-01 13:15:00"),
        ("Thu 13/03/2025", "2025-03-13"),
        ("March 1, 2025 at 1:15 PM", "2025-03-01 13:15:00"),
        ("Mar-01-2025", "2025-03-01"),
        ("2025-Mar-01", "2025-03-01"),
        ("01MAR2025:13:15:00", "2025-03-01 13:15:00"),
        ("March 3rd, 2020", "2020-03-03"),
        ("2024-01-02T03:04:05.50Z", "2024-01-02 03:04:05.500000"),
        ("2 Jan 2024, 3:04 +0130", "2024-01-02 01:34:00"),
        ("\uff0d\uff11\uff12\uff0e\uff15", "-12.5"),
    ],
)
def test_numbers_and_dates_become_plain(read, written, plain):
    assert read(tabbed(written))["x"] == [plain]


@pytest.mark.parametrize(
    "cell",
    [
        "007",
        "1_000",
        "10²",
        "12,-",
        "1.2.10",
        "10.0.0.1",
        "25-45",
        "1,2,3",
        "31/02/2024",
        "<=50K",
        "1.234",
    ],
)
def test_codes_are_left_alone(read, cell):
    assert read(tabbed(cell))["x"] == [cell]


def test_a_column_of_text_is_left_alone(read):
    assert read(tabbed("1,234", "small", "large"))["x"] == ["1,234", "small", "large"]


@pytest.mark.parametrize(
    ("text", "options", "first"),
    [
        (tabbed("1,234", "0,5"), {}, "1.234"),
        (tabbed("1,234", "0.5"), {}, "1234"),
        (tabbed("1.234", "0,5"), {}, "1234"),
        ("x\ty\n1,234\t0,5", {}, "1.234"),
        ("x;y\n1,234;0.5", {}, "1234"),
        ("x;y\n1,234;k", {}, "1.234"),
        ('x,y\n"1,234",k', {}, "1234"),
        ('x,y\n"1,234",k', {"decimal": ","}, "1.234"),
        (tabbed("1.234", "0.5"), {"decimal": ","}, "1.234"),
        (tabbed(*["1,234"] * 11, "1,23"), {"decimal": "."}, "1234"),
        (tabbed("01/02/2024", "13/02/2024"), {}, "2024-02-01"),
        ("x,y\n01/02/2024,02/13/2024", {}, "2024-01-02"),
        (tabbed("01/02/2024"), {"date_order": "dmy"}, "2024-02-01"),
        (tabbed("01/02/2024"), {"date_order": "mdy"}, "2024-01-02"),
    ],
)
def test_doubt_is_settled_by_evidence_or_an_option(read, text, options, first):
    assert read(text, **options)["x"][0] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (tabbed("5", "1,234"), "line 3 .* '1,234'.*--decimal"),
        ("id;x\nk;1.234", "line 2 .* '1.234'.*--decimal"),
        (tabbed("0,5", "0.5", "1.234"), "line 4 .* '1.234'.*--decimal"),
        (tabbed("01/01/2024", "01/02/2024"), "line 3 .* '01/02/2024'.*--date-order"),
        (tabbed("13/02/2024", "02/13/2024", "01/02/2024"), "line 4 .*--date-order"),
        (tabbed("$5", "$6", "€7"), "line 4 .* '€7'.*mixes units"),
        (tabbed("5%", "6%", "0", "7"), "line 5 .* '7'.*mixes units"),
    ],
)
def test_an_ambiguous_column_is_refused_only_when_used(contents, text, message):
    table = read_table(text.encode())
    assert table.column("id")[0] == "k"
    with pytest.raises(InputError, match=message):
        contents(table)
