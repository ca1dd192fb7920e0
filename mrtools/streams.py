"""A binary file over an iterator of chunks."""

import io
from collections.abc import Iterable
from typing import BinaryIO


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._unread = self._unread or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size


def open_chunks(chunks: Iterable[bytes]) -> BinaryIO:
    """Return a read-only file whose content is the concatenation of `chunks`."""
    return io.BufferedReader(_ChunkReader(chunks), 1 << 17)
