import io
import re

from hypothesis import given
from hypothesis import strategies as st

from mrtools.text.lines import find_next_boundary


@given(
    st.lists(st.sampled_from([b"\n", b"\r", b"a", b"a" * 4094]), max_size=8).map(b"".join),
    st.integers(1, 9000),
)
def test_boundaries_are_line_starts(data, offset):
    line_ends = (match.end() for match in re.finditer(rb"\r\n|\r|\n", data))
    expected = next((end for end in line_ends if end >= offset), len(data))
    assert find_next_boundary(io.BytesIO(data), offset, len(data), b"\r\n") == expected
