from hypothesis import example, given
from hypothesis import strategies as st
from strategies import any_bytes
from support import read_subdirectories
from tiny_limits import run_with_tiny_limits

import mrtools


@given(any_bytes, st.integers(1, 100), st.integers(1, 6))
@example(b"a\r\nb\r\n\r\r\na", 1, 6)
def test_bins_hold_exactly_the_input_lines(data, block_size, workers):
    data = b"--- " + data  # so that it does not start like a binary file
    run_with_tiny_limits(mrtools.bin_lines, data, block_size, keywords=["a", "0"], workers=workers)
    expected = {}
    for line in data.splitlines(keepends=True):
        name = "a" if b"a" in line else "0" if b"0" in line else "no_match"
        line = line if line.endswith(b"\n") else line.removesuffix(b"\r") + b"\n"
        expected[name] = expected.get(name, b"") + line
    assert read_subdirectories() == expected
