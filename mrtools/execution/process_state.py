"""Temporary changes to state that all threads of the caller's process share."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping

from mrtools.process_lock import PROCESS_STATE_LOCK


@contextlib.contextmanager
def enter_task_environment(directory: str, variables: Mapping[str, str]) -> Iterator[None]:
    """Work in `directory`, with extra environment variables, and with stdout sent to stderr."""
    with PROCESS_STATE_LOCK, contextlib.chdir(directory), contextlib.redirect_stdout(sys.stderr):
        original = dict(os.environ)
        try:
            os.environ.update(variables)
            yield
        finally:
            for name in os.environ.keys() - original.keys():
                del os.environ[name]
            os.environ.update(original.items() - os.environ.items())
