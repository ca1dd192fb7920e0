"""Temporary storage for data that does not fit in memory."""

import os
import tempfile
from collections.abc import Iterable, Iterator

Span = tuple[int, int]  # offset and size


class SpillFile:
    """Any number of chunks in one unlinked file, which disappears with its process."""

    def __init__(self, directory: str) -> None:
        self._file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115

    def __enter__(self) -> "SpillFile":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write_chunks(self, chunks: Iterable[bytes]) -> list[Span]:
        return [(self._file.tell(), self._file.write(chunk)) for chunk in chunks]

    def read_chunks(self, spans: Iterable[Span]) -> Iterator[bytes]:
        self._file.flush()
        return (os.pread(self._file.fileno(), size, offset) for offset, size in spans)
