import csv
import gzip
import io
from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sepnet._errors import InputError

quick = settings(derandomize=True, max_examples=50, deadline=None, database=None)

words = st.text("xyzé ,;|\t\"'\n", max_size=8).map(lambda middle: f"x{middle}z")
cents = st.integers(-(10**11), 10**11)
FRAGMENTS = [
    *"\n\n,,;\t \"'{}[]:%\0é-",
    *("a", "1", "1,234", "1.5", "01/02/2024", "Total", '{"a":1}', "NaN"),
    *("@relation r\n@attribute a real\n", "@data\n", "sep="),
]


@quick
@given(
    st.lists(st.tuples(words, cents), min_size=1, max_size=6), st.sampled_from(",;\t|"), st.data()
)
def test_what_is_written_is_read_back(read, rows, separator, data):
    marks = str.maketrans(",.", data.draw(st.sampled_from([",.", ".,", " ,", "'."])))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(["word", "amount"])
    writer.writerows((word, f"{amount / 100:,.2f}".translate(marks)) for word, amount in rows)
    encoding = data.draw(st.sampled_from(["utf-8", "utf-16"]))
    assert read(text.getvalue().encode(encoding)) == {
        "word": [word for word, _ in rows],
        "amount": [str(amount / 100).removesuffix(".0") for _, amount in rows],
    }


@settings(quick, max_examples=200)
@given(st.binary(max_size=40) | st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_junk_is_read_or_refused(read, content):
    with suppress(InputError):
        read(content)


@pytest.fixture(scope="module")
def packed_files(workbook):
    parquet = io.BytesIO()
    pl.DataFrame({"a": [1.5], "b": ["x"]}).write_parquet(parquet)
    return [parquet.getvalue(), workbook(data=[["a"], [1]]), gzip.compress(b"a\n1\n", mtime=0)]


@quick
@given(st.integers(0, 2), st.floats(0, 1), st.binary(max_size=4), st.booleans())
def test_a_damaged_file_is_read_or_refused(read, packed_files, which, share, patch, cut):
    content = packed_files[which]
    at = int(share * len(content))
    with suppress(InputError):
        read(content[:at] + patch + (b"" if cut else content[at + len(patch) :]))
