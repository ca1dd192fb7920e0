"""`run`, `streaming`, `mapreduce` and `equijoin` against mrjob, a shell pipeline and Dask."""

import sys
from collections.abc import Iterator
from pathlib import Path

import mrjob.examples

from benchmarks import checks
from benchmarks.benchmark import (
    MRTOOLS,
    OUTPUT_DIRECTORY,
    PROGRAMS_DIRECTORY,
    Benchmark,
    Command,
    Commands,
    InputFactory,
    build_program_command,
)
from benchmarks.inputs import copy_head, get_numbered_lines, get_text

MRJOB_EXAMPLE = Path(mrjob.examples.__file__).with_name("mr_word_freq_count.py")
STREAMING_SCRIPT = PROGRAMS_DIRECTORY / "streaming_words.py"


def build_mrjob_command(
    input_path: Path | str,
    runner: str,
    output: Path | str = OUTPUT_DIRECTORY,
    job_file: Path = MRJOB_EXAMPLE,
) -> Command:
    """Return a command that runs `job_file` under mrjob's own `runner`."""
    options = ["-r", runner, "--output-dir", output, "--no-conf"]
    return [sys.executable, job_file, input_path, *options]


def define_run_benchmark(name: str, job_file: Path, input_size: int) -> Benchmark:
    def build_commands() -> Commands:
        input_path = copy_head(get_text(), input_size)
        return {
            "mrtools": [MRTOOLS, "run", job_file, input_path, OUTPUT_DIRECTORY],
            "mrjob local": build_mrjob_command(input_path, "local", job_file=job_file),
        }

    return Benchmark(name, build_commands, checks.build_agreement_check(checks.read_counts))


def build_streaming_arguments(input_path: Path | str, output: Path | str) -> Command:
    """Return the arguments of a word count that both mrtools and Hadoop Streaming accept."""
    return [
        *("-files", STREAMING_SCRIPT, "-input", input_path, "-output", output),
        *("-mapper", f"{sys.executable} {STREAMING_SCRIPT.name} map"),
        *("-reducer", f"{sys.executable} {STREAMING_SCRIPT.name} reduce", "-numReduceTasks", "2"),
    ]


def build_streaming_commands() -> Commands:
    input_path = copy_head(get_text(), 10**8)
    pipeline = 'mkdir "$3"; "$0" "$1" map < "$2" | LC_ALL=C sort | "$0" "$1" reduce > "$3/part-0"'
    return {
        "mrtools": [MRTOOLS, "streaming", *build_streaming_arguments(input_path, OUTPUT_DIRECTORY)],
        "shell pipeline": [
            *("sh", "-c", pipeline, sys.executable),
            *(STREAMING_SCRIPT, input_path, OUTPUT_DIRECTORY),
        ],
    }


def build_bigram_commands() -> Commands:
    return {
        "mrtools": build_program_command("user_jobs", "count_bigrams_mrtools", get_text()),
        "Counter loop": build_program_command("user_jobs", "count_bigrams_counter", get_text()),
    }


def define_dask_benchmark(name: str, function_prefix: str, get_input: InputFactory) -> Benchmark:
    return Benchmark(
        name,
        lambda: {
            "mrtools": build_program_command(
                "user_jobs", f"{function_prefix}_mrtools", get_input()
            ),
            "dask.bag": build_program_command("user_jobs", f"{function_prefix}_dask", get_input()),
        },
        checks.build_agreement_check(checks.read_counts),
    )


def iter_benchmarks() -> Iterator[Benchmark]:
    yield define_run_benchmark("run, mrjob's example word count, 100 MB", MRJOB_EXAMPLE, 10**8)
    yield define_run_benchmark(
        "run, no combiner, 30 MB", PROGRAMS_DIRECTORY / "mr_no_combiner.py", 3 * 10**7
    )
    yield define_run_benchmark(
        "run, two steps, 30 MB", PROGRAMS_DIRECTORY / "mr_two_steps.py", 3 * 10**7
    )
    check = checks.build_agreement_check(checks.read_counts)
    yield Benchmark("streaming, word count in Python, 100 MB", build_streaming_commands, check)
    check = checks.build_agreement_check(checks.read_counts)
    yield Benchmark("mapreduce, bigrams, not vectorised, 130 MB", build_bigram_commands, check)
    yield define_dask_benchmark("mapreduce, vectorised word count, 130 MB", "count_words", get_text)
    yield define_dask_benchmark(
        "equijoin, 2 million lines with themselves",
        "join_lines",
        lambda: get_numbered_lines(2_000_000),
    )
