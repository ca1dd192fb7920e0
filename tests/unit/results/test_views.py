"""A result as a length, a DataFrame, HTML, a workbook and one sorted stream."""

import sys
from pathlib import Path

import openpyxl
import pytest
from support import ROOT, encode_records, write_files

from mrtools import JobFailed, Refused, Result, bin_lines, to_dfs, topical, wordcount
from mrtools.results import merging, text_export, xlsx
from mrtools.results.export import export_result
from mrtools.results.selection import Selection
from mrtools.storage.local import LocalPath


def count_tokens(text, **options):
    write_files({"in": text})
    return wordcount("in", tokens="whitespace", runner="inline", **options)


def export_file(result, name, **options):
    selection = Selection.from_options(result.metadata, options)
    return export_result(result, Path(name), selection, overwrite=True)


def open_stored_result(name):
    return Result.open(LocalPath(str(ROOT / "tests/stored" / name)))


@pytest.mark.parametrize(
    "name", sorted(p.parent.name for p in ROOT.glob("tests/stored/*/_SUCCESS"))
)
def test_length_is_the_number_of_pairs(name):
    result = open_stored_result(name)
    assert len(result) == sum(1 for _ in result) == len(result.to_arrow())


def test_empty_result_is_true_and_has_columns():
    result = count_tokens("")
    assert result and len(result) == 0
    assert list(result.to_pandas(rank="count")) == ["word", "count", "score", "per_million"]
    assert "0 of 0 rows" in result._repr_html_()


def test_data_frame_keeps_text_as_text():
    words = ["007", '"a', "N/A", "nan", "null", "\ufeffx", "a\\tb"]
    frame = count_tokens(" ".join(words)).to_pandas()
    assert sorted(frame["word"]) == sorted(words) and frame["count"].dtype == "int64"
    assert (
        count_tokens("a \ufeffx", reducers=8).to_arrow()["word"].to_pylist().count("\ufeffx") == 1
    )


def test_data_frame_keeps_large_integers_beside_nulls():
    frame = to_dfs([("a", 2**60 + 1), ("b", None)]).to_pandas()
    assert frame["value"][0] == 2**60 + 1 and frame["value"].isna()[1]


def test_top_without_rank_adds_no_columns():
    table = count_tokens("a b b c c").to_arrow(top=2)
    assert table.to_pydict() == {"word": ["b", "c"], "count": [2, 2]}


def test_group_and_top_select_bins_and_named_outputs():
    write_files({"in": "a1\na2\nb1\nb2\nc\n"})
    bins = bin_lines("in", keywords=["a", "b", "z"], runner="inline")
    assert bins.to_arrow(group=["b", "z"]).to_pydict() == {"bin": ["b", "b"], "line": ["b1", "b2"]}
    assert bins.to_arrow(top=1)["line"].to_pylist() == ["a1", "b1", "c"]
    with pytest.raises(Refused, match="rank orders word counts"):
        bins.to_arrow(rank="count")
    visits = open_stored_result("run-named-outputs-1")
    assert "bob" in visits.to_arrow(group="bounces")["value"][0].as_py()
    with pytest.raises(Refused, match="Did you mean bounces"):
        visits.to_arrow(group="bounce")


def test_html_escapes_words_and_groups():
    write_files({"in.jsonl": encode_records(("<b>", "<script>alert(1)</script> $x$"))})
    html = topical("in.jsonl", tokens="whitespace", runner="inline")._repr_html_()
    assert "&lt;script&gt;" in html and "&lt;b&gt;" in html and "mathjax_ignore" in html
    assert "<script" not in html and "<b>" not in html


@pytest.mark.parametrize(
    "read",
    [
        pytest.param(len, id="len"),
        pytest.param(Result.to_pandas, id="pandas"),
        pytest.param(lambda result: result.to_arrow(top=1), id="top"),
        pytest.param(Result.to_html, id="html"),
        pytest.param(lambda result: list(result.read_chunks()), id="chunks"),
        pytest.param(lambda result: export_file(result, "a.xlsx"), id="xlsx"),
    ],
)
@pytest.mark.parametrize("job", ["wordcount", "to_dfs"])
def test_every_view_detects_a_damaged_part(read, job):
    result = count_tokens("a b c d", reducers=2) if job == "wordcount" else to_dfs([(1, 2)])
    Path(result, "part-00000").write_text("x\t1\n" * 9)
    with pytest.raises(JobFailed, match="no longer has the rows"):
        read(result)


@pytest.mark.parametrize("sort", ["word", "count"])
@pytest.mark.parametrize("by", [None, "file"], ids=["ungrouped", "grouped"])
def test_merged_parts_equal_the_part_of_one_reducer(sort, by, monkeypatch):
    monkeypatch.setattr(merging, "BUFFER_BYTES", 0)
    monkeypatch.setattr(merging, "MIN_READ_BYTES", 7)
    text = " ".join(f"w{n % 31} w{n % 17}\x01 w{n % 5}\x08x é{n % 3}" for n in range(70))
    write_files({f"d/{name}": text for name in ["a", "a b", "b", "c", "é"]})
    one, several = (
        wordcount("d", tokens="whitespace", sort=sort, by=by, reducers=count, runner="inline")
        for count in (1, 4)
    )
    assert b"".join(several.read_chunks()) == Path(one, "part-00000").read_bytes()


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@pytest.mark.parametrize("topic", ["a, b", "a\tb"], ids=["kernel", "slow-path"])
def test_compiled_export_writes_the_same_bytes(suffix, topic, monkeypatch):
    write_files({"in.jsonl": encode_records((topic, '=1 "q" a\\b é'), ("z", "x"))})
    result = topical("in.jsonl", tokens="whitespace", runner="inline")
    export_file(result, f"python.{suffix}", group=topic)
    monkeypatch.setattr(text_export, "MIN_COMPILED_ROWS", 0)
    assert export_file(result, f"compiled.{suffix}", group=topic) == 4
    assert Path(f"compiled.{suffix}").read_bytes() == Path(f"python.{suffix}").read_bytes()


def test_xlsx_keeps_text_as_text():
    words = sorted(["007", "=1+1", "{=1}", "http://a.example", "1e5", "<r><t>&</t></r>", "é"])
    export_file(count_tokens(" ".join(words)), "a.xlsx")
    header, *rows = openpyxl.load_workbook("a.xlsx").active.rows
    assert [cell.value for cell in header] == ["word", "count"]
    assert [(word.value, word.data_type, count.value) for word, count in rows] == [
        (word, "s", 1) for word in words
    ]


def test_xlsx_writes_numbers_that_excel_would_change_as_text():
    export_file(to_dfs([(10**15 + 1, float("nan")), (7, 0.5)]), "a.xlsx")
    rows = list(openpyxl.load_workbook("a.xlsx").active.values)
    assert rows[1:] == [("1000000000000001", "NaN"), (7, 0.5)]


def test_xlsx_refuses_what_a_sheet_cannot_hold(monkeypatch):
    with pytest.raises(JobFailed, match="40,000 characters"):
        export_file(count_tokens("x" * 40_000), "a.xlsx")
    monkeypatch.setattr(xlsx, "MAX_ROWS", 2)
    for options in ({}, {"top": 3}):
        with pytest.raises(Refused, match="at most 2 rows"):
            export_file(count_tokens("a b c"), "a.xlsx", **options)
    assert not list(Path().glob("*a.xlsx"))


def test_missing_library_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    with pytest.raises(Refused, match="pip install xlsxwriter"):
        export_file(count_tokens("a"), "a.xlsx")
