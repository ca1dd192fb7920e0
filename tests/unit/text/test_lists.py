from pathlib import Path

import pytest

from mrtools.errors import Refused
from mrtools.text.lists import read_stop_words


@pytest.mark.parametrize("name", ["en", "english"])
def test_built_in_list_ignores_a_file_of_the_same_name(name):
    expected = read_stop_words([name])
    Path(name).write_text("fig")
    assert read_stop_words([], built_in=[name]) == expected
    assert "the" in expected[0]


def test_ambiguous_source_is_refused():
    Path("english").write_text("fig")
    with pytest.raises(Refused, match="both a file and a built-in list"):
        read_stop_words(["english"])


def test_files_and_built_in_lists_are_combined():
    Path("english").write_text(" fig \r\n\nplum")
    entries, stop_lists = read_stop_words(["./english", "French"], built_in=["de"])
    assert {"fig", "plum", "le", "und"} <= set(entries)
    assert [stop_list.name for stop_list in stop_lists] == ["de", "./english", "fr"]


LAYOUTS = {
    "lines": "the\r\n\r\n don't \r\nété",
    "commas": "the, don't,\nété,\n",
    "semicolons": "the;don't;été",
    "spaces": "# a comment\nthe don't  été\n",
    "snowball": " | A stop list\nthe   | article, definite\ndon't\nété # summer",
    "json": '[\n  "the",\n  "don\'t", "\\u00e9t\\u00e9"\n]',
    "python": "{'the', 'don\\'t', 'été'}",
    "r": 'c("the", "don\'t", "été")',
    "markdown": "```text\nthe\ndon't\nété\n```",
    "single-quotes": "'the' 'don't' 'été'",
    "typographic-quotes": "“the”, “don't”, ‘été’",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_published_layouts_give_the_same_entries(layout):
    Path("list").write_text(LAYOUTS[layout])
    assert read_stop_words(["list"])[0] == ["the", "don't", "été"]


def test_quoted_comment_character_is_an_entry():
    Path("list").write_text('["#", "|", "\\"", ",", "the"]')
    assert read_stop_words(["list"])[0] == ["#", "|", ",", "the"]


def test_verbatim_list_keeps_punctuation():
    Path("list").write_text("#fig\na, b")
    assert read_stop_words(["list"], is_verbatim=True)[0] == ["#fig", "a, b"]
