"""The images of `mrtools plot`."""

import itertools
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support import encode_records, write_files

from mrtools import Refused, bin_lines, to_dfs, topical
from mrtools.results.cloud_layout import place_boxes
from mrtools.results.panels import draw_zipf_panels
from mrtools.results.plot import plot_result
from mrtools.results.selection import Selection

UNASSIGNED_CHARACTER = "\U000dfff0"  # in no font


def count_topics(*records):
    write_files({"in.jsonl": encode_records(*records)})
    return topical("in.jsonl", tokens="whitespace", runner="inline")


def plot_file(result, name, kind="bar", **options):
    plot_result(result, Path(name), Selection.from_options(result.metadata, options), kind, 20)


def read_svg_texts(name):
    return {element.text for element in ElementTree.parse(name).iterfind(".//{*}text")}


@pytest.mark.parametrize("kind", ["bar", "cloud"])
def test_words_and_groups_are_drawn_literally(kind):
    words = ["$x^2$", r"$\undefined$", "<b>&amp;", "_x"]
    plot_file(count_topics(("$a$", " ".join(words)), ("b", "fig\x01")), "a.svg", kind)
    assert {"$a$", "b", r"fig\x01", *words} <= read_svg_texts("a.svg")


def test_rank_group_and_top_select_the_words():
    result = count_topics(("a", "sea sea sea fig fig"), ("b", "sea sea sea sea plum"))
    plot_file(result, "a.svg", rank="keyness", top=1, group="a")
    texts = read_svg_texts("a.svg")
    assert {"fig", "keyness"} <= texts and not {"sea", "plum", "b"} & texts


@pytest.mark.parametrize(
    ("name", "magic"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")], ids=["png", "pdf"]
)
def test_suffix_selects_the_format(name, magic):
    result = count_topics(("a", "fig fig plum"))
    plot_file(result, name, "zipf")
    assert Path(name).read_bytes().startswith(magic)
    with pytest.raises(Refused, match="--overwrite"):
        plot_file(result, name)


def test_zipf_line_has_the_rank_range_of_each_count():
    line = draw_zipf_panels([""], [Counter({9: 1, 4: 2, 1: 10})], top=5).axes[0].lines[0]
    assert line.get_xydata().tolist() == [[1, 9], [1, 9], [2, 4], [3, 4], [4, 1], [5, 1]]


def test_cloud_boxes_fit_the_panel_without_overlaps():
    sizes = np.random.default_rng(0).uniform([1, 0.3], [6, 1], (40, 2))
    centers, scale = place_boxes(sizes, 400, 200)
    assert (abs(centers) + sizes * scale / 2 <= [200, 100]).all()
    for left, right in itertools.combinations(range(len(sizes)), 2):
        distances = abs(centers[left] - centers[right]) + 1e-9
        assert (distances >= (sizes[left] + sizes[right]) * scale / 2).any()


def test_missing_font_refuses_a_png_and_warns_for_an_svg(caplog):
    result = count_topics(("a", f"x{UNASSIGNED_CHARACTER}"))
    with pytest.raises(Refused, match=r"No installed font has U\+DFFF0"):
        plot_file(result, "a.png")
    plot_file(result, "a.svg")
    assert "No installed font" in caplog.text and not Path("a.png").exists()


def test_bins_are_drawn_as_bars():
    write_files({"in": "fig\nfig\nplum\n"})
    plot_file(bin_lines("in", keywords="fig", runner="inline"), "a.svg")
    assert {"fig", "no_match", "lines"} <= read_svg_texts("a.svg")


def test_unsupported_requests_are_refused():
    result = count_topics(("a", "fig"), ("b", "plum"))
    for message, arguments, options in [
        ("must end in", (result, "a.gif"), {}),
        ("at most", (result, "a.png"), {"top": 5000}),
        ("ranks words by count", (result, "a.png", "zipf"), {"rank": "tfidf"}),
        ("counts and bins", (to_dfs([(1, 2)]), "a.png"), {}),
        ("no rows", (count_topics(("a", "")), "a.png"), {}),
    ]:
        with pytest.raises(Refused, match=message):
            plot_file(*arguments, **options)
