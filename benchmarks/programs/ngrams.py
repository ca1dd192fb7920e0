"""The fastest known equivalents of `--ngrams`, `--count documents` and Chinese word count."""

import os
from collections import Counter

from common import call_selected_function, run_clickhouse, write_counts
from counting import WORD_PATTERN, build_duckdb_line_reader


def count_ngrams_clickhouse(input_path, output_directory, length):
    """Like `count_ngrams_duckdb`, this stays within lines, so it has fewer n-grams to count."""
    run_clickhouse(f"""INSERT INTO FUNCTION file('{output_directory}/part-0', TSV)
        SELECT arrayStringConcat(arrayJoin(arrayShingles(words, {length})), ' ') AS ngram, count()
        FROM (SELECT tokens(lowerUTF8(line)) AS words FROM file('{input_path}', LineAsString))
        WHERE length(words) >= {length}
        GROUP BY ngram ORDER BY ngram""")


def count_ngrams_duckdb(input_path, output_directory, length):
    import duckdb

    ngram = " || ' ' || ".join(f"words[i + {offset}]" for offset in range(int(length)))
    duckdb.sql(f"""COPY (SELECT ngram, count(*) FROM (
            SELECT unnest([{ngram} FOR i IN range(1, len(words) - {length} + 2)]) AS ngram
            FROM (SELECT regexp_extract_all(lower(text), '{WORD_PATTERN}') AS words
                  FROM {build_duckdb_line_reader(input_path)}))
        GROUP BY ALL ORDER BY ALL) TO '{output_directory}/part-0' (DELIMITER '\t', HEADER false)""")


def count_documents_scikit_learn(input_path, output_directory):
    from sklearn.feature_extraction.text import CountVectorizer

    vectorizer = CountVectorizer(binary=True, token_pattern=r"\w+")
    with open(input_path) as file:
        counts = vectorizer.fit_transform(file.read().split("\n\n")).sum(axis=0).A1
    write_counts(zip(vectorizer.get_feature_names_out(), counts, strict=True), output_directory)


def _count_segments(text):
    from icu4py.breakers import WordBreaker

    return Counter(WordBreaker(text.lower(), ""))


def count_words_icu(input_path, output_directory):
    from multiprocessing import Pool

    counts = Counter()
    with open(input_path) as file, Pool(len(os.sched_getaffinity(0))) as pool:
        blocks = iter(lambda: "".join(file.readlines(1 << 20)), "")
        for block_counts in pool.imap_unordered(_count_segments, blocks):
            counts.update(block_counts)
    write_counts(sorted(row for row in counts.items() if row[0].isalnum()), output_directory)


if __name__ == "__main__":
    call_selected_function(globals())
