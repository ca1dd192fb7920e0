"""`topical` against SQL and dataframe engines."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks import checks
from benchmarks.benchmark import (
    MRTOOLS,
    OUTPUT_DIRECTORY,
    Benchmark,
    Commands,
    InputFactory,
    build_program_command,
)
from benchmarks.expected import STOP_WORDS_FILE, count_topic_words
from benchmarks.inputs import GB, copy_head, get_csv_records, get_json_records, repeat_file
from benchmarks.suites.wordcount import ENGINES


def define_benchmark(
    name: str,
    get_input: InputFactory,
    get_source: InputFactory,
    size: float = 1,
    engines: Sequence[str] = ("ClickHouse",),
) -> Benchmark:
    """`get_input()` holds the records of `get_source()`, repeated to `size` bytes."""

    def build_commands() -> Commands:
        commands = {"mrtools": [MRTOOLS, "topical", get_input(), OUTPUT_DIRECTORY]}
        for engine in engines:
            function = f"count_topic_words_{engine.lower()}"
            commands[engine] = build_program_command(
                "counting", function, get_input(), STOP_WORDS_FILE
            )
        return commands

    check = checks.build_count_check(count_topic_words, get_source, size)
    return Benchmark(f"topical, {name}", build_commands, check)


def get_small_records() -> Path:
    return copy_head(get_json_records(20), 100_000)


def iter_benchmarks() -> Iterator[Benchmark]:
    get_few_topics, get_many_topics = (
        partial(get_json_records, 20),
        partial(get_json_records, 10_000),
    )
    yield define_benchmark(
        "1 GB, 20 topics", lambda: repeat_file(get_few_topics(), GB), get_few_topics, GB, ENGINES
    )
    yield define_benchmark("the same as CSV", lambda: get_csv_records(20), get_few_topics, GB)
    yield define_benchmark(
        "1 GB, 10,000 topics", lambda: repeat_file(get_many_topics(), GB), get_many_topics, GB
    )
    yield define_benchmark("130 MB, 10,000 topics", get_many_topics, get_many_topics)
    yield define_benchmark("100 kB", get_small_records, get_small_records, engines=ENGINES)
