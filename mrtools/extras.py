"""Imports optional dependencies, or says how to install them."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

from mrtools.errors import Refused


@contextlib.contextmanager
def require_extra(feature: str, package: str) -> Iterator[None]:
    """Raise an ImportError of the block as Refused, with the command that installs `package`."""
    try:
        yield
    except ImportError as error:
        raise Refused(
            f"{feature} needs {package} ({error}). Install it: pip install {package}"
        ) from None


def import_extra(module_name: str, feature: str) -> Any:
    """Import a module of a library that has the same name on PyPI."""
    with require_extra(feature, module_name.partition(".")[0]):
        return importlib.import_module(module_name)
