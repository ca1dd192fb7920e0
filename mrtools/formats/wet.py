"""Common Crawl's WET files, in which a record is the text of one page."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from mrtools.batching import iter_batches
from mrtools.errors import BadInput
from mrtools.formats import warc
from mrtools.formats.base import RangeReader, move_boundaries
from mrtools.formats.batches import BATCH_BYTES, DocumentBatch, PairBatch, PartLayout, split_pairs
from mrtools.formats.encoding import INVALID_TEXT_MESSAGE, check_is_text
from mrtools.formats.fields import describe_missing_field
from mrtools.formats.records import Record, RecordFormat
from mrtools.formats.stream import FileRange, InputStream
from mrtools.formats.warc import WarcRecord

FIELD_NAMES = "text", "url", "date"
_FILE_DESCRIPTION_TYPES = b"warcinfo", b"metadata"


def _read_pages(stream: InputStream) -> Iterator[list[WarcRecord]]:
    """Yield batches of conversion records."""

    def iter_pages() -> Iterator[WarcRecord]:
        chunks = stream.read_bytes()
        head = next(chunks, b"")
        check_is_text(head, None)
        for record in warc.read_records(stream.file_range.start, chain([head], chunks)):
            if (record_type := record.get_field(b"warc-type")) == b"conversion":
                yield record
            elif record_type not in _FILE_DESCRIPTION_TYPES:
                name = (record_type or b"missing").decode(errors="replace")
                problem = f"its WARC-Type is {name:.40}, not conversion. Use the crawl's WET files"
                stream.reject_line(record.offset, problem)

    return iter_batches(iter_pages(), BATCH_BYTES, lambda page: len(page.header) + len(page.body))


class WetFormat(RecordFormat):
    layout = PartLayout(".wet")

    def align_ranges(self, ranges: list[FileRange], read: RangeReader) -> list[list[FileRange]]:
        size = ranges[0].file_size
        return move_boundaries(ranges, lambda offset: warc.find_record_start(read, offset, size))

    def _decode_pages(
        self, stream: InputStream, pages: Iterable[WarcRecord]
    ) -> Iterator[tuple[WarcRecord, dict[str, Any]]]:
        errors = "replace" if self.options.allows_invalid_bytes else "strict"
        for page in pages:
            try:
                text = page.body.decode(stream.context.encoding or "utf-8", errors)
            except UnicodeError:
                stream.reject_line(page.offset, INVALID_TEXT_MESSAGE)
                continue
            url, date = (
                (page.get_field(name) or b"").decode(errors="replace")
                for name in (b"warc-target-uri", b"warc-date")
            )
            url = url.removeprefix("<").removesuffix(">")  # as the grammar of WARC 1.0 has it
            yield page, {"text": text, "url": url or None, "date": date or None}

    def _convert_pages(self, stream: InputStream, pages: Iterable[WarcRecord]) -> Iterator[Record]:
        for page, fields in self._decode_pages(stream, pages):
            topics = [fields.get(name) for name in self.options.topic_fields]
            texts = [fields[name] for name in self.options.text_fields or ["text"]]
            yield Record(page.offset, page.header + page.body + warc.TRAILER, topics, texts)

    def parse_records(self, stream: InputStream) -> Iterator[Iterable[Record]]:
        required_topics = self.options.topic_fields if self.options.default_topic is None else ()
        for name in (*required_topics, *self.options.text_fields):
            if name not in FIELD_NAMES:
                problem = describe_missing_field(name, FIELD_NAMES, name in required_topics)
                raise BadInput(f"its records have {problem}.")
        return (self._convert_pages(stream, pages) for pages in _read_pages(stream))

    def read_documents(self, stream: InputStream) -> Iterator[DocumentBatch]:
        options = self.options
        if options.topic_fields or options.text_fields != ("text",) or stream.context.encoding:
            yield from super().read_documents(stream)
            return
        for pages in _read_pages(stream):  # the fast path, which decodes nothing
            batch = DocumentBatch.from_lists([page.body for page in pages])
            if not stream.backend.is_utf8(batch.texts):
                valid_pages = self._decode_pages(stream, pages)
                batch = DocumentBatch.from_lists([page.body for page, _ in valid_pages])
            if batch.text_ends:
                stream.mark_valid()
                yield batch

    def read_pairs(self, stream: InputStream) -> Iterator[PairBatch]:
        name = stream.file_range.name
        for pages in _read_pages(stream):
            decoded_pages = self._decode_pages(stream, pages)
            if pairs := [((name, page.offset), fields) for page, fields in decoded_pages]:
                yield split_pairs(pairs)
