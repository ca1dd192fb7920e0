"""The options of `bin`, and the keyword matcher that they define."""

import argparse
from typing import Annotated, Literal

from mrtools.errors import Refused
from mrtools.formats.log_records import compile_record_start
from mrtools.jobs.input_options import InputOptions, select_format_name
from mrtools.options import Option, PathLike, PathsLike, Strings
from mrtools.text.keywords import NO_MATCH, CaptureMatcher, KeywordMatcher, RegexMatcher
from mrtools.text.lists import read_list

MAX_KEYWORD_BYTES = 1 << 20
MAX_CAPTURES = 8


class BinOptions(InputOptions, total=False):
    """All but `keywords`, which `bin_lines` also takes by position."""

    keywords_file: Annotated[
        PathsLike,
        Option("--keywords", "A file of keywords, one on each line.", "FILE", is_repeatable=True),
    ]
    rules: Annotated[
        PathLike | None,
        Option("--rules", "A YAML file that maps each bin to its keywords.", "FILE"),
    ]
    capture: Annotated[
        Strings | None,
        Option(
            "--capture",
            "Name the bin after a regular expression's first group. Repeat it to nest directories.",
            "REGEX",
            is_repeatable=True,
        ),
    ]
    record_start: Annotated[
        str | None,
        Option(
            "--record-start",
            "A text record runs from one line that matches up to the next.",
            "REGEX",
            section="input",
        ),
    ]
    compress: Annotated[
        Literal["gz", "zst"] | None, Option("--compress", "Compress the parts.", section="output")
    ]
    max_bins: Annotated[
        int, Option("--max-bins", "Fail if --capture finds more bins.", "N", default=10_000)
    ]
    all_matches: Annotated[bool, Option("--all-matches", "Send a record to every matching bin.")]
    ignore_case: Annotated[bool, Option("-i --ignore-case", "Match in any letter case.")]
    whole_words: Annotated[bool, Option("-w --whole-words", "Match only whole words.")]
    regex: Annotated[bool, Option("--regex", "Keywords are regular expressions.")]
    drop_unmatched: Annotated[
        bool, Option("--drop-unmatched", "Count the unmatched records, but do not write them.")
    ]


KEYWORDS_OPTION = Option(
    "-k --keyword",
    "A keyword, and its bin. Repeatable.",
    "TEXT",
    is_repeatable=True,
    name="keywords",
)


def validate_record_start(options: argparse.Namespace) -> None:
    if options.record_start is None:
        return
    if not options.record_start:
        raise Refused("--record-start is empty. Give a regular expression, as in '^\\d{4}-'.")
    compile_record_start(options.record_start)
    if (name := select_format_name("", options)) not in (None, "text"):
        raise Refused(f"--record-start is for text, but the other options select {name}.")


def create_matcher(options: argparse.Namespace) -> KeywordMatcher:
    bins = _read_bins(options)
    matcher_class = RegexMatcher if options.regex else KeywordMatcher
    keywords = [keyword for bin_keywords in bins.values() for keyword in bin_keywords]
    if options.capture:
        if bins or options.all_matches:
            raise Refused("--capture names the bins itself. Remove the keywords and --all-matches.")
        if len(options.capture) > MAX_CAPTURES:
            raise Refused(
                f"--capture can be given at most {MAX_CAPTURES} times, got {len(options.capture)}."
            )
        matcher_class, keywords = CaptureMatcher, options.capture
    _validate_keywords(keywords, bins)
    bin_indexes = [index for index, bin_keywords in enumerate(bins.values()) for _ in bin_keywords]
    switches = options.ignore_case, options.whole_words, options.all_matches
    matcher = matcher_class(keywords, bin_indexes, list(bins), *switches)
    if isinstance(matcher, RegexMatcher):
        group_counts = [matcher.compile_pattern(keyword).groups for keyword in keywords]
        if matcher_class is CaptureMatcher and not all(group_counts):
            raise Refused("--capture needs a group in parentheses, as in 'status=(\\d+)'.")
    return matcher


def _read_bins(options: argparse.Namespace) -> dict[str, list[str]]:
    """Return the keywords of each bin, in order of precedence."""
    keywords = list(options.keywords)
    for path in options.keywords_file:
        if not (entries := read_list(path)):
            raise Refused(f"{path} lists no keywords. Put one on each line.")
        keywords += entries
    bins = {keyword: [keyword] for keyword in keywords}
    if options.rules is not None:
        from mrtools.text.rules import read_rules

        rules = read_rules(options.rules)
        if duplicates := rules.keys() & bins.keys():
            raise Refused(f'The bin "{duplicates.pop()}" is both a keyword and a rule. Remove one.')
        bins |= rules
    return bins


def _validate_keywords(keywords: list[str], bins: dict[str, list[str]]) -> None:
    if not keywords:
        raise Refused("There are no keywords. Give -k, --keywords, --rules or --capture.")
    if NO_MATCH in bins:
        raise Refused(f'"{NO_MATCH}" is the bin for unmatched records. Use --rules to name yours.')
    for keyword in keywords:
        if not keyword or "\n" in keyword or "\r" in keyword:
            raise Refused(f"The keyword {keyword!r} is empty or holds a line break. Remove that.")
    try:
        size = len("".join(keywords).encode())
    except UnicodeEncodeError:
        raise Refused("A keyword is not UTF-8. Type it in UTF-8, and use --encoding.") from None
    if size > MAX_KEYWORD_BYTES:
        raise Refused(f"The keywords exceed {MAX_KEYWORD_BYTES >> 20} MiB. Use fewer at a time.")
