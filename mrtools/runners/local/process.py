"""The driver's handle on a worker, whose process group lives no longer than the driver."""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from mrtools.execution.serialization import serialize_portably
from mrtools.runners.local.task import TaskSpec
from mrtools.runners.local.worker import run_worker


class WorkerProcess:
    def __init__(
        self,
        spec: TaskSpec,
        command: list[str] | None,
        log_descriptor: int,
        siblings: Iterable["WorkerProcess"],
    ) -> None:
        """Start `command`, or fork if it is None. Its stdout and stderr go to `log_descriptor`."""
        self.task_index = spec.index
        self.connection, worker_end = Pipe()
        liveness_reader, self._liveness_writer = Pipe(duplex=False)
        self._process = None
        with worker_end, liveness_reader:
            if command:
                spec_path = Path(spec.scratch_directory, f"task-{spec.index}")
                spec_path.write_bytes(serialize_portably(spec))
                self._process = subprocess.Popen(
                    [*command, spec_path],
                    stdin=worker_end.fileno(),
                    stdout=log_descriptor,
                    stderr=log_descriptor,
                    pass_fds=[liveness_reader.fileno()],
                    cwd=spec.working_directory,
                    env=spec.environment,
                    process_group=0,
                )
                self._pid = self._process.pid
            else:
                self._pid = _fork_worker(spec, worker_end, log_descriptor, [self, *siblings])
            _kill_group_at_end_of_file(liveness_reader.fileno(), self._pid)

    def send_signal(self, signal_number: int) -> None:
        """Signal the worker and any commands that it started."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, signal_number)

    def close_pipes(self) -> None:
        self.connection.close()
        self._liveness_writer.close()

    def stop(self) -> int:
        """Kill the process group, and return the worker's exit code."""
        self.send_signal(signal.SIGKILL)
        self.close_pipes()
        if self._process:
            return self._process.wait()
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])


def _kill_group_at_end_of_file(descriptor: int, process_group: int) -> None:
    """Have Linux send SIGKILL when a pipe's last writer closes, that is, when the driver dies.

    The worker's own watchdog thread cannot run while C code holds the GIL.
    """
    if sys.platform == "linux":
        with contextlib.suppress(ProcessLookupError):
            fcntl.fcntl(descriptor, fcntl.F_SETOWN, -process_group)
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_ASYNC)


def _fork_worker(
    spec: TaskSpec, connection: Connection, log_descriptor: int, handles: list[WorkerProcess]
) -> int:
    if pid := os.fork():
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        return pid
    try:
        os.setpgid(0, 0)  # the driver handles Ctrl-C and Ctrl-Z
        for signal_number in (signal.SIGTERM, signal.SIGTSTP):
            signal.signal(signal_number, signal.SIG_DFL)
        for handle in handles:
            handle.close_pipes()
        for descriptor in (1, 2):
            os.dup2(log_descriptor, descriptor)
        os.environ.update(spec.environment)
        # Python reseeds the `random` module after a fork, but NumPy's global generator is copied.
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()
        run_worker(spec, connection)
    finally:
        os._exit(1)
