"""Fits users' text into a number of terminal columns."""

import unicodedata

from mrtools.stdio import escape_unprintable

ELLIPSIS = "…"
_MAX_CHARACTERS_PER_COLUMN = 4  # bounds the work for a text of any length


def _get_character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def get_text_width(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_get_character_width, text))


def _take_columns(text: str, width: int) -> str:
    for index, character in enumerate(text):
        if (width := width - _get_character_width(character)) < 0:
            return text[:index]
    return text


def shorten_text(text: str, width: int) -> str:
    """Escape `text`, and cut its middle to fit `width`. Paths and URLs differ most at the end."""
    max_length = _MAX_CHARACTERS_PER_COLUMN * width
    if len(text) > 2 * max_length:
        text = text[:max_length] + ELLIPSIS + text[-max_length:]
    text = escape_unprintable(text)
    if get_text_width(text) <= width:
        return text
    head = _take_columns(text, (width - 1) // 3)
    return head + ELLIPSIS + _take_columns(text[::-1], width - 1 - get_text_width(head))[::-1]
