"""A stage of an mrjob job that needs Java classes. It exchanges lines, as under plain mrjob."""

import os
import pickle
from pathlib import Path
from typing import Any

from mrtools.execution.job_files import JobFile
from mrtools.execution.job_spec import JobSpec
from mrtools.runners.deploy.bundle import MODULES_DIRECTORY, SPEC_FILE


def run_line_task(bundle: Path, stage: str, step: int) -> None:
    spec: JobSpec = pickle.loads((bundle / SPEC_FILE).read_bytes())
    assert spec.file
    job_file = JobFile(str(bundle / MODULES_DIRECTORY / Path(spec.file).name), spec.class_name)
    with os.fdopen(os.dup(1), "wb") as pipe, job_file.activate():
        os.dup2(2, 1)  # what the job prints must not mix with its records

        def run_stage(job: Any) -> None:
            job.sandbox(stdin=job.stdin, stdout=pipe, stderr=job.stderr)
            getattr(job, f"run_{stage}")(step)

        job_file.start_job([f"--step-num={step}", f"--{stage}", *spec.arguments], run_stage)
