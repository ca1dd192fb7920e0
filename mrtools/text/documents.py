"""Divides text into documents, and those into the sequences of words that n-grams stay within."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

DocumentUnit = Literal["file", "paragraph", "line"]  # "file" also stands for a whole record

_LINE_END = re.compile(rb"\r\n?+|\n")
PARAGRAPH_END = re.compile(rb"(?:\r\n?+|\n)(?=[ \t\f]*+[\r\n])")  # a blank line follows it


def split_sequences(text: bytes, unit: DocumentUnit) -> list[bytes]:
    """Return the lines or paragraphs of `text`. Each is a document, unless `unit` is "file"."""
    return (_LINE_END if unit == "line" else PARAGRAPH_END).split(text)


def get_open_line_end(text: bytes) -> bytes:
    """Return the line ending, if any, after which `text` has only the start of a blank line."""
    if text.endswith(b"\r"):
        return b"\r"  # an LF may follow
    return b"\n" if text.rstrip(b" \t\f").endswith((b"\n", b"\r")) else b""


def link_blocks(blocks: Iterable[bytes], line_end: bytes = b"") -> Iterator[bytes]:
    """Repeat each block's open line ending before the next, so that no blank line is missed."""
    for block in blocks:
        yield (block := line_end + block)
        line_end = get_open_line_end(block)
