"""Selects fields from Arrow record batches, and converts them to texts or to Python values."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from mrtools.errors import BadInput
from mrtools.extras import require_extra
from mrtools.formats.batches import Offsets
from mrtools.formats.fields import FIELD_SEPARATOR, BadRecord

# PyArrow would start a thread for an allocator that it does not use, and so rule out forking tasks.
os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")
with require_extra("Parquet", "pyarrow"):
    import pyarrow as pa
    import pyarrow.compute as pc

import numpy as np

INVALID_UTF8_MESSAGE = "a value is not valid UTF-8. Write the file again with UTF-8 strings"
_TEXT_TYPES = {
    *(pa.string(), pa.large_string(), pa.string_view()),
    *(pa.binary(), pa.large_binary(), pa.binary_view()),
    pa.null(),
}


class FieldPath(NamedTuple):
    names: list[str]  # a column, and then members of structs
    map_key: str | None = None  # if those lead to a map

    def select_array(self, batch: pa.RecordBatch) -> pa.Array:
        """Return the field's values. A member of a null struct is null."""
        array = batch.column(self.names[0])
        for name in self.names[1:]:
            array = pc.struct_field(array, [name])
        if self.map_key is not None:
            array = pc.map_lookup(array, pa.scalar(self.map_key, array.type.key_type), "last")
        return decode_array(array)


def _find_type(fields: Iterable[pa.Field], name: str) -> pa.DataType | None:
    types = [field.type for field in fields if field.name == name]
    if len(types) > 1:
        raise BadInput(f'two columns are named "{name}". Rename one of them.')
    return types[0] if types else None


def find_field(schema: pa.Schema, field: str) -> FieldPath | None:
    """Return the path of `a.b`: member `b` of the struct or map `a`, or else the column "a.b"."""
    names, fields = field.split("."), schema
    for depth, name in enumerate(names, 1):
        if (data_type := _find_type(fields, name)) is None:
            break
        if depth == len(names):
            return FieldPath(names)
        if pa.types.is_map(data_type) and data_type.key_type in _TEXT_TYPES:
            return FieldPath(names[:depth], ".".join(names[depth:]))
        fields = data_type if pa.types.is_struct(data_type) else ()
    return None if _find_type(schema, field) is None else FieldPath([field])


def list_field_names(fields: Iterable[pa.Field]) -> list[str]:
    """Return the names that `find_field` accepts, with each struct replaced by its members."""
    names = []
    for field in fields:
        members = list_field_names(field.type) if pa.types.is_struct(field.type) else []
        names += [f"{field.name}.{member}" for member in members] or [field.name]
    return names


def decode_array(array: pa.Array) -> pa.Array:
    """Remove dictionary encoding, and an extension type around strings."""
    if pa.types.is_dictionary(array.type):
        return array.dictionary_decode()
    is_extension = isinstance(array, pa.ExtensionArray)
    return array.storage if is_extension and is_text(array.storage) else array


def is_text(array: pa.Array) -> bool:
    return array.type in _TEXT_TYPES


def has_dictionary(fields: Iterable[pa.Field]) -> bool:
    return any(
        pa.types.is_dictionary(field.type)
        or has_dictionary(map(field.type.field, range(field.type.num_fields)))
        for field in fields
    )


def estimate_decoded_size(batch: pa.RecordBatch) -> int:
    def estimate_size(array: pa.Array) -> int:
        if pa.types.is_dictionary(array.type):
            return len(array) * (8 + array.dictionary.nbytes // max(len(array.dictionary), 1))
        return array.get_total_buffer_size()

    return sum(map(estimate_size, batch.columns))


def _create_scalar(data: bytes) -> pa.Scalar:
    """Unlike `pa.scalar`, this does not import pandas, which takes longer than a small job."""
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), 1, buffers)[0]


_EMPTY, _LINE_FEED, _SEPARATOR = map(_create_scalar, (b"", b"\n", FIELD_SEPARATOR.encode()))
_NULL_AS_EMPTY = pc.JoinOptions("replace", "")


def join_text_arrays(arrays: Sequence[pa.Array]) -> tuple[bytes, Offsets]:
    """Return the `texts` and `text_ends` of a batch, given its fields. UTF-8 is not checked."""
    first, *others = (array.cast(pa.large_binary()) for array in arrays)
    pieces = [first, *(piece for array in others for piece in (_SEPARATOR, array)), _LINE_FEED]
    joined = pc.binary_join_element_wise(*pieces, _EMPTY, options=_NULL_AS_EMPTY)
    _, offsets, data = joined.buffers()
    ends = np.frombuffer(offsets, np.int64, len(joined) + 1)[1:]
    return data[: int(ends[-1])].to_pybytes(), ends


def _replace_nanoseconds(data_type: pa.DataType) -> pa.DataType:
    """PyArrow converts nanoseconds only if pandas is installed, so they become microseconds."""

    def convert_field(field: pa.Field) -> pa.Field:
        return field.with_type(_replace_nanoseconds(field.type))

    if pa.types.is_struct(data_type):
        return pa.struct(map(convert_field, data_type))
    if pa.types.is_list(data_type):
        return pa.list_(convert_field(data_type.value_field))
    if pa.types.is_large_list(data_type):
        return pa.large_list(convert_field(data_type.value_field))
    if pa.types.is_map(data_type):
        return pa.map_(data_type.key_field, convert_field(data_type.item_field))
    if getattr(data_type, "unit", None) != "ns":
        return data_type
    if pa.types.is_timestamp(data_type):
        return pa.timestamp("us", data_type.tz)
    return pa.duration("us") if pa.types.is_duration(data_type) else pa.time64("us")


def convert_to_list(array: pa.Array) -> list[Any]:
    """Return Python values, with a BadRecord in place of each one that Python cannot hold."""
    if (data_type := _replace_nanoseconds(array.type)) != array.type:
        array = array.cast(data_type, safe=False)
    with contextlib.suppress(ValueError, OverflowError):
        return array.to_pylist(maps_as_pydicts="lossy" if array.type.num_fields else None)
    return list(map(_convert_scalar, array))


def _convert_scalar(scalar: pa.Scalar) -> Any:
    try:
        return scalar.as_py(maps_as_pydicts="lossy")
    except UnicodeDecodeError:
        return BadRecord(INVALID_UTF8_MESSAGE)
    except (ValueError, OverflowError) as error:
        return BadRecord(f"a {scalar.type} value cannot be read ({error}). Correct it")
