"""The definition of a benchmark, and the paths and commands that definitions share."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.inputs import DATA_DIRECTORY

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS_DIRECTORY = ROOT / "benchmarks/programs"
MRTOOLS = Path(sys.executable).with_name("mrtools")

SCRATCH_DIRECTORY = DATA_DIRECTORY / f"scratch-{os.getpid()}"
STDOUT_FILE = SCRATCH_DIRECTORY / "stdout"  # of the latest run
# These two are removed before each run.
OUTPUT_DIRECTORY = SCRATCH_DIRECTORY / "out"
EMPTY_CACHE_DIRECTORY = SCRATCH_DIRECTORY / "empty-cache"

Command = list[str | Path]
Commands = dict[str, Command]  # by tool name: "mrtools", then the baselines
OutputCheck = Callable[[str], None]  # takes a tool name, and asserts that its output is correct
InputFactory = Callable[[], Path]  # generates an input on first use, and returns its path


def remove_local_output() -> None:
    for directory in (OUTPUT_DIRECTORY, EMPTY_CACHE_DIRECTORY):
        shutil.rmtree(directory, ignore_errors=True)


@dataclass(frozen=True)
class Benchmark:
    """One table row: the same job for mrtools and for each baseline."""

    name: str
    build_commands: Callable[[], Commands]  # lazy, so only the selected inputs are generated
    check_output: OutputCheck
    remove_output: Callable[[], None] = remove_local_output
    # Set where the output is large, so that a baseline pays for durability as mrtools does.
    sync_output: bool = False


def build_program_command(
    program: str, function: str, input_path: Path, *extra: str | Path
) -> Command:
    """Return a command that calls `function(input_path, OUTPUT_DIRECTORY, *extra)` in programs/."""
    script = PROGRAMS_DIRECTORY / f"{program}.py"
    return [sys.executable, script, function, input_path, OUTPUT_DIRECTORY, *extra]
