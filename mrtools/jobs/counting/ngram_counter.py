"""The mapper's counter for n-grams, stems and document frequencies, and its Python version."""

import zlib
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator

from mrtools.formats.batches import DocumentBatch
from mrtools.formats.count_rows import format_row
from mrtools.jobs.counting import python_counter
from mrtools.jobs.counting.options import WordSelection
from mrtools.text.documents import DocumentUnit, split_sequences

Term = tuple[str, bool]  # a word or its stem, and whether it is a stop word


class NgramCounter(ABC):
    """Counts by (group, n-gram). Unless `grouped` is true, every group is `b""`."""

    def __init__(
        self, selection: WordSelection, grouped: bool, partition_count: int, scratch_directory: str
    ) -> None:
        self.selection = selection
        self.grouped = grouped
        self.partition_count = partition_count
        self.scratch_directory = scratch_directory
        self.token_counts: Counter[bytes] = Counter()  # by group; complete after the final flush
        self._context: list[Term] = []

    def set_context(self, words: list[str]) -> None:
        """Give the uncounted words that precede the next text. The counter must be empty."""
        self._context = list(zip(*self.selection.convert_words(words), strict=True))

    @abstractmethod
    def add_documents(self, batch: DocumentBatch, unit: DocumentUnit, is_continued: bool) -> None:
        """If `is_continued`, the first text is the rest of the last one that was added.

        A batch has one text, unless `unit` is "file".
        """

    @abstractmethod
    def is_full(self) -> bool:
        """Return whether the counter has reached its memory limit."""

    @abstractmethod
    def flush_rows(self, is_final: bool) -> Iterator[tuple[int, bytes]]:
        """Yield (partition index, serialized rows), and empty the counter.

        Unless `is_final`, the last text can still be continued.
        """


class PythonNgramCounter(NgramCounter):
    """The reference implementation, with no start-up cost."""

    def __init__(
        self, selection: WordSelection, grouped: bool, partition_count: int, scratch_directory: str
    ) -> None:
        super().__init__(selection, grouped, partition_count, scratch_directory)
        self._counts: Counter[tuple[bytes, str]] = Counter()
        self._previous_terms: list[Term] = []
        self._document_ngrams: set[str] = set()

    def add_documents(self, batch: DocumentBatch, unit: DocumentUnit, is_continued: bool) -> None:
        for group, text in zip(batch.list_groups(), batch.list_texts(), strict=True):
            if not is_continued:
                self._previous_terms, self._context, self._document_ngrams = (
                    self._context,
                    [],
                    set(),
                )
            is_continued = False
            for index, sequence in enumerate(split_sequences(text, unit)):
                if index:
                    self._previous_terms = []
                if index and unit != "file":
                    self._document_ngrams = set()
                self._add_words(group, self.selection.tokenizer.tokenize(sequence.decode()))

    def _add_words(self, group: bytes, words: list[str]) -> None:
        if not words:
            return
        self.token_counts[group] += len(words)
        terms = [*self._previous_terms, *zip(*self.selection.convert_words(words), strict=True)]
        strings = [string for string, _ in terms]
        ngrams = [
            " ".join(strings[end - length + 1 : end + 1])
            for length in self.selection.ngram_lengths
            for end in range(max(length - 1, len(self._previous_terms)), len(terms))
            if not terms[end - length + 1][1] and not terms[end][1]
        ]
        if self.selection.counts_documents:
            ngrams = list(set(ngrams) - self._document_ngrams)
            self._document_ngrams.update(ngrams)
        self._counts.update((group, ngram) for ngram in ngrams)
        self._previous_terms = terms[-self.selection.ngram_lengths[-1] :]

    def is_full(self) -> bool:
        return len(self._counts) >= python_counter.MAX_ROWS

    def flush_rows(self, is_final: bool) -> Iterator[tuple[int, bytes]]:
        rows_by_partition = defaultdict(list)
        for (group, ngram), count in self._counts.items():
            partition = zlib.crc32(word := ngram.encode()) % self.partition_count
            rows_by_partition[partition].append(format_row(group, word, count))
        self._counts = Counter()
        return ((partition, b"".join(rows)) for partition, rows in rows_by_partition.items())
