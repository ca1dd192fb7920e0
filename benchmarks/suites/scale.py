"""Time and memory on very large and on worst-case inputs. They need 40 GB of disk."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import checks, inputs
from benchmarks.benchmark import MRTOOLS, OUTPUT_DIRECTORY, Benchmark, InputFactory, OutputCheck
from benchmarks.expected import count_topic_words, count_words
from benchmarks.inputs import GB, THREE_KEYWORDS, generate_file, get_text, repeat_file


def define_benchmark(
    name: str, get_input: InputFactory, check_output: OutputCheck, *options: str
) -> Benchmark:
    """Return a benchmark without baselines. `name` starts with the subcommand and a comma."""
    subcommand = name.partition(",")[0]
    return Benchmark(
        name,
        lambda: {"mrtools": [MRTOOLS, subcommand, get_input(), OUTPUT_DIRECTORY, *options]},
        check_output,
    )


def build_word_check(size: float = 1) -> OutputCheck:
    return checks.build_count_check(count_words, get_text, size)


def build_row_count_check(expected: int) -> OutputCheck:
    def check_row_count(tool_name: str) -> None:
        row_count = sum(part.read_bytes().count(b"\n") for part in OUTPUT_DIRECTORY.glob("part-*"))
        assert row_count == expected, f"{tool_name} wrote {row_count} rows, expected {expected}"

    return check_row_count


def check_bin_sizes(tool_name: str) -> None:
    record = json.loads((OUTPUT_DIRECTORY / "_mrtools.json").read_bytes())
    bytes_read = record["counters"]["mrtools"]["bytes read"]
    bytes_written = sum(part.stat().st_size for part in OUTPUT_DIRECTORY.glob("*/part-*"))
    assert bytes_written == bytes_read, f"{tool_name} wrote {bytes_written} of {bytes_read} bytes"


def get_one_line() -> Path:
    def build_chunks() -> list[bytes]:
        text = get_text().read_bytes().replace(b"\n", b" ")
        return [text] * inputs.get_repeat_count(get_text(), GB)

    return generate_file("one-line.txt", build_chunks)


def get_million_topics() -> Path:
    line = b'{"topicId": %d, "text": "the fig and the plum %d"}\n'
    return generate_file(
        "million-topics.jsonl", lambda: (line % (topic, topic % 999) for topic in range(10**6))
    )


def get_many_pairs() -> Path:
    """Return 20 million (topic, word) pairs that fill a task's word and pair tables together."""

    def iter_lines() -> Iterator[bytes]:
        for index in range(200_000):
            word_ids = range(100 * index, 100 * index + 100)
            text = b" ".join([b"w%d" % (word_id % 1_600_003) for word_id in word_ids])
            topic = index % 23 if index % 2 else 23 + index
            yield b'{"topicId": %d, "text": "%s"}\n' % (topic, text)

    return generate_file("many-pairs.jsonl", iter_lines)


def iter_size_benchmarks(size: int) -> Iterator[Benchmark]:
    def get_repeated_text() -> Path:
        return repeat_file(get_text(), size)

    label = f"{size // GB} GB"
    get_records = partial(inputs.get_json_records, 20)
    keyword_options = [f"-k{keyword}" for keyword in THREE_KEYWORDS]
    yield define_benchmark(f"wordcount, {label}", get_repeated_text, build_word_check(size))
    yield define_benchmark(f"bin, {label}", get_repeated_text, check_bin_sizes, *keyword_options)
    yield define_benchmark(
        f"topical, {label}",
        lambda: repeat_file(get_records(), size),
        checks.build_count_check(count_topic_words, get_records, size),
    )


def iter_benchmarks() -> Iterator[Benchmark]:
    yield from iter_size_benchmarks(GB)
    yield from iter_size_benchmarks(10 * GB)
    yield define_benchmark(
        "wordcount, 130 MB in 100,000 files",
        partial(inputs.get_small_files, 100_000),
        build_word_check(),
    )
    yield define_benchmark("wordcount, one line of 1 GB", get_one_line, build_word_check(GB))
    get_distinct = partial(inputs.get_distinct_words, 50_000_000)
    check_distinct = build_row_count_check(50_000_000)
    yield define_benchmark("wordcount, 50 million distinct words", get_distinct, check_distinct)
    yield define_benchmark(
        "wordcount, the same with --sort count", get_distinct, check_distinct, "--sort=count"
    )
    yield define_benchmark(
        "topical, 20 million rows by count",
        get_many_pairs,
        build_row_count_check(20_000_000),
        "--sort=count",
    )
    yield define_benchmark(
        "topical, a million topics", get_million_topics, build_row_count_check(3_000_000)
    )
