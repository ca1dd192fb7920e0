"""Splits plain text among tasks so that no n-gram is lost and no document is counted twice."""

import codecs
import json
import re
from collections.abc import Callable, Iterator

from mrtools.formats.base import RangeReader
from mrtools.formats.batches import DocumentBatch
from mrtools.formats.stream import FileRange, InputStream
from mrtools.formats.text import TextFormat
from mrtools.jobs.counting.options import WordSelection
from mrtools.text.documents import PARAGRAPH_END, get_open_line_end, link_blocks, split_sequences
from mrtools.text.lines import LINE_ENDS, is_utf8

WINDOW_SIZES = 4 << 10, 256 << 10  # bytes that the driver reads on each side of a boundary
MAX_STATE_LENGTH = 4096  # a range's state is part of every frame's label on Hadoop

Boundary = tuple[int, str]  # an offset, and the `format_state` of the range that starts there


def get_context_words(file_range: FileRange) -> list[str]:
    """Return the words before a range that begin n-grams which end within it."""
    return json.loads(file_range.format_state)[1:] if file_range.format_state else []


class SequenceTextFormat(TextFormat):
    """Text for n-grams and document counts. Each batch continues the one before it.

    An n-gram belongs to the range that has its last word. A document is never split if documents
    are counted. Where the driver finds no usable boundary, two ranges become one.
    """

    def __init__(
        self,
        selection: WordSelection,
        find_word_boundary: Callable[[bytes], int] | None,
        rejects_json: bool,
    ) -> None:
        super().__init__(None, find_word_boundary, rejects_json)
        self._selection = selection
        if selection.counts_documents:
            self.separators = b"" if selection.document_unit == "file" else LINE_ENDS

    def align_ranges(self, ranges: list[FileRange], read: RangeReader) -> list[list[FileRange]]:
        aligned = super().align_ranges(ranges, read)
        if self._selection.counts_documents and self._selection.document_unit == "line":
            return aligned
        template, boundaries = aligned[0][0], {0: (0, "")}
        for index, file_range in enumerate(ranges[1:], 1):
            offset, _ = next(reversed(boundaries.values()))
            if file_range.start > offset:
                candidates = (
                    self._find_boundary(template, file_range.start, size, read)
                    for size in WINDOW_SIZES
                )
                if boundary := next(filter(None, candidates), None):
                    boundaries[index] = boundary
        aligned, end = [[] for _ in ranges], template.file_size
        for index, (start, state) in reversed(boundaries.items()):
            aligned[index] = [
                template._replace(start=start, end=end, separators="", format_state=state)
            ]
            end = start
        return aligned

    def _find_boundary(
        self, file: FileRange, offset: int, window_size: int, read: RangeReader
    ) -> Boundary | None:
        start = max(offset - window_size, 0)
        window = read(start, min(offset + window_size, file.file_size))
        if self._selection.counts_documents:
            match = PARAGRAPH_END.search(window, offset - start)
            return (start + match.end(), "") if match else None
        separator = re.compile(b"\r\n|[%s]" % re.escape(file.separators.encode()))
        match = separator.search(window, offset - start)
        if not match or match.end() == len(window):
            return None
        before = window[: match.end()]
        # The window can start within a word or a line.
        before = separator.split(before, 1)[1] if start else before.removeprefix(codecs.BOM_UTF8)
        lines = before.splitlines(keepends=True)
        before = b"".join(line if is_utf8(line) else self.SKIPPED_LINES for line in lines)
        *earlier, sequence = split_sequences(before, self._selection.document_unit)
        context_length = self._selection.ngram_lengths[-1] - 1
        words = self._selection.tokenizer.tokenize(sequence.decode())[::-1][:context_length][::-1]
        if start and not earlier and len(words) < context_length:
            return None
        state = json.dumps([get_open_line_end(before).decode(), *words])
        return (start + match.end(), state) if len(state) <= MAX_STATE_LENGTH else None

    def read_documents(self, stream: InputStream) -> Iterator[DocumentBatch]:
        line_end = json.loads(stream.file_range.format_state or '[""]')[0].encode()
        blocks = (batch.texts for batch in super().read_documents(stream))
        return (DocumentBatch(text, [len(text)]) for text in link_blocks(blocks, line_end))
