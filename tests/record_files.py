"""Generates JSON and CSV files, and reads them through a format as the tasks of a job do."""

import csv
import io
import json
from itertools import pairwise

from hypothesis import strategies as st
from strategies import edge_case_strings, invalid_utf8

from mrtools.backend import load_backend
from mrtools.formats.base import FormatOptions
from mrtools.formats.batches import split_buffer
from mrtools.formats.registry import create_input_format
from mrtools.formats.stream import FileRange, InputStream, ReadContext

TOPIC_OPTIONS = FormatOptions(selects_fields=True, text_fields=("text",), topic_fields=("topic",))

_syntax = st.sampled_from([*'"\\,;[]{}:/', '""', "\\n", "\\u00e9", '",', "\n\n", "x" * 70])
cell_texts = st.lists(edge_case_strings | _syntax, max_size=8).map("".join)
topics = st.sampled_from(["p", "q", "é", "a b", "1"])
rows = st.lists(st.tuples(topics, cell_texts, cell_texts), max_size=12)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | cell_texts,
    lambda values: (
        st.lists(values, max_size=3)
        | st.dictionaries(st.sampled_from(["text", "topic", "a"]), values)
    ),
    max_leaves=4,
)


def encode_csv(rows, delimiter=",", line_end="\r\n", quoting=csv.QUOTE_MINIMAL):
    """Encode (topic, text, other) rows below a header."""
    lines = []
    for row in [("topic", "text", "other"), *rows]:
        csv.writer(line := io.StringIO(), delimiter=delimiter, quoting=quoting).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n") + line_end)
    return "".join(lines).encode()


def encode_json(rows, is_array=False, **options):
    objects = [{"other": other, "topic": topic, "text": text} for topic, text, other in rows]
    if is_array:
        return json.dumps(objects, **options).encode()
    return "".join(json.dumps(item, **options) + "\n" for item in objects).encode()


@st.composite
def corrupt_bytes(draw, data):
    """Replace a few short ranges of `data` with syntax or invalid bytes."""
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(data)))
        replacement = draw((_syntax | edge_case_strings).map(str.encode) | invalid_utf8)
        data = data[:start] + replacement + data[start + draw(st.integers(0, 2)) :]
    return data


def open_streams(input_format, data, context, split_size=None):
    """Yield a stream for each range. `split_size` needs a format that aligns ranges itself."""
    size = len(data)
    whole = FileRange("in", "in", 0, "in", 0, size, "", 0, size)
    ranges = [whole]
    if split_size and size > split_size:
        offsets = pairwise([*range(0, size, split_size), size])
        ranges = [whole._replace(start=start, end=end) for start, end in offsets]
        aligned = input_format.align_ranges(ranges, lambda start, end: data[start:end])
        ranges = [file_range for replacements in aligned for file_range in replacements]
    for file_range in ranges:
        part = data[file_range.start : file_range.end]
        starts = range(0, len(part), context.block_size)
        chunks = iter([part[start : start + context.block_size] for start in starts])
        yield InputStream(file_range, file_range.start, chunks, context)


def read_file(name, data, options, is_compiled=False, block_size=1 << 20, split_size=None):
    """Return the (group, text) documents, the (record, text) pairs and the skipped line count."""
    input_format = create_input_format(name, options)
    documents, records = [], []
    context = ReadContext(load_backend(is_compiled), block_size, skip_bad=True)
    for stream in open_streams(input_format, data, context, split_size):
        for batch in input_format.read_documents(stream):
            documents += zip(batch.list_groups(), batch.list_texts(), strict=True)
    skipped_line_count = context.skipped_line_count
    for stream in open_streams(input_format, data, context, split_size):
        for batch in input_format.read_records(stream):
            texts = split_buffer(batch.texts, batch.text_ends)
            records += zip(split_buffer(batch.records, batch.record_ends), texts, strict=True)
    return documents, records, skipped_line_count
