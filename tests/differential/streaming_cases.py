"""Arguments and inputs for both Hadoop Streaming and `mrtools streaming`."""

import random
import shlex
from typing import NamedTuple

LIBRARY = "org.apache.hadoop.mapred.lib"
COMPARATOR = "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator"
PARTITIONER = f"-partitioner {LIBRARY}.KeyFieldBasedPartitioner"
CAT = "-mapper /bin/cat -reducer /bin/cat"
DOTTED_KEYS = "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=4"
ADDRESSES = b"11.12.1.2\n11.14.2.3\n11.11.4.1\n11.12.1.1\n11.14.2.2\n1.2.3.4.5.6.7.8\n"
TEXT = b"the cat\tsat\nthe dog\n\n\tno key\na\tb\tc\r\nlone\rcr\n\xff\xfe not UTF-8\n\xc3\xa9\tlast"
AGGREGATES = """LongValueSum:a\t2\nLongValueSum:a\t-5\nlongvaluemax:b\t7\nlongvaluemax:b\t+9
LongValueSum:overflow\t9223372036854775807\nLongValueSum:overflow\t2\nLongValueMin:c:d\t4
DoubleValueSum:e\t0.1\nDoubleValueSum:e\t0.2\nDoubleValueSum:large\t12345678\nDoubleValueSum:ten\t1e10
DoubleValueSum:small\t0.00012\nDoubleValueSum:whole\t100\nStringValueMax:f\t\U0001f600
StringValueMax:f\t\uffee\nStringValueMin:f\tb\nStringValueMin:f\ta\tz\nUniqValueCount:g\tx
UniqValueCount:g\tx\nUniqValueCount:g\ty\nValueHistogram:h\tx\t3\nValueHistogram:h\ty
ValueHistogram:h\tx\nValueHistogram:h\tz\t2
""".encode()
FIELD_SELECTION = (
    "-D mapreduce.map.output.key.field.separator={0} "
    "-D mapreduce.partition.keypartitioner.options=-k1,2 "
    "-D mapreduce.fieldsel.data.field.separator={0} "
    "-D mapreduce.fieldsel.map.output.key.value.fields.spec=6,5,1-3:0- "
    "-D mapreduce.fieldsel.reduce.output.key.value.fields.spec=0-2:5- "
    "-D mapreduce.map.output.key.class=org.apache.hadoop.io.Text -D mapreduce.job.reduces=3 "
    f"-mapper {LIBRARY}.FieldSelectionMapReduce -reducer {LIBRARY}.FieldSelectionMapReduce "
    f"{PARTITIONER}"
)
COMPRESS = "-D mapreduce.output.fileoutputformat.compress"
SHIPPED_FILES = {
    "code/filter.py": """#!/usr/bin/env python3
import sys
words = open("dictionary.txt", "rb").read().split()
sys.stdout.buffer.writelines(w + b"\\n" for w in sys.stdin.buffer.read().split() if w in words)
""",
    "code/count.sh": "cut -f 1 | sed 's/.*/LongValueSum:&\t1/'\n",
    "code/dictionary.txt": "the dog\n",
}
RANDOM_CASE_COUNT = 40


class Case(NamedTuple):
    arguments: str
    data: bytes = TEXT
    # Hadoop gives the lines whose keys these options tie in any order.
    comparator_options: str = ""
    separator: str = "\t"

    def list_arguments(self, input_path, output_path):
        return [
            *shlex.split(self.arguments),
            "-input",
            str(input_path),
            "-output",
            str(output_path),
        ]


GUIDE_CASES = {
    "cat-and-wc": Case("-mapper /bin/cat -reducer /usr/bin/wc"),
    "java-class-as-mapper": Case(
        "-inputformat org.apache.hadoop.mapred.KeyValueTextInputFormat "
        f"-mapper {LIBRARY}.IdentityMapper -reducer /usr/bin/wc"
    ),
    "packaged-files": Case(
        "-mapper filter.py -reducer /usr/bin/wc -file code/filter.py -file code/dictionary.txt"
    ),
    "renamed-file": Case("-files code/dictionary.txt#words -mapper 'xargs cat'", b"words\n"),
    "archive": Case(
        "-archives code/cachedir.jar -D mapreduce.job.maps=1 -D mapreduce.job.name=Experiment "
        "-mapper 'xargs cat' -reducer cat",
        b"cachedir.jar/cache.txt\n",
    ),
    "environment": Case(
        "-D my.own-option=5 -D mapred.reduce.tasks=1 -cmdenv EXAMPLE_DIR=/home/example -mapper "
        "'printenv EXAMPLE_DIR my_own_option mapreduce_job_reduces mapreduce_task_ismap "
        "mapreduce_task_partition mapreduce_map_input_start map_input_start'",
        b"",  # Hadoop can fail a command that leaves input unread
    ),
    "map-only": Case("-D mapreduce.job.reduces=0 -mapper /bin/cat -reducer /usr/bin/wc"),
    "two-reducers": Case("-D mapreduce.job.reduces=2 -mapper /bin/cat -reducer /usr/bin/wc"),
    "key-fields": Case(f"{DOTTED_KEYS} {CAT}", ADDRESSES),
    "partitioner": Case(
        f"{DOTTED_KEYS} -D map.output.key.field.separator=. -D mapreduce.job.reduces=12 "
        f"-D mapreduce.partition.keypartitioner.options=-k1,2 {CAT} {PARTITIONER}",
        ADDRESSES,
    ),
    "comparator": Case(
        f"-D mapreduce.job.output.key.comparator.class={COMPARATOR} {DOTTED_KEYS} "
        "-D mapreduce.map.output.key.field.separator=. "
        f"-D mapreduce.partition.keycomparator.options=-k2,2nr -D mapreduce.job.reduces=1 {CAT}",
        ADDRESSES,
        "-k2,2nr",
        ".",
    ),
    "aggregate": Case("-mapper count.sh -reducer aggregate -file code/count.sh", b"a\tx\nb\na\n"),
    "field-selection": Case(FIELD_SELECTION.format("."), ADDRESSES),
    "quoted-command": Case("""-mapper "sh -c 'cut -f2 | sed s/a/b/'" -reducer cat"""),
    "gzip-output": Case(
        f"{COMPRESS}=true {COMPRESS}.codec=org.apache.hadoop.io.compress.GzipCodec {CAT} "
        "-numReduceTasks 5"
    ),
}
CORNER_CASES = {
    "every-aggregator": Case("-mapper cat -reducer aggregate -numReduceTasks 2", AGGREGATES),
    "field-selection-with-commas": Case(FIELD_SELECTION.format(","), ADDRESSES.replace(b".", b",")),
    "identity-reducer": Case(f"-mapper cat -reducer {LIBRARY}.IdentityReducer -numReduceTasks 3"),
    "no-mapper-or-reducer": Case("-numReduceTasks 2"),
    "offsets-as-input-keys": Case("-D stream.map.input.ignoreKey=false -mapper cat -reducer NONE"),
    "key-value-input": Case(
        "-D key.value.separator.in.input.line=. -D stream.map.input.field.separator=: "
        "-inputformat KeyValueTextInputFormat -mapper cat -reducer NONE",
        ADDRESSES,
    ),
    "reducer-separators": Case(
        "-D stream.reduce.input.field.separator=:: -D stream.reduce.output.field.separator=. "
        f"-D stream.num.reduce.output.key.fields=2 -D mapred.textoutputformat.separator=, {CAT}",
        ADDRESSES,
    ),
    "combiner": Case("-mapper cat -combiner uniq -reducer 'uniq -c'", b"b\t1\na\t1\nb\t1\n"),
    "empty-input": Case("-mapper cat -reducer wc", b""),
    "byte-order-mark": Case(CAT, b"\xef\xbb\xbfb\na\n"),
    "lazy-output": Case(f"{CAT} -numReduceTasks 4 -lazyOutput", b"a\n"),
    "ignored-exit-status": Case(
        """-D stream.non.zero.exit.is.failure=false -mapper "sh -c 'cat; exit 3'" """
    ),
    "default-codec": Case(f"{COMPRESS}=true -mapper cat -reducer NONE"),
    "bzip2-output": Case(
        "-D mapred.output.compress=true "
        f"-D mapred.output.compression.codec=org.apache.hadoop.io.compress.BZip2Codec {CAT}"
    ),
    "partitioner-without-options": Case(f"{CAT} {PARTITIONER} -numReduceTasks 3"),
    "partitioner-field-count": Case(
        f"{DOTTED_KEYS} -D map.output.key.field.separator=. -D num.key.fields.for.partition=2 "
        f"{CAT} {PARTITIONER} -numReduceTasks 3",
        ADDRESSES,
    ),
}

# Hadoop's numeric comparison is a total order within each of these, but not across them.
_NUMBER_SETS = [
    ["0", "00", "7", "007", "10", "9", "-3", "-03", "-20", "123456789012345678901", "x", "+5"],
    ["0", "-0", "0.0", "1.5", "1.50", "1.05", "-1.5", "-1.25", "2", "2.0", "10.01", ".5", "-.5"],
]
_WORDS = ["a", "ab", "abc", "b", "B", "é", "日本", "", "1", "10", "a b"]


def _create_key_spec(generator, field_count, is_numeric):
    start = generator.randint(1, field_count)
    if is_numeric:
        return f"-k{generator.choice(['', ' '])}{start},{start}{generator.choice(['n', 'nr'])}"
    end = generator.choice(["", f",{start}", f",{generator.randint(1, field_count + 1)}"])
    end += generator.choice(["", "", ".1", ".3"]) if end else ""
    return f"-k{start}{generator.choice(['', '', '.2'])}{end}{generator.choice(['', 'r'])}"


def create_random_case(seed):
    generator = random.Random(seed)
    is_numeric, field_count = seed % 2, generator.randint(1, 4)
    separator = generator.choice(["\t", ",", "|", ":"] + ["::", "→", "."] * (not is_numeric))
    fields = generator.choice(_NUMBER_SETS) if is_numeric else _WORDS

    def create_line():
        # Hadoop calls each of two keys the smaller if both end before a key specification's start.
        key = [generator.choice(fields) for _ in range(field_count)]
        key[-1] += "" if is_numeric else generator.choice(["yyyyyyyyyy", "zzzzzzzzzzzz"])
        return separator.join(key + generator.sample(_WORDS, generator.randint(0, 2))) + "\n"

    def create_options(is_numeric):
        specs = [_create_key_spec(generator, field_count, is_numeric) for _ in range(3)]
        return " ".join(specs[: generator.randint(1, 3)] + generator.choice([[], [], ["-r"]]))

    comparator_options, is_deprecated = create_options(is_numeric), generator.random() < 0.5
    properties = {
        ("stream.map.output.field.separator",) * 2: separator,
        ("stream.num.map.output.key.fields",) * 2: field_count,
        ("mapreduce.map.output.key.field.separator", "map.output.key.field.separator"): separator,
        (
            "mapreduce.job.output.key.comparator.class",
            "mapred.output.key.comparator.class",
        ): COMPARATOR,
        (
            "mapreduce.partition.keycomparator.options",
            "mapred.text.key.comparator.options",
        ): comparator_options,
        (
            "mapreduce.partition.keypartitioner.options",
            "mapred.text.key.partitioner.options",
        ): create_options(False),
        ("mapreduce.job.reduces", "mapred.reduce.tasks"): generator.randint(1, 3),
        ("mapreduce.output.textoutputformat.separator",) * 2: "=",
    }
    words = [w for names, v in properties.items() for w in ("-D", f"{names[is_deprecated]}={v}")]
    arguments = (
        f"{shlex.join(words)} -mapper cat {generator.choice([PARTITIONER, PARTITIONER, ''])}"
    )
    data = "".join(create_line() for _ in range(80)).encode()
    return Case(arguments, data, comparator_options, separator)


RANDOM_CASES = {f"seed-{seed}": create_random_case(seed) for seed in range(RANDOM_CASE_COUNT)}
CASES = GUIDE_CASES | CORNER_CASES | RANDOM_CASES
