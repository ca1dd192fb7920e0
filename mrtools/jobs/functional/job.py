"""The job that `mapreduce` makes of plain functions."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

from mrjob.step import MRStep

from mrtools.execution.context import TaskContext
from mrtools.execution.records import KERNEL_MODULES, sort_records
from mrtools.formats.base import InputFormat
from mrtools.formats.batches import Pair
from mrtools.formats.registry import create_input_format, create_output_format
from mrtools.formats.stored import StoredFormat
from mrtools.formats.stream import FileRange, InputStream
from mrtools.jobs.base import BuiltInJob
from mrtools.jobs.functional.group_records import GroupEncoder, Record, decode_records
from mrtools.jobs.functional.groups import GroupBuffer
from mrtools.jobs.functional.pairs import KeyVal, validate_pairs
from mrtools.results.record import ROWS, RunRecord

MIN_COMPILED_BYTES = 4 << 20

OutputBatches = Iterator[tuple[int | None, bytes]]


class InputSpec(NamedTuple):
    """How one INPUT is read."""

    format_name: str
    is_stored: bool  # whether `format_name` is an output format, as for an earlier result
    bin_names: dict[str, str]  # by directory URI
    record_options: dict[str, Any] | None = None  # of an earlier result


@dataclass
class FunctionJobConfig:
    functions: bytes  # pickled: a map function for each INPUT, the combiner and the reducer
    inputs: list[InputSpec]
    output_format: str
    has_reducer: bool
    is_vectorized: bool


def create_function_record(output_format: str) -> RunRecord:
    return RunRecord("mapreduce", ["key", "value"], output_format, {"output_format": output_format})


def _call_reduce(reduce: Any, groups: Iterator[Iterator[Record]]) -> Iterator[Any]:
    """Yield what `reduce` returns for each key's records."""
    for records in groups:
        values = iter(next(records)[1])
        key = next(values)
        if record := next(records, None):
            later_values = (items[1:] for _, items, _ in records)
            values = chain(values, record[1][1:], chain.from_iterable(later_values))
        yield reduce(key, values)


class FunctionJob(BuiltInJob):
    NAME = "mapreduce"
    MAX_TASK_BYTES = 128 << 20
    block_size = 1 << 19  # so that a batch's lines stay in the processor's cache
    state: FunctionJobConfig

    def steps(self) -> list[MRStep]:
        if not self.state.has_reducer:
            return [MRStep(mapper=self.map_to_output)]
        return [MRStep(mapper=self.mapper, mapper_final=self.mapper_final, reducer=self.reducer)]

    def list_kernel_modules(self, input_bytes: int) -> list[str]:
        if self.state.has_reducer and input_bytes >= MIN_COMPILED_BYTES:
            return [*KERNEL_MODULES, "mrtools.kernels.vocabulary"]
        return []

    def get_input_format(self, name: str, input_index: int) -> InputFormat:
        format_name, is_stored, bin_names, record_options = self.state.inputs[input_index]
        if is_stored:
            return StoredFormat(create_output_format(format_name), bin_names, name, record_options)
        return create_input_format(format_name)

    def create_record(self) -> RunRecord:
        return create_function_record(self.state.output_format)

    def start_task(self, task: TaskContext) -> None:
        super().start_task(task)
        self._map_functions, self._combine, self._reduce = pickle.loads(self.state.functions)
        self.record_trailer: list[Any] = []
        self._buffer = GroupBuffer(task.backend.is_compiled)

    def apply_map(self, file_range: FileRange, stream: InputStream) -> Iterator[Iterable[Pair]]:
        """Yield the map function's pairs for each batch of the input."""
        function = self._map_functions[file_range.input_index]
        input_format = self.get_input_format(file_range.name, file_range.input_index)
        for keys, values in input_format.read_pairs(stream):
            stream.mark_valid()
            if function is None:
                yield zip(keys, values, strict=True)
            elif self.state.is_vectorized:
                returned = function(keys, values)
                yield returned if type(returned) is KeyVal else validate_pairs([returned], "map")
            else:
                # Not `map`, which would take a stray StopIteration for the end of the input.
                calls = (function(key, value) for key, value in zip(keys, values, strict=True))
                yield validate_pairs(calls, "map")

    def map_to_output(self, file_range: FileRange, stream: InputStream) -> OutputBatches:
        """The mapper of a map-only job."""
        return self._encode_output(chain.from_iterable(self.apply_map(file_range, stream)))

    def mapper(self, file_range: FileRange, stream: InputStream) -> OutputBatches:
        for pairs in self.apply_map(file_range, stream):
            for _ in self._buffer.add_pairs(pairs):
                yield from self.mapper_final()

    def mapper_final(self) -> OutputBatches:
        groups, counted_groups = self._buffer.take_groups()
        encoder = GroupEncoder(self._buffer, self.task, self.record_trailer)
        if not self._combine:
            return encoder.encode_groups(groups, counted_groups)
        stored_groups = ((next(items), items) for items in map(iter, groups.values()))
        calls = (self._combine(key, values) for key, values in chain(stored_groups, counted_groups))
        return encoder.encode_pairs(validate_pairs(calls, "combine"))

    def reduce_groups(self, groups: Iterator[Iterator[Record]]) -> Iterator[Pair]:
        """Return the output pairs, given each key's records."""
        return validate_pairs(_call_reduce(self._reduce, groups), "reduce")

    def reducer(self, _: int, batches: Iterator[bytes]) -> OutputBatches:
        records = sort_records(batches, self.task.scratch_directory, self.task.backend.is_compiled)
        groups = groupby(chain.from_iterable(map(decode_records, records)), itemgetter(0))
        return self._encode_output(self.reduce_groups(map(itemgetter(1), groups)))

    def _encode_output(self, pairs: Iterable[Pair]) -> OutputBatches:
        for pair_count, data in create_output_format(self.state.output_format).encode_pairs(pairs):
            self.task.add_count(ROWS, pair_count)
            yield None, data
