"""Files of texts, whose quotes, semicolons and first words are not the file's own."""

import csv
import io
import random

import pytest

from sepnet._errors import InputError
from sepnet._tables import ReadOptions, read_batches, read_table

PLAIN = [f"please help, with case {n} again" for n in range(300)]
STRAYS = {
    "opened, and closed by another row": {20: '"we cannot log in', 120: 'it is my 27"'},
    "opened in the first row": {0: '"we cannot log in', 299: 'it is my 27"'},
    "closed by the next row": {150: '"I think so.', 151: 'It is true."'},
    "never closed": {20: '"we cannot log in'},
    "before more words": {20: '"Urgent" we cannot log in', 21: '"Thanks"'},
}


def cells(content, **options):
    table = read_table(content.encode(), ReadOptions(**options))
    return {name: table.cells(name).to_list() for name in table.names}


@pytest.mark.parametrize("title", ["", 'Tickets of "March"\n'])
@pytest.mark.parametrize("separator", "\t;|,")
@pytest.mark.parametrize("case", STRAYS)
def test_a_file_that_never_quotes_keeps_every_row(case, separator, title):
    bodies = [STRAYS[case].get(n, text).replace(separator, "") for n, text in enumerate(PLAIN)]
    teams = ["access", "billing"] * 150
    lines = map(separator.join, [("team", "body"), *zip(teams, bodies, strict=True)])
    content = title + "\n".join(lines)
    if case == "closed by the next row" and separator != "\t":  # a valid value of two lines
        assert len(cells(content)["body"]) == 299
    else:
        assert cells(content) == {"team": teams, "body": bodies}
        assert sum(map(len, read_batches(content.encode(), ReadOptions(), 7))) == 300


@pytest.mark.parametrize("case", ["never closed", "before more words"])
def test_so_does_one_text_to_a_line(case):
    bodies = [STRAYS[case].get(n, text) for n, text in enumerate(PLAIN)]
    assert cells("\n".join(["body", *bodies])) == {"body": bodies}


def test_two_lines_that_may_be_one_row_or_two_are_refused():
    with pytest.raises(InputError, match=r"Line 2 .* one row or two"):
        cells('first\tsecond\nit rains\t"I think so.\nit pours\tIt is true."\n')


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("separator", "\t;|,")
def test_a_file_that_quotes_keeps_its_texts_of_several_lines(separator, width):
    rng = random.Random(0)
    pieces = ["Hello there", "Thanks, Bob", 'my 27" screen', '"Urgent"', "a; b", "\tindented"]
    for rows in (2, 3, 30) * 10:
        texts = ["\n".join(rng.choices(pieces, k=rng.choice([1, 2, 4]))) for _ in range(rows)]
        columns = {"body": texts, "id": [*map(str, range(rows))], "team": ["access"] * rows}
        columns = dict([*columns.items()][:width][::-1])
        if width == 1 and not all('"' in text or "\n" in text for text in texts):
            continue  # a bare tab could only be taken for the separator
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator)
        writer.writerows([columns, *zip(*columns.values(), strict=True)])
        assert cells(text.getvalue()) == columns


@pytest.mark.parametrize("mark", ";,|")
@pytest.mark.parametrize(
    "texts",
    [
        ["I was charged twice; please refund"],
        ["hello; refund please", "hello; login fails", "hi; again; why"],
        ["I was charged twice;please refund me", "my card was lost;send a new one"],
    ],
)
def test_one_column_of_texts_that_all_hold_a_separator(texts, mark):
    texts = [text.replace(";", mark) for text in texts]
    assert cells("\n".join(["body", *texts])) == {"body": texts}
    assert cells("\n".join(texts), columns=["body"]) == {"body": texts}


@pytest.mark.parametrize(
    ("above", "below"), [("Open tickets\n\n", ""), ("# From: help\n", ""), ("```csv\n", "```")]
)
def test_one_column_may_have_a_title(above, below):
    texts = ["I was charged twice", "Note: the login fails"]
    assert cells("\n".join([f"{above}body", *texts, below])) == {"body": texts}


def test_a_first_text_of_one_word_is_no_name():
    texts = ["help", "I was charged twice", "the login fails"]
    assert cells("\n".join(["ticket text", *texts])) == {"ticket text": texts}
    assert cells("\n\n".join(["ticket text", *texts])) == {"ticket text": texts}
    assert cells("\n".join(["a text\n", *texts]), columns=["body"]) == {"body": ["a text", *texts]}


@pytest.mark.parametrize("header", ["name;home town", "name; town", "first name; years of age"])
def test_a_title_above_a_table_is_still_a_title(header):
    second = "39" if "age" in header else "Bonn"
    assert len(cells(f"Staff\n{header}\nAl;{second}\nBo;{second}")) == 2


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("body,team\nI was charged twice,billing\nNote: the login fails,", 2),
        ("id,body\n1,I was charged twice\n,Source: my bank statement", 2),
        ("body,team\nrefund,\nlogin,\n# 12 is late,", 3),
        ("body,team\nI was charged twice,billing\nNote: a sample", 1),
        ("body,team\nI was charged twice,billing\n,\nNote: a sample,", 1),
        ("name,age\nAl Bo,39\nCy Do,40\nSource: payroll,", 2),
        ("grade,price\nGood,90\nPoor,10\nAverage,35", 3),
        ("grade,price\nGood,90\nPoor,11\nAverage,50.5", 2),
        ("grade,price\nAverage,5\n" + "Good,90\n" * 200 + "Average,35", 202),
    ],
)
def test_a_last_row_is_skipped_only_if_it_is_no_record(content, rows):
    assert len(read_table(content.encode())) == rows
