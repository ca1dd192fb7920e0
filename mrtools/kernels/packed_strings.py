"""Sorts, gathers and hashes byte strings that are packed into one buffer."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mrtools.jit.decorators import Bytes, Ints, Text, helper, kernel
from mrtools.jit.primitives import copy_bytes, load_uint64, prefetch_item, swap_bytes
from mrtools.kernels.vocabulary import SIGN_BIT

# A sort pass compares one digit: DIGIT_BYTES of each string, and then how many bytes it has left.
DIGIT_BYTES = 7
INSERTION_SORT_LENGTH = 8
PREFETCH_DISTANCE = 16  # strings


def compute_starts(sizes: Any) -> Ints:
    """Return the offset of each string and then the total size, given a buffer of int32 sizes."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(np.frombuffer(sizes, np.int32), dtype=np.int64, out=starts[1:])
    return starts


@helper
def _load_digit(text: Text, start: int, end: int) -> int:
    size = min(end - start, DIGIT_BYTES + 1)
    prefix = load_uint64(text, start, start + min(size, DIGIT_BYTES))
    return (swap_bytes(prefix) | size) ^ SIGN_BIT


@helper
def _sort_short_runs(digits: Ints, order: Ints) -> None:
    for index in range(1, len(order)):
        digit, string_id, target = digits[index], order[index], index
        while target % INSERTION_SORT_LENGTH and digits[target - 1] > digit:
            digits[target], order[target] = digits[target - 1], order[target - 1]
            target -= 1
        digits[target], order[target] = digit, string_id


@helper
def _merge_runs(digits: Ints, order: Ints, new_digits: Ints, new_order: Ints, length: int) -> None:
    """Merge each pair of sorted runs of `length` items."""
    for low in range(0, len(order), 2 * length):
        middle, high = min(low + length, len(order)), min(low + 2 * length, len(order))
        left, right, target = low, middle, low
        while left < middle and right < high:
            is_right = digits[right] < digits[left]
            source = right if is_right else left
            new_digits[target], new_order[target] = digits[source], order[source]
            left, right, target = left + 1 - is_right, right + is_right, target + 1
        source = left if left < middle else right
        for index in range(high - target):
            new_digits[target + index] = digits[source + index]
            new_order[target + index] = order[source + index]


@helper
def _sort_by_digit(digits: Ints, order: Ints, scratch_digits: Ints, scratch_order: Ints) -> None:
    """A stable bottom-up merge sort."""
    _sort_short_runs(digits, order)
    length = INSERTION_SORT_LENGTH
    while length < len(order):
        _merge_runs(digits, order, scratch_digits, scratch_order, length)
        _merge_runs(
            scratch_digits[: len(order)], scratch_order[: len(order)], digits, order, 2 * length
        )
        length *= 4


@kernel
def _sort_strings(
    text: Text, starts: Ints, order: Ints, digits: Ints,
    scratch_digits: Ints, scratch_order: Ints, stack: Ints,
) -> int:  # fmt: skip
    """An MSD radix sort. `stack` holds (low, high, offset) of each range that is still tied."""
    stack[0], stack[1], stack[2] = 0, len(order), 0
    stack_size = 3
    while stack_size:
        stack_size -= 3
        low, high, offset = stack[stack_size], stack[stack_size + 1], stack[stack_size + 2]
        is_sorted = True
        for index in range(low, high):
            string_id = order[index]
            digits[index] = _load_digit(text, starts[string_id] + offset, starts[string_id + 1] - 1)
            is_sorted &= index == low or digits[index - 1] <= digits[index]
        if not is_sorted:
            _sort_by_digit(digits[low:high], order[low:high], scratch_digits, scratch_order)
        for end in range(low + 1, high + 1):
            if end == high or digits[end] != digits[low]:
                if end - low > 1 and digits[low] & 0xFF > DIGIT_BYTES:
                    stack[stack_size], stack[stack_size + 1] = low, end
                    stack[stack_size + 2] = offset + DIGIT_BYTES
                    stack_size += 3
                low = end
    return 0


def argsort_strings(text: Text, starts: Ints) -> Ints:
    """Return the indexes in stable byte order. Each string's last byte is not compared."""
    count = len(starts) - 1
    order, stack = np.arange(count), np.empty(3 * (count // 2 + 1), np.int64)
    digits, scratch_digits, scratch_order = np.empty((3, count), np.int64)
    _sort_strings(text, starts, order, digits, scratch_digits, scratch_order, stack)
    return order


@kernel
def _gather_strings(text: Text, starts: Ints, indexes: Ints, output: Bytes) -> int:
    size = 0
    for position in range(len(indexes)):
        prefetch_item(text, starts[indexes[min(position + PREFETCH_DISTANCE, len(indexes) - 1)]])
        index = indexes[position]
        size = copy_bytes(output, size, text, starts[index], starts[index + 1])
    return size


def gather_strings(text: Text, starts: Ints, indexes: Ints) -> tuple[bytes, bytes]:
    """Return the strings at `indexes`, concatenated, and their int32 sizes."""
    sizes = starts[indexes + 1] - starts[indexes]
    output = np.empty(sizes.sum(), np.uint8)
    _gather_strings(text, starts, indexes, output)
    return output.tobytes(), sizes.astype(np.int32).tobytes()


def split_indexes(indexes: Ints, sizes: Ints, batch_size: int) -> Iterator[Ints]:
    """Yield non-empty slices of `indexes`, whose `sizes` add up to about `batch_size`."""
    batch_ids = (np.cumsum(sizes) - sizes) // batch_size
    if len(indexes):
        yield from np.split(indexes, np.flatnonzero(np.diff(batch_ids)) + 1)


def partition_indexes(hashes: Any, partition_count: int) -> Iterator[tuple[int, Ints]]:
    """Yield each non-empty partition, with the ascending indexes of its non-negative `hashes`."""
    partitions = (np.asarray(hashes, np.int64) % partition_count).astype(np.uint16)
    order, counts = np.argsort(partitions, kind="stable"), np.bincount(partitions)
    ends = np.cumsum(counts)
    for partition in np.flatnonzero(counts).tolist():
        yield partition, order[ends[partition] - counts[partition] : ends[partition]]


@kernel
def _hash_strings(text: Text, starts: Ints, seed: int, hashes: Ints) -> int:
    for index in range(len(hashes)):
        value = seed
        for offset in range(starts[index], starts[index + 1] - 1):
            value = (31 * value + (text[offset] ^ 0x80) - 0x80) & 0x7FFFFFFF
        hashes[index] = value
    return 0


def hash_strings(text: Text, starts: Ints, seed: int) -> Ints:
    """Return Hadoop's 31-bit hash of the signed bytes of each string, without its last byte."""
    hashes = np.empty(len(starts) - 1, np.int64)
    _hash_strings(text, starts, seed, hashes)
    return hashes
