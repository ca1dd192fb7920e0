"""The Aho-Corasick automaton agrees with substring search, with and without its prefilter."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrtools.kernels.automaton import MAX_PREFILTER_STRINGS, Automaton
from mrtools.kernels.scanning import LF, find_byte_offsets

strings = st.text("ab\0é", min_size=1, max_size=4).map(str.encode)


@pytest.mark.parametrize("min_count", [1, MAX_PREFILTER_STRINGS + 1], ids=["prefilter", "lanes"])
@given(data=st.data(), lines=st.lists(st.text("abc\0é", max_size=80).map(str.encode), max_size=6))
def test_matches_equal_substring_search(min_count, data, lines):
    keywords = data.draw(st.lists(strings, min_size=min_count, max_size=min_count + 7))
    text = b"".join(line + b"\n" for line in lines)
    automaton = Automaton(keywords, list(range(len(keywords))), None)
    assert automaton.find_matches(text, find_byte_offsets(text, LF)).tolist() == [
        (line_index << 32) | label
        for line_index, line in enumerate(lines)
        for label, keyword in enumerate(keywords)
        if keyword in line
    ]
