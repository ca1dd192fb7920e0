"""The options of both counting jobs, and the choice of words that they make."""

import argparse
import logging
import re
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

from mrtools.errors import Refused
from mrtools.jobs.input_options import InputOptions
from mrtools.options import Option, PathLike, PathsLike, Strings
from mrtools.text.documents import DocumentUnit
from mrtools.text.lists import LANGUAGES, StopList, list_elided_words, read_list, read_stop_words
from mrtools.text.stemming import stem_words, validate_stem_language
from mrtools.text.tokenizers import PatternTokenizer, Tokenizer, WhitespaceTokenizer

logger = logging.getLogger(__name__)

MAX_NGRAM_LENGTH = 8
_STOP_WORDS_HELP = f"Skip the words in a file or a built-in list ({', '.join(LANGUAGES)})."


class CountOptions(InputOptions, total=False):
    tokens: Annotated[
        Literal["words", "whitespace"], Option("--tokens", "The tokenizer.", default="words")
    ]
    pattern: Annotated[
        str | None,
        Option("--pattern", "Count the matches of a regular expression instead.", "REGEX"),
    ]
    keep_case: Annotated[bool, Option("--keep-case", "Do not lower-case words.")]
    stop_words: Annotated[
        PathsLike,
        Option("--stop-words", f"{_STOP_WORDS_HELP} Repeatable.", "FILE|LANG", is_repeatable=True),
    ]
    exclude_words: Annotated[
        Strings,
        Option("--exclude-word", "One more stop word. Repeatable.", "WORD", is_repeatable=True),
    ]
    stem: Annotated[str | None, Option("--stem", "Count Snowball stems, such as en.", "LANG")]
    ngrams: Annotated[
        int | str | None,
        Option("--ngrams", "Count sequences of N, or of M to N, consecutive words.", "N|M-N"),
    ]
    count: Annotated[
        Literal["occurrences", "documents"],
        Option("--count", "Count a word each time, or once per document.", default="occurrences"),
    ]
    document: Annotated[
        DocumentUnit, Option("--document", "What a document is in text input.", default="file")
    ]
    words: Annotated[PathLike | None, Option("--words", "Count only the words in a file.", "FILE")]
    min_count: Annotated[
        int, Option("--min-count", "Drop rows with a lower count.", "N", default=1)
    ]
    sort: Annotated[
        Literal["word", "count"], Option("--sort", "The order of a group's rows.", default="word")
    ]
    top: Annotated[int | None, Option("--top", "Keep each group's N most frequent words.", "N")]
    group_pattern: Annotated[
        str | None,
        Option(
            "--group-pattern", "Group by its first capture group in the topic or path.", "REGEX"
        ),
    ]
    split: Annotated[bool, Option("--split", "Write each group to its own directory.")]


class WordSelection(NamedTuple):
    tokenizer: Tokenizer
    stop_words: frozenset[str] = frozenset()
    allowed_words: frozenset[str] | None = None  # as they are counted: stemmed, and maybe phrases
    stop_list_versions: dict[str, str] | None = None
    stem_language: str | None = None
    ngram_lengths: tuple[int, ...] = (1,)
    counts_documents: bool = False
    document_unit: DocumentUnit = "file"
    # The first and last words of `allowed_words`, if those rule out the other n-grams.
    allowed_ends: frozenset[str] | None = None

    def needs_ngram_counter(self) -> bool:
        return self.ngram_lengths != (1,) or self.counts_documents or bool(self.stem_language)

    def has_word_rules(self) -> bool:
        return bool(self.stop_words or self.stem_language or self.allowed_ends)

    def flag_stop_words(self, words: list[str]) -> list[bool]:
        if words and self.stop_words and self.tokenizer.keep_case:
            words = self.tokenizer.fold_case("\n".join(words)).split("\n")
        return list(map(self.stop_words.__contains__, words))

    def stem_words(self, words: list[str]) -> list[str]:
        return stem_words(self.stem_language, words) if self.stem_language else words

    def convert_words(self, words: list[str]) -> tuple[list[str], list[bool]]:
        """Return each word's term, and whether no counted n-gram can start or end with it."""
        terms, flags = self.stem_words(words), self.flag_stop_words(words)
        if ends := self.allowed_ends:
            flags = [flag or term not in ends for term, flag in zip(terms, flags, strict=True)]
        return terms, flags


def select_words(options: argparse.Namespace, default_stop_lists: list[str]) -> WordSelection:
    """Validate the options, and read the lists that they name."""
    tokenizer = _create_tokenizer(options)
    is_default = type(tokenizer) is Tokenizer
    entries, stop_lists = read_stop_words(options.stop_words, default_stop_lists, not is_default)
    _check_stop_lists(stop_lists, options.exclude_words, tokenizer)
    if is_default:
        tokenizer = replace(tokenizer, elided=list_elided_words(stop_lists))
    stop_words = [_normalize_entry(tokenizer, entry) for entry in entries + options.exclude_words]
    selection = WordSelection(
        tokenizer,
        frozenset(map(tokenizer.fold_case, stop_words)),
        stop_list_versions={name: version for name, _, version in stop_lists if version},
        stem_language=None if options.stem is None else validate_stem_language(options.stem),
        ngram_lengths=_parse_ngram_lengths("1" if options.ngrams is None else options.ngrams),
        counts_documents=options.count == "documents",
        document_unit=options.document,
    )
    if options.words is not None:
        allowed_words = _read_allowed_words(options.words, selection)
        selection = selection._replace(allowed_words=allowed_words)
        if selection.needs_ngram_counter() and not options.pattern:  # a match can have spaces
            ends = (phrase.split(" ")[index] for phrase in allowed_words for index in (0, -1))
            selection = selection._replace(allowed_ends=frozenset(ends))
    if stop_lists:
        sizes = (f"{name} ({len(set(entries)):,} entries)" for name, entries, _ in stop_lists)
        logger.info("Stop lists: %s", ", ".join(sizes))
    return selection


def _parse_ngram_lengths(value: str) -> tuple[int, ...]:
    match = re.fullmatch(r"([0-9])(?:-([0-9]))?", value)
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= MAX_NGRAM_LENGTH:
        raise Refused(
            f"--ngrams must be N or M-N, with 1 <= M <= N <= {MAX_NGRAM_LENGTH}, got {value!r}."
        )
    return tuple(range(int(match[1]), int(match[2] or match[1]) + 1))


def _check_stop_lists(
    stop_lists: list[StopList], excluded_words: list[str], tokenizer: Tokenizer
) -> None:
    for name, entries, _ in stop_lists:
        if entries and not any(map(tokenizer.is_single_token, entries)):
            raise Refused(
                f"--stop-words {name} has no entry that could be one word. The first is "
                f"{entries[0]!r:.60}. Put one word on each line."
            )
    for word in excluded_words:
        if not tokenizer.is_single_token(word):
            raise Refused(
                f"--exclude-word {word!r} could never be one word, as it is tokenized as "
                f"{tokenizer.tokenize(word)}. Give each word separately."
            )


def _normalize_entry(tokenizer: Tokenizer, entry: str) -> str:
    return tokenizer.normalize_token(tokenizer.normalize_punctuation(entry))


def _create_tokenizer(options: argparse.Namespace) -> Tokenizer:
    if options.tokens == "whitespace":
        if options.pattern is not None:
            raise Refused("--pattern and --tokens each select a tokenizer. Give only one.")
        return WhitespaceTokenizer()
    if options.pattern == "":
        raise Refused("--pattern is empty. Give a regular expression, such as '#\\w+'.")
    if options.pattern:
        return PatternTokenizer(options.keep_case, pattern=options.pattern)
    return Tokenizer(options.keep_case)


def _read_allowed_words(path: str, selection: WordSelection) -> frozenset[str]:
    if not (entries := read_list(path)):
        raise Refused(f"{path} lists no words. Put one on each line.")
    tokenizer, lengths, phrases = selection.tokenizer, selection.ngram_lengths, []
    for entry in entries:
        spellings = []
        if tokenizer.is_single_token(entry) and (
            1 in lengths or type(tokenizer) is PatternTokenizer
        ):
            spellings.append(_normalize_entry(tokenizer, entry).split(" "))
        if lengths != (1,) and len(words := tokenizer.tokenize(entry)) in lengths:
            spellings.append(words)
        if not spellings:
            expected = "one word" if lengths == (1,) else f"{' or '.join(map(str, lengths))} words"
            raise Refused(
                f'{path}: "{entry}" could never be {expected}, as it is tokenized as '
                f"{tokenizer.tokenize(entry)}. Change it or --ngrams, or count it with --pattern."
            )
        phrases += [" ".join(selection.stem_words(words)) for words in spellings]
    return frozenset(phrases)
