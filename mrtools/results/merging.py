"""Merges the parts of a count into one sorted sequence."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import chain

from mrtools.batching import iter_batches
from mrtools.storage.location import Entry
from mrtools.text.lines import align_blocks, find_last_line_feed_end

BUFFER_BYTES = 8 << 20  # for all parts together
MIN_READ_BYTES = 4 << 10
BATCH_SIZE = 1 << 15

# With the tab as the lowest byte, whole rows compare as their (group, word) keys do.
_LOW_BYTES = bytes(range(ord("\t") + 1))
_TAB_FIRST = b"\t" + _LOW_BYTES[:-1]
_ENCODING = bytes.maketrans(_TAB_FIRST, _LOW_BYTES)
_DECODING = bytes.maketrans(_LOW_BYTES, _TAB_FIRST)


def _read_rows(part: Entry, read_size: int) -> Iterator[bytes]:
    # Range reads keep no file or connection open, however many parts there are.
    offsets = range(0, part.size, read_size)
    chunks = (
        part.location.read_range(start, min(start + read_size, part.size)) for start in offsets
    )
    blocks = align_blocks(chunks, 0, find_last_line_feed_end, "row")
    return chain.from_iterable(block.translate(_ENCODING).split(b"\n")[:-1] for _, block in blocks)


def merge_count_parts(parts: Sequence[Entry]) -> Iterator[bytes]:
    """Yield blocks of rows, in the order that a single reducer would have written them.

    Rows that are sorted by count stay so, since each group of them is in a single part.
    """
    read_size = max(BUFFER_BYTES // len(parts), MIN_READ_BYTES)
    rows = heapq.merge(*(_read_rows(part, read_size) for part in parts))
    for batch in iter_batches(rows, BATCH_SIZE):
        yield b"\n".join([*batch, b""]).translate(_DECODING)
