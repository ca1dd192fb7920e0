"""Every format, by name. A format's module is imported on first use."""

from pkgutil import resolve_name
from typing import NamedTuple

from mrtools.formats.base import FormatOptions, InputFormat, OutputFormat
from mrtools.formats.compression import get_format_suffix


class InputFormatEntry(NamedTuple):
    class_path: str
    suffixes: tuple[str, ...] = ()


INPUT_FORMATS = {
    "text": InputFormatEntry("text:TextFormat"),
    "jsonl": InputFormatEntry("jsonl:JsonLinesFormat", (".jsonl", ".ndjson", ".json")),
    "csv": InputFormatEntry("tables:CsvFormat", (".csv",)),
    "tsv": InputFormatEntry("tables:TsvFormat", (".tsv",)),
    "parquet": InputFormatEntry("parquet:ParquetFormat", (".parquet",)),
    "xlsx": InputFormatEntry("xlsx:XlsxFormat", (".xlsx",)),
    "wet": InputFormatEntry("wet:WetFormat", (".wet",)),
}
OUTPUT_FORMATS = {
    "counts": "line_outputs:CountOutput",
    "lines": "line_outputs:BinOutput",
    "records": "binned_records:BinnedRecordsOutput",
    "text": "line_outputs:TextOutput",
    "csv": "line_outputs:CsvOutput",
    "jsonl": "line_outputs:JsonLinesOutput",
    "native": "native:NativeFormat",
    "text-protocol": "line_outputs:TextProtocolOutput",
    "json-protocol": "line_outputs:JsonProtocolOutput",
    "json-value-protocol": "line_outputs:JsonValueProtocolOutput",
}
_NAMES_BY_SUFFIX = {
    suffix: name for name, entry in INPUT_FORMATS.items() for suffix in entry.suffixes
}


def detect_format(file_name: str) -> str | None:
    """Return the input format that a file's suffix selects."""
    return _NAMES_BY_SUFFIX.get(get_format_suffix(file_name))


def create_input_format(name: str, options: FormatOptions | None = None) -> InputFormat:
    return resolve_name(f"{__package__}.{INPUT_FORMATS[name].class_path}")(options)


def create_output_format(name: str) -> OutputFormat:
    return resolve_name(f"{__package__}.{OUTPUT_FORMATS[name]}")()
