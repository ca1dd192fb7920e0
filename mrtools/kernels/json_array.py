"""Rewrites a JSON array as JSON Lines in place, so that every offset stays the same."""

from mrtools.jit.decorators import Bytes, Ints, kernel
from mrtools.kernels.json_syntax import (
    BACKSLASH,
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    OPEN_ARRAY,
    OPEN_OBJECT,
    QUOTE,
)
from mrtools.kernels.scanning import COMMA, CR, LF, SPACE

# The items of `state`, which carries the scan from one chunk to the next.
DEPTH, IS_IN_STRING, ESCAPED_COUNT, IS_CLOSED = range(4)
STATE_SIZE = 4


@kernel
def frame_array_items(chunk: Bytes, state: Ints) -> int:
    """Replace the outer commas and `]` by LF, and the `[` and other line breaks by spaces.

    Return the offset of any data after the array, or else the chunk's size.
    """
    depth, is_in_string, offset = state[DEPTH], state[IS_IN_STRING], state[ESCAPED_COUNT]
    while offset < len(chunk):
        byte = chunk[offset]
        if is_in_string:
            offset += byte == BACKSLASH
            is_in_string = int(byte != QUOTE)
        elif byte in (LF, CR):
            chunk[offset] = SPACE
        elif state[IS_CLOSED] and byte > SPACE:
            return offset
        elif byte == QUOTE:
            is_in_string = 1
        elif byte in (OPEN_ARRAY, OPEN_OBJECT):
            chunk[offset] = byte if depth else SPACE
            depth += 1
        elif byte in (CLOSE_ARRAY, CLOSE_OBJECT):
            depth -= 1
            if not depth:
                chunk[offset], state[IS_CLOSED] = LF, 1
        elif byte == COMMA and depth == 1:
            chunk[offset] = LF
        offset += 1
    state[DEPTH], state[IS_IN_STRING], state[ESCAPED_COUNT] = (
        depth,
        is_in_string,
        offset - len(chunk),
    )
    return len(chunk)
