"""A result's top rows as an HTML table, for notebooks."""

from html import escape
from typing import Any

from mrtools.results.preview import (
    DEFAULT_ROWS_PER_GROUP,
    describe_omitted_groups,
    format_score,
    get_default_top,
    limit_selection,
)
from mrtools.results.reader import ResultReader
from mrtools.results.selection import MAX_GROUPS, Selection
from mrtools.results.table import convert_to_text, create_table
from mrtools.terminal_text import shorten_text

MAX_CELL_WIDTH = 200
# MathJax, which notebooks run on HTML output, would otherwise typeset $...$ in a cell.
_NO_MATH_CLASSES = "tex2jax_ignore mathjax_ignore"


class Html(str):
    """Markup that a notebook renders when it is the value of a cell."""

    def _repr_html_(self) -> str:
        return str(self)


def _render_cell(value: Any, tag: str = "td") -> str:
    if type(value) in (int, float):
        text = f"{value:,}" if type(value) is int else format_score(value)
        return f'<{tag} style="text-align: right">{text}</{tag}>'
    text = escape(shorten_text(convert_to_text(value) or "", MAX_CELL_WIDTH))
    return f'<{tag} style="text-align: left">{text}</{tag}>'


def render_html(result: ResultReader, selection: Selection) -> Html:
    record = result.metadata
    default_top = DEFAULT_ROWS_PER_GROUP if record.bins else get_default_top(record)
    table = create_table(result, limit_selection(record, selection, default_top, MAX_GROUPS))
    rows = [
        "".join(map(_render_cell, row))
        for batch in table.read_batches()
        for row in zip(*batch, strict=True)
    ]
    header = "".join(_render_cell(name, "th") for name in table.column_names)
    caption = f"{record.job}: {len(rows):,}"
    if (row_count := result.get_expected_count()) is not None and not selection.groups:
        caption += f" of {row_count:,}"
    caption += f" rows. {describe_omitted_groups(record, selection, MAX_GROUPS)}"
    body = "".join(f"<tr>{row}</tr>\n" for row in rows)
    return Html(
        f'<table class="{_NO_MATH_CLASSES}">\n<caption>{escape(caption.strip())}</caption>\n'
        f"<thead><tr>{header}</tr></thead>\n<tbody>\n{body}</tbody>\n</table>"
    )
