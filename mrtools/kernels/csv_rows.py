"""Extracts the selected cells from table rows, and stops at a row that Python must parse."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mrtools.jit.decorators import Bytes, Ints, Text, helper, kernel
from mrtools.jit.primitives import (
    VECTOR_SIZE,
    copy_bytes,
    count_trailing_zeros,
    load_vector,
    match_byte,
)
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
from mrtools.kernels.scanning import CR, LF, SPACE, TAB

NO_BYTE = 0xFF  # never occurs in UTF-8
BOM_LEAD_BYTE = 0xEF
START, END, ESCAPE_COUNT = range(3)  # the fields of a cell in `Table.cells`
CELL_SIZE = 3


class Table(NamedTuple):
    delimiter: int
    quote: int  # or NO_BYTE
    escape: int  # a backslash that can precede a quote or itself, or NO_BYTE
    topic_columns: Ints
    text_columns: Ints
    min_cell_count: int
    max_row_size: int
    first_name: Text  # of the header; a row that starts with it may be a repeated header
    cells: Ints  # scratch: the current row's cells, without their quotes


@helper
def _find_either(text: Text, offset: int, limit: int, first: int, second: int, third: int) -> int:
    """Return the offset of the next of three bytes, by a SIMD search, or at least `limit`."""
    while offset < limit:
        vector = load_vector(text, offset)
        mask = match_byte(vector, first) | match_byte(vector, second) | match_byte(vector, third)
        if mask:
            return offset + count_trailing_zeros(mask)
        offset += VECTOR_SIZE
    return limit


@helper
def _scan_quoted_cell(text: Text, start: int, limit: int, table: Table) -> tuple[int, int]:
    """Return the offset of the closing quote or SLOW_PATH, and the number of escapes before it."""
    # In a TSV, a quoted tab can be a stray quote that swallows rows, which Python checks for.
    suspect = TAB if table.delimiter == TAB else NO_BYTE
    offset, escape_count = start, 0
    while True:
        offset = _find_either(text, offset, limit, table.quote, table.escape, suspect)
        if offset + 1 >= limit or text[offset] == suspect:
            return SLOW_PATH, 0
        if text[offset] == table.quote and text[offset + 1] != table.quote:
            return offset, escape_count
        if text[offset + 1] != table.quote and text[offset + 1] != text[offset]:
            return SLOW_PATH, 0  # a backslash that escapes nothing
        offset, escape_count = offset + 2, escape_count + 1


@helper
def _scan_row(text: Text, offset: int, limit: int, table: Table) -> tuple[int, int]:
    """Fill `table.cells`. Return the offset of the row's LF or SLOW_PATH, and its cell count."""
    has_content = False
    for index in range(0, len(table.cells), CELL_SIZE):
        while text[offset] == SPACE:
            offset += 1
        if text[offset] == table.quote:
            start = offset + 1
            end, escape_count = _scan_quoted_cell(text, start, limit, table)
            if end == SLOW_PATH:
                break
            offset = end + 1 + (text[end + 1] == CR)
        else:
            start, escape_count = offset, 0
            offset = _find_either(text, offset, limit, table.delimiter, LF, table.escape)
            end = offset - (offset > start and text[offset - 1] == CR)
        table.cells[index + START], table.cells[index + END] = start, end
        table.cells[index + ESCAPE_COUNT] = escape_count
        has_content |= start < end and text[start] > SPACE
        if text[offset] == LF and has_content:
            return offset, index // CELL_SIZE + 1
        if text[offset] != table.delimiter:
            break
        offset += 1
    return SLOW_PATH, 0


@helper
def _write_cell(output: Bytes, size: int, text: Text, table: Table, column: int) -> int:
    """Append a cell with its escapes decoded, and return the new size."""
    index = column * CELL_SIZE
    start, end = table.cells[index + START], table.cells[index + END]
    for _ in range(table.cells[index + ESCAPE_COUNT]):
        escape = _find_either(text, start, end, table.quote, table.escape, table.quote)
        size = copy_bytes(output, size, text, start, escape)
        output[size] = text[escape + 1]
        size, start = size + 1, escape + 2
    return copy_bytes(output, size, text, start, end)


@helper
def _may_be_header(text: Text, row_start: int, table: Table) -> bool:
    """Return whether the first cell is the header's, or starts with a byte-order mark."""
    if text[row_start] == BOM_LEAD_BYTE and text[row_start + 1] == 0xBB:
        return True
    name, start, index = table.first_name, table.cells[START], 0
    size = table.cells[END] - start
    if not len(name):
        return False
    while index < len(name) - 1 and index < size and text[start + index] == name[index]:
        index += 1
    return index == len(name) - 1 and (size == index or text[start + index] <= SPACE)


@kernel
def _parse_rows(
    text: Text, start: int, limit: int, table: Table, output: FieldOutput, sizes: Ints
) -> int:
    """Parse the rows from `start` up to `limit`, and return the offset of the first one left."""
    while start < limit and sizes[RECORD_COUNT] < len(output.record_ends):
        if text[start] in (LF, CR):
            start += 1
            continue
        end, cell_count = _scan_row(text, start, limit, table)
        if (
            end == SLOW_PATH
            or cell_count < table.min_cell_count
            or end - start > table.max_row_size
        ):
            break
        if _may_be_header(text, start, table):
            break
        topic_size, text_size = sizes[TOPIC_SIZE], sizes[TEXT_SIZE]
        for column in table.topic_columns:
            topic_end = _write_cell(output.topics, topic_size, text, table, column)
            if has_control_character(output.topics, topic_size, topic_end):
                return start
            output.topics[topic_end] = TAB
            topic_size = topic_end + 1
        for index in range(len(table.text_columns) or cell_count):
            column = table.text_columns[index] if len(table.text_columns) else index
            text_size = _write_cell(output.texts, text_size, text, table, column)
            text_size = end_text_field(output.texts, text_size)
        commit_record(output, sizes, start, end + 1, text_size, topic_size)
        start = end + 1
    return start


class CsvParser:
    def __init__(
        self,
        delimiter: str,
        quoting: str,
        topic_columns: Sequence[int],
        text_columns: Sequence[int],
        max_cell_count: int,
        max_row_size: int,
        first_name: str | None,
    ) -> None:
        """`delimiter` is ASCII. If there are no `text_columns`, every cell is text."""
        self._table = Table(
            ord(delimiter),
            NO_BYTE if quoting == "none" else ord('"'),
            ord("\\") if quoting == "backslash" else NO_BYTE,
            np.array(topic_columns, np.int64),
            np.array(text_columns, np.int64),
            max([*topic_columns, *text_columns], default=0) + 1,
            max_row_size,
            b"" if first_name is None else first_name.encode() + b"\n",
            np.empty(max_cell_count * CELL_SIZE, np.int64),
        )

    def parse_block(self, block: bytes, start: int) -> tuple[FieldOutput, int]:
        """`block` is valid UTF-8 in which every CR is followed by LF. A row begins at `start`."""
        field_count = len(self._table.topic_columns) + len(self._table.text_columns)
        output, sizes = allocate_output(len(block) - start, field_count)
        end = _parse_rows(block, start, block.rfind(b"\n") + 1, self._table, output, sizes)
        return output.trim_arrays(sizes), end
