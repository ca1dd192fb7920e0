"""The default tokenizer's rule as NumPy operations, which cost less than a match for each token."""

from collections.abc import Iterator

import numpy as np
import regex
from numpy.typing import NDArray

from mrtools.kernels.scanning import LF
from mrtools.text.tokenizers import (
    ALPHANUMERIC,
    DIGIT,
    MARK,
    NUMBER_JOINER,
    WORD_JOINER,
    Tokenizer,
)

# NFC skips its fast path for a whole string if one character fails the quick check.
_NORMALIZATION_BATCH_LENGTH = 500
_CHARACTER_CLASSES = ALPHANUMERIC, MARK, DIGIT, WORD_JOINER, NUMBER_JOINER

CodePoints = NDArray[np.uint32]


def _encode_code_points(text: str) -> CodePoints:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def _decode_code_points(codes: NDArray[np.integer]) -> str:
    return codes.astype("<u4", copy=False).tobytes().decode("utf-32-le")


def _classify_characters(codes: CodePoints) -> list[NDArray[np.bool_]]:
    """Return a mask of `codes` for each of _CHARACTER_CLASSES."""
    is_present = np.zeros(int(codes.max()) + 1, bool)
    is_present[codes] = True
    characters = _decode_code_points(np.flatnonzero(is_present))
    flags_by_code = np.zeros(len(is_present), np.uint8)
    for bit, pattern in enumerate(_CHARACTER_CLASSES):
        members = "".join(regex.findall(f"{pattern}+", characters))
        flags_by_code[_encode_code_points(members)] |= 1 << bit
    flags = flags_by_code[codes]
    return [flags & (1 << bit) != 0 for bit in range(len(_CHARACTER_CLASSES))]


def _iter_line_batches(lines: str) -> Iterator[str]:
    end = 0
    while end < len(lines):
        start, end = end, lines.find("\n", end + _NORMALIZATION_BATCH_LENGTH) + 1 or len(lines)
        yield lines[start:end]


def tokenize_lines(tokenizer: Tokenizer, lines: str) -> str:
    """Return one normalized token per line, and an empty line for each LF-terminated input line."""
    codes = _encode_code_points(" " + tokenizer.prepare_text(lines).replace("\n", " \n"))
    is_alphanumeric, is_mark, is_digit, joins_words, joins_digits = _classify_characters(codes)
    # A mark is in a token if the character before its run of marks is.
    in_token, marks = is_alphanumeric.copy(), np.flatnonzero(is_mark)
    bases = np.maximum.accumulate(np.where(is_mark[marks - 1], 0, marks - 1))
    in_token[marks] = is_alphanumeric[bases]
    in_token[1:-1] |= joins_words[1:-1] & in_token[:-2] & is_alphanumeric[2:]
    in_token[1:-1] |= joins_digits[1:-1] & is_digit[:-2] & is_digit[2:]
    # The character after a token becomes its LF. The added spaces keep that from being an input LF.
    is_kept = in_token | (codes == LF)
    is_kept[1:] |= in_token[:-1]
    tokens = _decode_code_points(np.where(in_token, codes, LF).compress(is_kept))
    return "".join(map(tokenizer.normalize_token, _iter_line_batches(tokens)))
