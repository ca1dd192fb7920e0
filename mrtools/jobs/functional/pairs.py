"""Key-value pairs, as plain functions take and return them."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from types import GeneratorType
from typing import Any

from mrtools.errors import JobFailed
from mrtools.formats.batches import Pair
from mrtools.formats.text import LinePositions
from mrtools.formats.values import is_numpy

_PAIR_TYPES: Any = tuple, list


def _is_column(side: Any) -> bool:
    return isinstance(side, list | LinePositions) or (is_numpy(side) and side.ndim > 0)


def _convert_column(side: Any) -> Any:
    """Built-in numbers and strings are many times cheaper to move than NumPy's scalars."""
    is_flat = is_numpy(side) and side.ndim == 1 and side.dtype.kind in "biufUS"
    return side.tolist() if is_flat else side


class KeyVal:
    """Many pairs, as a column of keys and either a column of values or one shared value."""

    def __init__(self, keys: Any, values: Any) -> None:
        self.has_one_value = not _is_column(values)
        if not _is_column(keys):
            keys = [keys] * (1 if self.has_one_value else len(values))
        elif not self.has_one_value and len(keys) != len(values):
            raise ValueError(f"keyval got {len(keys)} keys but {len(values)} values")
        self.keys = _convert_column(keys)
        self.values = values if self.has_one_value else _convert_column(values)

    def __iter__(self) -> Iterator[Pair]:
        values = repeat(self.values) if self.has_one_value else self.values
        return zip(self.keys, values, strict=False)

    def __len__(self) -> int:
        return len(self.keys)


def keyval(keys: Any, values: Any) -> KeyVal:
    """Pair up two lists or arrays. Anything else is one key or value, and is repeated to fit."""
    return KeyVal(keys, values)


def _convert_to_iterable(returned: Any) -> Iterable[Any]:
    if returned is None:
        return ()
    if isinstance(returned, Mapping):
        return returned.items()
    is_collection = isinstance(returned, Iterable) and not isinstance(returned, str | bytes)
    return returned if is_collection else [returned]


def validate_pairs(return_values: Iterable[Any], function_name: str) -> Iterator[Pair]:
    """Yield the pairs that some calls of a user's function returned or yield."""
    for returned in return_values:
        if type(returned) is not list and type(returned) is not GeneratorType:
            if type(returned) is KeyVal:
                yield from returned
                continue
            returned = _convert_to_iterable(returned)
        for pair in returned:
            if (type(pair) is not tuple and not isinstance(pair, _PAIR_TYPES)) or len(pair) != 2:
                raise JobFailed(
                    f"{function_name} gave {pair!r:.60} where a (key, value) pair belongs. "
                    "Yield pairs, or return a list of them, keyval(...) or None."
                )
            yield pair
