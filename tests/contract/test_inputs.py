import os
import sys

import pytest
from support import MRTOOLS, read_rows, run_command, write_files


def test_dash_means_stdin_and_stdout(each_runner):
    assert each_runner("wordcount - -", stdin=b"fig fig").stdout == b"fig\t2\n"


def test_process_substitution_is_read():
    command = ["bash", "-c", '"$@" wordcount <(echo fig) -', "-", *MRTOOLS]
    assert run_command(command).stdout == b"fig\t1\n"


@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        ("d/*.txt", ["d/a.txt", "d/b1.txt", "d/b[1].txt"]),
        ("d/b[1].txt", ["d/b[1].txt"]),
        ("d/[b]?.txt", ["d/b1.txt"]),
        ("**/c.*", ["d/sub/c.txt"]),
        ("*/s*", ["d/sub/c.txt"]),
        ("d/_*", ["d/_x.txt"]),
    ],
)
def test_glob_selects_files(local_runner, pattern, files):
    write_files(
        dict.fromkeys(["d/a.txt", "d/b1.txt", "d/b[1].txt", "d/sub/c.txt", "d/_x.txt"], "w")
    )
    local_runner(["wordcount", pattern, "out", "--by", "file"])
    assert read_rows() == [f"{file} w 1" for file in files]


def test_duplicate_paths_and_symlink_cycles_are_read_once(local_runner):
    write_files({"d/a": "fig"})
    os.symlink("a", "d/b")
    os.symlink("..", "d/up")
    os.mkfifo("d/pipe")
    local_runner("wordcount d ./d/a 'd/**/a' out")
    assert read_rows() == ["fig 1"]


@pytest.mark.parametrize("target", ["missing", "link"])
def test_broken_symlink_is_refused(local_runner, target):
    write_files({"d/a": "fig"})
    os.symlink(target, "d/link")
    assert (
        "d/link is a broken symbolic link" in local_runner("wordcount d out", status=2).stderr_text
    )


@pytest.mark.parametrize("path", ["nope.txt", "empty", "*.none", "https://127.0.0.1/a"])
def test_input_without_files_is_refused(local_runner, path):
    write_files({"empty/_SUCCESS": ""})
    assert path in local_runner(["wordcount", path, "out"], status=2).stderr_text


def test_non_utf8_file_name_is_escaped(local_runner):
    write_files({os.fsdecode(b"d/caf\xe9"): "fig"})
    local_runner("wordcount d out --by file")
    assert read_rows() == ["d/caf\\udce9 fig 1"]


def test_output_inside_an_input_directory_is_not_read(local_runner):
    write_files({"d/a": "fig"})
    for inputs in ("d", "d", "'d/*'"):
        local_runner(f"wordcount {inputs} d/out --overwrite")
        assert read_rows("d/out") == ["fig 1"]


@pytest.mark.parametrize("path", ["out", "out/part-00000", "out/part-*", "alias"])
def test_input_inside_output_is_refused(local_runner, path):
    write_files({"a": "fig"})
    local_runner("wordcount a out")
    os.symlink("out/part-00000", "alias")
    assert (
        "inside OUTPUT"
        in local_runner(["wordcount", path, "out", "--overwrite"], status=2).stderr_text
    )
    assert read_rows() == ["fig 1"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_file_that_reports_size_zero_is_read(local_runner):
    assert local_runner("wordcount /proc/sys/kernel/ostype -").stdout == b"linux\t1\n"
