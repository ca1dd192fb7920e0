"""NumPy values, recognised without importing NumPy."""

import sys
from typing import Any


def is_numpy(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray | numpy.generic)


def unwrap_numpy(value: Any) -> Any:
    """Return a NumPy value as built-in types, and any other value unchanged."""
    return value.tolist() if is_numpy(value) else value


def convert_for_json(value: Any) -> Any:
    """The `default` function of a JSON encoder."""
    if is_numpy(value):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} has no JSON representation")
