"""The cores and memory that this process may use, within any container's limits."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

WORKER_MEMORY_BYTES = 1 << 30
CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def _list_cgroup_directories() -> Iterator[Path]:
    """Yield this process's cgroups and their ancestors, whose limits apply too (v1 and v2)."""
    with contextlib.suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or {"cpu", "memory"} & set(controllers.split(",")):
                relative_path = Path(path.lstrip("/"))
                for ancestor in (relative_path, *relative_path.parents):
                    yield CGROUP_ROOT / controllers / ancestor


def _read_limit(directory: Path, *names: str) -> list[int]:
    """Return the integers in some files, or none if a file is missing or sets no limit."""
    try:
        values = [int(word) for name in names for word in (directory / name).read_text().split()]
    except (OSError, ValueError):  # v2 writes "max"
        return []
    return values if all(value > 0 for value in values) else []  # v1 writes -1


def get_default_worker_count() -> int:
    """Return one worker for each usable core, as far as each can have its memory budget."""
    core_count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    limits = [
        core_count,
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // WORKER_MEMORY_BYTES,
    ]
    for directory in _list_cgroup_directories():
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            if quota_and_period := _read_limit(directory, *names):
                limits.append(math.ceil(quota_and_period[0] / quota_and_period[1]))
        for name in ("memory.max", "memory.limit_in_bytes"):
            limits += [size // WORKER_MEMORY_BYTES for size in _read_limit(directory, name)]
    return max(1, min(limits))
