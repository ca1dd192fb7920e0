"""Splits LF-terminated lines into keys and values, and groups them by key with a counting sort."""

import numpy as np

from mrtools.jit.decorators import Bytes, Ints, Text, helper, kernel
from mrtools.jit.primitives import copy_bytes
from mrtools.kernels.scanning import LF, find_byte_offsets, get_line_starts
from mrtools.kernels.vocabulary import Vocabulary

INTERN_BATCH_SIZE = 1 << 13  # the table grows as if every key of a batch were new


@helper
def _find_separator(text: Text, start: int, end: int, separator: Text) -> int:
    """Return the offset of the first `separator` in text[start:end], or `end`."""
    for offset in range(start, end - len(separator) + 1):
        if text[offset] == separator[0]:
            size = 1
            while size < len(separator) and text[offset + size] == separator[size]:
                size += 1
            if size == len(separator):
                return offset
    return end


@kernel
def _find_key_ends(
    text: Text, starts: Ints, ends: Ints, separator: Text, field_count: int, key_ends: Ints
) -> int:
    for line in range(len(ends)):
        key_end = _find_separator(text, starts[line], ends[line], separator)
        for _ in range(1, field_count):
            if key_end == ends[line]:
                break
            key_end = _find_separator(text, key_end + len(separator), ends[line], separator)
        key_ends[line] = key_end
    return 0


@kernel
def _copy_lines(
    text: Text, starts: Ints, key_ends: Ints, ends: Ints, separator: Text, joiner: Text,
    always_joins: bool, group_ids: Ints, offsets: Ints, output: Bytes,
) -> int:  # fmt: skip
    """Advance each group's offset by its lines, and copy them there unless `output` is empty."""
    is_same = len(separator) == 1 and len(joiner) == 1 and separator[0] == joiner[0]
    for line in range(len(ends)):
        start, key_end, end = starts[line], key_ends[line], ends[line]
        offset, has_value = offsets[group_ids[line]], key_end < end
        value_start = key_end + len(separator) if has_value else end
        joiner_size = len(joiner) if has_value or always_joins else 0
        if not len(output):
            offset += key_end - start + joiner_size + end + 1 - value_start
        elif is_same and has_value:
            offset = copy_bytes(output, offset, text, start, end + 1)
        else:
            offset = copy_bytes(output, offset, text, start, key_end)
            offset = copy_bytes(output, offset, joiner, 0, joiner_size)
            offset = copy_bytes(output, offset, text, value_start, end + 1)
        offsets[group_ids[line]] = offset
    return 0


class KeyValueLines:
    """A block's lines, whose keys end at the separator number `field_count`."""

    def __init__(self, block: bytes, separator: bytes, field_count: int) -> None:
        self._block, self._separator = block, separator
        self._ends = find_byte_offsets(block, LF)
        self._starts, self._key_ends = get_line_starts(self._ends), np.empty_like(self._ends)
        _find_key_ends(block, self._starts, self._ends, separator, field_count, self._key_ends)

    def _join_groups(
        self, joiner: bytes, always_joins: bool, group_ids: Ints, group_count: int
    ) -> tuple[bytes, Ints]:
        bounds = self._starts, self._key_ends, self._ends
        arguments = self._block, *bounds, self._separator, joiner, always_joins, group_ids
        sizes = np.zeros(group_count, np.int64)
        _copy_lines(*arguments, sizes, np.empty(0, np.uint8))
        output = np.empty(sizes.sum(), np.uint8)
        _copy_lines(*arguments, np.cumsum(sizes) - sizes, output)
        return output.tobytes(), sizes

    def join_lines(self, joiner: bytes, always_joins: bool) -> bytes:
        """Return the lines with `joiner` after each key."""
        return self._join_groups(joiner, always_joins, np.zeros_like(self._ends), 1)[0]

    def group_lines(self, joiner: bytes, always_joins: bool) -> tuple[bytes, bytes, bytes, bytes]:
        """Return the distinct keys as lines, their sizes, each key's lines, and their sizes."""
        # An interned string cannot be empty, so each key is interned with the LF before it.
        vocabulary, text, key_ends = Vocabulary(), b"\n" + self._block, self._key_ends + 1
        batches = (
            slice(i, i + INTERN_BATCH_SIZE) for i in range(0, len(key_ends), INTERN_BATCH_SIZE)
        )
        group_ids = np.concatenate(
            [vocabulary.intern_strings(text, self._starts[b], key_ends[b]) for b in batches]
        )
        count = len(vocabulary)
        keys = vocabulary.get_lines(0, count)[1:].replace(b"\n\n", b"\n")
        key_sizes = np.diff(vocabulary.pool.starts[: count + 1]) - 1
        lines, sizes = self._join_groups(joiner, always_joins, group_ids, count)
        return keys, key_sizes.astype(np.int32).tobytes(), lines, sizes.astype(np.int32).tobytes()
