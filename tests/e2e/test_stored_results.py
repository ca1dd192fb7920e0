"""Results that release 0.1.0 wrote, in tests/stored/, stay readable. Never regenerate them."""

import json
from pathlib import Path

import pytest
from support import ROOT, run_mrtools

from mrtools import from_dfs

STORED = ROOT / "tests/stored"
PAIR_COLUMNS = ["key", "value"]
# Directory name: (columns, rows).
EXPECTED_ROWS = {
    "wordcount-1": (
        ["word", "count"],
        [("kiwi", 1), ("plum", 2), ("été", 1), ("fig", 3), ("lime", 1)],
    ),
    "bin-1": (
        ["bin", "line"],
        [("fig plum", "fig plum fig"), ("no_match", "lime plum"), ("été", "kiwi été fig")],
    ),
    "run-named-outputs-1": (PAIR_COLUMNS, [("ann", ["/c", "/b"])]),
    "run-custom-protocol-1": (PAIR_COLUMNS, [("fig|3", None), ("kiwi|3", None), ("lime|2", None)]),
    "mapreduce-text-1": (PAIR_COLUMNS, [(None, "a\t1\té,"), (None, "b\t2.5")]),
    "mapreduce-csv-1": (PAIR_COLUMNS, [(None, ["a", "1", "é,"]), (None, ["b", "2.5"])]),
    "mapreduce-jsonl-1": (PAIR_COLUMNS, [("a", [1, "é,"]), ("b", 2.5)]),
}
# Directory name: the lines of `show`, without bars and padding.
EXPECTED_TABLES = {
    "wordcount-1": ["word count", "fig 3", "plum 2", "kiwi 1", "lime 1", "été 1"],
    "topical-1": ["topic word count", "A/b fig 2", "c plum 1"],
    "bin-1": ["bin lines", "été 1", "fig plum 1", "no_match 1", "never 0"],
    "run-named-outputs-1": ["key value", "ann ['/c', '/b']"],
    "run-custom-protocol-1": ["key value", "fig|3 None", "kiwi|3 None", "lime|2 None"],
    "mapreduce-text-1": ["key value", "None a\\t1\\té,", "None b\\t2.5"],
    "mapreduce-csv-1": ["key value", "None ['a', '1', 'é,']", "None ['b', '2.5']"],
    "mapreduce-jsonl-1": ["key value", "a [1, 'é,']", "b 2.5"],
}


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_from_dfs_returns_the_stored_rows(name):
    _, rows = EXPECTED_ROWS[name]
    assert list(from_dfs(STORED / name)) == rows


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_export_writes_the_stored_rows(name):
    columns, rows = EXPECTED_ROWS[name]
    run_mrtools(["export", STORED / name, "rows.jsonl"])
    exported = list(map(json.loads, Path("rows.jsonl").read_bytes().splitlines()))
    assert exported == [dict(zip(columns, row, strict=True)) for row in rows]


@pytest.mark.parametrize("name", EXPECTED_TABLES)
def test_show_prints_the_stored_rows(name):
    lines = run_mrtools(["show", STORED / name]).stdout.decode().replace("█", "").splitlines()
    assert [" ".join(line.split()) for line in lines if line.strip()] == EXPECTED_TABLES[name]
