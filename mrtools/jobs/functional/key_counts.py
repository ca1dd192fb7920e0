"""Counts the keys that share one value with a kernel, which is faster and smaller than a dict."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

KEY_BYTES = 130  # in the kernel's table
DECODE_BATCH_SIZE = 1 << 12
VALUES_PER_ITEM = 32  # that take as much memory as one key of a dict
_ITEM_SEPARATOR = "\0"


class KeyCounts:
    """The keys are all strings, or all tuples of strings."""

    def __init__(self, first_key: Any, value: Any) -> None:
        from mrtools.kernels.vocabulary import Vocabulary

        self._vocabulary, self._pair_count = Vocabulary(), 0
        self._has_tuples, self._value = type(first_key) is tuple, value

    @property
    def size(self) -> int:
        """The memory that the counts take, in bytes."""
        return KEY_BYTES * len(self._vocabulary) + 2 * self._vocabulary.size

    @property
    def expanded_item_count(self) -> int:
        """The size of the groups as lists in a dict, in units of one key."""
        return len(self._vocabulary) + self._pair_count // VALUES_PER_ITEM

    def accepts_pair(self, key: Any, value: Any) -> bool:
        return value is self._value and self._has_tuples == (type(key) is tuple)

    def add_keys(self, keys: Any) -> bool:
        """Count all of `keys` or, if any does not suit the kernel, none. Return which."""
        from mrtools.kernels.scanning import LF, find_byte_offsets, get_line_starts

        if self._has_tuples and set(map(type, keys)) != {tuple}:
            return False
        try:
            text = "\n".join(map(_ITEM_SEPARATOR.join, keys) if self._has_tuples else keys)
            lines = text.encode() + b"\n"
        except (TypeError, UnicodeEncodeError):
            return False
        if self._has_tuples and text.count(_ITEM_SEPARATOR) != sum(map(len, keys)) - len(keys):
            return False
        ends = find_byte_offsets(lines, LF)
        starts = get_line_starts(ends)
        if len(ends) != len(keys) or (starts == ends).any():
            return False  # a key holds a line feed, or is empty
        self._vocabulary.intern_strings(lines, starts, ends)
        self._pair_count += len(keys)
        return True

    def iter_groups(self) -> Iterator[tuple[Any, Iterator[Any]]]:
        """Return each key with its values."""
        counts = self._vocabulary.get_counts()

        def decode_batch(start: int) -> Iterator[tuple[Any, Iterator[Any]]]:
            end = start + DECODE_BATCH_SIZE
            keys: Any = self._vocabulary.get_lines(start, end)[:-1].decode().split("\n")
            if self._has_tuples:
                keys = map(tuple, map(str.split, keys, repeat(_ITEM_SEPARATOR)))
            values = map(repeat, repeat(self._value), counts[start:end].tolist())
            return zip(keys, values, strict=True)

        return chain.from_iterable(map(decode_batch, range(0, len(counts), DECODE_BATCH_SIZE)))
