"""The most frequent words of a stored count."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from mrtools.formats.count_rows import (
    Row,
    escape_group,
    get_count_sort_key,
    parse_row,
    split_groups,
)
from mrtools.results.reader import ResultReader

SAMPLE_BYTES = 1 << 15  # the first rows, which set a threshold for the rest


def _build_greater_pattern(count: int) -> str:
    """Return a regular expression for the integers greater than `count`."""
    digits = str(count)
    same_length = [
        rf"{digits[:index]}[{int(digit) + 1}-9]\d{{{len(digits) - index - 1}}}"
        for index, digit in enumerate(digits)
        if digit != "9"
    ]
    return "|".join([rf"\d{{{len(digits) + 1},}}", *same_length])


def _find_rows(count_pattern: str, rows: bytes) -> Iterator[Row]:
    for match in re.finditer(rf"\t(?:{count_pattern})\n".encode(), rows):
        yield parse_row(rows[rows.rfind(b"\n", 0, match.start()) + 1 : match.end()])


def _update_top_rows(top_rows: list[Row], rows: bytes, limit: int) -> list[Row]:
    """Return the best `limit` of both. Rows below the current threshold are never parsed."""
    while rows:
        end = rows.find(b"\n", SAMPLE_BYTES) + 1 if len(top_rows) < limit else 0
        batch, rows = (rows[:end], rows[end:]) if end else (rows, b"")
        threshold = top_rows[-1][2] if len(top_rows) == limit else 0
        # Equal counts are sorted by word, so only the first `limit` ties can be among the best.
        ties = islice(_find_rows(str(threshold), batch), limit)
        candidates = [*top_rows, *_find_rows(_build_greater_pattern(threshold), batch), *ties]
        top_rows = heapq.nsmallest(limit, candidates, get_count_sort_key)
    return top_rows


def find_top_words(
    result: ResultReader, limit: int, groups: Iterable[str] | None
) -> dict[str, list[tuple[str, int]]]:
    """Return the top (word, count) rows of each of `groups`, or under "" if that is None."""
    names = {b"": ""} if groups is None else {escape_group(name): name for name in groups}
    top_rows: defaultdict[bytes, list[Row]] = defaultdict(list)
    for block in result.read_count_blocks():
        for group, rows in split_groups(block, groups is not None):
            if group in names:
                top_rows[group] = _update_top_rows(top_rows[group], rows, limit)
    return {
        name: [(word.decode(), count) for _, word, count in top_rows[group]]
        for group, name in names.items()
    }
