"""Writes a table as CSV or JSON Lines."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from mrtools.results.table import Columns, Table, encode_json, parse_count_columns
from mrtools.storage.local import LocalPath

MIN_COMPILED_ROWS = 300_000  # for fewer, importing NumPy and LLVM costs more than it saves

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_ANY_FORMULA = re.compile(rf"\0(?:{_FORMULA.pattern})")


def _escape_formulas(cells: Sequence[Any]) -> Sequence[Any]:
    """Prefix `'` to each cell that a spreadsheet would evaluate as a formula."""
    if not _ANY_FORMULA.search("\0" + "\0".join(filter(None, cells))):
        return cells
    return [f"'{cell}" if cell and _FORMULA.match(cell) else cell for cell in cells]


def encode_csv(batch: Columns, column_types: list[type], raw: bool) -> bytes:
    columns = (
        _escape_formulas(cells) if cls is str and not raw else cells
        for cls, cells in zip(column_types, batch, strict=True)
    )
    text = io.StringIO(newline="")
    csv.writer(text).writerows(zip(*columns, strict=True))
    return text.getvalue().encode(errors="backslashreplace")


def create_json_encoder(column_names: list[str]) -> Callable[[Columns], bytes]:
    names = {f"column_{index}": name for index, name in enumerate(column_names)}
    encode_lines = msgspec.json.Encoder().encode_lines
    if any(re.search(r'["\\\x00-\x1f]', name) for name in column_names):  # invalid in a Struct
        return lambda batch: encode_lines(
            dict(zip(column_names, row, strict=True)) for row in zip(*batch, strict=True)
        )
    row_class = msgspec.defstruct("Row", list(names), rename=names, gc=False)
    return lambda batch: encode_lines(map(row_class, *batch))


def _encode_raw_json(value: Any) -> msgspec.Raw:
    return msgspec.Raw(encode_json(value).encode(errors="backslashreplace"))


def _write_batches(
    table: Table,
    path: Path,
    header: bytes,
    batches: Iterable[Columns],
    encode_batch: Callable[[Columns], bytes],
    dialect: str,
) -> int:
    """Write `batches`. A large count is instead converted by a kernel, without being parsed."""
    row_counts = []

    def encode_batches(batches: Iterable[Columns]) -> Iterator[bytes]:
        for batch in batches:
            row_counts.append(len(batch[0]))
            yield encode_batch(batch)

    def convert_blocks(blocks: Iterable[bytes]) -> Iterator[Any]:
        from mrtools.kernels.row_export import RowConverter

        converter = RowConverter(table.column_names, dialect)
        for rows in blocks:
            if converted := converter.convert_rows(rows):
                row_counts.append(converted[0])
                yield converted[1]
            else:
                yield from encode_batches([parse_count_columns(rows, len(table.column_names))])

    is_large = (table.result.get_expected_count() or 0) >= MIN_COMPILED_ROWS
    blocks = table.read_stored_rows() if is_large else None
    chunks = encode_batches(batches) if blocks is None else convert_blocks(blocks)
    LocalPath(str(path)).write(chain([header], chunks), is_durable=True)
    return sum(row_counts)


def write_csv(table: Table, path: Path, raw: bool) -> int:
    types = [str if cls is bytes else cls for cls in table.infer_column_types()]
    return _write_batches(
        table,
        path,
        encode_csv([[name] for name in table.column_names], [str] * len(types), raw),
        table.read_typed_batches(types),
        lambda batch: encode_csv(batch, types, raw),
        "raw-csv" if raw else "csv",
    )


def write_json_lines(table: Table, path: Path) -> int:
    batches: Iterable[Columns] = table.read_batches()
    if table.has_arbitrary_values:  # msgspec would write NaN as null, and bytes as Base64
        batches = ([list(map(_encode_raw_json, column)) for column in batch] for batch in batches)
    encode_batch = create_json_encoder(table.column_names)
    return _write_batches(table, path, b"", batches, encode_batch, "jsonl")
