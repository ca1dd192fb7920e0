"""Writes a table as an Excel workbook. Text is never stored as a formula, a number or a link."""

import math
from pathlib import Path
from typing import Any

from mrtools.errors import JobFailed, Refused
from mrtools.extras import import_extra
from mrtools.results.table import Table, encode_json
from mrtools.storage.temporary import create_scratch_directory

MAX_ROWS = (1 << 20) - 1  # below the header
MAX_CELL_LENGTH = 32_767
MAX_EXACT_INTEGER = 10**15 - 1  # Excel keeps 15 digits
COLUMN_WIDTH = 18


def _check_row_count(row_count: int) -> None:
    if row_count > MAX_ROWS:
        raise Refused(
            f"An xlsx sheet holds at most {MAX_ROWS:,} rows, and the result has more. "
            "Select fewer with --top or --group, or export .csv or .parquet."
        )


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    text = text.encode(errors="backslashreplace").decode()
    if len(text) > MAX_CELL_LENGTH:
        raise JobFailed(
            f"Row {row:,} has a cell of {len(text):,} characters, and xlsx allows "
            f"{MAX_CELL_LENGTH:,}. Export .csv or .parquet."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy such a string into the sheet as XML, unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _write_cell(sheet: Any, row: int, column: int, value: Any) -> None:
    if isinstance(value, str):
        _write_text(sheet, row, column, value)
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif value is not None:
        fits = abs(value) <= MAX_EXACT_INTEGER if isinstance(value, int) else math.isfinite(value)
        if fits:
            sheet.write_number(row, column, value)
        else:
            sheet.write_string(row, column, encode_json(value))


def _write_sheet(table: Table, sheet: Any, header_format: Any) -> int:
    column_types = [str if cls is bytes else cls for cls in table.infer_column_types()]
    sheet.set_column(0, len(column_types) - 1, COLUMN_WIDTH)
    sheet.set_row(0, None, header_format)
    sheet.freeze_panes(1, 0)
    for column, name in enumerate(table.column_names):
        _write_text(sheet, 0, column, name)
    row_count = 0
    for batch in table.read_typed_batches(column_types):
        _check_row_count(row_count + len(batch[0]))
        for row in zip(*batch, strict=True):
            row_count += 1
            for column, value in enumerate(row):
                _write_cell(sheet, row_count, column, value)
    return row_count


def write_xlsx(table: Table, path: Path) -> int:
    xlsxwriter = import_extra("xlsxwriter", "xlsx export")
    _check_row_count(table.get_row_count() or 0)
    scratch = create_scratch_directory()
    options = {"constant_memory": True, "tmpdir": scratch.uri, "use_zip64": True}
    try:
        with xlsxwriter.Workbook(str(path), options) as workbook:
            header_format = workbook.add_format({"bold": True})
            return _write_sheet(table, workbook.add_worksheet(), header_format)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError
    finally:
        scratch.remove()
