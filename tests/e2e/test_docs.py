"""The examples, options and links in the docs.

`sh` and `python` blocks are run. A `text` block directly after one is its expected stdout. An
example that has none, or that also writes files, has a function in EFFECT_CHECKS. `shell` blocks
need a cluster, and are only parsed.
"""

import csv
import json
import os
import re
import shlex
import shutil
import sqlite3
import sys
from collections import Counter
from pathlib import Path

import click
import openpyxl
import pytest
from support import ROOT, read_rows, read_subdirectories, run_command

from mrtools.cli.app import cli

# The examples of release 0.1.0, the files that they use, and what they printed. Never edit them.
RELEASED_ROOT = ROOT / "tests/stored/docs-1"
EXAMPLE_PATTERN = re.compile(
    r"^```(sh|python)\n(.*?)^```\n(?:\n?```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL
)


def list_pages(root):
    return [root / "README.md", *sorted(root.glob("docs/*.md"))]


PAGES = list_pages(ROOT)
ALL_PAGES_TEXT = "".join(page.read_text() for page in PAGES)


def iter_commands(group=cli):
    for command in (group.get_command(None, name) for name in group.list_commands(None)):
        yield from iter_commands(command) if isinstance(command, click.Group) else [command]


def strip_line_ends(text):
    return [line.rstrip() for line in text.splitlines()]


def count_lines_by_bin(directory):
    return {name: data.count(b"\n") for name, data in read_subdirectories(directory).items()}


def check_quick_start(stdout):
    assert "sea 6" in read_rows("counts") and re.search(r"^ sea +6 +█", stdout, re.MULTILINE)
    assert count_lines_by_bin("bins") == {"storm": 2, "lamp": 3, "no_match": 7}


def check_generated_topics(stdout):
    topics = re.findall(r"^(\d)\t\w+\t\d+$", stdout, re.MULTILINE)
    assert Counter(topics) == dict.fromkeys("012", 3)


def check_review_topics(stdout):
    assert re.search(r"^ toaster +bread +5 ", stdout, re.MULTILINE)


def check_plot(stdout):
    assert Path("books.png").read_bytes().startswith(b"\x89PNG")


def check_spreadsheet(stdout):
    rows = openpyxl.load_workbook("phrases.xlsx").active.values
    assert ("1", "stopped working", 3) in [row[:3] for row in rows]


def check_word_counts(stdout):
    assert {"the 32", "sea 6", "dusk 1"} <= set(read_rows("counts"))
    rows_by_file = read_rows("by-file")
    assert "samples/stories/harbour.txt said 4" in rows_by_file
    assert min(int(row.split()[-1]) for row in rows_by_file) == 2


def check_topic_counts(stdout):
    assert Counter(row.split()[0] for row in read_rows("topics")) == dict.fromkeys("012", 5)
    (split_output,) = (path.parent for path in Path().glob("*/0"))
    assert set(read_subdirectories(split_output)) == set("012")


def check_rules_and_capture(stdout):
    assert count_lines_by_bin("themes") == {"weather": 3, "boats": 3, "no_match": 6}
    assert count_lines_by_bin("speakers") == {"baker": 1, "skipper": 1}


def check_visits(stdout):
    assert read_rows("visits") == ['"ann" ["/a", "/b"]']
    assert read_subdirectories("visits") == {"bounces": b'{"user": "bob", "page": "/a"}\n'}


def check_bin_script(stdout):
    assert count_lines_by_bin("bins") == {"sea": 3, "no_match": 9}


def check_exports(stdout):
    expected = [row.split() for row in read_rows("counts")]
    header, *rows = csv.reader(Path("counts.csv").read_text().splitlines())
    assert header == ["file", "word", "count"] and rows == expected != []
    table = sqlite3.connect("words.sqlite").execute("SELECT file, word, count FROM stories")
    assert [list(map(str, row)) for row in table] == expected


def check_doctor_and_hadoop_plan(stdout):
    assert stdout.startswith("ok ") and "FAIL" not in stdout
    assert "hadoop jar hadoop-streaming.jar" in stdout and not os.path.exists("counts")


def check_emr_plan(stdout):
    plan = json.loads(stdout)
    assert plan["action"] == "RunJobFlow" and len(plan["request"]["Steps"]) == 1


# A substring of an example: the function that takes its stdout and checks its effects.
EFFECT_CHECKS = {
    "bins -k storm -k lamp\nmrtools generate": check_quick_start,
    "bins -k storm -k lamp\nmrtools topical": check_quick_start,
    "generate topical posts.jsonl 1000 3": check_generated_topics,
    "show topics --rank keyness": check_review_topics,
    "plot by-book books.png": check_plot,
    "export by-stars phrases.xlsx": check_spreadsheet,
    "by-file --by file --min-count 2": check_word_counts,
    "posts.jsonl topics --top 5": check_topic_counts,
    "--rules rules.yaml": check_rules_and_capture,
    "run jobs/visits.py": check_visits,
    "python jobs/bin.py": check_bin_script,
    "export counts counts.csv": check_exports,
    "configs/hadoop.yaml --dry-run": check_doctor_and_hadoop_plan,
    "configs/emr.yaml --dry-run": check_emr_plan,
}


@pytest.mark.parametrize(
    ("root", "page"),
    [
        pytest.param(root, page, id=f"{version}-{page.name}")
        for version, root in [("current", ROOT), ("released", RELEASED_ROOT)]
        for page in list_pages(root)
        if EXAMPLE_PATTERN.search(page.read_text())
    ],
)
def test_examples_have_the_expected_output_and_effects(root, page):
    for directory in ("samples", "jobs", "configs"):
        shutil.copytree(root / directory, directory)
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "COLUMNS": "80",
    }
    for language, source, expected_stdout in EXAMPLE_PATTERN.findall(page.read_text()):
        checks = [check for substring, check in EFFECT_CHECKS.items() if substring in source]
        assert checks or expected_stdout, f"add a text block or an EFFECT_CHECKS entry:\n{source}"
        interpreter = ["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]
        stdout = run_command([*interpreter, source], env=environment).stdout.decode()
        if expected_stdout:
            assert strip_line_ends(stdout) == strip_line_ends(expected_stdout)
        for check in checks:
            check(stdout)


def test_cluster_and_help_examples_parse():
    blocks = re.findall(r"^```shell\n(.*?)^```", ALL_PAGES_TEXT, re.MULTILINE | re.DOTALL)
    help_texts = [command.help for command in iter_commands()]
    examples = "".join(blocks + help_texts).replace("\\\n", "")
    lines = re.findall(r"^ *mrtools (.*)", examples, re.MULTILINE)
    assert len(lines) > 20
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        cli.get_command(None, name).make_context(name, arguments)


def test_every_option_is_documented():
    parameters = [parameter for command in iter_commands() for parameter in command.params]
    flags = {flag for parameter in parameters for flag in parameter.opts if flag.startswith("-")}
    assert not {flag for flag in flags if not re.search(rf"`{flag}[` ]", ALL_PAGES_TEXT)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_readme_lists_the_page(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(errors="replace"), re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()
