"""Checks of a benchmark's output."""

import zlib
from collections.abc import Callable
from pathlib import Path

from benchmarks.benchmark import OUTPUT_DIRECTORY, InputFactory, OutputCheck
from benchmarks.expected import CountFunction, Counts
from benchmarks.inputs import get_repeat_count

# Words that every baseline's tokenizer counts nearly as mrtools' does.
PROBE_WORDS = {"water", "language", "between", "человек", "жизнь"}


def build_count_check(count: CountFunction, source: InputFactory, size: float = 1) -> OutputCheck:
    """Return a check against `count(source())`, for `source` repeated to `size` bytes.

    mrtools must match exactly. A baseline or another revision may tokenize differently, so it must
    be within 10% on PROBE_WORDS.
    """

    def check_counts(tool_name: str) -> None:
        repeat_count = get_repeat_count(source(), size)
        expected = {key: value * repeat_count for key, value in count(source()).items()}
        actual = read_counts()
        if tool_name == "mrtools":
            assert actual == expected, "the counts of mrtools differ from the expected counts"
        else:
            actual_sum, expected_sum = _sum_probe_counts(actual), _sum_probe_counts(expected)
            assert abs(actual_sum - expected_sum) <= 0.1 * expected_sum, (
                f"{tool_name} counted {actual_sum} probe words, expected about {expected_sum}"
            )

    return check_counts


def build_agreement_check(summarize_output: Callable[[], object]) -> OutputCheck:
    """Return a check that `summarize_output()` is non-empty, and the same for every tool."""
    summaries: list[object] = []

    def check_agreement(tool_name: str) -> None:
        summary = summarize_output()
        assert summary, f"the output of {tool_name} is empty"
        if not summaries:
            summaries.append(summary)
        assert summary == summaries[0], f"the outputs of {tool_name} and mrtools differ"

    return check_agreement


def read_counts() -> Counts:
    """Map each output row, up to its last tab, to the integer after it."""
    parts = OUTPUT_DIRECTORY.glob("part-*")
    rows = (line.rpartition(b"\t") for part in parts for line in part.read_bytes().splitlines())
    return {key.decode(): int(count) for key, _, count in rows}


def checksum_bins() -> dict[str, int]:
    bins = (child for child in OUTPUT_DIRECTORY.iterdir() if child.is_dir())
    return {directory.name: checksum_lines(directory) for directory in bins}


def checksum_lines(directory: Path = OUTPUT_DIRECTORY) -> int:
    """Return an order-independent checksum of the lines of every part under `directory`."""
    checksum = 0
    for part in directory.rglob("part-*"):
        with part.open("rb") as file:
            checksum += sum(map(zlib.crc32, file))
    return checksum


def _sum_probe_counts(counts: Counts) -> int:
    return sum(
        count for key, count in counts.items() if key.rpartition("\t")[2].strip('"') in PROBE_WORDS
    )
