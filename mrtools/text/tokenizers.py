"""The tokenizers, which define what a word is."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

import regex

from mrtools.text.line_search import LineSearcher
from mrtools.text.lines import split_lines
from mrtools.text.normalization import normalize_unicode
from mrtools.text.patterns import compile_user_pattern
from mrtools.text.segmentation import insert_word_spaces, is_unspaced_run

WHITESPACE = b" \t\n\r\f"

ALPHANUMERIC, MARK, DIGIT = r"[\p{L}\p{N}]", r"\p{M}", r"\d"
WORD_JOINER, NUMBER_JOINER = r"['_\u200c\u200d]", "[.,]"
_ALPHANUMERIC_RUN = f"{ALPHANUMERIC} [{ALPHANUMERIC}{MARK}]*+"
_JOINER = f"{WORD_JOINER} | (?<={DIGIT}) {NUMBER_JOINER} (?={DIGIT})"
_TOKEN = rf"{_ALPHANUMERIC_RUN} (?: (?:{_JOINER}) {_ALPHANUMERIC_RUN} )*+"
_COLOR_SEQUENCE = re.compile("\x1b\\[[0-9:;]*m")
_LIGATURES = {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st"}
_REPLACEMENTS = {"\u00ad": "", "’": "'", **_LIGATURES}

# Searches backwards for a character that cannot continue the preceding token or a colour sequence,
# whatever follows. Surrogates (Cs) are the bytes of a UTF-8 sequence that a block has truncated.
_TOKEN_BOUNDARY = r"""(?r) [^\p{L}\p{N}\p{M}\p{Cs}'’_.,\u00ad\u200c\u200d\[:;]
    | (?<=[^\x1b\[0-9:;]) [\[:;]
    | (?<=[^\d\p{Cs}\u00ad]) [.,]
    | (?<=['’_.,\u200c\u200d]) ['’_\u200c\u200d]"""


@functools.cache
def _compile_verbose_pattern(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, regex.VERBOSE | regex.VERSION1)


# Cached outside the tokenizer, whose pickled state must not depend on the Python version.
@functools.lru_cache(maxsize=16)
def _compile_searcher(pattern: str) -> LineSearcher:
    return LineSearcher(compile_user_pattern(pattern), pattern)


def fold_case(text: str) -> str:
    """Return `text` in lower case and NFC."""
    return normalize_unicode("NFC", text.lower())


@dataclass(frozen=True)
class Tokenizer:
    """A token is a run of letters and digits, as docs/wordcount.md defines it."""

    keep_case: bool = False
    elided: tuple[str, ...] = ()  # removed, with their apostrophe, from the front of a word

    def find_tokens(self, text: str) -> list[str]:
        """Return the tokens of `text`, before `normalize_token` is applied."""
        return _compile_verbose_pattern(_TOKEN).findall(self.prepare_text(text))

    def prepare_text(self, text: str) -> str:
        """Return the text in which tokens are matched."""
        return insert_word_spaces(self.normalize_punctuation(text))

    def find_tokens_by_text(self, texts: Iterable[str]) -> Iterable[list[str]]:
        """Return `find_tokens` of each of `texts`. Subclasses may process them as one batch."""
        return map(self.find_tokens, texts)

    def normalize_punctuation(self, text: str) -> str:
        """Remove colour sequences and soft hyphens, and replace ligatures and `’` with ASCII."""
        if "\x1b" in text:
            text = _COLOR_SEQUENCE.sub(" ", text)
        for old, new in () if text.isascii() else _REPLACEMENTS.items():
            text = text.replace(old, new)
        return text

    def fold_case(self, text: str) -> str:
        # `str.lower` turns İ into i and a combining dot.
        return normalize_unicode("NFC", text.lower().replace("i\u0307", "i"))

    def normalize_token(self, tokens: str) -> str:
        """Return the counted form of one token, or of several LF-separated tokens."""
        tokens = normalize_unicode("NFC", tokens) if self.keep_case else self.fold_case(tokens)
        if self.elided and "'" in tokens:
            return re.sub(f"(?m)^(?:(?ai:{'|'.join(self.elided)})')+(?=.)", "", tokens)
        return tokens

    def tokenize(self, text: str) -> list[str]:
        """Return the normalized tokens of `text`."""
        tokens = self.find_tokens(text)
        return self.normalize_token("\n".join(tokens)).split("\n") if tokens else []

    def is_single_token(self, entry: str) -> bool:
        """Return whether the word list entry `entry` can occur as one token."""
        # ICU can keep a run whole in context, although it divides the run by itself.
        return is_unspaced_run(entry) or self.find_tokens(entry) == [
            self.normalize_punctuation(entry)
        ]

    def find_last_boundary(self, data: bytes) -> int:
        """Return the last offset at which splitting `data` leaves its tokens unchanged, or 0."""
        if offset := _find_last_whitespace_end(data):
            return offset
        text = data.decode(errors="surrogateescape")
        match = _compile_verbose_pattern(_TOKEN_BOUNDARY).search(text)
        return len(text[: match.start()].encode(errors="surrogateescape")) if match else 0


class _LiteralTokenizer(Tokenizer):
    """A tokenizer that applies none of the default one's rules for natural languages."""

    def normalize_punctuation(self, text: str) -> str:
        return text

    def fold_case(self, text: str) -> str:
        return fold_case(text)


@dataclass(frozen=True)
class WhitespaceTokenizer(_LiteralTokenizer):
    """A token is a run of non-whitespace, not normalized, as in Hadoop's WordCount example."""

    keep_case: bool = True

    def find_tokens(self, text: str) -> list[str]:
        return re.findall(f"[^{WHITESPACE.decode()}]+", text)

    def normalize_token(self, tokens: str) -> str:
        return tokens

    def find_last_boundary(self, data: bytes) -> int:
        return _find_last_whitespace_end(data)


@dataclass(frozen=True, kw_only=True)
class PatternTokenizer(_LiteralTokenizer):
    """A token is a non-empty match of the regular expression `pattern` within a line."""

    pattern: str

    def __post_init__(self) -> None:
        _compile_searcher(self.pattern)  # raises Refused if the pattern is invalid

    def find_tokens(self, text: str) -> list[str]:
        return _compile_searcher(self.pattern).find_all_matches(split_lines(text))

    def find_tokens_by_text(self, texts: Iterable[str]) -> Iterable[list[str]]:
        return _compile_searcher(self.pattern).find_matches_by_text(list(map(split_lines, texts)))

    def normalize_token(self, tokens: str) -> str:
        return super().normalize_token(tokens).replace("\t", " ")

    def is_single_token(self, entry: str) -> bool:
        return True  # a match can depend on its context, through lookaround


def _find_last_whitespace_end(data: bytes) -> int:
    """Return the offset after the last whitespace byte of `data`, or 0."""
    return max(map(data.rfind, WHITESPACE)) + 1
