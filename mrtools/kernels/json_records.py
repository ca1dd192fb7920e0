"""Extracts the selected fields from JSON Lines, and stops at a record that Python must parse."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mrtools.jit.decorators import Bytes, Ints, Text, helper, kernel
from mrtools.jit.primitives import copy_bytes
from mrtools.kernels.fields import (
    RECORD_COUNT,
    SLOW_PATH,
    TEXT_SIZE,
    TOPIC_SIZE,
    FieldOutput,
    allocate_output,
    commit_record,
    end_text_field,
    has_control_character,
)
from mrtools.kernels.json_syntax import (
    CLOSE_OBJECT,
    MINUS,
    OPEN_OBJECT,
    QUOTE,
    decode_string,
    is_null,
    skip_colon,
    skip_integer,
    skip_literal_bytes,
    skip_value,
    skip_whitespace,
)
from mrtools.kernels.scanning import COMMA, LF, PERIOD, SPACE, TAB, ZERO

NOT_FOUND = -2


class Paths(NamedTuple):
    """Path i is names[starts[i] : starts[i + 1] - 1], and is followed by a period."""

    names: Text
    starts: Ints
    topic_count: int  # the paths after these are of text fields
    value_offsets: Ints  # scratch: where each path's value starts in the current record


@helper
def _match_name(text: Text, start: int, end: int, names: Text, name_start: int) -> bool:
    """Return whether text[start:end] is the path component that starts at `name_start`."""
    index = name_start
    while start < end and names[index] != PERIOD and names[index] == text[start]:
        start, index = start + 1, index + 1
    return start == end and names[index] == PERIOD


@helper
def _parse_member_name(text: Text, offset: int) -> tuple[int, int, int]:
    """Return the bounds of the name after the `{` or `,` at `offset`, and its value's offset."""
    quote = skip_whitespace(text, offset + 1)
    end = skip_literal_bytes(text, quote + 1) if text[quote] == QUOTE else quote
    return quote + 1, end, skip_colon(text, end + 1) if text[end] == QUOTE else SLOW_PATH


@helper
def _follow_path(text: Text, offset: int, paths: Paths, path_index: int) -> int:
    """From the value of `a` in a valid record, find the value of `a.b.c`."""
    name_start = paths.starts[path_index]
    while offset >= 0:
        while paths.names[name_start] != PERIOD:
            name_start += 1
        name_start += 1
        if name_start == paths.starts[path_index + 1]:
            break
        match, expected = NOT_FOUND, OPEN_OBJECT
        while text[offset] == expected:
            start, end, value = _parse_member_name(text, offset)
            if value == SLOW_PATH:
                return SLOW_PATH
            match = value if _match_name(text, start, end, paths.names, name_start) else match
            offset, expected = skip_whitespace(text, skip_value(text, value)), COMMA
        offset = match
    return offset


@helper
def _scan_object(
    text: Text, offset: int, paths: Paths, texts: Bytes, text_start: int
) -> tuple[int, int]:
    """Validate a record, and set `paths.value_offsets` for its top-level members.

    A sole text field that is not nested is decoded on the way, which saves a second scan. Return
    the offset after the record, and the new size of `texts` or NOT_FOUND.
    """
    path_count, text_size, expected = len(paths.value_offsets), NOT_FOUND, OPEN_OBJECT
    for index in range(path_count):
        paths.value_offsets[index] = NOT_FOUND
    while text[offset] == expected:
        start, end, value = _parse_member_name(text, offset)
        if value == SLOW_PATH:
            break
        is_sole_text = False
        for index in range(path_count):
            if _match_name(text, start, end, paths.names, paths.starts[index]):
                paths.value_offsets[index] = value
                is_flat = paths.starts[index + 1] - paths.starts[index] == end - start + 1
                is_sole_text = is_flat and index == paths.topic_count == path_count - 1
                text_size = NOT_FOUND if is_sole_text else text_size
        if is_sole_text and text[value] == QUOTE:
            text_size, offset = decode_string(texts, text_start, text, value)
        else:
            offset = skip_value(text, value)
        if offset == SLOW_PATH:
            break
        offset, expected = skip_whitespace(text, offset), COMMA
        if text[offset] == CLOSE_OBJECT:
            return offset + 1, text_size
    return SLOW_PATH, text_size


@helper
def _write_topics(text: Text, paths: Paths, topics: Bytes, size: int) -> int:
    """Append the topic fields, if they are strings or integers. Return the new size."""
    for index in range(paths.topic_count):
        offset = _follow_path(text, paths.value_offsets[index], paths, index)
        if offset < 0:
            return SLOW_PATH
        start = size
        if text[offset] == QUOTE:
            size, end = decode_string(topics, size, text, offset)
            if end == SLOW_PATH or has_control_character(topics, start, size):
                return SLOW_PATH
        else:
            end = skip_integer(text, offset)
            is_minus_zero = text[offset] == MINUS and text[offset + 1] == ZERO
            if end == SLOW_PATH or is_minus_zero:
                return SLOW_PATH
            if text[end] > SPACE and text[end] != COMMA and text[end] != CLOSE_OBJECT:
                return SLOW_PATH  # a float
            size = copy_bytes(topics, size, text, offset, end)
        topics[size] = TAB
        size += 1
    return size


@helper
def _write_texts(text: Text, paths: Paths, texts: Bytes, size: int) -> int:
    """Append the text fields, if they are strings or null. Return the new size."""
    for index in range(paths.topic_count, len(paths.value_offsets)):
        offset = _follow_path(text, paths.value_offsets[index], paths, index)
        if offset >= 0 and text[offset] == QUOTE:
            size, offset = decode_string(texts, size, text, offset)
        elif offset >= 0 and not is_null(text, offset):
            return SLOW_PATH
        if offset < 0:
            return SLOW_PATH
        size = end_text_field(texts, size)
    return size


@helper
def _write_unescaped_record(text: Text, offset: int, end: int, texts: Bytes, size: int) -> int:
    """Append a valid record with its escapes decoded. Return the new size."""
    while offset < end:
        texts[size] = text[offset]
        size += 1
        if text[offset] == QUOTE:
            size, offset = decode_string(texts, size, text, offset)
            if offset == SLOW_PATH:
                return SLOW_PATH
            texts[size] = QUOTE
            size += 1
        else:
            offset += 1
    return end_text_field(texts, size)


@kernel
def _parse_records(
    text: Text, start: int, limit: int, paths: Paths, output: FieldOutput, sizes: Ints
) -> int:
    """Parse the lines from `start` up to `limit`, and return the offset of the first one left."""
    while start < limit and sizes[RECORD_COUNT] < len(output.record_ends):
        offset = skip_whitespace(text, start)
        if text[offset] == LF:
            start = offset + 1
            continue
        end, text_size = _scan_object(text, offset, paths, output.texts, sizes[TEXT_SIZE])
        line_end = start if end == SLOW_PATH else skip_whitespace(text, end)
        if end == SLOW_PATH or text[line_end] != LF:
            break
        if text_size != NOT_FOUND:
            text_size = end_text_field(output.texts, text_size)
        elif paths.topic_count < len(paths.value_offsets):
            text_size = _write_texts(text, paths, output.texts, sizes[TEXT_SIZE])
        else:
            text_size = _write_unescaped_record(text, offset, end, output.texts, sizes[TEXT_SIZE])
        topic_size = _write_topics(text, paths, output.topics, sizes[TOPIC_SIZE])
        if min(text_size, topic_size) == SLOW_PATH:
            break
        commit_record(output, sizes, start, line_end + 1, text_size, topic_size)
        start = line_end + 1
    return start


class JsonParser:
    def __init__(self, topic_fields: Sequence[str], text_fields: Sequence[str]) -> None:
        names = [f"{path}.".encode(errors="replace") for path in (*topic_fields, *text_fields)]
        starts = np.cumsum([0, *map(len, names)])
        scratch = np.empty(len(names), np.int64)
        self._paths = Paths(b"".join(names), starts, len(topic_fields), scratch)

    def parse_block(self, block: bytes, start: int) -> tuple[FieldOutput, int]:
        """`block` is valid UTF-8 in which every CR is followed by an LF."""
        output, sizes = allocate_output(len(block) - start, len(self._paths.value_offsets))
        end = _parse_records(block, start, block.rfind(b"\n") + 1, self._paths, output, sizes)
        return output.trim_arrays(sizes), end
