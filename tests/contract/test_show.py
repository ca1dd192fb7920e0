"""`mrtools show`."""

import random

from support import encode_records, run_mrtools, write_files

from mrtools import wordcount
from mrtools.results.top_words import find_top_words


def run_show(command):
    """Return the cells of each line that `mrtools show` prints."""
    return [line.split() for line in run_mrtools(f"show {command}").stdout.decode().splitlines()]


def test_show_ranks_words_by_count_then_word():
    write_files({"in": " ".join(f"w{n} " * (n % 120) for n in range(300))})
    run_mrtools("wordcount in out --reducers 3")
    lines = run_show("out --top 3")
    assert [line[:2] for line in lines] == [
        ["word", "count"],
        ["w119", "119"],
        ["w239", "119"],
        ["w118", "118"],
    ]
    assert set(lines[1][2]) == {"█"}


def test_top_words_equal_a_full_sort():
    rng = random.Random(0)
    write_files(
        {"in": "".join(f"w{n} " * rng.choice([1, 1, 1, 9, 10, 19, 20, 21]) for n in range(20_000))}
    )
    result = wordcount("in", reducers=3)
    ranked = sorted(result, key=lambda row: (-row[1], row[0]))
    for count in (1, 3000, 9000):
        assert find_top_words(result, count, None) == {"": ranked[:count]}


def test_show_orders_groups_and_bins_by_size():
    write_files({"in": encode_records((1, "x y y"), (2, "z z z z"), (3, "q"))})
    run_mrtools("topical in out --split")
    assert [line[:3] for line in run_show("out --top 1 --groups 2")[1:3]] == [
        ["2", "z", "4"],
        ["1", "y", "2"],
    ]
    run_mrtools("bin in bins -k q -k never")
    assert [line[:2] for line in run_show("bins")[1:]] == [
        ["no_match", "2"],
        ["q", "1"],
        ["never", "0"],
    ]


def test_terminal_control_characters_are_escaped():
    write_files({"in": "\x1b[2J[red]\x9b\u202ex"})
    stderr = run_mrtools("wordcount in out --tokens whitespace").stderr_text
    for text in (stderr, run_mrtools("show out").stdout.decode()):
        assert "\\x1b[2J[red]\\x9b\\u202ex" in text and "\x1b" not in text


def test_long_names_keep_their_end_and_bars_keep_their_scale():
    topic = "https://example.org/" + "section/" * 12 + "last-page"
    write_files({"in": encode_records((topic, "x " * 123 + ("語" * 50 + " ") * 68))})
    run_mrtools("topical in out --tokens whitespace")
    lines = run_mrtools("show out", env={"COLUMNS": "80"}).stdout.decode().splitlines()
    assert "https://" in lines[1] and "/last-page " in lines[1]
    assert max(len(line) + line.count("語") for line in lines) <= 80
    assert lines[2].count("█") == lines[1].count("█") * 68 // 123


def test_show_ranks_one_group_by_keyness():
    first, second = "fig " * 30 + "sea " * 70, "fig " * 10 + "sea " * 180 + "plum " * 10
    write_files({"in": encode_records(("a", first), ("b", second))})
    run_mrtools("topical in out")
    header, fig, sea = run_show("out --rank keyness --group a")
    assert header == ["topic", "word", "count", "keyness"]
    assert fig[:4] == ["a", "fig", "30", "34.0"]
    assert sea[:3] == ["sea", "70", "-18.1"] and set(sea[3]) == {"░"}
