"""The JSON and CSV kernels agree with the Python parsers, which define the formats."""

import json
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from record_files import (
    TOPIC_OPTIONS,
    corrupt_bytes,
    encode_csv,
    encode_json,
    json_values,
    read_file,
    rows,
)

from mrtools.errors import BadInput

block_sizes = st.sampled_from([16, 100, 1 << 20])
field_options = st.sampled_from(
    [
        TOPIC_OPTIONS,
        replace(TOPIC_OPTIONS, topic_fields=()),
        replace(TOPIC_OPTIONS, text_fields=("other", "text")),
        replace(TOPIC_OPTIONS, topic_fields=("topic", "other"), default_topic="none"),
        replace(TOPIC_OPTIONS, topic_fields=(), text_fields=()),
    ]
)


def assert_backends_agree(name, data, options, block_size):
    def read_or_describe_error(is_compiled):
        try:
            return read_file(name, data, options, is_compiled, block_size)
        except BadInput as error:
            return str(error)

    assert read_or_describe_error(True) == read_or_describe_error(False)


@settings(max_examples=300)
@given(st.data(), rows, st.booleans(), st.booleans(), field_options, block_sizes)
def test_corrupted_json(data, rows, is_array, ensure_ascii, options, block_size):
    content = data.draw(corrupt_bytes(encode_json(rows, is_array, ensure_ascii=ensure_ascii)))
    assert_backends_agree("jsonl", content, options, block_size)


@settings(max_examples=300)
@given(
    st.lists(st.dictionaries(st.sampled_from(["text", "topic", "a", "a.text"]), json_values)),
    st.sampled_from(["text", "a.text"]),
    st.sampled_from([(), ("topic",), ("a.topic",)]),
)
def test_json_values_of_every_type(records, text_field, topic_fields):
    content = "".join(json.dumps(record) + "\n" for record in records).encode()
    options = replace(TOPIC_OPTIONS, text_fields=(text_field,), topic_fields=topic_fields)
    assert_backends_agree("jsonl", content, options, 1 << 20)


@settings(max_examples=400)
@given(
    st.data(),
    rows,
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["standard", "backslash", "none"]),
    field_options,
    block_sizes,
)
def test_corrupted_csv(data, rows, delimiter, line_end, quoting, options, block_size):
    rows = [[cell.replace("\r", "") for cell in row] for row in rows]  # a lone CR avoids the kernel
    header, _, body = encode_csv(rows, delimiter, line_end).partition(b"\n")
    content = header + b"\n" + data.draw(corrupt_bytes(body))
    options = replace(options, quoting=quoting, delimiter=delimiter)
    assert_backends_agree("csv", content, options, block_size)
