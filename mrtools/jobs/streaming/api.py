"""Runs the mrjob job in a user's file."""

import argparse
import ast
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn, Unpack

from mrjob.job import MRJob

from mrtools.errors import MrtoolsError, Refused
from mrtools.execution.failure import convert_to_failure
from mrtools.execution.job import BlockJob
from mrtools.execution.job_files import (
    JobFile,
    JobNotStarted,
    replace_attributes,
    stop_if_loading,
)
from mrtools.jobs.base import convert_to_block_job
from mrtools.launch.start import run_job
from mrtools.options import PathLike, PathsLike, expand_keyword_arguments
from mrtools.process_lock import PROCESS_STATE_LOCK
from mrtools.results.result import Result
from mrtools.settings import RunOptions

_STREAMING_HINT = "For a script that reads stdin, use `mrtools streaming -mapper COMMAND`."


@expand_keyword_arguments
def run(
    job_file: PathLike,
    inputs: PathsLike,
    output: PathLike | None = None,
    args: Sequence[str] = (),
    **options: Unpack[RunOptions],
) -> Result:
    """Run the mrjob job in `job_file`, with `args` as its own command line."""
    return run_job(load_job(job_file, args), inputs, output, options)


def _parse_source(path: str) -> list[ast.AST]:
    source = Path(path).read_bytes()
    try:
        return list(ast.walk(ast.parse(source, path)))
    except (SyntaxError, ValueError):
        if b"mrjob" in source or b"mrtools" in source:
            raise
        raise Refused(f"{path} is not a Python 3 mrjob job. {_STREAMING_HINT}") from None


def _can_import_job(nodes: list[ast.AST]) -> bool:
    """A job needs a module from outside the standard library, whether mrjob or the user's own."""
    names = [a.name for node in nodes if isinstance(node, ast.Import) for a in node.names]
    names += [node.module or "." for node in nodes if isinstance(node, ast.ImportFrom)]
    return any(name.partition(".")[0] not in sys.stdlib_module_names for name in names)


def _calls_run(nodes: list[ast.AST]) -> bool:
    return any(isinstance(n, ast.Attribute) and n.attr in ("run", "execute") for n in nodes)


def _find_class_name(path: str, module: ModuleType, preferred_name: str) -> str:
    """Return the name of the file's one job class that no other extends."""
    members = vars(module).items()
    classes = {name: c for name, c in members if isinstance(c, type) and issubclass(c, MRJob)}
    if preferred_name in classes:
        return preferred_name
    bases = {base for cls in classes.values() for base in cls.__mro__[1:]}
    names = {
        cls: name
        for name, cls in classes.items()
        if cls.__module__ == module.__name__ and cls not in bases
    }
    if len(names) != 1:
        hint = "" if names else f" {_STREAMING_HINT}"
        raise Refused(
            f"{path} has {len(names) or 'no'} MRJob classes to run. End it with "
            f"`if __name__ == '__main__': YourJob.run()`.{hint}"
        )
    return names.popitem()[1]


def _refuse_arguments(_: argparse.ArgumentParser, message: str) -> NoReturn:
    raise Refused(f"The job cannot take its arguments: {message}")


def _start_job(path: str, arguments: Sequence[str]) -> tuple[JobFile, Any]:
    """Return the job that the file starts or, if it starts none, one of its only job class."""
    nodes, preferred_name = _parse_source(path), ""
    if not _can_import_job(nodes):
        raise Refused(f"{path} has no MRJob classes to run. {_STREAMING_HINT}")
    job_file = JobFile(path)
    try:
        with job_file.activate():
            return job_file, job_file.start_job(arguments)
    except JobNotStarted as error:
        preferred_name = error.launched_class_name
    except (Exception, SystemExit):
        if _calls_run(nodes):
            raise
    job_file = JobFile(path)
    with job_file.activate():
        module = job_file.import_module()
        job_file.class_name = _find_class_name(path, module, preferred_name)
        try:
            return job_file, getattr(module, job_file.class_name)(list(arguments))
        except ValueError as error:  # from argparse
            _refuse_arguments(argparse.ArgumentParser(), str(error))


def load_job(path: PathLike, arguments: Sequence[str]) -> BlockJob:
    stop_if_loading()
    with PROCESS_STATE_LOCK:  # `path` can be relative
        if not os.path.isfile(path):
            raise Refused(f"{path} is not a file. The first argument is the job's .py file.")
        path = os.path.abspath(path)
    try:
        with (
            PROCESS_STATE_LOCK,
            replace_attributes(sys, stdin=io.TextIOWrapper(io.BytesIO())),  # it can be INPUT
            replace_attributes(argparse.ArgumentParser, error=_refuse_arguments),
        ):
            job_file, user_job = _start_job(path, list(map(str, arguments)))
            with job_file.activate():
                user_job.steps()  # so that its errors are reported as the file's
    except MrtoolsError:
        raise
    except SystemExit as exit_request:
        if not exit_request.code:  # after --help
            raise
        raise Refused(f"{path} exited before it started a job: {exit_request.code}") from None
    except Exception as error:
        hint = "" if b"mrjob" in Path(path).read_bytes() else _STREAMING_HINT
        raise Refused(f"{convert_to_failure(error)}\n{hint}".strip()) from None
    if paths := user_job.options.args:
        raise Refused(f"Put INPUT before the `--`, not after it: {' '.join(paths)}")
    job = convert_to_block_job(user_job)
    job.job_file = job_file
    return job
