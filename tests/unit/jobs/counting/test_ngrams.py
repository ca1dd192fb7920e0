"""N-gram and document counts, for any block size, split size and memory budget."""

import json
import logging
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer
from strategies import edge_case_strings
from support import KERNEL_SIZE, read_record
from tiny_limits import run_with_tiny_limits

import mrtools
from mrtools.text.tokenizers import Tokenizer

WORDS = ["a", "b", "The", "of", "works", "working", "é", "l'eau", "我们今天", "—", "x" * 70]
SEPARATORS = [" ", " ", " ", ", ", "\n", "\r\n", "\r", "\n\n", "\r\n \t\r\n", "\r\r", "\x01", "—"]


def generate_text(seed, word_count):
    rng = random.Random(seed)
    return "".join(rng.choice(WORDS) + rng.choice(SEPARATORS) for _ in range(word_count))


prose = st.builds(generate_text, st.integers(0, 10**6), st.sampled_from([0, 2, 10, 40, 80]))
texts = prose | st.tuples(prose, st.lists(edge_case_strings).map("".join), prose).map("".join)


def count_with_scikit_learn(text, lengths, unit, counts_documents):
    analyze = CountVectorizer(
        tokenizer=Tokenizer().tokenize, token_pattern=None, lowercase=False, ngram_range=lengths
    ).build_analyzer()
    sequences = re.split("\n" if unit == "line" else "\n[ \t\f]*\n", re.sub("\r\n?", "\n", text))
    documents = [sequences] if unit == "file" else [[sequence] for sequence in sequences]
    vectorizer = CountVectorizer(
        analyzer=lambda document: [ngram for part in document for ngram in analyze(part)],
        binary=counts_documents,
    )
    counts = vectorizer.fit_transform(documents).sum(axis=0).A1
    return list(zip(vectorizer.get_feature_names_out(), counts, strict=True))


def read_sorted_parts():
    parts = [path.read_bytes().split(b"\n")[:-1] for path in sorted(Path("out").glob("part-*"))]
    return [[row.split(b"\t")[:-1] for row in part] for part in parts]


@pytest.mark.parametrize("count", ["occurrences", "documents"])
@pytest.mark.parametrize("unit", ["file", "paragraph", "line"])
@pytest.mark.parametrize("lengths", [(1, 1), (2, 2), (1, 3), (3, 8)], ids=str)
def test_counts_equal_scikit_learn(lengths, unit, count):
    for seed, (block_size, workers) in enumerate([(1, 1), (9, 7), (500, 3)]):
        text = "a b a b a " + generate_text(f"{lengths}{unit}{seed}", 90)
        expected = count_with_scikit_learn(text, lengths, unit, count == "documents")
        options = {"ngrams": "{}-{}".format(*lengths), "document": unit, "count": count}
        options |= {"workers": workers, "reducers": seed + 1}
        result = run_with_tiny_limits(mrtools.wordcount, text.encode(), block_size, **options)
        assert sorted(result) == expected
        assert all(keys == sorted(keys) for keys in read_sorted_parts())
        assert read_record()["token_counts"] == {"": len(Tokenizer().tokenize(text))}
        assert sorted(mrtools.wordcount("in", runner="inline", **options)) == expected


option_sets = st.builds(
    lambda *choices: {key: value for choice in choices for key, value in choice.items()},
    st.sampled_from([{"ngrams": n} for n in (1, 2, "1-2", "2-4")]),
    st.sampled_from([{}, {"count": "documents"}]),
    st.sampled_from([{}, {"keep_case": True}, {"tokens": "whitespace"}, {"pattern": r"\w( \w)?"}]),
    st.sampled_from([{}, {"stop_words": ["en", "fr"]}, {"stem": "en", "exclude_words": "a"}]),
    st.sampled_from([{}, {"top": 2}, {"min_count": 2}, {"sort": "count"}]),
)


def assert_backends_agree(function, data, block_size, workers, options):
    actual = run_with_tiny_limits(
        function, data, block_size, workers=workers, reducers=workers % 3 + 1, **options
    )
    expected = function("in", runner="inline", **options)
    assert sorted(actual) == sorted(expected)
    for member in ("token_counts", "totals", "commonest", "counters"):
        assert actual.record.get(member) == expected.record.get(member)
    if not {"top", "sort"} & options.keys():
        assert all(keys == sorted(keys) for keys in read_sorted_parts())


@given(
    st.lists(texts.map(str.encode), min_size=1, max_size=2).map(b"\xff".join),
    option_sets,
    st.sampled_from(["file", "paragraph", "line"]),
    st.integers(1, 200),
    st.integers(1, 6),
)
@settings(max_examples=40)
def test_backends_agree_on_text(data, options, unit, block_size, workers):
    options = options | {"document": unit, "skip_bad": b"\xff" in data}
    assert_backends_agree(mrtools.wordcount, b" ok\n" + data, block_size, workers, options)


@given(
    st.lists(st.tuples(st.sampled_from(["a", "a\x01b", "a b", "é"]), texts), max_size=8),
    option_sets,
    st.sampled_from([50, 5000]),
    st.integers(1, 3),
)
@settings(max_examples=20)
def test_backends_agree_on_records(records, options, block_size, workers):
    data = "".join(json.dumps({"topicId": topic, "text": text}) + "\n" for topic, text in records)
    assert_backends_agree(mrtools.topical, data.encode(), block_size, workers, options)


def test_ngrams_cross_no_file_field_or_skipped_line():
    Path("a").write_bytes(b"a b\n\xff\nc d")
    Path("b").write_text("e f")
    Path("c.jsonl").write_text('{"x": "a b", "y": "a b"}\n{"x": "c", "y": ""}')
    result = mrtools.wordcount(["a", "b"], ngrams=2, skip_bad=True, runner="inline")
    assert dict(result) == {"a b": 1, "c d": 1, "e f": 1}
    options = {"ngrams": 2, "text_field": ["x", "y"], "runner": "inline"}
    assert dict(mrtools.wordcount("c.jsonl", **options)) == {"a b": 2}
    assert dict(mrtools.wordcount("c.jsonl", count="documents", **options)) == {"a b": 1}


def test_ngram_with_two_divisions_counts_once_in_a_document():
    options = {"pattern": r"a b(?=,)|b c|\w", "ngrams": 2, "count": "documents", "reducers": 3}
    result = run_with_tiny_limits(mrtools.wordcount, b"a b,c\n\na b c", 100, **options)
    assert list(result) == [("a b c", 1)]


@pytest.mark.parametrize("padding", [0, KERNEL_SIZE], ids=["python", "compiled"])
def test_listed_phrases_are_stemmed_like_the_text(padding):
    Path("in").write_text("New\nYork works new work, new" + " " * padding)
    Path("list").write_text("new york\nNew-works\nworking")
    result = mrtools.wordcount("in", ngrams="1-2", stem="English", words="list", runner="inline")
    assert dict(result) == {"new work": 1, "new york": 1, "work": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        pytest.param({"ngrams": 0}, "N or M-N", id="zero"),
        pytest.param({"ngrams": 9}, "N or M-N", id="too-long"),
        pytest.param({"ngrams": "3-2"}, "N or M-N", id="reversed"),
        pytest.param({"stem": "englsh"}, "Did you mean english", id="stem"),
        pytest.param({"exclude_words": "a b"}, "never be one word", id="excluded-phrase"),
        pytest.param({"stop_words": "list"}, "no entry that could be", id="stop-phrases"),
        pytest.param({"words": "list", "ngrams": 3}, "never be 3 words", id="phrase-length"),
    ],
)
def test_invalid_option_is_refused(options, message):
    Path("list").write_text("a an\nof the\n")
    with pytest.raises(mrtools.Refused, match=message):
        mrtools.wordcount("list", runner="inline", **options)


def test_stop_lists_are_logged_with_their_sizes(caplog):
    Path("list").write_text("a, an")
    with caplog.at_level(logging.INFO, "mrtools"):
        mrtools.wordcount("list", stop_words="list", runner="inline")
    assert "list (2 entries)" in caplog.text


def test_icu_is_loaded_and_recorded_only_for_unspaced_text():
    Path("latin").write_text("été — да")
    Path("chinese").write_text("我们")
    script = """if True:
        import sys, mrtools
        for name in "latin", "chinese", "latin":
            record = mrtools.wordcount(name, runner="inline").record
            print("icu4py" in sys.modules, "icu" in record["versions"])"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines() == ["False False", "True True", "True False"]
