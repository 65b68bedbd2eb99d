import gzip

import pytest

from sepnet._errors import InputError, TooLargeError
from sepnet._tables import read_table

CLEAN = "name,age,pay\nZoë,39,1200.5\nBo,,80\nAl,7,3\n"
EXPECTED = {"name": ["Zoë", "Bo", "Al"], "age": ["39", None, "7"], "pay": ["1200.5", "80", "3"]}
HEADER, BODY = CLEAN.split("\n", 1)

SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "aligned with spaces": "name age    pay\nZoë   39 1200.5\nBo    NA     80\nAl     7      3\n",
    "declared separator": "sep=:\n" + CLEAN.replace(",", ":"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "padding": CLEAN.replace(",", " ,\N{NO-BREAK SPACE}"),
    "padded quotes": CLEAN.replace("Zoë,39", ' "Zoë" , "39" '),
    "blank rows": "\n" + CLEAN.replace("\n", "\n \n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "padded to a full sheet": CLEAN.replace("\n", "," * 16_381 + "\n"),
    "title": "Staff\n\n" + CLEAN,
    "padded export details": "Staff,,\nExported,2024-01-31,\n,,\n" + CLEAN,
    "comment": "# pay, in euros, by name\n" + CLEAN,
    "group names": "Person,,Job\n" + CLEAN,
    "units": f"{HEADER}\n,years,EUR\n{BODY}",
    "dashes for units": f"{HEADER}\n,-,-\n{BODY}",
    "totals": CLEAN + "Total,46,1283.5\n",
    "totals and means": CLEAN + "Total (3 rows),46,1283.5\nAverage,23,427.8\nPrinted today\n",
    "remark": CLEAN + "\nSource: payroll\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "joined files": CLEAN.replace("Al", f"\N{BYTE ORDER MARK}{HEADER}\nAl"),
    "gzip": gzip.compress(CLEAN.encode()),
    **{
        encoding: CLEAN.encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_reads_as_the_clean_file(read, way):
    assert read(SAVED_AS[way]) == EXPECTED


def test_what_is_skipped_or_assumed_is_noted():
    body = BODY.replace("\nAl", f"\n,,\n\n{HEADER}\nAl")
    table = read_table(f"Staff\n{HEADER}\n,years,EUR\n{body}Total,46,1283.5\n".encode("cp1252"))
    assert [(note["message"], note.get("lines")) for note in table.notes] == [
        ("Skipped line 1 as a title: 'Staff'.", [1]),
        ("Skipped line 3 as units: 'years'.", [3]),
        ("The text is not UTF-8, and is read as Windows-1252; see --encoding.", None),
        ("Skipped line 10 as totals: 'Total'.", [10]),
        ("Skipped line 8 as a repeat of the header: 'name'.", [8]),
        ("Skipped line 6 as empty.", [6]),
    ]


@pytest.mark.parametrize("word", ["café", "à la carte", "MÜLLER", "Côte d\u2019Ivoire", "12 €"])
def test_a_lone_western_word_is_not_taken_for_another_script(read, word):
    assert read(f"n,word\n1,x\n2,y\n3,{word}\n".encode("cp1252"))["word"][2] == word


def test_an_accent_is_found_however_late_it_comes():
    content = ("word,n\n" + "x,1\n" * 100_000 + "Zoë,2\n").encode("cp1252")
    assert read_table(content).column("word")[-1] == "Zoë"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1,x", {"a": ["1"], "b": ["x"]}),
        ("a,b\nx,", {"a": ["x"], "b": [None]}),
        ("a,b\nTotal,1", {"a": ["Total"], "b": ["1"]}),
        ("a,b\nTotal,1\nx,2\nTotal,3", {"a": ["Total", "x", "Total"], "b": ["1", "2", "3"]}),
        ("a,b\nx,many\ny,1\nz,2", {"a": ["x", "y", "z"], "b": ["many", "1", "2"]}),
        ("a,b\nabc,\n1,x\n2,y", {"a": ["abc", "1", "2"], "b": [None, "x", "y"]}),
        ("full name\nAl Bo\nCy Do", {"full name": ["Al Bo", "Cy Do"]}),
        ("x\n1,5\n2,5", {"x": ["1.5", "2.5"]}),
        (",a\n0,x\n1,y", {"column_1": ["0", "1"], "a": ["x", "y"]}),
        ("a,,c\nx,y,z", {"a": ["x"], "column_2": ["y"], "c": ["z"]}),
        ("land,2019,2020\nx,1,2", {"land": ["x"], "2019": ["1"], "2020": ["2"]}),
        ('a,b\n"x,""y""\nz",p;q', {"a": ['x,"y"\nz'], "b": ["p;q"]}),
        ("a,b\nN/A,None\n?,NULL", {"a": [None, None], "b": ["None", None]}),
    ],
)
def test_unusual_tables_keep_every_record(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize("text", [BODY, "|a comment\n" + BODY, CLEAN])
def test_columns_name_a_file_with_or_without_a_header(read, text):
    assert read(text, columns=["name", "age", "pay"]) == EXPECTED


def test_a_header_outranks_the_order_of_columns(read):
    assert read(CLEAN, columns=["PAY", "name", "age", "absent"]) == EXPECTED


def test_another_encoding_is_read_when_named(read):
    content = "имя,n\nМария,1\n".encode("cp1251")  # noqa: RUF001
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert read(content, encoding="cp1251") == {"имя": ["Мария"], "n": ["1"]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows of data.*export it again"),
        ("a,b\n", {}, "no rows of data"),
        (BODY, {}, "no header: line 1.*--columns"),
        ("x,y\nx,y\nx,z\nw,y", {}, "no header"),
        (BODY, {"columns": ["a", "b"]}, "line 1 .* is 3, but --columns names 2"),
        (CLEAN, {"columns": ["a", "b", "c"]}, "differ from those at line 1"),
        (CLEAN + "Cy,1", {}, "line 5 .* is 2, but the header names 3"),
        (CLEAN + "Cy,1,2,5", {}, "line 5 .* is 4, but the header names 3"),
        ("a,b\nx,y,z\nq,r,s", {}, "line 2 .* is 3"),
        (CLEAN.replace("Bo", '"Bo'), {}, "Line 3 .* quote that is not closed"),
        (CLEAN.encode() + b"Z\xf6e,1,2", {}, "not UTF-8 text near .*Al,7,3.*--encoding"),
        (CLEAN, {"encoding": "hex"}, "no encoding 'hex'"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "gzip .* cut short"),
        (bytes(range(256)), {}, "not UTF-8 text.* Save the table as CSV"),
        ("<!DOCTYPE html>\n<p>Sign in</p>", {}, "web page"),
    ],
)
def test_a_refusal_names_the_cause(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_the_limit_on_columns():
    def of_width(width):
        return (",".join(f"c{index}" for index in range(width)) + "\n" + "1," * width).encode()

    assert len(read_table(of_width(2_000)).names) == 2_000
    with pytest.raises(TooLargeError, match="2,000 columns"):
        read_table(of_width(2_001))
