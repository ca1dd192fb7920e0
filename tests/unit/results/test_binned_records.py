"""Bins of records, as pairs and as a table."""

import json
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import write_files

from mrtools import JobFailed, bin_lines
from mrtools.results.export import export_result
from mrtools.results.selection import Selection


def bin_file(name, text, **options):
    write_files({name: text})
    return bin_lines(name, runner="inline", **options)


def test_table_rows_keep_their_columns():
    result = bin_file("in.csv", 'id,text\n007,"fig,\nripe"\n8,plum\n', keywords="fig")
    assert list(result) == [
        ("fig", {"id": "007", "text": "fig,\nripe"}),
        ("no_match", {"id": "8", "text": "plum"}),
    ]
    assert len(result) == 2
    assert result.to_pandas(group="fig").to_dict("records") == [
        {"bin": "fig", "id": "007", "text": "fig,\nripe"}
    ]


def test_json_fields_are_united_and_any_name_is_a_column():
    records = [{"text": "fig", "Bin": 1}, {"text": "fig", '=a"b': [1]}]
    result = bin_file(
        "in.jsonl", "\n".join(map(json.dumps, records)), keywords="fig", compress="gz"
    )
    for name in ("a.csv", "a.jsonl", "a.sqlite"):
        assert export_result(result, Path(name), Selection()) == 2
    assert Path("a.csv").read_text().split() == [
        'bin,text,Bin_1,"\'=a""b"',
        "fig,fig,1,",
        "fig,fig,,[1]",
    ]
    last_row = json.loads(Path("a.jsonl").read_text().splitlines()[-1])
    assert last_row == {"bin": "fig", "text": "fig", "Bin_1": None, '=a"b': [1]}


def test_parquet_dates_stay_dates():
    columns = {"text": ["fig"], "day": [date(2024, 5, 1)], "price": [Decimal("1.10")]}
    pq.write_table(pa.table(columns), "in.parquet")
    result = bin_lines("in.parquet", keywords="fig", runner="inline")
    assert result.to_arrow().to_pydict() == {"bin": ["fig"], **columns, "price": ["1.10"]}


def test_nested_bins_of_multi_line_records():
    text = "2024 ERROR x\n  at y\n2025 INFO z\n"
    result = bin_file("in.log", text, capture=[r"^(\d+)", "([A-Z]+)"], record_start=r"^\d")
    assert result.to_arrow().to_pydict() == {
        "bin": ["2024/ERROR", "2025/INFO"],
        "line": ["2024 ERROR x\n  at y", "2025 INFO z"],
    }
    assert len(result.to_arrow(group="2025/INFO")) == 1


def test_lost_record_is_detected():
    result = bin_file("in.csv", "text\nfig\nfig\n", keywords="fig")
    Path(result, "fig/part-00000.csv").write_text("text\nfig fig\n")
    with pytest.raises(JobFailed, match="1 rows, expected 2"):
        result.to_arrow()
