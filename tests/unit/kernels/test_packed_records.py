"""The shuffle's kernels equal their Python forms, and both equal a plain sort."""

from operator import itemgetter
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrtools.execution import range_partitions, records, shuffle
from mrtools.execution.key_values import LineFormat
from mrtools.execution.records import RecordBatch, RecordBuffer, pack_keys, pack_strings

FRAGMENTS = st.sampled_from([b"", b"a", b"b", b"\0", b"\xff", b"\t", b"::", b":", b"1234567"])
KEYS = st.lists(st.lists(FRAGMENTS, max_size=4).map(b"".join), max_size=120)
each_backend = pytest.mark.parametrize("is_compiled", [False, True], ids=["python", "compiled"])


def create_batch(keys):
    return RecordBatch(pack_keys(keys), pack_strings([b"%d" % i for i in range(len(keys))]))


def list_records(batches):
    return [
        record
        for batch in batches
        for record in zip(
            records.unpack_keys(batch.keys), batch.payloads.iter_strings(), strict=True
        )
    ]


def sort_stably(keys):
    return sorted(list_records([create_batch(keys)]), key=itemgetter(0))


@each_backend
@given(keys=KEYS, buffer_size=st.sampled_from([1, 500, 10**6]))
def test_external_sort_is_stable(is_compiled, keys, buffer_size):
    with (
        mock.patch.multiple(records, BATCH_BYTES=20, MAX_SORT_BYTES=buffer_size),
        mock.patch.object(shuffle, "MERGE_BYTES", 200),
    ):
        frames = records.partition_records(create_batch(keys), [0] * len(keys), 1, is_compiled)
        batches = records.sort_records((data for _, data in frames), ".", is_compiled)
        assert list_records(batches) == sort_stably(keys)


@given(KEYS, st.integers(1, 5))
def test_key_ranges_follow_one_another_and_keep_first_fields_together(keys, partition_count):
    buffer = RecordBuffer(False)
    buffer.add_batch(create_batch(keys))
    with mock.patch.multiple(range_partitions, BATCH_BYTES=20, MAX_BOUND_BYTES=9):
        index = range_partitions.write_sorted_run(buffer, ".")
    partitions = [
        list_records(
            map(RecordBatch.decode, range_partitions.read_key_range([index], i, partition_count))
        )
        for i in range(partition_count)
    ]
    assert [record for partition in partitions for record in partition] == sort_stably(keys)
    fields = [{key.split(b"\t")[0] for key, _ in part if b"\t" in key} for part in partitions]
    assert sum(map(len, fields)) == len(set().union(*fields))


@given(KEYS, st.integers(0, 1))
def test_compiled_hash_equals_python(keys, seed):
    packed = pack_keys(keys)
    assert list(records.hash_keys(packed, seed, True)) == records.hash_keys(packed, seed, False)


@given(
    KEYS.filter(len),
    st.builds(LineFormat, st.sampled_from([b"\t", b":", b"::"]), st.integers(1, 3), st.booleans()),
    st.sampled_from([b"\t", b"", b"=>"]),
)
def test_compiled_line_splitting_equals_python(lines, line_format, joiner):
    block = b"\n".join([*lines, b""])
    for method in (line_format.join_lines, line_format.group_lines):
        assert method(block, joiner, True) == method(block, joiner, False)
