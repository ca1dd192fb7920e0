"""The output formats that are text: counts, mapreduce's formats and mrjob's protocols."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mrtools.batching import iter_batches
from mrtools.formats.base import OutputFormat
from mrtools.formats.batches import BATCH_BYTES, Pair, PairBatch, split_pairs
from mrtools.formats.count_rows import parse_count_pair
from mrtools.formats.values import convert_for_json, unwrap_numpy
from mrtools.streams import open_chunks

_SCALAR_TYPES = frozenset([str, int, float])


def _get_cells(value: Any) -> list[Any]:
    value = unwrap_numpy(value)
    return list(value) if isinstance(value, list | tuple) else [value]


def _get_row(key: Any, value: Any) -> list[Any]:
    return _get_cells(value) if key is None else _get_cells(key) + _get_cells(value)


def _decode_text(data: bytes) -> str:
    return data.decode(errors="replace")


def _decode_json_or_text(data: bytes) -> Any:
    """A user's protocol can have JSON in its name and still write something else."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return _decode_text(data)


class LineOutput(OutputFormat):
    """One pair on each line. Only LF ends a line."""

    def decode_line(self, line: bytes) -> Pair:
        raise NotImplementedError

    def decode_pairs(self, chunks: Iterable[bytes]) -> Iterator[PairBatch]:
        file = open_chunks(chunks)
        while lines := file.readlines(BATCH_BYTES):
            yield split_pairs([self.decode_line(line.removesuffix(b"\n")) for line in lines])


class CountOutput(LineOutput):
    name = "counts"

    def decode_line(self, line: bytes) -> Pair:
        return parse_count_pair(line)


class BinOutput(LineOutput):
    """The lines of a bin. The reader supplies the bin's name as the key."""

    name = "lines"

    def decode_line(self, line: bytes) -> Pair:
        return None, _decode_text(line).removesuffix("\r")


class TextOutput(LineOutput):
    name = "text"

    def create_encoder(self) -> Callable[[Any, Any], bytes]:
        def encode_pair(key: Any, value: Any) -> bytes:
            is_scalar = type(key) in _SCALAR_TYPES and type(value) in _SCALAR_TYPES
            line = f"{key}\t{value}" if is_scalar else "\t".join(map(str, _get_row(key, value)))
            if "\n" in line:
                raise ValueError(f"{line!r:.60} holds a line break")
            return line.encode() + b"\n"

        return encode_pair

    def decode_line(self, line: bytes) -> Pair:
        return None, _decode_text(line)


class JsonLinesOutput(LineOutput):
    name = "jsonl"

    def create_encoder(self) -> Callable[[Any, Any], bytes]:
        encode = json.JSONEncoder(ensure_ascii=False, default=convert_for_json).encode
        return lambda key, value: encode({"key": key, "value": value}).encode() + b"\n"

    def decode_line(self, line: bytes) -> Pair:
        record = json.loads(line)
        return record["key"], record["value"]


class _EncodingSink:
    write = staticmethod(str.encode)  # so that `writerow` returns the row's bytes


class CsvOutput(OutputFormat):
    name = "csv"

    def create_encoder(self) -> Callable[[Any, Any], bytes]:
        encode_row = csv.writer(_EncodingSink()).writerow
        return lambda key, value: encode_row(_get_row(key, value))

    def decode_pairs(self, chunks: Iterable[bytes]) -> Iterator[PairBatch]:
        csv.field_size_limit(1 << 30)
        rows = csv.reader(io.TextIOWrapper(open_chunks(chunks), "utf-8", newline=""))
        for batch in iter_batches(rows, BATCH_BYTES, lambda row: sum(map(len, row)) + 100):
            yield [None] * len(batch), batch


class TextProtocolOutput(LineOutput):
    name = "text-protocol"

    def decode_line(self, line: bytes) -> Pair:
        key, tab, value = _decode_text(line).partition("\t")
        return key, value if tab else None


class JsonProtocolOutput(LineOutput):
    name = "json-protocol"

    def decode_line(self, line: bytes) -> Pair:
        key, tab, value = line.partition(b"\t")
        if not tab:
            return None, _decode_json_or_text(line)
        return _decode_json_or_text(key), _decode_json_or_text(value)


class JsonValueProtocolOutput(LineOutput):
    name = "json-value-protocol"

    def decode_line(self, line: bytes) -> Pair:
        return None, _decode_json_or_text(line)


def get_protocol_format(protocol_name: str | None) -> str:
    """Return the format of an mrjob protocol class's lines. A command's output has no protocol."""
    if protocol_name is None or "Value" in protocol_name:
        return JsonValueProtocolOutput.name if "JSON" in (protocol_name or "") else TextOutput.name
    return JsonProtocolOutput.name if "JSON" in protocol_name else TextProtocolOutput.name
