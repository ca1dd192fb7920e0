"""Flushes local files and directories to stable storage."""

import contextlib
import ctypes
import errno
import fcntl
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any

# Above this many paths, one syncfs replaces the fsync, and so the journal commit, for each.
MAX_FSYNC_COUNT = 32
_SYNC_FILE_RANGE_WRITE = 2
_UNSUPPORTED_ERRNOS = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)


@functools.cache
def find_libc_function(name: str) -> Any:
    """Return the C library's function `name`, or None if this platform lacks it."""
    return getattr(ctypes.CDLL(None, use_errno=True), name, None)


def check_libc_status(status: int, path: str) -> bool:
    """Return whether a call on `path` succeeded. Raise OSError unless it is only unsupported."""
    code = ctypes.get_errno()
    if status and code not in _UNSUPPORTED_ERRNOS:
        raise OSError(code, os.strerror(code), path)
    return not status


def start_writeback(descriptor: int) -> None:
    """Start writing the file's dirty pages without waiting, so that a later sync is short."""
    if sync_file_range := find_libc_function("sync_file_range"):
        whole_file = ctypes.c_int64(0), ctypes.c_int64(0)
        sync_file_range(descriptor, *whole_file, _SYNC_FILE_RANGE_WRITE)


@contextlib.contextmanager
def _open_descriptor(path: str | os.PathLike[str]) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sync_path(path: str | os.PathLike[str], flush_drive_cache: bool = True) -> None:
    """Sync a file's content or a directory's entries, if the file system supports that.

    `flush_drive_cache` matters on macOS, where fsync leaves the data in the drive's cache.
    """
    try:
        with _open_descriptor(path) as descriptor:
            os.fsync(descriptor)
            if sys.platform == "darwin" and flush_drive_cache:
                with contextlib.suppress(OSError):  # network file systems lack it
                    fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    except OSError as error:
        # EACCES: a directory with write but no read permission cannot be opened.
        if error.errno not in (*_UNSUPPORTED_ERRNOS, errno.EACCES):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def _sync_file_system(directory: str) -> bool:
    if not (syncfs := find_libc_function("syncfs")):
        return False
    with _open_descriptor(directory) as descriptor:
        return check_libc_status(syncfs(descriptor), directory)


def sync_tree(directory: str) -> None:
    """Sync `directory` and everything below it."""
    paths = [
        os.path.join(parent, name)
        for parent, directory_names, file_names in os.walk(directory)
        for name in (*file_names, *directory_names)
    ]
    if len(paths) > MAX_FSYNC_COUNT and _sync_file_system(directory):
        return
    for path in paths:  # the writes overlap, and can share a journal commit
        with _open_descriptor(path) as descriptor:
            start_writeback(descriptor)
    for path in paths:
        sync_path(path, flush_drive_cache=False)
    sync_path(directory)
