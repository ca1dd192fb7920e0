"""SIMD and bit instructions for kernels, and loads and copies that stay within an array.

The functions without a body exist only in compiled code; `intrinsics` implements them. Every
integer is a signed 64-bit one. The caller of an `_unchecked` function must keep it within bounds,
which MRTOOLS_CHECK_BOUNDS=1 verifies.
"""
# mypy: disable-error-code="empty-body"

from typing import Any, NewType

from mrtools.jit.decorators import Bytes, Ints, Text, helper

VECTOR_SIZE = 64  # bytes, so that a match mask fills an integer
ByteVector = NewType("ByteVector", object)


def match_range(vector: ByteVector, low: int, high: int) -> int:
    """Return a mask in which bit i is set if low <= vector[i] <= high."""


def count_trailing_zeros(mask: int) -> int:
    """Return the index of the lowest set bit, or 64 if `mask` is 0."""


def count_set_bits(mask: int) -> int:
    """Return the population count of `mask`."""


def get_high_bits(value: int, bit_count: int) -> int:
    """Return the highest `bit_count` bits (1 to 63) of `value`, by a logical right shift."""


def multiply_wrapping(left: int, right: int) -> int:
    """Return the product modulo 2**64."""


def swap_bytes(value: int) -> int:
    """Return `value` with its byte order reversed."""


def prefetch_item(array: Any, index: int) -> None:
    """Start loading array[index] into the CPU cache. Any `index` is safe."""


def create_zero_vector() -> ByteVector:
    """Return a vector of zero bytes."""


def insert_byte(vector: ByteVector, index: int, byte: int) -> ByteVector:
    """Return a copy of `vector` with `byte` at `index`."""


def load_vector_unchecked(text: Text, offset: int) -> ByteVector:
    """Return text[offset : offset + VECTOR_SIZE]."""


def load_uint64_unchecked(text: Text, offset: int) -> int:
    """Return text[offset : offset + 8] as a little-endian integer."""


def copy_bytes_unchecked(
    target: Bytes, target_offset: int, source: Text, source_offset: int, size: int
) -> None:
    """Copy `size` > 0 bytes between ranges that do not overlap."""


@helper
def load_vector(text: Text, offset: int) -> ByteVector:
    """Return VECTOR_SIZE bytes from `offset`, with zeros for those outside `text`."""
    if offset >= 0 and offset + VECTOR_SIZE <= len(text):
        return load_vector_unchecked(text, offset)
    vector = create_zero_vector()
    for index in range(max(offset, 0), min(offset + VECTOR_SIZE, len(text))):
        vector = insert_byte(vector, index - offset, text[index])
    return vector


@helper
def match_byte(vector: ByteVector, byte: int) -> int:
    """Return a mask in which bit i is set if vector[i] == byte."""
    return match_range(vector, byte, byte)


@helper
def get_low_mask(bit_count: int) -> int:
    """Return a mask of the lowest `bit_count` bits, with `bit_count` clamped to 0 to 64."""
    return -1 if bit_count >= 64 else ~(-1 << max(bit_count, 0))


@helper
def load_uint64(text: Text, offset: int, end: int) -> int:
    """Return up to 8 bytes of text[offset:end] as a zero-padded little-endian integer."""
    if offset + 8 <= len(text):
        return load_uint64_unchecked(text, offset) & get_low_mask(8 * (end - offset))
    value = 0
    for index in range(end - 1, offset - 1, -1):  # in this form, LLVM does not vectorise the loop
        value = (value << 8) | text[index]
    return value


@helper
def copy_bytes(target: Bytes, target_offset: int, source: Text, start: int, end: int) -> int:
    """Copy source[start:end] to `target_offset`, and return the offset after the copy."""
    if end > start:
        copy_bytes_unchecked(target, target_offset, source, start, end - start)
    return target_offset + end - start


@helper
def append_bit_offsets(offsets: Ints, count: int, base: int, mask: int, unroll_count: int) -> int:
    """Append `base` plus the index of each set bit to offsets[:count], and return the new count.

    The first `unroll_count` items are written unconditionally, which avoids an unpredictable
    branch. So `offsets` needs that many items of padding.
    """
    new_count = count + count_set_bits(mask)
    for index in range(unroll_count):
        offsets[count + index] = base + count_trailing_zeros(mask)
        mask &= mask - 1
    for index in range(count + unroll_count, new_count):
        offsets[index] = base + count_trailing_zeros(mask)
        mask &= mask - 1
    return new_count
