"""A kernel call checks its arguments before any compiled code runs."""

import numpy as np
import pytest

from mrtools.jit.decorators import kernel
from mrtools.kernels.pair_counts import CountColumns, PairCounter
from mrtools.kernels.scanning import count_byte, lower_ascii

OUTPUT = np.zeros(4, np.uint8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        pytest.param((b"AB",), "lower_ascii must be given 2 values, got 1", id="too-few"),
        pytest.param((b"AB", OUTPUT, 1), "got 3", id="too-many"),
        pytest.param(("AB", OUTPUT), "text must be bytes .* got str", id="str-text"),
        pytest.param((np.zeros(2), OUTPUT), "text must be .* float64", id="text-dtype"),
        pytest.param((OUTPUT[::2], OUTPUT), r"text must be .* \(2,\)", id="strided-text"),
        pytest.param((b"AB", b"ab"), "output must be .* got bytes", id="bytes-output"),
        pytest.param((b"AB", np.zeros(2, np.int64)), "output must be .* int64", id="dtype"),
        pytest.param((b"AB", OUTPUT[::2]), r"output must be .* \(2,\)", id="strided"),
        pytest.param((b"AB", OUTPUT.reshape(2, 2)), r"output must be .* \(2, 1\)", id="2-d"),
        pytest.param((b"AB", np.frombuffer(b"ab", np.uint8)), "got a read-only", id="read-only"),
    ],
)
def test_wrong_argument_raises_type_error(arguments, message):
    with pytest.raises(TypeError, match=message):
        lower_ascii(*arguments)


def test_integer_argument_is_checked():
    assert count_byte(b"aba", np.uint8(97)) == 2
    with pytest.raises(TypeError, match="byte must be an integer, got float"):
        count_byte(b"aba", 97.0)


def test_named_tuple_fields_are_checked():
    ids = np.zeros(1, np.int64)
    with pytest.raises(TypeError, match=r"rows\.counts must be .* int32"):
        PairCounter().add_rows(CountColumns(ids, ids, np.ones(1, np.int32)))


def test_text_may_be_a_read_only_array():
    assert count_byte(np.frombuffer(b"aba", np.uint8), 97) == 2


def test_unsupported_parameter_type_is_rejected_at_declaration():
    def scale_value(factor: float) -> int:
        return 0

    with pytest.raises(TypeError, match=r"scale_value\.factor has the type"):
        kernel(scale_value)
