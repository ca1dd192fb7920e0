"""The decorators that declare kernels, and the types that a kernel's parameters can have."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast, get_type_hints

import numpy as np
from numpy.typing import NDArray

from mrtools.jit.loader import call_kernel

# A parameter is one of these, an int, a bool, or a NamedTuple of them. Arrays are one-dimensional
# and contiguous, and all but `Text` are writable.
Text = bytes | NDArray[np.uint8]
Bytes = NDArray[np.uint8]
Int32s = NDArray[np.int32]
Ints = NDArray[np.int64]
ARRAY_DTYPES: dict[Any, np.dtype[Any]] = {
    Text: np.dtype(np.uint8),
    Bytes: np.dtype(np.uint8),
    Int32s: np.dtype(np.int32),
    Ints: np.dtype(np.int64),
}

Function = TypeVar("Function", bound=Callable[..., Any])
# Checks an argument's type, and appends its integer form to a list.
Flattener = Callable[[Any, list[int]], None]

HELPERS: list[Callable[..., Any]] = []
KERNELS: list[Callable[..., Any]] = []
_EMPTY_ARRAY_TYPE: Any = ctypes.c_char * 0


def helper(function: Function) -> Function:
    """Declare a function that kernels call. It is inlined into them."""
    HELPERS.append(function)
    return function


def kernel(function: Function) -> Function:
    """Declare a compiled function that Python calls, with positional arguments.

    It allocates no memory and returns an int. A call raises TypeError if an argument does not
    match its annotation.
    """
    KERNELS.append(function)
    flatten_arguments = _create_tuple_flattener(function, function.__name__)

    @functools.wraps(function)
    def call_compiled(*arguments: Any) -> int:
        integers: list[int] = []
        flatten_arguments(arguments, integers)
        return call_kernel(function.__module__, function.__name__, integers)

    return cast(Function, call_compiled)


def get_member_types(owner: Any) -> dict[str, Any]:
    """Return the annotations of a function's parameters, or of a NamedTuple's fields."""
    return {name: hint for name, hint in get_type_hints(owner).items() if name != "return"}


def _create_flattener(annotation: Any, name: str) -> Flattener:
    if annotation in (int, bool):
        return functools.partial(_flatten_integer, name)
    if annotation == Text:
        return functools.partial(_flatten_text, name)
    if annotation in ARRAY_DTYPES:
        return functools.partial(_flatten_array, name, ARRAY_DTYPES[annotation])
    if hasattr(annotation, "_fields"):
        return _create_tuple_flattener(annotation, name)
    raise TypeError(f"{name} has the type {annotation}, which a kernel cannot take")


def _create_tuple_flattener(owner: Any, name: str) -> Flattener:
    members = get_member_types(owner).items()
    flatteners = [_create_flattener(hint, f"{name}.{member}") for member, hint in members]
    return functools.partial(_flatten_tuple, name, flatteners)


def _flatten_tuple(
    name: str, flatteners: Sequence[Flattener], value: Any, integers: list[int]
) -> None:
    if not isinstance(value, tuple) or len(value) != len(flatteners):
        raise _create_type_error(name, f"given {len(flatteners)} values", value)
    for index, flatten in enumerate(flatteners):
        flatten(value[index], integers)


def _flatten_integer(name: str, value: Any, integers: list[int]) -> None:
    if not isinstance(value, (int, np.integer, np.bool_)):
        raise _create_type_error(name, "an integer", value)
    integers.append(int(value))


def _flatten_array(name: str, dtype: np.dtype[Any], value: Any, integers: list[int]) -> None:
    """Append the address and the length of a writable array."""
    if type(value) is np.ndarray and value.dtype == dtype and value.ndim == 1:
        try:
            # This requires a writable, contiguous buffer, and is much faster than `value.ctypes`.
            integers += ctypes.addressof(_EMPTY_ARRAY_TYPE.from_buffer(value)), len(value)
            return
        except TypeError:
            pass
    raise _create_type_error(name, f"a writable, contiguous, 1-D {dtype} array", value)


def _flatten_text(name: str, value: Any, integers: list[int]) -> None:
    """Append the address and the length of bytes, or of a byte array that may be read-only."""
    if type(value) is bytes:
        integers += ctypes.c_int64.from_buffer(ctypes.c_char_p(value)).value, len(value)
    elif (
        type(value) is np.ndarray
        and value.dtype == np.uint8
        and value.ndim == 1
        and value.flags.c_contiguous
    ):
        integers += value.ctypes.data, len(value)
    else:
        raise _create_type_error(name, "bytes or a contiguous, 1-D uint8 array", value)


def _create_type_error(name: str, expected: str, value: Any) -> TypeError:
    actual = type(value).__name__
    if isinstance(value, tuple):
        actual = f"{len(value)} values"
    elif isinstance(value, np.ndarray):
        access = "writable" if value.flags.writeable else "read-only"
        actual = f"a {access} {value.dtype} array with strides {value.strides}"
    return TypeError(f"{name} must be {expected}, got {actual}")
