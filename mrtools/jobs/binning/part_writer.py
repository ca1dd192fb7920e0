"""Writes one part in each bin, for consecutive records that have the same layout."""

import io
from collections.abc import Iterable

from mrtools.execution.context import TaskContext
from mrtools.execution.output_buffer import Data, OutputBuffer
from mrtools.formats.batches import RecordBatch
from mrtools.formats.compression import Codec
from mrtools.text.keywords import BinName


class PartWriter:
    def __init__(
        self, task: TaskContext, index: int, first_batch: RecordBatch, codec: Codec | None
    ) -> None:
        """The parts get the number `index`, and the layout of `first_batch`."""
        self._task, self._layout, self._codec = task, first_batch.layout, codec
        task.start_parts(index, self._get_suffix())

    def _get_suffix(self) -> str:
        return self._layout.suffix

    def accepts_batch(self, batch: RecordBatch) -> bool:
        """Return whether the records of `batch` can share a part with the earlier ones."""
        return batch.layout == self._layout

    def convert_batch(self, batch: RecordBatch) -> RecordBatch:
        """Return `batch` with its records as the bytes that `write_bins` takes."""
        return batch

    def is_full(self) -> bool:
        """Return whether `write_bins` must be called before another batch is converted."""
        return False

    def write_bins(self, bins: Iterable[tuple[BinName, Data]]) -> None:
        """Append the records of every batch that was converted since the last call."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


class BytePartWriter(PartWriter):
    """For formats in which a part is a header and then its records' bytes.

    Each flushed buffer is a gzip member or Zstandard frame of its own, so that no bin keeps a
    compressor in memory.
    """

    def __init__(
        self, task: TaskContext, index: int, first_batch: RecordBatch, codec: Codec | None
    ) -> None:
        super().__init__(task, index, first_batch, codec)
        self._buffer: OutputBuffer[BinName] = OutputBuffer(self._write_compressed)
        self._write = self._buffer.write if codec else task.write_output
        self._started_bins: set[BinName] = set()

    def _get_suffix(self) -> str:
        return self._layout.suffix + (f".{self._codec}" if self._codec else "")

    def _write_compressed(self, name: BinName, data: Data) -> None:
        from xopen import xopen

        compressed = io.BytesIO()
        with xopen(compressed, "wb", format=self._codec, threads=0) as file:
            file.write(data)
        self._task.write_output(name, compressed.getvalue())

    def write_bins(self, bins: Iterable[tuple[BinName, Data]]) -> None:
        for name, records in bins:
            if self._layout.header and name not in self._started_bins:
                self._started_bins.add(name)
                self._write(name, self._layout.header)
            self._write(name, records)

    def close(self) -> None:
        self._buffer.flush()
