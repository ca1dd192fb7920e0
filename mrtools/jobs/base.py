"""The base classes that connect jobs to mrjob's command line and to mrtools' runners."""

import argparse
import contextlib
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from mrjob.job import MRJob

from mrtools.errors import JobFailed
from mrtools.execution.job import BlockJob
from mrtools.execution.job_files import stop_if_loading
from mrtools.options import PathLike, PathsLike
from mrtools.results.result import Result
from mrtools.settings import RUN_OPTION_PREFIX, RUN_OPTIONS

# The launcher is imported where it is used: a task loads this module, but never starts a run.


def convert_to_block_job(job: MRJob) -> BlockJob:
    """Return `job`, or an adapter around it if it works line by line."""
    if isinstance(job, BlockJob):
        return job
    from mrtools.jobs.streaming.mrjob_job import MRJobAdapter

    return MRJobAdapter(job)


class Job(MRJob):
    """An `MRJob` that runs on mrtools' runners from mrjob's own command line too."""

    NAMED_OUTPUTS: ClassVar[Mapping[str, Any]] = {}

    def write_to(self, name: str, key: Any, value: Any) -> None:
        """Write a record to `OUTPUT/<name>/`, in the protocol that NAMED_OUTPUTS gives it."""
        raise JobFailed(f"write_to({name!r}, ...) needs NAMED_OUTPUTS, and works only in a task.")

    def load_args(self, args: list[str]) -> None:
        for option in RUN_OPTIONS:
            with contextlib.suppress(argparse.ArgumentError):  # the job has its own such flag
                replace(option, name=RUN_OPTION_PREFIX + option.name).add_to_parser(self.arg_parser)
        super().load_args(args)

    @classmethod
    def run(cls) -> None:
        cls._is_started_by_run = True  # so the tasks run the file's `__main__` block too
        super().run()

    def make_runner(self) -> Any:
        from mrtools.launch.script import ScriptRunner

        stop_if_loading(self)
        return ScriptRunner(convert_to_block_job(self))

    def run_job(self) -> None:
        from mrtools.launch.script import run_script

        stop_if_loading(self)
        sys.exit(run_script(convert_to_block_job(self)))


class BuiltInJob(Job, BlockJob):
    """A job of mrtools' own. Its docstring is its command's help."""

    def configure_args(self) -> None:
        super().configure_args()
        for option in self.OPTIONS:
            option.add_to_parser(self.arg_parser)

    def load_args(self, args: list[str]) -> None:
        super().load_args(args)
        self.set_options(vars(self.options))

    def execute(self) -> None:
        if self.is_task():
            sys.exit(f"{type(self).__name__} exchanges blocks, not lines. Debug with -r inline.")
        super().execute()

    def launch_job(
        self, inputs: PathsLike, output: PathLike | None, options: Mapping[str, Any]
    ) -> Result:
        from mrtools.launch.start import run_job

        stop_if_loading()
        return run_job(self, inputs, output, options)
