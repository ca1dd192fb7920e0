"""Writes each bin's Parquet part, with one Parquet writer open at a time.

The binner routes row numbers in place of records. Each bin's rows are spilled as Arrow IPC, so
that memory does not grow with the number of bins.
"""

import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from mrtools.batching import iter_batches
from mrtools.execution.context import TaskContext
from mrtools.execution.output_buffer import Data
from mrtools.formats.batches import RecordBatch
from mrtools.formats.compression import Codec
from mrtools.jobs.binning.part_writer import PartWriter
from mrtools.storage.spill import Span, SpillFile
from mrtools.text.keywords import BinName

MAX_BUFFERED_BYTES = 64 << 20  # of rows and row numbers
ROW_GROUP_BYTES = 32 << 20  # before encoding
_PARQUET_CODECS = {None: "snappy", "gz": "gzip", "zst": "zstd"}


class _Sink(io.RawIOBase):
    def __init__(self, write: Callable[[Data], None]) -> None:
        self._write = write

    def writable(self) -> bool:
        return True

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._write(data)
        return len(data)


def _serialize_table(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def _create_spill_field(field: pa.Field) -> pa.Field:
    """Replace views, which `take` does not support, and dictionaries, which every bin would repeat.

    An ordered dictionary stays, as it defines the order of its values.
    """
    data_type = field.type
    if pa.types.is_dictionary(data_type) and not data_type.ordered:
        return field.with_type(data_type.value_type)
    if pa.types.is_struct(data_type):
        return field.with_type(pa.struct(map(_create_spill_field, data_type)))
    if pa.types.is_map(data_type):
        key, item = map(_create_spill_field, (data_type.key_field, data_type.item_field))
        return field.with_type(pa.map_(key, item, data_type.keys_sorted))
    if pa.types.is_list(data_type) or pa.types.is_large_list(data_type):
        create_list = pa.list_ if pa.types.is_list(data_type) else pa.large_list
        return field.with_type(create_list(_create_spill_field(data_type.value_field)))
    if pa.types.is_string_view(data_type):
        return field.with_type(pa.large_string())
    return field.with_type(pa.large_binary()) if pa.types.is_binary_view(data_type) else field


def _restore_schema(table: pa.Table, schema: pa.Schema) -> Iterator[pa.Table]:
    """Yield row groups that are small enough for the index types of their dictionaries."""
    try:
        yield table.cast(schema)
    except pa.ArrowInvalid:
        if len(table) < 2:
            raise
        yield from _restore_schema(table[: len(table) // 2], schema)
        yield from _restore_schema(table[len(table) // 2 :], schema)


class ParquetPartWriter(PartWriter):
    def __init__(
        self, task: TaskContext, index: int, first_batch: RecordBatch, codec: Codec | None
    ) -> None:
        super().__init__(task, index, first_batch, codec)
        self._schema = first_batch.records.schema
        self._spill_schema = pa.schema(map(_create_spill_field, self._schema))
        self._spill = SpillFile(task.scratch_directory)
        self._spans: defaultdict[BinName, list[Span]] = defaultdict(list)
        self._reset_buffers()

    def _reset_buffers(self) -> None:
        self._batches: list[pa.RecordBatch] = []
        self._row_numbers: defaultdict[BinName, bytearray] = defaultdict(bytearray)  # of int64
        self._row_count = self._buffered_bytes = 0

    def accepts_batch(self, batch: RecordBatch) -> bool:
        return super().accepts_batch(batch) and batch.records.schema.equals(self._schema)

    def convert_batch(self, batch: RecordBatch) -> RecordBatch:
        rows = batch.records.cast(self._spill_schema)
        numbers = np.arange(self._row_count, self._row_count + len(rows), dtype=np.int64)
        self._batches.append(rows)
        self._row_count += len(rows)
        self._buffered_bytes += rows.nbytes
        ends = np.arange(1, len(rows) + 1) * numbers.itemsize
        return batch._replace(records=numbers.tobytes(), record_ends=ends)

    def is_full(self) -> bool:
        return self._buffered_bytes >= MAX_BUFFERED_BYTES

    def write_bins(self, bins: Iterable[tuple[BinName, Data]]) -> None:
        for name, numbers in bins:
            self._row_numbers[name] += numbers
            self._buffered_bytes += len(numbers)
        if self.is_full():
            self._spill_rows()

    def _spill_rows(self) -> None:
        table = pa.Table.from_batches(self._batches, self._spill_schema)
        row_numbers = self._row_numbers
        self._reset_buffers()
        table = table.combine_chunks()  # or `take` would do so for each bin
        for name, numbers in row_numbers.items():
            indexes = pa.Array.from_buffers(
                pa.int64(), len(numbers) // 8, [None, pa.py_buffer(numbers)]
            )
            self._spans[name] += self._spill.write_chunks([_serialize_table(table.take(indexes))])

    def close(self) -> None:
        with self._spill:
            self._spill_rows()
            for name, spans in self._spans.items():
                self._write_part(name, spans)

    def _write_part(self, name: BinName, spans: list[Span]) -> None:
        sink = _Sink(partial(self._task.write_output, name))
        compression = _PARQUET_CODECS[self._codec]
        with parquet.ParquetWriter(sink, self._schema, compression=compression) as writer:
            for chunks in iter_batches(self._spill.read_chunks(spans), ROW_GROUP_BYTES, len):
                tables = [pa.ipc.open_stream(chunk).read_all() for chunk in chunks]
                table = pa.concat_tables(tables).combine_chunks()
                for row_group in _restore_schema(table, self._schema):
                    writer.write_table(row_group)
