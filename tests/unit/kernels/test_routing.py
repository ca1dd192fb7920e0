"""Case folding agrees with Python's, and each line reaches its bins."""

import sys

import numpy as np
import pytest

from mrtools.kernels.routing import fold_case_utf8, route_records
from mrtools.kernels.scanning import LF, find_byte_offsets


def test_case_folding_of_every_character():
    text = "".join(chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000)
    assert fold_case_utf8(text.encode()).tobytes() == text.casefold().encode()


@pytest.mark.parametrize("keep_unrouted", [True, False], ids=["keep-unrouted", "drop-unrouted"])
def test_lines_are_routed_to_their_bins(keep_unrouted):
    text = b"zero\none\ntwo\nthree\n"
    routes = np.array([(1 << 32) | 0, (1 << 32) | 2, (2 << 32) | 2])
    bins = route_records(text, find_byte_offsets(text, LF), routes, 3, keep_unrouted)
    assert [(bin_id, count, bytes(lines)) for bin_id, count, lines in bins] == [
        (0, 1, b"one\n"),
        (2, 2, b"one\ntwo\n"),
        (None, 2, b"zero\nthree\n" if keep_unrouted else b""),
    ]
