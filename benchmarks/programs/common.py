"""Helpers for the timed scripts: python SCRIPT FUNCTION INPUT OUTPUT_DIRECTORY [ARGUMENT...]

Each function imports its own library, so that it pays for no other's start-up time.
"""

import os
import sys


def call_selected_function(namespace):
    """Call the function in `namespace` that the command line names."""
    function_name, input_path, output_directory, *arguments = sys.argv[1:]
    os.makedirs(output_directory, exist_ok=True)
    namespace[function_name](input_path, output_directory, *arguments)


def read_sql_literals(path):
    """Return the words in the file `path` as SQL string literals."""
    with open(path) as file:
        return ["'{}'".format(word.replace("'", "''")) for word in file.read().split()]


def run_clickhouse(query):
    import chdb

    chdb.query(query)


def write_counts(pairs, output_directory):
    with open(f"{output_directory}/part-0", "w") as file:
        file.writelines(f"{word}\t{count}\n" for word, count in pairs)
