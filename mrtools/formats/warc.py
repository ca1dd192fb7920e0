"""WARC framing: each record is a header, a body of its Content-Length, and two line ends."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mrtools.errors import BadLine
from mrtools.formats.base import RangeReader

MAX_HEADER_BYTES = 1 << 17
MAX_BODY_BYTES = 16 << 20  # Common Crawl truncates a page at 5 MiB
TRAILER = b"\r\n\r\n"
_MAX_BOUNDARY_ATTEMPTS = 4
_SCAN_BYTES = 1 << 16
_VERSION = b"WARC/"
_HEADER = re.compile(rb"WARC/\d\.\d+\r?\n(?:[^\r\n][^\n]*+\n)*+\r?\n")
_CONTENT_LENGTH = re.compile(rb"\n(?i:content-length):[ \t]*(\d{1,18})[ \t]*\r?\n")
_TRAILER = re.compile(rb"[\r\n]+|\Z")
_PADDING = re.compile(rb"(?:[\r\n]|\xef\xbb\xbf)*+")  # concatenated files keep byte-order marks
_DAMAGE_HINT = "Get a complete, unedited copy of the file, or give its --format."


class WarcRecord(NamedTuple):
    offset: int
    header: bytes
    body: bytes

    def get_field(self, name: bytes) -> bytes | None:
        """`name` is in lower case."""
        if (start := self.header.lower().find(b"\n%s:" % name)) < 0:
            return None
        return self.header[start + len(name) + 2 : self.header.index(b"\n", start + 1)].strip()


def _find_body(data: bytes, start: int) -> tuple[int, int] | None:
    """Return the bounds of the body, if a record's header is at `start`."""
    header = _HEADER.match(data, start, start + MAX_HEADER_BYTES)
    if header and (length := _CONTENT_LENGTH.search(data, start, header.end())):
        return header.end(), header.end() + int(length[1])
    return None


def read_records(offset: int, chunks: Iterator[bytes]) -> Iterator[WarcRecord]:
    """Yield the records of `chunks`, which start at `offset` of their file."""
    data, position = b"", 0

    def fill_buffer(size: int) -> None:
        """Make `size` bytes available from `position` on, unless the input ends first."""
        nonlocal data, position, offset
        pieces, available_size = [], len(data) - position
        while available_size < size and (chunk := next(chunks, None)) is not None:
            pieces.append(chunk)
            available_size += len(chunk)
        if pieces:
            data, offset, position = b"".join([data[position:], *pieces]), offset + position, 0

    while True:
        if len(data) - position < MAX_HEADER_BYTES:
            fill_buffer(MAX_HEADER_BYTES)
        if position == len(data):
            return
        if not (bounds := _find_body(data, position)):
            if (padding := _PADDING.match(data, position)) and padding[0]:
                position = padding.end()
                continue
            problem = "expected a complete WARC header with a Content-Length."
            raise BadLine(offset + position, f"{problem} {_DAMAGE_HINT}")
        header, body_size = data[position : bounds[0]], bounds[1] - bounds[0]
        if body_size > MAX_BODY_BYTES:
            problem = f"the record exceeds the limit of {MAX_BODY_BYTES >> 20} MiB. Split it."
            raise BadLine(offset + position, problem)
        if bounds[1] + len(TRAILER) > len(data):
            fill_buffer(len(header) + body_size + len(TRAILER))
        end = position + len(header) + body_size
        if end > len(data) or not (trailer := _TRAILER.match(data, end)):
            problem = "the record is truncated, or its Content-Length is wrong."
            raise BadLine(offset + position, f"{problem} {_DAMAGE_HINT}")
        yield WarcRecord(offset + position, header, data[end - body_size : end])
        position = trailer.end()


def find_record_start(read: RangeReader, offset: int, file_size: int) -> int:
    """Return an offset >= `offset` at which a record certainly starts, or else `file_size`.

    A page can quote a WARC record. A candidate is therefore accepted only if nothing before it that
    looks like a header claims its bytes. The limit on a record's size bounds that search.
    """
    marker = b"\n" + _VERSION
    for _ in range(_MAX_BOUNDARY_ATTEMPTS):
        while (index := read(offset - 1, offset + _SCAN_BYTES + len(marker)).find(marker)) < 0:
            offset += _SCAN_BYTES
            if offset >= file_size:
                return file_size
        offset += index
        window_start = max(offset - MAX_BODY_BYTES - MAX_HEADER_BYTES, 0)
        window, candidate = read(window_start, offset + MAX_HEADER_BYTES), offset - window_start
        claimed_end = 0
        for match in re.compile(_VERSION).finditer(window, 0, candidate):
            if bounds := _find_body(window, match.start()):
                claimed_end = max(claimed_end, bounds[1])
        if claimed_end < candidate:
            return offset
        offset = window_start + claimed_end + 1
        if offset >= file_size:
            break
    return file_size
