"""The commands as Python functions, and the lifetime of their results."""

import os
from pathlib import Path

import pytest
from support import encode_records, read_rows, write_files

import mrtools
from mrtools import Refused, from_dfs, to_dfs


def test_commands_are_callable_as_functions(each_runner):
    write_files({"in": encode_records((1, "the fig fig"))})
    result = mrtools.wordcount(Path("in"), "out", top=1, text_field="text", **each_runner.options)
    assert list(result) == [("fig", 2)] and read_rows(result) == ["fig 2"]
    assert dict(mrtools.topical(["in"], **each_runner.options)) == {("1", "fig"): 2}
    assert mrtools.bin_lines("in", "b", ["fig"], **each_runner.options).record["bins"]["fig"] == 1


def test_misspelled_argument_gets_a_suggestion():
    with pytest.raises(Refused, match="Did you mean stop_words"):
        mrtools.wordcount("in", "out", stopwords="en")


def test_temporary_result_is_deleted_with_its_last_reference():
    result = to_dfs([(1, 2)])
    pairs, path = from_dfs(result), os.fspath(result)
    del result
    assert list(pairs) == [(1, 2)]
    del pairs
    assert not os.path.exists(path)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        pytest.param({"min_count": 0}, "min_count must be an integer >= 1", id="job-option"),
        pytest.param(
            {"workers": "--top"}, "workers must be an integer >= 1, got '--top'", id="quoted"
        ),
        pytest.param({"split": True}, 'split=True needs groups. Add by="file" or', id="choice"),
        pytest.param({"cluster_id": "j-1"}, 'Add runner="emr"', id="short-flag"),
        pytest.param({"stop_words": "a --top b"}, "stop_words a --top b is neither", id="path"),
        pytest.param({"output": "out"}, "Add overwrite=True to replace it", id="switch"),
    ],
)
def test_errors_name_the_argument(options, expected):
    write_files({"in": "fig"})
    to_dfs([], "out")
    with pytest.raises(Refused) as error:
        mrtools.wordcount("in", **options)
    assert expected in str(error.value)


def test_errors_of_other_functions_and_of_tasks_name_the_argument():
    write_files({"in": b"\xff fig"})
    to_dfs([], "out")
    with pytest.raises(Refused, match="Add overwrite=True"):
        to_dfs([], "out")
    with pytest.raises(Refused, match="Give keywords, keywords_file, rules or capture"):
        mrtools.bin_lines("in")
    with pytest.raises(mrtools.JobFailed, match="skip_bad=True"):
        mrtools.wordcount("in", runner="inline")


def test_flags_in_a_users_traceback_are_unchanged():
    def raise_error(key, value):
        raise ValueError("pass --overwrite to my tool")

    with pytest.raises(mrtools.JobFailed, match="ValueError: pass --overwrite to my tool"):
        mrtools.mapreduce(to_dfs([(1, 2)]), map=raise_error, runner="inline")
