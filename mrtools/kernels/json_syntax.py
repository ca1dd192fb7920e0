"""Validates and decodes JSON values, for the kernel in `json_records`.

Each function takes the offset where a value starts, and returns the offset after it or SLOW_PATH.
None checks for the end of the text: an LF comes first, and stops every scan.
"""

import numpy as np

from mrtools.jit.decorators import Bytes, Text, helper
from mrtools.jit.primitives import (
    VECTOR_SIZE,
    copy_bytes,
    count_trailing_zeros,
    load_uint64,
    load_vector,
    match_byte,
    match_range,
)
from mrtools.kernels.fields import SLOW_PATH
from mrtools.kernels.scanning import COMMA, CR, LOWER_A, NINE, PERIOD, SPACE, TAB, ZERO

QUOTE, BACKSLASH, COLON, MINUS, PLUS, LOWER_E, LOWER_U = b'"\\:-+eu'
OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY = b"{}[]"
TRUE, NULL, FALSE = (int.from_bytes(word, "little") for word in (b"true", b"null", b"false"))
UNESCAPED_BYTES = np.zeros(256, np.uint8)  # by the byte after a backslash
UNESCAPED_BYTES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
MAX_DEPTH, MAX_DIGITS = 60, 100
LOWER_CASE_BIT = 0x20


@helper
def skip_whitespace(text: Text, offset: int) -> int:
    while text[offset] == SPACE or text[offset] == TAB or text[offset] == CR:
        offset += 1
    return offset


@helper
def skip_literal_bytes(text: Text, offset: int) -> int:
    """Return the offset of the next quote, backslash or control character, by a SIMD search."""
    while True:
        vector = load_vector(text, offset)
        mask = (
            match_byte(vector, QUOTE) | match_byte(vector, BACKSLASH) | match_range(vector, 0, 0x1F)
        )
        if mask:
            return offset + count_trailing_zeros(mask)
        offset += VECTOR_SIZE


@helper
def _parse_code_unit(text: Text, offset: int) -> int:
    """Return the value of a \\uXXXX escape, or SLOW_PATH."""
    if text[offset] != BACKSLASH or text[offset + 1] != LOWER_U:
        return SLOW_PATH
    code_unit = 0
    for index in range(offset + 2, offset + 6):
        letter = text[index] | LOWER_CASE_BIT
        if ZERO <= text[index] <= NINE:
            code_unit = (code_unit << 4) | (text[index] - ZERO)
        elif LOWER_A <= letter < LOWER_A + 6:
            code_unit = (code_unit << 4) | (letter - LOWER_A + 10)
        else:
            return SLOW_PATH
    return code_unit


@helper
def _skip_string(text: Text, offset: int) -> int:
    if text[offset] != QUOTE:
        return SLOW_PATH
    offset = skip_literal_bytes(text, offset + 1)
    while text[offset] == BACKSLASH and (
        UNESCAPED_BYTES[text[offset + 1]] or _parse_code_unit(text, offset) != SLOW_PATH
    ):
        offset = skip_literal_bytes(text, offset + 2)
    return offset + 1 if text[offset] == QUOTE else SLOW_PATH


@helper
def _skip_digits(text: Text, start: int) -> int:
    offset = start
    while ZERO <= text[offset] <= NINE:
        offset += 1
    return offset if start < offset < start + MAX_DIGITS else SLOW_PATH


@helper
def skip_integer(text: Text, offset: int) -> int:
    offset += text[offset] == MINUS
    return offset + 1 if text[offset] == ZERO else _skip_digits(text, offset)


@helper
def is_null(text: Text, offset: int) -> bool:
    return load_uint64(text, offset, min(offset + 4, len(text))) == NULL


@helper
def _skip_scalar(text: Text, offset: int) -> int:
    if text[offset] == QUOTE:
        return _skip_string(text, offset)
    if text[offset] >= LOWER_A:
        word = load_uint64(text, offset, min(offset + 5, len(text)))
        if (word & 0xFFFFFFFF) == TRUE or (word & 0xFFFFFFFF) == NULL:
            return offset + 4
        return offset + 5 if word == FALSE else SLOW_PATH
    offset = skip_integer(text, offset)
    if offset != SLOW_PATH and text[offset] == PERIOD:
        offset = _skip_digits(text, offset + 1)
    if offset != SLOW_PATH and (text[offset] | LOWER_CASE_BIT) == LOWER_E:
        has_sign = text[offset + 1] == PLUS or text[offset + 1] == MINUS
        offset = _skip_digits(text, offset + 1 + has_sign)
    return offset


@helper
def skip_colon(text: Text, name_end: int) -> int:
    """Return the offset of a member's value."""
    if name_end == SLOW_PATH:
        return SLOW_PATH
    offset = skip_whitespace(text, name_end)
    return skip_whitespace(text, offset + 1) if text[offset] == COLON else SLOW_PATH


@helper
def skip_value(text: Text, offset: int) -> int:
    depth = object_stack = 0  # a bit for each level, set for an object; the innermost is lowest
    while True:
        opens_object = text[offset] == OPEN_OBJECT
        if opens_object or text[offset] == OPEN_ARRAY:
            depth, object_stack = depth + 1, (object_stack << 1) | opens_object
            offset = skip_whitespace(text, offset + 1)
            is_complete = text[offset] == (CLOSE_OBJECT if opens_object else CLOSE_ARRAY)
        else:
            offset, is_complete = _skip_scalar(text, offset), True
        while is_complete:
            if offset == SLOW_PATH or not depth:
                return offset
            offset = skip_whitespace(text, offset)
            if text[offset] == COMMA:
                offset, is_complete = skip_whitespace(text, offset + 1), False
            elif text[offset] == (CLOSE_OBJECT if object_stack & 1 else CLOSE_ARRAY):
                offset, depth, object_stack = offset + 1, depth - 1, object_stack >> 1
            else:
                return SLOW_PATH
        if object_stack & 1:
            offset = skip_colon(text, _skip_string(text, offset))
        if offset == SLOW_PATH or depth > MAX_DEPTH:
            return SLOW_PATH


@helper
def _encode_utf8(output: Bytes, size: int, code_point: int) -> int:
    extra_size = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000)
    lead_byte = ((0xFF80 >> extra_size) & 0xFF) | (code_point >> (6 * extra_size))
    output[size] = lead_byte if extra_size else code_point
    for index in range(1, extra_size + 1):
        output[size + index] = 0x80 | ((code_point >> (6 * (extra_size - index))) & 0x3F)
    return size + extra_size + 1


@helper
def decode_string(output: Bytes, size: int, text: Text, offset: int) -> tuple[int, int]:
    """Append a string's characters. Return the new size, and the offset after it or SLOW_PATH."""
    offset += 1
    while True:
        end = skip_literal_bytes(text, offset)
        size = copy_bytes(output, size, text, offset, end)
        if text[end] != BACKSLASH:
            return size, end + 1 if text[end] == QUOTE else SLOW_PATH
        if UNESCAPED_BYTES[text[end + 1]]:
            output[size] = UNESCAPED_BYTES[text[end + 1]]
            size, offset = size + 1, end + 2
            continue
        code_point, offset = _parse_code_unit(text, end), end + 6
        if code_point == SLOW_PATH:
            return size, SLOW_PATH
        if 0xD800 <= code_point <= 0xDFFF:  # a surrogate pair
            low = _parse_code_unit(text, offset)
            if code_point >= 0xDC00 or not 0xDC00 <= low <= 0xDFFF:
                return size, SLOW_PATH
            code_point = 0x10000 + (((code_point - 0xD800) << 10) | (low - 0xDC00))
            offset += 6
        size = _encode_utf8(output, size, code_point)
