"""Standard streams that can be closed at any time without failing a run."""

import contextlib
import io
import os
import re
import sys
from collections.abc import Iterable
from typing import Any

from mrtools.errors import JobFailed, Refused

# Control characters, bidirectional overrides, and surrogates for bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_unprintable(text: str) -> str:
    """Escape the characters that a terminal would interpret, line feeds included."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def format_error(error: Exception) -> str:
    return "Error: " + "\n".join(map(escape_unprintable, str(error).split("\n")))


class _BestEffortFile(io.FileIO):
    def write(self, data: Any) -> int:
        with contextlib.suppress(OSError):
            return super().write(data) or len(data)
        return len(data)


def protect_standard_streams() -> None:
    """Make writes to stderr never fail. For programs: a library must not call this."""
    # A closed descriptor 0, 1 or 2 would be reused for the next file that is opened.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stderr is sys.__stderr__:
        file = io.BufferedWriter(_BestEffortFile(2, "w", closefd=False))
        sys.stderr = io.TextIOWrapper(file, "utf-8", "backslashreplace", line_buffering=True)


def require_stdout() -> None:
    if sys.stdout is None:
        raise Refused("stdout is closed. Redirect it to a file or a pipe.")


def write_stdout(chunks: Iterable[bytes]) -> None:
    """Write `chunks`, and stop quietly if the reader closes the pipe, as `head` does."""
    require_stdout()
    for chunk in chunks:
        try:
            sys.stdout.buffer.write(chunk)
            sys.stdout.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
            if isinstance(error, BrokenPipeError):
                return
            raise JobFailed(f"Writing to stdout failed: {error.strerror}.") from None
