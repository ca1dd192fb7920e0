"""Plain text, in which a record is a line."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from mrtools.batching import iter_batches
from mrtools.errors import BadInput
from mrtools.formats.base import FormatOptions, InputFormat, RangeReader
from mrtools.formats.batches import DocumentBatch, PairBatch
from mrtools.formats.stream import FileRange, InputStream
from mrtools.text.lines import LINE_ENDS, Blocks, find_last_line_end, iter_lines, split_lines
from mrtools.text.tokenizers import WHITESPACE

_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?[ \t]*\{[ \t]*"')
_HEAD_BYTES = 256
_MAX_JSON_BYTES = 64 << 20  # of a first line that is parsed to see whether it is JSON


class LinePositions(Sequence[tuple[str, int]]):
    """The (path, offset) of each line in a block, computed on first access."""

    def __init__(self, name: str, offset: int, block: bytes) -> None:
        self._name, self._offset, self._block = name, offset, block

    @cached_property
    def _positions(self) -> list[tuple[str, int]]:
        return [(self._name, offset) for offset, _ in iter_lines(self._offset, self._block)]

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Any) -> Any:
        return self._positions[index]

    def __iter__(self) -> Iterator[tuple[str, int]]:
        return iter(self._positions)


class TextFormat(InputFormat):
    SKIPPED_LINES = b"\n\n"  # replaces bad lines in a document, so that no n-gram crosses them

    def __init__(
        self,
        options: FormatOptions | None = None,
        find_word_boundary: Callable[[bytes], int] | None = None,
        rejects_json: bool = False,
    ) -> None:
        """`find_word_boundary` lets a job that needs only whole words read lines of any length.

        `rejects_json` is for a file that is text only by default: counting the words of JSON's
        syntax and escapes would give a wrong result.
        """
        super().__init__(options)
        self._find_word_boundary, self._rejects_json = find_word_boundary, rejects_json
        if find_word_boundary:
            self.separators = WHITESPACE

    def align_ranges(self, ranges: list[FileRange], read: RangeReader) -> list[list[FileRange]]:
        if self._rejects_json and _JSON_START.match(read(0, _HEAD_BYTES)):
            # The first task must see the whole first line.
            ranges = [file_range._replace(separators=LINE_ENDS.decode()) for file_range in ranges]
        return super().align_ranges(ranges, read)

    def _read_blocks(self, stream: InputStream) -> Blocks:
        offset, chunks = stream.read_text()
        if self._rejects_json and stream.file_range.start == 0:
            chunks = _reject_json(chunks)
        if not (find_word_boundary := self._find_word_boundary):
            return stream.align_blocks(offset, chunks)
        return stream.align_blocks(
            offset,
            chunks,
            lambda data: find_last_line_end(data) or find_word_boundary(data),
            "word",
        )

    def read_documents(self, stream: InputStream) -> Iterator[DocumentBatch]:
        for offset, block in self._read_blocks(stream):
            runs, end = [], offset
            for start, run in stream.split_at_invalid_lines(offset, block):
                runs += [self.SKIPPED_LINES, run] if start > end else [run]
                end = start + len(run)
            text = b"".join([*runs, self.SKIPPED_LINES] if end < offset + len(block) else runs)
            if text and not text.isspace():
                stream.mark_valid()
            yield DocumentBatch(text, [len(text)])

    def read_pairs(self, stream: InputStream) -> Iterator[PairBatch]:
        for offset, block in stream.read_valid_blocks():
            yield LinePositions(stream.file_range.name, offset, block), split_lines(block.decode())


def _reject_json(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Return `chunks`, or raise BadInput if their first line is a JSON object."""
    head = [next(chunks, b"")]
    if len(head[0]) < _HEAD_BYTES:
        head = [b"".join([*head, *next(iter_batches(chunks, _HEAD_BYTES, len), [])])]
    if _JSON_START.match(head[0]):
        size = len(head[0])
        while b"\n" not in head[-1] and size < _MAX_JSON_BYTES and (chunk := next(chunks, b"")):
            head.append(chunk)
            size += len(chunk)
        with contextlib.suppress(ValueError, RecursionError):
            fields = json.loads(b"".join(head).splitlines()[0])
            raise BadInput(
                f"its first line is a JSON object (the fields are: {', '.join(fields):.300}). "
                "Count one with --text-field, or the raw lines with --format text."
            )
    return chain(head, chunks)


class WholeFileFormat(InputFormat):
    """Any file, which one task reads as bytes."""

    separators = b""
