"""The export kernel against the Python encoders."""

import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrtools.formats.count_rows import escape_group, format_row
from mrtools.kernels.row_export import RowConverter
from mrtools.results.table import parse_count_columns
from mrtools.results.text_export import create_json_encoder, encode_csv

DIALECTS = ["csv", "raw-csv", "jsonl"]
CELLS = st.text("ab,\"'\\=+-@＝＋－＠ｘ\r\0\x01\x08\x7fé中😀", min_size=1, max_size=5)


def assert_converted_like_python(rows, names, dialect):
    """Return whether the kernel converted `rows`."""
    columns = parse_count_columns(rows, len(names))
    if dialect == "jsonl":
        expected = create_json_encoder(names)(columns)
    else:
        expected = encode_csv(columns, [str] * (len(names) - 1) + [int], dialect == "raw-csv")
    converted = RowConverter(names, dialect).convert_rows(rows)
    assert converted is None or converted == (len(columns[0]), expected)
    return converted is not None


@pytest.mark.parametrize("dialect", DIALECTS)
@given(rows=st.lists(st.tuples(CELLS, CELLS, st.integers(1, 10**15)), min_size=1, max_size=3))
def test_output_equals_the_python_encoders(dialect, rows):
    ungrouped = b"".join(format_row(b"", word.encode(), count) for _, word, count in rows)
    is_converted = assert_converted_like_python(ungrouped, ["word", "count"], dialect)
    assert is_converted or any(word.startswith(("\r", "\0", "\x01", "\x08")) for _, word, _ in rows)
    grouped = b"".join(format_row(escape_group(g), word.encode(), n) for g, word, n in rows)
    assert_converted_like_python(grouped, ["topic", "word", "count"], dialect)


def test_formula_after_any_whitespace_is_escaped():
    for space in re.findall(r"[^\S\t\n]", "".join(map(chr, range(sys.maxunicode)))):
        assert_converted_like_python(f"{space}=1\t1\n".encode(), ["word", "count"], "csv")


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "rows",
    [b"a\n", b"\n", b"a\t\n", b"a\tx\n", b"a\t1\t1\n", b"\xff\t1\n", b"a\t1", b'"\n'],
    ids=["no-tab", "blank", "no-count", "text-count", "extra", "not-utf8", "no-lf", "quote"],
)
def test_invalid_rows_are_left_to_python(dialect, rows):
    assert RowConverter(["word", "count"], dialect).convert_rows(rows) is None
