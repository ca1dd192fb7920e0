"""Coalesces a task's small writes to many directories into large ones."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

MIN_WRITE_BYTES = 1 << 16
MAX_BUFFERED_BYTES = 64 << 20

Data = bytes | bytearray | memoryview
Directory = TypeVar("Directory", bound=Hashable)


class OutputBuffer(Generic[Directory]):
    def __init__(self, send: Callable[[Directory, Data], None]) -> None:
        self._send = send
        self._buffers: dict[Directory, bytearray] = {}
        self._size = 0

    def write(self, directory: Directory, data: Data) -> None:
        buffer = self._buffers.get(directory)
        if buffer is None and len(data) >= MIN_WRITE_BYTES:
            self._send(directory, data)
            return
        if buffer is None:
            buffer = self._buffers[directory] = bytearray()
        buffer += data
        self._size += len(data)
        if len(buffer) >= MIN_WRITE_BYTES:
            self._size -= len(buffer)
            self._send(directory, self._buffers.pop(directory))
        elif self._size >= MAX_BUFFERED_BYTES:
            self.flush()

    def flush(self) -> None:
        for directory, data in self._buffers.items():
            self._send(directory, data)
        self._buffers, self._size = {}, 0
