"""The interface of a runner."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

from mrtools.config import Config
from mrtools.errors import Refused
from mrtools.execution.job import BlockJob
from mrtools.execution.plan import JobPlan
from mrtools.execution.planner import RunnerProfile
from mrtools.execution.splits import count_bytes
from mrtools.mrjob_adapter.jobs import get_runner_switches
from mrtools.mrjob_adapter.setup import JobSetup, SetupRequest
from mrtools.results.record import RunRecord
from mrtools.storage.commit import OutputCommitter
from mrtools.storage.local import LocalPath
from mrtools.storage.location import Location
from mrtools.storage.temporary import create_scratch_directory

# A task has one core, so numerical libraries must not start thread pools.
SINGLE_THREAD_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Runner(ABC):
    """Serves one run. Leaving its `with` block removes the run's local scratch directory."""

    NAME: ClassVar[str]

    def __init__(self, job: BlockJob, config: Config) -> None:
        self.settings = job.settings
        self.run_id = os.urandom(6).hex()
        self.job_key = f"mrtools-{job.NAME}-{self.run_id}"
        self.stores = config.create_stores(get_runner_switches(job))
        self._job = job
        self._scratch: LocalPath | None = None
        overrides: dict[str, object] = {"jobconf": self.settings.jobconf}
        if self.settings.cluster_id:
            if self.NAME != "emr":
                raise Refused("--cluster-id names an EMR cluster. Add -r emr, or an EMR config.")
            overrides["cluster_id"] = self.settings.cluster_id
        request = SetupRequest(
            job,
            job.user_job,
            self.job_key,
            config.get_sections(self.NAME),
            overrides,
            lambda parent: self._create_scratch(parent).uri,
        )
        try:
            self.setup = self._create_setup(request)
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._scratch:
            self._scratch.remove()
        self._scratch = None

    def _create_scratch(self, parent: str | None) -> LocalPath:
        self._scratch = self._scratch or create_scratch_directory(parent)
        return self._scratch

    def get_scratch(self) -> LocalPath:
        """Return a private directory on this machine, which is created on first use."""
        return self._create_scratch(self.setup.options["local_tmp_dir"])

    @abstractmethod
    def _create_setup(self, request: SetupRequest) -> JobSetup: ...

    @abstractmethod
    def get_profile(self) -> RunnerProfile: ...

    @abstractmethod
    def execute_plan(self, plan: JobPlan, output: OutputCommitter) -> RunRecord:
        """Run the job and commit its result."""

    def get_temporary_root(self) -> Location | None:
        """Return where temporary results go, or None for this machine's temporary directory."""
        return None

    def check_paths(self, inputs: Sequence[str | Location], output: str | Location | None) -> None:  # noqa: B027
        """Refuse INPUTs or an OUTPUT that this runner cannot use."""

    def can_reach(self, location: Location) -> bool:
        """Return whether the driver may send requests for `location`."""
        return True

    def describe_plan(self, plan: JobPlan, output: OutputCommitter) -> str:
        """Return what --dry-run prints."""
        file_count = len({(r.uri, r.input_index) for split in plan.splits for r in split})
        lines = {
            "job": plan.record.job_class or plan.record.job,
            "runner": self.NAME,
            "input": f"{file_count:,} files, {count_bytes(plan.splits):,} bytes",
            "output": "temporary" if output.is_temporary else output.target,
            "map tasks": len(plan.splits),
            "reducers": ", then ".join(map(str, plan.reducer_counts)),
        }
        return "".join(f"{name + ':':<11}{value}\n" for name, value in lines.items())
