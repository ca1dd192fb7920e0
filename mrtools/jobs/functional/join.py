"""The job that `equijoin` runs: a reduce-side join."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, product, repeat
from typing import Any

from mrtools.formats.batches import Pair
from mrtools.formats.stream import FileRange, InputStream
from mrtools.jobs.functional.group_records import Record
from mrtools.jobs.functional.groups import VALUE_BYTES
from mrtools.jobs.functional.job import FunctionJob, FunctionJobConfig, OutputBatches
from mrtools.storage.spill import Span, SpillFile

MAX_LEFT_BYTES = 64 << 20  # of one key's left values in memory


@dataclass
class JoinConfig(FunctionJobConfig):
    left_input_count: int  # the INPUTs after these are the right side
    how: str


class JoinJob(FunctionJob):
    state: JoinConfig

    def get_input_side(self, input_index: int) -> bool:
        return input_index >= self.state.left_input_count

    def mapper(self, file_range: FileRange, stream: InputStream) -> OutputBatches:
        """A record holds values of one side, and ends with whether that is the right one."""
        trailer = [self.get_input_side(file_range.input_index)]
        if trailer != self.record_trailer:
            yield from self.mapper_final()
            self.record_trailer = trailer
        yield from super().mapper(file_range, stream)

    def reduce_groups(self, groups: Iterator[Iterator[Record]]) -> Iterator[Pair]:
        """Values arrive in input order, so all of a key's left values precede its right ones."""
        keeps_left, keeps_right = (self.state.how in (side, "full") for side in ("left", "right"))
        with SpillFile(self.task.scratch_directory) as spill:
            for records in groups:
                lefts: list[Any] = []
                spilled_lefts: list[Span] = []
                left_size, has_right = 0, False
                first = next(records)
                key = first[1][0]
                for _, (_, *values, is_right), size in chain([first], records):
                    if not is_right:
                        if left_size >= MAX_LEFT_BYTES:
                            spilled_lefts += spill.write_chunks([pickle.dumps(lefts)])
                            lefts, left_size = [], 0
                        lefts += values
                        left_size += 4 * size + VALUE_BYTES * len(values)  # `size` is as pickled
                        continue
                    has_right = True
                    if lefts or keeps_right:
                        yield from _join_values(key, spill, spilled_lefts, lefts or [None], values)
                if keeps_left and not has_right:
                    yield from _join_values(key, spill, spilled_lefts, lefts, [None])


def _join_values(
    key: Any, spill: SpillFile, spilled_lefts: list[Span], lefts: list[Any], rights: list[Any]
) -> Iterator[Pair]:
    pairs: Iterable[Any] = product(lefts, rights)
    if spilled_lefts:
        batches = map(pickle.loads, spill.read_chunks(spilled_lefts))
        pairs = chain(chain.from_iterable(product(batch, rights) for batch in batches), pairs)
    return zip(repeat(key), pairs)
