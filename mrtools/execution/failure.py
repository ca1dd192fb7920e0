"""Converts an exception in a task into a message for the user."""

import sysconfig
import traceback
from pathlib import Path

import mrjob

from mrtools.errors import BadInput, JobFailed, MrtoolsError, describe_os_error

_FRAMEWORK_DIRECTORIES = Path(__file__).parent.parent, Path(mrjob.__file__).parent
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def _is_framework_file(file: str) -> bool:
    path = Path(file)
    is_inside = any(map(path.is_relative_to, _FRAMEWORK_DIRECTORIES))
    return (is_inside and path.parent.name != "examples") or file.startswith("<frozen")


def _is_standard_library_file(file: str) -> bool:
    return Path(file).is_relative_to(_STANDARD_LIBRARY) and "site-packages" not in file


def convert_to_failure(error: BaseException) -> JobFailed:
    """Return the error to report. It has a traceback only if the user's own code is in it."""
    if isinstance(error, MrtoolsError):
        return (BadInput if isinstance(error, BadInput) else JobFailed)(str(error))
    if isinstance(error.__cause__, StopIteration):
        error = error.__cause__  # a generator has wrapped it in a RuntimeError
    trace = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in trace.stack if not _is_framework_file(frame.filename)]
    while frames and _is_standard_library_file(frames[0].filename):
        del frames[0]
    trace.stack[:] = frames
    if frames or isinstance(error, SyntaxError):
        return JobFailed(f"The job's code failed.\n{''.join(trace.format()).rstrip()}")
    if isinstance(error, OSError):
        return JobFailed(describe_os_error(error))
    return JobFailed(f"A task failed: {''.join(trace.format_exception_only()).rstrip()}")
