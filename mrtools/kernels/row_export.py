"""Converts count rows to CSV or JSON Lines, as `mrtools.results.text_export` specifies them."""

import json
from typing import NamedTuple

import numpy as np

from mrtools.jit.decorators import Bytes, Ints, Text, helper, kernel
from mrtools.jit.primitives import copy_bytes
from mrtools.kernels.scanning import is_utf8

SLOW_PATH = -1  # the block needs the Python encoder
TAB, LF, QUOTE, APOSTROPHE, BACKSLASH, ZERO, NINE = b"\t\n\"'\\09"
MAX_ESCAPE_BYTES = len(r"\u0000")


class Dialect(NamedTuple):
    is_special: Text  # by byte: whether it is a separator, or needs quotes or an escape
    escapes: Text  # MAX_ESCAPE_BYTES for each byte
    escape_sizes: Text
    framing: Text  # the text before each cell, and after the last one
    framing_offsets: Ints
    is_csv: bool
    escapes_formulas: bool


@helper
def _is_formula_start(rows: Text, offset: int) -> bool:
    """Match `=`, `+`, `-`, `@` and their full-width forms."""
    byte = rows[offset]
    if byte == 0xEF and rows[offset + 1] == 0xBC:
        last = rows[offset + 2]
        return last == 0x9D or last == 0x8B or last == 0x8D or last == 0xA0
    return byte == 0x3D or byte == 0x2B or byte == 0x2D or byte == 0x40


@helper
def _may_be_whitespace(rows: Text, offset: int) -> bool:
    byte = rows[offset]
    if byte < 0xC2:
        return byte <= 0x20
    second = rows[offset + 1]
    if byte == 0xC2:
        return second == 0x85 or second == 0xA0
    if byte == 0xE2:
        last = rows[offset + 2]
        is_space = second == 0x80 and (last <= 0x8A or 0xA8 <= last <= 0xAF)
        return is_space or (second == 0x81 and last == 0x9F)
    is_ogham_or_cjk = (byte == 0xE1 and second == 0x9A) or (byte == 0xE3 and second == 0x80)
    return is_ogham_or_cjk and rows[offset + 2] == 0x80


@helper
def _write_escaped_cell(
    output: Bytes, size: int, rows: Text, offset: int, dialect: Dialect, is_group: bool
) -> tuple[int, int]:
    """Return the new size, and the offset of the separator after the cell or SLOW_PATH."""
    while rows[offset] != TAB and rows[offset] != LF:
        byte = rows[offset]
        if is_group and byte == BACKSLASH:
            return size, SLOW_PATH
        start = byte * MAX_ESCAPE_BYTES
        size = copy_bytes(output, size, dialect.escapes, start, start + dialect.escape_sizes[byte])
        offset += 1
    return size, offset


@helper
def _write_framing(output: Bytes, size: int, dialect: Dialect, index: int) -> int:
    start, end = dialect.framing_offsets[index], dialect.framing_offsets[index + 1]
    if end - start > 2:
        return copy_bytes(output, size, dialect.framing, start, end)
    output[size], output[size + 1] = dialect.framing[start], dialect.framing[start + 1]
    return size + end - start


@kernel
def _convert_rows(rows: Text, dialect: Dialect, output: Bytes, row_count: Ints) -> int:
    """Return the size of the output, or SLOW_PATH. `rows` is valid UTF-8 and ends in LF."""
    text_column_count = len(dialect.framing_offsets) - 3
    is_special = dialect.is_special
    size = offset = converted_count = 0
    while offset < len(rows):
        for column in range(text_column_count):
            size = _write_framing(output, size, dialect, column)
            cell_start, output_start, is_formula = offset, size, False
            if dialect.escapes_formulas:
                if _may_be_whitespace(rows, offset):
                    return SLOW_PATH
                is_formula = _is_formula_start(rows, offset)
            output[size] = APOSTROPHE
            size += is_formula
            byte = rows[offset]
            while not is_special[byte]:
                output[size] = byte
                size, offset = size + 1, offset + 1
                byte = rows[offset]
            if byte != TAB:
                is_group = column < text_column_count - 1
                if dialect.is_csv and byte == BACKSLASH:
                    if is_group:
                        return SLOW_PATH
                    # A backslash is ordinary in a word, and does not by itself need quotes.
                    while not is_special[byte] or byte == BACKSLASH:
                        output[size] = byte
                        size, offset = size + 1, offset + 1
                        byte = rows[offset]
                if byte != TAB:
                    output[output_start] = QUOTE
                    size = output_start + dialect.is_csv
                    output[size] = APOSTROPHE
                    size, offset = _write_escaped_cell(
                        output, size + is_formula, rows, cell_start, dialect, is_group
                    )
                    if offset == SLOW_PATH or rows[offset] != TAB:
                        return SLOW_PATH
                    output[size] = QUOTE
                    size += dialect.is_csv
            offset += 1
        size = _write_framing(output, size, dialect, text_column_count)
        count_start = offset
        while ZERO <= rows[offset] <= NINE:
            output[size] = rows[offset]
            size, offset = size + 1, offset + 1
        if rows[offset] != LF or offset == count_start:
            return SLOW_PATH
        size = _write_framing(output, size, dialect, text_column_count + 1)
        offset, converted_count = offset + 1, converted_count + 1
    row_count[0] = converted_count
    return size


def _create_dialect(column_names: list[str], name: str) -> Dialect:
    escapes = [bytes([byte]) for byte in range(256)]
    if name == "jsonl":
        special_bytes = b'"\\' + bytes(range(0x20))
        for byte in special_bytes:
            escapes[byte] = json.dumps(chr(byte))[1:-1].encode()
        # The quotes around each text cell are part of the framing.
        template = "".join(f'"{column}":"\0",' for column in column_names[:-1])
        framing = f'{{{template}"{column_names[-1]}":\0}}\n'.encode().split(b"\0")
    else:
        special_bytes, escapes[QUOTE] = b'",\r\t\n\\', b'""'
        framing = [b"", *[b","] * (len(column_names) - 1), b"\r\n"]
    return Dialect(
        bytes(byte in special_bytes for byte in range(256)),
        b"".join(escape.ljust(MAX_ESCAPE_BYTES) for escape in escapes),
        bytes(map(len, escapes)),
        b"".join(framing),
        np.cumsum([0, *map(len, framing)]),
        is_csv=name != "jsonl",
        escapes_formulas=name == "csv",
    )


class RowConverter:
    def __init__(self, column_names: list[str], dialect_name: str) -> None:
        """`dialect_name` is "csv", "raw-csv" or "jsonl"."""
        self._dialect = _create_dialect(column_names, dialect_name)
        self._output = np.empty(0, np.uint8)

    def convert_rows(self, rows: bytes) -> tuple[int, memoryview] | None:
        """Return (row count, output), or None. The next call overwrites the output."""
        if not rows.endswith(b"\n") or not is_utf8(rows):
            return None
        # A row has at least 3 bytes. Only the pages that are written use memory.
        framing_size = len(self._dialect.framing)
        capacity = (len(rows) + 3) * (MAX_ESCAPE_BYTES + framing_size // 3 + 1)
        if len(self._output) < capacity:
            self._output = np.empty(capacity + capacity // 8, np.uint8)
        row_count = np.zeros(1, np.int64)
        size = _convert_rows(rows, self._dialect, self._output, row_count)
        return None if size == SLOW_PATH else (int(row_count[0]), self._output[:size].data)
