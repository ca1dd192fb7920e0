"""Losing stderr never stops a run. A closed stdin or stdout is refused where it is needed."""

import os
import subprocess
import sys

import pytest
from support import MRTOOLS, ROOT, read_rows, run_command, run_mrtools, split_command, write_files

PRINTING_JOB = """
import os, sys
from mrtools import Job

print("imported", flush=True)

class Printing(Job):
    def mapper(self, _, line):
        print("x" * 100_000, flush=True)
        print("x" * 100_000, file=sys.stderr, flush=True)
        os.write(2, b"x")
        yield line, 1

if __name__ == "__main__":
    Printing.run()
"""
COMMANDS = {
    "wordcount": [*MRTOOLS, "wordcount", "in", "out", "-v"],
    "run-local": [*MRTOOLS, "run", "job.py", "in", "out", "-v"],
    "run-inline": [*MRTOOLS, "run", "job.py", "in", "out", "-v", "-r", "inline"],
    "script": [sys.executable, "job.py", "in", "-o", "out", "-r", "local"],
    "built-in-script": [sys.executable, ROOT / "jobs/wordcount.py", "in", "-o", "out"],
}


@pytest.fixture(autouse=True)
def _write_inputs():
    write_files({"in": "fig\n", "job.py": PRINTING_JOB})


@pytest.fixture
def broken_pipe():
    """Yield the write end of a pipe that has no reader."""
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def run_with_redirection(command, redirection, status):
    return run_command(["sh", "-c", f'exec "$@" {redirection}', "sh", *command], status)


@pytest.mark.parametrize("name", COMMANDS)
def test_run_completes_if_stderr_is_a_broken_pipe(name, broken_pipe):
    if name == "run-inline":  # the job shares the driver's descriptors, so a raw write would fail
        write_files({"job.py": PRINTING_JOB.replace('os.write(2, b"x")', "")})
    stdout = subprocess.DEVNULL if "script" in name else broken_pipe
    assert subprocess.run(COMMANDS[name], stdout=stdout, stderr=broken_pipe).returncode == 0
    assert [row.replace('"', "") for row in read_rows()] == ["fig 1"]


@pytest.mark.parametrize("name", ["wordcount", "run-local", "run-inline", "script"])
def test_run_completes_with_all_standard_streams_closed(name):
    run_with_redirection(COMMANDS[name], "<&- >&- 2>&-", status=0)
    assert [row.replace('"', "") for row in read_rows()] == ["fig 1"]


@pytest.mark.parametrize(("path", "status"), [("bad", 1), ("absent", 2)])
def test_failure_keeps_its_exit_status_without_stderr(path, status, broken_pipe):
    write_files({"bad": b"fig \xff\n"})
    process = subprocess.run([*MRTOOLS, "wordcount", path, "out"], stderr=broken_pipe)
    assert process.returncode == status and not os.path.exists("out")


@pytest.mark.parametrize(
    ("command", "redirection", "expected"),
    [
        pytest.param("wordcount - out", "<&-", "stdin is closed", id="input"),
        pytest.param("wordcount in -", ">&-", "stdout is closed", id="output"),
        pytest.param("wordcount in out --dry-run", ">&-", "stdout is closed", id="dry-run"),
        pytest.param("generate topical - 1 1", ">&-", "stdout is closed", id="generate"),
        pytest.param(f"show {ROOT}/tests/stored/bin-1", ">&-", "stdout is closed", id="show"),
    ],
)
def test_closed_stream_that_is_needed_is_refused(command, redirection, expected):
    process = run_with_redirection([*MRTOOLS, *split_command(command)], redirection, status=2)
    assert expected in process.stderr_text and "Traceback" not in process.stderr_text


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    "command",
    [[*MRTOOLS, "wordcount", "in", "-"], [sys.executable, ROOT / "jobs/wordcount.py", "in"]],
    ids=["cli", "script"],
)
def test_full_stdout_fails_the_run(command):
    stderr = run_with_redirection(command, ">/dev/full", status=1).stderr_text
    assert "No space left" in stderr and "Traceback" not in stderr and "ignored" not in stderr


@pytest.mark.parametrize(
    "class_name", ["PipeProtocol", "JSONLikeProtocol", "JSONLikeValueProtocol"]
)
def test_show_prints_the_lines_of_a_custom_output_protocol(class_name):
    job = """
from mrjob.job import MRJob

class PipeProtocol:
    def write(self, key, value):
        return f"{key}|{value}".encode()

    def read(self, line):
        return line.decode().split("|")

class Piped(MRJob):
    OUTPUT_PROTOCOL = PipeProtocol

    def mapper(self, _, line):
        yield line, 1
"""
    write_files({"job.py": job.replace("PipeProtocol", class_name)})
    run_mrtools("run job.py in out -r inline")
    assert b"fig|1" in run_mrtools("show out").stdout
