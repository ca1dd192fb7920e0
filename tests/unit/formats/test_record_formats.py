"""JSON and CSV give the text that was written, for any block size and split size."""

import csv
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from record_files import TOPIC_OPTIONS, corrupt_bytes, encode_csv, encode_json, read_file, rows

from mrtools.formats.registry import create_input_format
from mrtools.formats.stream import FileRange

sizes = st.integers(4, 120)


@given(rows, st.sampled_from([None, 0, 2]), st.booleans(), st.booleans(), sizes)
def test_json_gives_each_text(rows, indent, ensure_ascii, is_compiled, block_size):
    data = encode_json(rows, indent is not None, indent=indent, ensure_ascii=ensure_ascii)
    documents, records, _ = read_file("jsonl", data, TOPIC_OPTIONS, is_compiled, block_size)
    assert documents == [(topic.encode(), text.encode() + b"\n") for topic, text, _ in rows]
    assert [text for _, text in records] == [text for _, text in documents]
    joined_records = b"".join(record for record, _ in records)
    assert read_file("jsonl", joined_records, TOPIC_OPTIONS)[0] == documents


@settings(max_examples=300)
@given(
    rows,
    st.sampled_from(",;|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
    sizes,
    sizes,
)
def test_csv_gives_each_text_and_row(
    rows, delimiter, line_end, quoting, is_compiled, block_size, split_size
):
    data = encode_csv(rows, delimiter, line_end, quoting)
    documents, records, _ = read_file(
        "csv", data, TOPIC_OPTIONS, is_compiled, block_size, split_size
    )
    assert [(group.decode(), text.decode().lstrip(" ")) for group, text in documents] == [
        (topic, text.lstrip(" ") + "\n") for topic, text, _ in rows
    ]
    written_line_end = "\n" if line_end == "\r" else line_end
    header = encode_csv([], delimiter, written_line_end, quoting)
    expected = encode_csv(rows, delimiter, written_line_end, quoting)
    assert header + b"".join(record for record, _ in records) == expected


@settings(max_examples=400)
@given(st.data(), rows, st.sampled_from(["standard", "backslash", "none"]), sizes)
def test_splits_do_not_change_how_a_corrupted_csv_is_read(data, rows, quoting, split_size):
    header, _, body = encode_csv(rows).partition(b"\n")
    content = header + b"\n" + data.draw(corrupt_bytes(body))
    options = replace(TOPIC_OPTIONS, quoting=quoting)
    expected = read_file("csv", content, options)
    assert read_file("csv", content, options, split_size=split_size) == expected


def test_csv_with_quoted_line_breaks_is_split_evenly():
    data = encode_csv([("p", 'one\n"two"\nthree', "")] * 4000)
    whole = FileRange("in", "in", 0, "in", 0, len(data), "", 0, len(data))
    quarter = len(data) // 4
    ranges = [whole._replace(start=index * quarter) for index in range(4)]
    aligned = create_input_format("csv", TOPIC_OPTIONS).align_ranges(
        ranges, lambda start, end: data[start:end]
    )
    assert all(abs(part.end - part.start - quarter) < 100 for (part,) in aligned)
