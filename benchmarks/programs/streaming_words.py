"""A Streaming word count: `streaming_words.py map` or `streaming_words.py reduce`."""

import sys


def map_lines():
    for line in sys.stdin:
        for word in line.split():
            sys.stdout.write(f"{word}\t1\n")


def reduce_lines():
    current_word, total = None, 0
    for line in sys.stdin:
        word, count = line.split("\t")
        if word != current_word:
            if total:
                sys.stdout.write(f"{current_word}\t{total}\n")
            current_word, total = word, 0
        total += int(count)
    if total:
        sys.stdout.write(f"{current_word}\t{total}\n")


if __name__ == "__main__":
    sys.stdin.reconfigure(encoding="utf-8")
    sys.stdout.reconfigure(encoding="utf-8", write_through=False)
    {"map": map_lines, "reduce": reduce_lines}[sys.argv[1]]()
