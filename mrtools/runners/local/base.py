"""What the `inline` and `local` runners share."""

import functools
import logging
import os
import shutil
from abc import abstractmethod
from pathlib import Path

from mrtools.execution.pipeline import run_pipeline
from mrtools.execution.plan import JobPlan
from mrtools.execution.planner import RunnerProfile
from mrtools.execution.splits import Split, count_bytes
from mrtools.jit.loader import preload_kernels
from mrtools.mrjob_adapter.local import SimulatedSetup
from mrtools.process_lock import PROCESS_STATE_LOCK
from mrtools.progress import report_progress
from mrtools.results.record import RunRecord
from mrtools.runners.base import Runner
from mrtools.runners.local.task import ProgressCallback, TaskSpec, describe_line_number
from mrtools.runners.transfer import transfer_input
from mrtools.storage.commit import OutputCommitter
from mrtools.storage.local import LocalPath
from mrtools.storage.location import Location

logger = logging.getLogger(__name__)

MIN_BYTES_PER_REDUCER = 1 << 20


class BaseLocalRunner(Runner):
    setup: SimulatedSetup

    @abstractmethod
    def _get_default_worker_count(self) -> int: ...

    @abstractmethod
    def _run_tasks(
        self, plan: JobPlan, tasks: list[TaskSpec], advance: ProgressCallback
    ) -> None: ...

    def get_profile(self) -> RunnerProfile:
        bytes_per_reducer = max(MIN_BYTES_PER_REDUCER, self._job.MIN_TASK_BYTES)
        return RunnerProfile(
            self.NAME,
            self._get_default_worker_count(),
            self._job.MIN_TASK_BYTES,
            lambda size, worker_count: max(1, min(worker_count, size // bytes_per_reducer)),
        )

    def execute_plan(self, plan: JobPlan, output: OutputCommitter) -> RunRecord:
        preload_kernels(plan.spec.kernel_modules)  # once here, instead of once in each worker
        scratch, staged = self.get_scratch(), output.staged_result
        describe_position = functools.partial(describe_line_number, self.settings.encoding)
        with output.stage_result():
            plan = transfer_input(plan, self.stores, _is_remote, scratch / "input", "Downloading")
            if isinstance(staged, LocalPath):
                run_step = functools.partial(self._run_step, plan, not output.is_temporary)
                return run_pipeline(plan, run_step, output.staging, staged, describe_position)
            run_step = functools.partial(self._run_step, plan, False)
            record = run_pipeline(plan, run_step, scratch, scratch / "result", describe_position)
            logger.info("Uploading the result to %s", output.target)
            (scratch / "result").copy_result_to(staged, not output.is_temporary)
            return record

    def _run_step(
        self, plan: JobPlan, is_durable: bool, step: int, splits: list[Split], directory: Location
    ) -> dict[str, int]:
        shuffle_directory = Path(self.get_scratch(), f"shuffle-{step}")
        shuffle_directory.mkdir()
        os.mkdir(directory.uri)
        with PROCESS_STATE_LOCK:  # the files' paths can be relative
            self.setup.unpack_files(step, self._fetch_file)

        def create_task(stage: str, index: int, split: Split | None) -> TaskSpec:
            return TaskSpec(
                plan.spec,
                step,
                index,
                split,
                mapper_count=len(splits),
                output_directory=directory.uri,
                is_durable=is_durable and step == plan.step_count - 1,
                scratch_directory=str(shuffle_directory),
                working_directory=self.setup.create_working_directory(stage, step, index),
                environment=self.setup.get_task_environment(stage, step, index),
            )

        label = plan.format_step_label(step)
        mappers = [create_task("mapper", index, split) for index, split in enumerate(splits)]
        self._run_stage(plan, f"Mapping{label}", mappers, count_bytes(splits))
        reducers = [create_task("reducer", i, None) for i in range(plan.reducer_counts[step])]
        shuffled_size = sum(file.stat().st_size for file in shuffle_directory.glob("shuffle-*"))
        self._run_stage(plan, f"Reducing{label}", reducers, shuffled_size)
        shutil.rmtree(shuffle_directory)
        return {}

    def _fetch_file(self, uri: str) -> str:
        """Return the local path of a shipped file, after downloading it if it is remote."""
        if not _is_remote(source := self.stores.get_location(uri)):
            return source.uri
        copy = self.get_scratch() / f"file-{os.urandom(6).hex()}" / source.name
        copy.write(source.read())
        return copy.uri

    def _run_stage(self, plan: JobPlan, stage: str, tasks: list[TaskSpec], total_size: int) -> None:
        completed_size = 0

        def advance(size: int) -> None:
            nonlocal completed_size
            completed_size += size
            report_progress(stage, completed_size, total_size)

        if tasks:
            logger.debug("%s: %d tasks, %s bytes", stage, len(tasks), f"{total_size:,}")
            self._run_tasks(plan, tasks, advance)


def _is_remote(location: Location) -> bool:
    return not isinstance(location, LocalPath)
