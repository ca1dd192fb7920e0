"""The same Python functions under mrtools and under dask.bag or a plain loop."""

from collections import Counter
from itertools import pairwise

from common import call_selected_function, write_counts


def split_words(lines):
    return " ".join(lines).split()


def count_words_mrtools(input_path, output_directory):
    from mrtools import keyval, mapreduce

    mapreduce(
        input_path,
        output_directory,
        map=lambda _, lines: keyval(split_words(lines), 1),
        reduce=lambda word, counts: [(word, sum(counts))],
        combine=True,
        vectorized=True,
        output_format="text",
    )


def count_words_dask(input_path, output_directory):
    import dask.bag

    lines = dask.bag.read_text(input_path, blocksize="16MiB")
    write_counts(lines.map_partitions(split_words).frequencies().compute(), output_directory)


def count_bigrams_mrtools(input_path, output_directory):
    from mrtools import mapreduce

    def list_bigrams(_, line):
        for first, second in pairwise(line.split()):
            yield f"{first} {second}", 1

    mapreduce(
        input_path,
        output_directory,
        map=list_bigrams,
        reduce=lambda bigram, counts: [(bigram, sum(counts))],
        combine=True,
        output_format="text",
    )


def count_bigrams_counter(input_path, output_directory):
    counts = Counter()
    with open(input_path, encoding="utf-8") as file:
        for line in file:
            for first, second in pairwise(line.split()):
                counts[f"{first} {second}"] += 1
    write_counts(counts.items(), output_directory)


def join_lines_mrtools(input_path, output_directory):
    from mrtools import equijoin

    def parse_pair(_, line):
        return [line.split()]

    equijoin(
        input_path,
        input_path,
        map_left=parse_pair,
        map_right=parse_pair,
        output=output_directory,
        output_format="text",
    )


def join_lines_dask(input_path, output_directory):
    """Dask's join holds one side in the memory of every worker."""
    import dask.bag

    rows = dask.bag.read_text(input_path, blocksize="16MiB").map(str.split)
    joined = rows.join(rows.compute(), lambda row: row[0])
    lines = joined.map(lambda pair: "\t".join([*pair[0], pair[1][1]]))
    lines.to_textfiles(f"{output_directory}/part-*")


if __name__ == "__main__":
    call_selected_function(globals())
