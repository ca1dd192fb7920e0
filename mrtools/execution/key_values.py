"""How Hadoop Streaming divides a line into a key and a value."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from mrtools.execution import records
from mrtools.execution.records import PackedStrings, RecordBatch, pack_keys, pack_strings

KERNEL_MODULES = [
    *records.KERNEL_MODULES,
    "mrtools.kernels.vocabulary",
    "mrtools.kernels.key_value_lines",
]
ALL_FIELDS = 1 << 30


class LineFormat(NamedTuple):
    """A line's key ends at separator number `field_count`. A line with fewer is all key.

    The methods take a non-empty block of LF-terminated lines, and write each one as its key,
    `joiner` and its value.
    """

    separator: bytes = b"\t"
    field_count: int = 1
    always_joins: bool = True  # whether a line that is all key gets the joiner too

    def _split_line(self, line: bytes, joiner: bytes) -> tuple[bytes, bytes]:
        """Return the key, and the line to write."""
        *fields, value = line.split(self.separator, self.field_count)
        if len(fields) < self.field_count:
            return line, line + (joiner if self.always_joins else b"") + b"\n"
        key = self.separator.join(fields)
        return key, b"%s%s%s\n" % (key, joiner, value)

    def join_lines(self, block: bytes, joiner: bytes, is_compiled: bool) -> bytes:
        if joiner == self.separator and not self.always_joins:
            return block
        if is_compiled:
            from mrtools.kernels.key_value_lines import KeyValueLines

            lines = KeyValueLines(block, self.separator, self.field_count)
            return lines.join_lines(joiner, self.always_joins)
        return b"".join([self._split_line(line, joiner)[1] for line in block[:-1].split(b"\n")])

    def group_lines(self, block: bytes, joiner: bytes, is_compiled: bool) -> RecordBatch:
        """Return a record for each distinct key, whose payload is its lines in their order."""
        if not is_compiled:
            return self.group_lines_by(block, joiner, bytes)
        from mrtools.kernels.key_value_lines import KeyValueLines

        lines = KeyValueLines(block, self.separator, self.field_count)
        buffers = lines.group_lines(joiner, self.always_joins)
        return RecordBatch(
            PackedStrings.from_buffers(*buffers[:2]), PackedStrings.from_buffers(*buffers[2:])
        )

    def group_lines_by(
        self, block: bytes, joiner: bytes, convert_key: Callable[[bytes], bytes]
    ) -> RecordBatch:
        groups = defaultdict(list)
        for line in block[:-1].split(b"\n"):
            key, joined_line = self._split_line(line, joiner)
            groups[convert_key(key)].append(joined_line)
        return RecordBatch(
            pack_keys(list(groups)), pack_strings(list(map(b"".join, groups.values())))
        )
