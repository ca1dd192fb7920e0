"""The one step of an EMR job. On the primary node, it runs the plan and commits the result."""

import contextlib
import json
import logging
import pickle
import shutil
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mrtools.errors import JobFailed, MrtoolsError, translate_os_errors
from mrtools.execution.plan import JobPlan
from mrtools.results.record import RunRecord
from mrtools.runners.hadoop.pipeline import run_on_cluster
from mrtools.runners.hadoop.submission import StepSubmitter
from mrtools.storage.commit import OutputCommitter
from mrtools.storage.location import Location
from mrtools.storage.stores import Stores

STEP_SPEC_FILE, STATUS_FILE, UPLOADS_DIRECTORY = "step.pickle", "status.json", "uploads"
STATUS_INTERVAL_SECONDS = 5
BUSY_INTERVAL_SECONDS = 10
# A cluster with no YARN application, as during the commit, is idle unless this file is touched.
BUSY_FILE = Path("/emr/metricscollector/isbusy")

# $1 is the working directory, $2 the job's files and $3 the task runtime. The rest is Python.
STEP_SCRIPT = """set -e
mkdir -m 700 "$1"
cd "$1"
trap 'rm -rf "$PWD"' EXIT
hadoop fs -get "$2" files.tar
hadoop fs -get "$3" runtime.tar.gz
mkdir mrtools-job mrtools-runtime
tar -xf files.tar
tar -xzf job.tar.gz -C mrtools-job
tar -xzf runtime.tar.gz -C mrtools-runtime
shift 3
exec "$@" -Xutf8 -s mrtools-job drive"""


@dataclass(frozen=True)
class StepSpec:
    plan: JobPlan
    submitter: StepSubmitter
    run_id: str
    output_uri: str
    run_directory_uri: str
    store_options: dict[str, Any]  # without credentials, as the node has its own


class _StatusFile(logging.Handler):
    """Publishes messages and progress, so that the client need not wait for EMR's logs."""

    def __init__(self, file: Location) -> None:
        super().__init__()
        self._file = file
        self._status: dict[str, Any] = {"messages": []}
        self._publish_time = 0.0

    def publish_status(self, **changes: Any) -> None:
        self._status |= changes
        self._publish_time = time.monotonic()
        with contextlib.suppress(OSError):  # a failed update must not fail the job
            self._file.write([json.dumps(self._status).encode()])

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.INFO:
            print(record.getMessage(), flush=True)
            self.publish_status(messages=[*self._status["messages"], record.getMessage()])
        elif (progress := getattr(record, "progress", None)) and (
            time.monotonic() - self._publish_time >= STATUS_INTERVAL_SECONDS
        ):
            self.publish_status(progress=progress)


@contextlib.contextmanager
def _keep_cluster_busy() -> Iterator[None]:
    is_finished = threading.Event()

    def touch_periodically() -> None:
        while not is_finished.is_set():
            with contextlib.suppress(OSError):
                BUSY_FILE.touch()
            is_finished.wait(BUSY_INTERVAL_SECONDS)

    threading.Thread(target=touch_periodically, daemon=True).start()
    try:
        yield
    finally:
        is_finished.set()


def _run_and_commit(spec: StepSpec, stores: Stores) -> RunRecord:
    stores.session.require_streaming_jar()
    target = stores.get_location(spec.output_uri).resolve()
    output = OutputCommitter(
        target, spec.output_uri, spec.plan.spec.settings.overwrite, spec.run_id
    )
    output.recover_stale_runs()
    output.check_target()
    with output.stage_result():
        return run_on_cluster(
            spec.plan, spec.submitter, stores, output.staging, output.staged_result
        )


def run_step_driver(directory: Path) -> int:
    """Run the step whose files are in `directory`, and return its exit status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how EMR cancels a step
    spec: StepSpec = pickle.loads((directory / STEP_SPEC_FILE).read_bytes())
    stores = Stores(spec.store_options, spec.store_options)
    run_directory = stores.get_location(spec.run_directory_uri)
    status = _StatusFile(run_directory / STATUS_FILE)
    logging.getLogger("mrtools").addHandler(status)
    logging.getLogger("mrtools").setLevel(logging.DEBUG)
    try:
        with _keep_cluster_busy(), translate_os_errors(JobFailed):
            status.publish_status(record=_run_and_commit(spec, stores).to_json())
        return 0
    except (MrtoolsError, KeyboardInterrupt) as error:
        status.publish_status(error=str(error) or "The step was cancelled.")
        print(error)
        return 1
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        with contextlib.suppress(OSError):
            (run_directory / UPLOADS_DIRECTORY).remove()
