"""The `native` format, which docs/formats.md specifies. Reading it never runs code."""

import io
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgpack

from mrtools.errors import BadInput, JobFailed
from mrtools.formats.base import OutputFormat
from mrtools.formats.batches import PairBatch
from mrtools.formats.encoding import NATIVE_MAGIC
from mrtools.formats.values import is_numpy
from mrtools.streams import open_chunks

VERSION = 1
TUPLE, BIG_INTEGER, COMPLEX, ARRAY, NUMPY_SCALAR = range(1, 6)  # MessagePack extension types
_FRAME_HEADER = struct.Struct(">4sBQ")  # magic, version, payload size
_BASE_TYPES: tuple[type, ...] = (dict, list, int, float, bytes)
_UNICODE_ERRORS = "surrogatepass"


def _encode_npy(value: Any) -> bytes:
    import numpy as np

    if value.dtype.hasobject or isinstance(value, np.ma.MaskedArray):
        raise JobFailed("A masked array or an array of objects cannot be stored. Use .tolist().")
    file = io.BytesIO()
    np.save(file, value, allow_pickle=False)
    return file.getvalue()


def _encode_extension(value: Any) -> Any:
    if is_numpy(value):
        is_array = isinstance(value, sys.modules["numpy"].ndarray)
        return msgpack.ExtType(ARRAY if is_array else NUMPY_SCALAR, _encode_npy(value))
    if isinstance(value, tuple):
        return msgpack.ExtType(TUPLE, create_packer().pack(list(value)))
    if type(value) is int:
        size = value.bit_length() // 8 + 1
        return msgpack.ExtType(BIG_INTEGER, value.to_bytes(size, signed=True))
    if isinstance(value, complex):
        return msgpack.ExtType(COMPLEX, struct.pack(">dd", value.real, value.imag))
    if isinstance(value, str):
        return str.__str__(value)
    for base_type in _BASE_TYPES:
        if isinstance(value, base_type):
            return base_type(value)  # such as a Counter
    raise JobFailed(
        f"A {type(value).__name__} cannot be a key or a value: {value!r:.80}. Use None, numbers, "
        "strings, bytes, tuples, lists, dicts or NumPy values."
    )


def _decode_extension(code: int, data: bytes) -> Any:
    if code == TUPLE:
        return tuple(unpack_value(data))
    if code == BIG_INTEGER:
        return int.from_bytes(data, signed=True)
    if code == COMPLEX:
        return complex(*struct.unpack(">dd", data))
    if code in (ARRAY, NUMPY_SCALAR):
        from numpy.lib.format import read_array

        array = read_array(io.BytesIO(data), allow_pickle=False)
        return array if code == ARRAY else array[()]
    raise ValueError(f"unknown extension type {code}")


_UNPACK_OPTIONS = {
    "ext_hook": _decode_extension,
    "strict_map_key": False,
    "unicode_errors": _UNICODE_ERRORS,
}


def create_packer() -> Any:
    return msgpack.Packer(
        default=_encode_extension, strict_types=True, unicode_errors=_UNICODE_ERRORS, buf_size=256
    )


def unpack_values(packed: bytes) -> Iterator[Any]:
    """Return the values that were packed one after another."""
    unpacker = msgpack.Unpacker(max_buffer_size=0, read_size=len(packed) or 1, **_UNPACK_OPTIONS)
    unpacker.feed(packed)
    return unpacker


def unpack_value(packed: bytes) -> Any:
    return msgpack.unpackb(packed, **_UNPACK_OPTIONS)


class NativeFormat(OutputFormat):
    name = "native"

    def create_encoder(self) -> Callable[[Any, Any], bytes]:
        pack = create_packer().pack
        return lambda key, value: pack(key) + pack(value)

    def join_records(self, records: list[bytes]) -> bytes:
        payload = b"".join(records)
        return _FRAME_HEADER.pack(NATIVE_MAGIC, VERSION, len(payload)) + payload

    def decode_pairs(self, chunks: Iterable[bytes]) -> Iterator[PairBatch]:
        file = open_chunks(chunks)
        while header := file.read(_FRAME_HEADER.size):
            if not header.startswith(NATIVE_MAGIC):
                raise BadInput("this is not in the native format. Give its input_format.")
            try:
                _, version, size = _FRAME_HEADER.unpack(header)
                if version > VERSION:
                    raise BadInput(f"this is native format {version}. Upgrade mrtools to read it.")
                payload = file.read(size)
                items = list(unpack_values(payload))
                if len(payload) < size or len(items) % 2:
                    raise ValueError("a frame is truncated")
            except (ValueError, TypeError, MemoryError, OverflowError, struct.error) as error:
                raise BadInput(f"its native data is damaged ({error}). Rerun its job.") from None
            yield items[0::2], items[1::2]
