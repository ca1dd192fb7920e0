"""Feeds an n-gram counter in batches of bounded size, and flushes it when it is full."""

from collections.abc import Iterable, Iterator
from itertools import compress

from mrtools.formats.batches import DocumentBatch
from mrtools.formats.count_rows import parse_row
from mrtools.jobs.counting.counter import WordFilter
from mrtools.jobs.counting.ngram_counter import NgramCounter
from mrtools.text.documents import DocumentUnit, link_blocks
from mrtools.text.lines import align_blocks, find_last_line_end
from mrtools.text.tokenizers import PatternTokenizer

MAX_BATCH_BYTES = 4 << 20

ShuffleBatches = Iterator[tuple[int, bytes]]  # partition indexes and serialized rows


class NgramMapper:
    def __init__(self, counter: NgramCounter, word_filter: WordFilter | None) -> None:
        self.counter, self._word_filter = counter, word_filter

    def map_text(
        self, batches: Iterable[DocumentBatch], context_words: list[str]
    ) -> ShuffleBatches:
        """Count the consecutive blocks of a range of plain text."""
        unit = self.counter.selection.document_unit
        for index, batch in enumerate(batches):
            if context_words and not index:
                yield from self.flush_rows(is_final=True)
                self.counter.set_context(context_words)
            yield from self._add_batch(batch, unit, is_continued=index > 0)

    def map_records(self, batches: Iterable[DocumentBatch]) -> ShuffleBatches:
        for batch in batches:
            yield from self._add_batch(batch, "file", is_continued=False)

    def _add_batch(
        self, batch: DocumentBatch, unit: DocumentUnit, is_continued: bool
    ) -> ShuffleBatches:
        for part, continues_part in self._divide_batch(batch):
            self.counter.add_documents(part, unit, is_continued or continues_part)
            if self.counter.is_full():
                yield from self.flush_rows(is_final=False)

    def _divide_batch(self, batch: DocumentBatch) -> Iterator[tuple[DocumentBatch, bool]]:
        """Yield small batches, each with whether it continues the last text of the one before."""
        texts, ends = batch.texts, batch.text_ends
        if len(texts) <= MAX_BATCH_BYTES:
            yield batch, False
        elif len(ends) > 1:
            middle, groups = len(ends) // 2, bytes(batch.groups)
            cut, later_groups = ends[middle - 1], groups.split(b"\n", middle)[-1]
            later_ends = [end - cut for end in ends[middle:]]
            earlier_groups = groups[: len(groups) - len(later_groups)]
            yield from self._divide_batch(DocumentBatch(texts[:cut], ends[:middle], earlier_groups))
            yield from self._divide_batch(DocumentBatch(texts[cut:], later_ends, later_groups))
        else:
            starts = range(0, len(texts), MAX_BATCH_BYTES)
            chunks = (bytes(texts[start : start + MAX_BATCH_BYTES]) for start in starts)
            blocks = (block for _, block in align_blocks(chunks, 0, self._find_cut, "word"))
            for index, block in enumerate(link_blocks(blocks)):
                yield DocumentBatch(block, [len(block)], batch.groups), index > 0

    def _find_cut(self, data: bytes) -> int:
        tokenizer = self.counter.selection.tokenizer
        if isinstance(tokenizer, PatternTokenizer):
            return find_last_line_end(data)
        return tokenizer.find_last_boundary(data)

    def flush_rows(self, is_final: bool) -> ShuffleBatches:
        for partition, rows in self.counter.flush_rows(is_final):
            if self._word_filter:
                lines = rows.split(b"\n")[:-1]
                mask = self._word_filter(b"\n".join(parse_row(line)[1] for line in lines).decode())
                rows = b"\n".join([*compress(lines, mask), b""])
            if rows:
                yield partition, rows
