"""The native format: MessagePack with extension types."""

import io

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from mrtools import JobFailed, from_dfs
from mrtools.formats import native

SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
)
VALUES = st.recursive(
    SCALARS | st.complex_numbers(allow_nan=False),
    lambda inner: (
        st.lists(inner)
        | st.lists(inner).map(tuple)
        | st.dictionaries(SCALARS | st.tuples(SCALARS), inner)
    ),
    max_leaves=10,
)


@given(VALUES)
def test_round_trip_preserves_values_and_types(value):
    assert repr(*native.unpack_values(native.create_packer().pack(value))) == repr(value)


def test_reads_a_result_stored_by_the_first_release():
    (first, second) = from_dfs(ROOT / "tests/stored/native-1")
    assert first == (("é", None, True), {1.5: [b"\xff", 1 << 70, 2j]})
    assert repr(second) == repr((np.float32(0.5), np.arange(4, dtype=np.int16).reshape(2, 2)))


def test_pickled_array_is_rejected():
    file = io.BytesIO()
    np.save(file, np.array([print], dtype=object), allow_pickle=True)
    pickled_array = msgpack.packb(msgpack.ExtType(native.ARRAY, file.getvalue()))
    frame = native.NativeFormat().join_records([msgpack.packb(None), pickled_array])
    with pytest.raises(JobFailed, match="damaged"):
        list(native.NativeFormat().decode_pairs([frame]))
