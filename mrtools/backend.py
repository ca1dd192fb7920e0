"""The choice between Python and the compiled kernels, which a task makes once."""

from collections.abc import Callable
from typing import NamedTuple

from mrtools.text import lines

MIN_COMPILED_BYTES = 1 << 19  # for less input, importing NumPy and LLVM costs more than it saves


class Backend(NamedTuple):
    is_compiled: bool
    is_utf8: Callable[[bytes], object]
    has_lone_cr: Callable[[bytes], object]

    def normalize_line_ends(self, block: bytes) -> bytes:
        """Return `block` with every line ending in LF or CRLF. Offsets do not change."""
        if b"\r" in block and self.has_lone_cr(block):
            block = lines.replace_lone_crs(block)
        return block if block.endswith(b"\n") else block + b"\n"


PYTHON_BACKEND = Backend(False, lines.is_utf8, lines.has_lone_cr)


def load_backend(is_compiled: bool) -> Backend:
    if not is_compiled:
        return PYTHON_BACKEND
    from mrtools.kernels import scanning

    return Backend(True, scanning.is_utf8, scanning.has_lone_cr)
