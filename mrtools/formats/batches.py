"""The batches that input formats hand to jobs. Their layout is offsets into one buffer."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

BATCH_BYTES = 1 << 20

Buffer = Any  # bytes, or a NumPy array of uint8
Offsets = Any  # a list, or a NumPy array of int64
Pair = tuple[Any, Any]
PairBatch = tuple[Sequence[Any], Sequence[Any]]  # keys and values


def join_texts(texts: Sequence[bytes]) -> tuple[bytes, list[int]]:
    """Return the texts, each followed by LF, and the offset after each of those LFs."""
    return b"\n".join([*texts, b""]), list(accumulate(len(text) + 1 for text in texts))


def split_buffer(buffer: Buffer, ends: Offsets) -> list[bytes]:
    data = bytes(buffer)
    return [data[start:end] for start, end in pairwise([0, *map(int, ends)])]


def split_pairs(pairs: Sequence[Pair]) -> PairBatch:
    return [key for key, _ in pairs], [value for _, value in pairs]


class DocumentBatch(NamedTuple):
    """The texts whose words are counted, in valid UTF-8.

    Text i is texts[text_ends[i - 1] : text_ends[i]]. A record's text is followed by an LF, and a
    blank line separates its fields. Plain text is one text for each block, with nothing added.
    """

    texts: Buffer
    text_ends: Offsets
    groups: Buffer = b""  # if topics were selected: a line for each text, escaped as in a count row

    @classmethod
    def from_lists(cls, texts: Sequence[bytes], groups: Iterable[bytes] = ()) -> "DocumentBatch":
        return cls(*join_texts(texts), b"\n".join([*groups, b""]))

    def list_texts(self) -> list[bytes]:
        return split_buffer(self.texts, self.text_ends)

    def list_groups(self) -> list[bytes]:
        return bytes(self.groups).split(b"\n")[:-1] or [b""] * len(self.text_ends)


class PartLayout(NamedTuple):
    """What a file of records needs in order to be valid input itself."""

    suffix: str = ""
    header: bytes = b""
    dialect: tuple[str, str] = (",", "standard")  # a table's delimiter and quoting


class RecordBatch(NamedTuple):
    """Whole records, and the text of each that keywords are matched against.

    Record i is records[record_ends[i - 1] : record_ends[i]], with its line ending. Its text, in
    the same layout, has any number of lines and ends with an LF.
    """

    records: Buffer
    record_ends: Offsets
    texts: Buffer
    text_ends: Offsets
    layout: PartLayout
