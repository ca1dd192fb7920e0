"""Parses stop lists in the layouts in which they are published."""

import contextlib
import json
import re

from mrtools.text.lines import split_lines

_SEPARATORS = r",;\t，、"
_ENTRY = rf"""(?x)
      "(?P<double> (?:\\.|[^"\\])*+ )"
    | '(?P<single> (?:\\.|'(?=\w)|[^'\\{_SEPARATORS}])*+ )'
    | [#|].* | ^```\w*$  # a comment, or a Markdown code fence
    | \w++[(]  # a call, as in R's c("a", "b")
    | (?P<bare> [^\s{_SEPARATORS}#|()\[\]{{}}] [^{_SEPARATORS}#|"()\[\]{{}}]*+ )"""
_QUOTES = '"`“”„«»'


def parse_stop_list(text: str) -> list[str]:
    """Return the entries of a list, without its separators, quotes, brackets and comments."""
    lines = list(filter(None, map(_parse_line, split_lines(text))))
    if len(lines) == 1 and len(lines[0]) == 1:
        return [_strip_quotes(entry) for entry in lines[0][0].split()]
    return [entry for line in lines for entry in line]


def _parse_line(line: str) -> list[str]:
    entries = []
    for match in re.finditer(_ENTRY, line):
        entry = match[match.lastgroup] if match.lastgroup else ""
        if "\\" in entry:
            with contextlib.suppress(ValueError):
                entry = json.loads('"{}"'.format(entry.replace("\\'", "'")))
        entries.append(_strip_quotes(entry))
    return list(filter(None, entries))


def _strip_quotes(entry: str) -> str:
    entry = entry.strip().strip(_QUOTES).strip()
    return entry[1:-1] if entry.startswith("‘") and entry.endswith("’") else entry
