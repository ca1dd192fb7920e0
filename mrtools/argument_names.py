"""Rewrites an error message for Python callers, who pass arguments instead of flags."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_QUOTED_TEXT = r"""(?<!\w)(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`)"""
_FLAG = r"(?<![^\s(])(?P<flag>--?[a-zA-Z][\w-]*)(?![\w/=-]|\.\w)"
# After one of these, the rest of the line comes from the user's code or data.
_VERBATIM_TAIL = r"(?:A task failed|cannot take its arguments|not after it): .*"


class Argument(NamedTuple):
    name: str
    is_switch: bool = False
    choices: tuple[str, ...] = ()


def replace_flags(
    message: str, arguments: Mapping[str, Argument], user_texts: Iterable[str]
) -> str:
    """Replace each flag that is a key of `arguments`.

    Quoted text, `user_texts`, and the lines after the first (a traceback or a command's stderr)
    are left unchanged.
    """
    first_line, line_feed, quoted_lines = message.partition("\n")
    literals = {text for text in user_texts if text in first_line and re.search(_FLAG, text)}
    verbatim = [*map(re.escape, sorted(literals, key=len, reverse=True)), _QUOTED_TEXT]
    choices = "|".join(re.escape(c) for argument in arguments.values() for c in argument.choices)
    pattern = "|".join([*verbatim, _VERBATIM_TAIL, rf"{_FLAG}(?: (?P<value>{choices})\b)?"])

    def replace_match(match: re.Match[str]) -> str:
        if not (argument := arguments.get(match["flag"])):
            return match[0]
        if match["value"] in argument.choices:
            return f'{argument.name}="{match["value"]}"'
        name = f"{argument.name}=True" if argument.is_switch else argument.name
        return name + match[0].removeprefix(match["flag"])

    return re.sub(pattern, replace_match, first_line) + line_feed + quoted_lines
