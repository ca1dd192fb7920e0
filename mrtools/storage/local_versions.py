"""Detects that a local file was replaced, truncated or rewritten after it was listed.

A version is `inode-size-mtime` in hexadecimal, optionally followed by `-fingerprint`.
"""

import heapq
import os
import zlib

from mrtools.storage.location import Entry

MAX_FINGERPRINT_COUNT = 1000  # bounds the cost of listing many files
_SAMPLE_BYTES = 1024


def format_version(status: os.stat_result) -> str:
    return f"{status.st_ino:x}-{status.st_size:x}-{max(status.st_mtime_ns, 0):x}"


def _parse_version(version: str) -> list[int]:
    return [int(field, 16) for field in version.split("-")]


def _compute_fingerprint(descriptor: int, size: int) -> int | None:
    """Return a checksum of both ends of the first `size` bytes, or None if there are fewer."""
    sample_size = min(size, _SAMPLE_BYTES)
    offsets = 0, size - sample_size
    samples = b"".join(os.pread(descriptor, sample_size, offset) for offset in offsets)
    return zlib.crc32(samples) if len(samples) == 2 * sample_size else None


def matches_version(descriptor: int, status: os.stat_result, version: str) -> bool:
    """Return whether the open file is the listed one, unchanged or appended to."""
    inode, size, mtime, *fingerprint = _parse_version(version)
    if status.st_ino != inode or status.st_size < size:
        return False
    if fingerprint:
        return _compute_fingerprint(descriptor, size) == fingerprint[0]
    return status.st_size > size or max(status.st_mtime_ns, 0) == mtime


def _probe_file(entry: Entry) -> Entry:
    descriptor = os.open(entry.location.uri, os.O_RDONLY | os.O_NONBLOCK)
    try:
        if not entry.size:
            if not os.read(descriptor, 1):
                return entry
        elif (fingerprint := _compute_fingerprint(descriptor, entry.size)) is not None:
            return entry._replace(version=f"{entry.version}-{fingerprint:x}")
    except OSError as error:
        raise OSError(error.errno, error.strerror, entry.location.uri) from None
    finally:
        os.close(descriptor)
    return entry._replace(size=-1, version="")


def probe_files(entries: list[Entry]) -> list[Entry]:
    """Return the entries of local regular files, refined by reading a sample of their content.

    The most recently modified files get a fingerprint, which exposes a log that is truncated and
    then regrows. A file that misreports its size, as in /proc and /sys, gets size -1.
    """
    indexes = set(
        heapq.nlargest(
            MAX_FINGERPRINT_COUNT,
            range(len(entries)),
            key=lambda index: int(entries[index].version.rpartition("-")[2], 16),
        )
    )
    return [
        _probe_file(entry) if index in indexes or not entry.size else entry
        for index, entry in enumerate(entries)
    ]
