"""`bin` on Parquet."""

import io
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from unittest import mock
from uuid import UUID

import duckdb
import pandas
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from support import KERNEL_SIZE, assert_backend, write_files
from tiny_limits import run_with_tiny_limits

import mrtools
from mrtools.jobs.binning import parquet_writer

COLUMNS = {
    "int": pa.array([1, None, 3], pa.int16()),
    "decimal": pa.array([Decimal("1.50"), None, Decimal("2.25")]),
    "timestamp": pa.array([datetime(2024, 5, 1, tzinfo=UTC)] * 3, pa.timestamp("ns", "UTC")),
    "nested": pa.array([{"tags": ["x"]}, None, {"tags": []}]),
    "map": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int8())),
    "binary": pa.array([b"\xff", b"", None]),
    "null": pa.nulls(3),
    "uuid": pa.array([UUID(int=1).bytes] * 3, pa.uuid()),
    "string-view": pa.array(["x" * 20, None, "z"], pa.string_view()),
    "nested-view": pa.array([["x" * 20], None, []], pa.list_(pa.string_view())),
    "nested-dictionary": pa.array([["x"], None, ["y"]], pa.list_(pa.dictionary(pa.int8(), "str"))),
    "large-dictionary": pa.array(["x", None, "z"], pa.large_string()).dictionary_encode(),
    "dictionary": pa.array(["x", None, "z"], pa.dictionary(pa.int8(), pa.string())),
    "ordered": pa.DictionaryArray.from_arrays([1, 2, 0], ["low", "mid", "high"], ordered=True),
}


def encode_parquet(table, **options):
    file = io.BytesIO()
    parquet.write_table(table, file, **options)
    return file.getvalue()


def run_bin(tables, **options):
    write_files({name: encode_parquet(table) for name, table in tables.items()})
    return mrtools.bin_lines(list(tables), "out", runner="inline", workers=1, **options)


@pytest.mark.parametrize("column", COLUMNS)
def test_bins_keep_the_schema_and_values(column):
    table = pa.table({"text": ["a", "b", "a"], "value": COLUMNS[column]}, metadata={"k": "v"})
    run_bin({"in.parquet": table}, keywords="a", text_field="text")
    source, part = map(parquet.read_table, ("in.parquet", "out/a/part-00000.parquet"))
    assert part.schema.equals(source.schema, check_metadata=True)
    assert part.to_pylist() == source.to_pylist()[::2]


@given(
    st.lists(st.text("ab\n", max_size=3), min_size=1, max_size=12),
    st.integers(1, 4),
    st.integers(1, 200),
    st.integers(1, 4),
)
@settings(max_examples=30)
def test_bins_hold_exactly_the_input_rows(texts, row_group_size, buffer_size, workers):
    rows = [{"id": index, "text": text} for index, text in enumerate(texts)]
    data = encode_parquet(pa.Table.from_pylist(rows), row_group_size=row_group_size)
    options = {"keywords": ["a", "b"], "all_matches": True, "workers": workers}
    with mock.patch.multiple(parquet_writer, MAX_BUFFERED_BYTES=buffer_size, ROW_GROUP_BYTES=1000):
        bins = run_with_tiny_limits(mrtools.bin_lines, data, 10, "in.parquet", **options)
    assert list(bins) == [
        *((keyword, row) for keyword in "ab" for row in rows if keyword in row["text"]),
        *(("no_match", row) for row in rows if not row["text"].strip()),
    ]


def test_bin_can_have_more_categories_than_one_dictionary_indexes():
    def create_table(prefix):
        values = [f"{prefix}{n}" for n in range(100)]
        return pa.table({"text": pa.array(values, pa.dictionary(pa.int8(), pa.string()))})

    bins = run_bin({"1.parquet": create_table("ax"), "2.parquet": create_table("ay")}, keywords="a")
    assert [row["text"] for _, row in bins] == [f"a{c}{n}" for c in "xy" for n in range(100)]


def test_different_schemas_never_share_a_part():
    tables = {"1.parquet": pa.table({"x": ["a"]}), "2.parquet": pa.table({"x": ["a"], "y": [1]})}
    bins = run_bin(tables, keywords="a")
    assert list(bins) == [("a", {"x": "a"}), ("a", {"x": "a", "y": 1})]
    assert list(mrtools.mapreduce(bins, runner="inline")) == list(bins)


@pytest.mark.parametrize(("codec", "expected"), [(None, "SNAPPY"), ("gz", "GZIP"), ("zst", "ZSTD")])
def test_pandas_and_duckdb_read_a_bin_in_the_selected_codec(codec, expected):
    frame = pandas.DataFrame({"id": range(KERNEL_SIZE // 6)})
    frame["text"] = [f"{'ab'[n % 2]} {n}" for n in frame["id"]]
    run_bin({"in.parquet": pa.Table.from_pandas(frame)}, keywords="b", compress=codec)
    assert_backend(is_compiled=True)
    (part,) = Path("out/b").iterdir()
    assert parquet.read_metadata(part).row_group(0).column(0).compression == expected
    assert pandas.read_parquet("out/b").equals(frame[1::2].reset_index(drop=True))
    assert duckdb.sql(f"SELECT sum(id) FROM '{part}'").fetchall() == [(frame["id"][1::2].sum(),)]
