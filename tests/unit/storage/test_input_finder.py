import os
from pathlib import Path

import pytest
from support import write_files

from mrtools.errors import Refused
from mrtools.storage import local_versions
from mrtools.storage.inputs import InputFinder
from mrtools.storage.local import open_listed_file
from mrtools.storage.stores import Stores


def create_finder(*exclude):
    return InputFinder(Stores({}, {}), None, False, exclude)


def find_files(*inputs, exclude=()):
    return create_finder(*exclude).find_files(inputs, lambda _: 0)


def open_input(file):
    return open_listed_file(file.location, file.size, file.version, file.name)


@pytest.mark.parametrize(
    ("glob", "expected_names"),
    [
        ("*.log", "d/a.txt d/sub/c.txt"),
        ("c.txt", "d/a.txt d/b.log"),
        ("d/sub/*", "d/a.txt d/b.log"),
        ("./d/a.txt", "d/b.log d/sub/c.txt"),
        ("*/d/?.*", "d/sub/c.txt"),
    ],
)
def test_exclude_matches_a_name_or_a_path(glob, expected_names):
    write_files(dict.fromkeys(["d/a.txt", "d/b.log", "d/sub/c.txt"], "fig"))
    assert [file.name for file in find_files("d", exclude=[glob])] == expected_names.split()


def test_exclude_is_refused_only_if_no_file_remains():
    write_files({"a": "fig", "b": "fig"})
    assert [file.name for file in find_files("a", "b", exclude=["b"])] == ["a"]
    with pytest.raises(Refused, match="--exclude matches every input file"):
        find_files("a", "b", exclude=["a", "b"])


def test_excluded_broken_symlink_is_not_refused():
    write_files({"d/a": "fig"})
    os.symlink("missing", "d/link")
    assert [file.name for file in find_files("d", exclude=["link"])] == ["d/a"]


def test_finder_reports_input_and_result_directories():
    write_files(dict.fromkeys(["d/r/_mrtools.json", "d/r/part-00000", "e1/a", "e2"], "fig"))
    finder = create_finder()
    finder.find_files(["d", "e*", "d"], lambda _: 0)
    assert [directory.name for directory in finder.input_directories] == ["d", "e1"]
    assert [directory.name for directory in finder.result_directories] == ["r"]


def test_empty_file_has_size_zero():
    write_files({"a": ""})
    assert [file.size for file in find_files("a")] == [0]


@pytest.mark.parametrize("path", ["/proc/version", "/sys/devices/system/cpu/online"])
def test_file_that_misreports_its_size_is_a_stream(path):
    if not os.path.exists(path):
        pytest.skip(f"{path} does not exist")
    assert [file.size for file in find_files(path)] == [-1]


@pytest.mark.parametrize("content", ["f", "new\n", "new\nnew\n"], ids=["short", "equal", "regrown"])
def test_file_rewritten_while_open_fails_on_exit(content):
    write_files({"app.log": "fig\n"})
    (file,) = find_files("app.log")
    with pytest.raises(OSError, match=r"replaced or truncated.*'app\.log'"), open_input(file):
        Path("app.log").write_text(content)


def test_file_that_grows_and_is_renamed_while_open_is_read():
    write_files({"app.log": "fig\n"})
    (file,) = find_files("app.log")
    with open_input(file) as stream, open("app.log", "ab", buffering=0) as log:
        log.write(b"plum\n")
        os.rename("app.log", "app.log.1")
        assert stream.read(file.size) == b"fig\n"


def test_only_the_newest_files_are_fingerprinted(monkeypatch):
    monkeypatch.setattr(local_versions, "MAX_FINGERPRINT_COUNT", 1)
    write_files({"new": "fig\n", "old": "fig\n"})
    os.utime("old", (1, 1))
    files = find_files("new", "old")
    assert len(files[0].version.split("-")) == len(files[1].version.split("-")) + 1
    write_files({"new": "plum plum\n", "old": "pea\n"})
    for file in files:
        with pytest.raises(OSError, match="replaced or truncated"), open_input(file):
            pytest.fail(f"{file.name} was opened")
