"""Transcoding to UTF-8, and clear errors for files that are not text."""

import codecs
import re
from collections.abc import Iterable, Iterator

from mrtools.errors import BadInput

NATIVE_MAGIC = b"\x89MRT"
INVALID_TEXT_MESSAGE = (
    "the bytes are not valid text. Name the file's encoding with --encoding (such as cp1252)"
)

_EXTRACT = "Extract its text first, or skip it with --exclude."
_DECOMPRESS = "Decompress it, or skip it with --exclude."
_BINARY_SIGNATURES = {
    rb"\x1f\x8b": "gzip data. Decompress it, or give it a name that ends in .gz.",
    rb"BZh[1-9]1AY&SY": "bzip2 data. Decompress it, or give it a name that ends in .bz2.",
    rb"\xfd7zXZ\x00": "xz data. Decompress it, or give it a name that ends in .xz.",
    rb"\x28\xb5\x2f\xfd": "Zstandard data. Decompress it, or give it a name that ends in .zst.",
    rb"\x04\x22\x4d\x18": f"LZ4 data. {_DECOMPRESS}",
    rb"\x89LZO\x00": f"LZO data. {_DECOMPRESS}",
    rb"\x1f\x9d": f"data from Unix compress. {_DECOMPRESS}",
    rb"7z\xbc\xaf\x27\x1c": f"a 7-Zip archive. {_EXTRACT}",
    rb"Rar!\x1a\x07": f"a RAR archive. {_EXTRACT}",
    rb"PK\x03\x04": f"a zip archive, or a Word or Excel file (--format xlsx). {_EXTRACT}",
    rb"\xd0\xcf\x11\xe0": f"an old Word or Excel file. {_EXTRACT}",
    rb".{257}ustar(?:\x0000|  \x00)": f"a tar archive. {_EXTRACT}",
    rb"%PDF-\d": f"a PDF file. {_EXTRACT}",
    rb"PAR1\x15": "a Parquet file. Read it with --format parquet, or skip it with --exclude.",
    rb"SEQ[\x04-\x06]": f"a Hadoop SequenceFile. {_EXTRACT}",
    rb"Obj\x01": f"an Avro file. {_EXTRACT}",
    rb"SQLite format 3\x00": f"an SQLite database. {_EXTRACT}",
    rb"\x89PNG|\xff\xd8\xff[\xdb\xe0-\xee]": "an image. Skip it with --exclude.",
    rb"\x7fELF": "an executable. Skip it with --exclude.",
    NATIVE_MAGIC: "in mrtools' native format. Read it with mapreduce or from_dfs.",
}
_SIGNATURE_PATTERN = re.compile(b"|".join(b"(%s)" % key for key in _BINARY_SIGNATURES), re.DOTALL)
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_SAMPLE_BYTES = 1 << 12
_CONTROL_CHARACTER = re.compile(r"[\x01-\x08\x0e-\x1a\x1c-\x1f\ufffd]")

# Undecodable input becomes invalid UTF-8, so one later check finds bad lines in any encoding.
codecs.register_error("mrtools-mark", lambda error: ("\udcff", error.end))


def needs_transcoding(encoding: str | None) -> bool:
    return encoding not in (None, "utf-8")


def _resembles_utf16(sample: bytes, high_bytes: bytes, low_bytes: bytes) -> bool:
    """Return whether the bytes are the halves of UTF-16 code units, and not text with some NULs."""
    nul_count = high_bytes.count(0)
    if len(high_bytes) < 3 or nul_count < 2 or 4 * low_bytes.count(0) > nul_count:
        return False
    # Latin, Greek, Cyrillic, Hebrew and Arabic have control codes as their high bytes.
    if 4 * sum(byte < 0x09 for byte in high_bytes) >= 3 * len(high_bytes):
        return True
    # Other scripts show by their line ends, in bytes that are not text in UTF-8.
    line_count = list(zip(high_bytes, low_bytes, strict=False)).count((0, 0x0A))
    return line_count >= 2 and bool(_CONTROL_CHARACTER.search(sample.decode(errors="replace")[:-1]))


def _check_is_not_utf16(head: bytes) -> None:
    if 0 not in (sample := head[:_SAMPLE_BYTES]):
        return
    for name, high_index in (("utf-16-le", 1), ("utf-16-be", 0)):
        if _resembles_utf16(sample, sample[high_index::2], sample[1 - high_index :: 2]):
            raise BadInput(
                f"it is UTF-16 without a byte-order mark. Read it with --encoding {name}."
            )


def check_is_text(head: bytes, encoding: str | None) -> None:
    """Raise BadInput if `head`, the start of a file, cannot be text in `encoding`."""
    if (match := _SIGNATURE_PATTERN.match(head)) and match.lastindex:
        description = list(_BINARY_SIGNATURES.values())[match.lastindex - 1]
        raise BadInput(f"this is not text but {description}")
    marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), "")
    family = marked.removesuffix("-le").removesuffix("-be")
    if marked and (encoding or "utf-8") not in (marked, family):
        raise BadInput(
            f"it starts with a {marked.upper()} byte-order mark. Read it with --encoding {family}."
        )
    if not marked and not (encoding or "").startswith(("utf-16", "utf-32")):
        _check_is_not_utf16(head)


def transcode_chunks(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(chunks, encoding, "mrtools-mark"):
            yield text.encode(errors="surrogatepass")
    except UnicodeError as error:
        raise BadInput(f"{error}. Give the byte order too: --encoding {encoding}-le.") from None
