"""The default worker count, on a simulated host with 64 cores and 256 GiB."""

import os
import re
import sys
from pathlib import Path

import pytest
from support import write_files

import mrtools
from mrtools.runners.local import resources

GIB = 1 << 30
V1_CGROUPS = "5:memory:/pod\n4:cpu,cpuacct:/pod\n1:name=systemd:/pod\n"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")


@pytest.fixture(autouse=True)
def _simulate_large_host(monkeypatch):
    sizes, get_real_value = {"SC_PAGE_SIZE": 4096, "SC_PHYS_PAGES": 256 * GIB // 4096}, os.sysconf
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(os, "sysconf", lambda name: sizes.get(name) or get_real_value(name))
    monkeypatch.setattr(resources, "CGROUP_ROOT", Path("cgroup").absolute())
    monkeypatch.setattr(resources, "OWN_CGROUPS", Path("own").absolute())


@pytest.mark.parametrize(
    ("own_cgroups", "files", "expected"),
    [
        pytest.param("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"}, 64, id="v2-none"),
        pytest.param("0::/\n", {"cpu.max": "250000 100000"}, 3, id="v2-cpu"),
        pytest.param("0::/\n", {"memory.max": 4 * GIB}, 4, id="v2-memory"),
        pytest.param("0::/\n", {"memory.max": GIB // 2}, 1, id="v2-under-one-budget"),
        pytest.param(
            "0::/pod/app\n",
            {"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "800000 100000"},
            2,
            id="v2-ancestor",
        ),
        pytest.param(
            V1_CGROUPS,
            {"cpu,cpuacct/cpu.cfs_quota_us": 500000, "cpu,cpuacct/cpu.cfs_period_us": 100000},
            5,
            id="v1-cpu",
        ),
        pytest.param(V1_CGROUPS, {"memory/pod/memory.limit_in_bytes": 6 * GIB}, 6, id="v1-memory"),
        pytest.param(
            V1_CGROUPS,
            {
                "cpu,cpuacct/cpu.cfs_quota_us": -1,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": 9223372036854771712,
            },
            64,
            id="v1-none",
        ),
    ],
)
def test_default_worker_count_follows_cgroup_limits(own_cgroups, files, expected):
    write_files({f"cgroup/{path}": f"{value}\n" for path, value in files.items()})
    write_files({"own": own_cgroups})
    assert resources.get_default_worker_count() == expected


@pytest.mark.parametrize(("size", "max_task_count"), [(1000, 1), (8 << 20, 4)], ids=["1kB", "8MiB"])
def test_small_input_starts_few_workers(size, max_task_count):
    write_files({"in": "fig\n" * (size // 4)})
    plan = mrtools.wordcount("in", "out", dry_run=True)
    task_counts = re.findall(r"(?:map tasks|reducers): +(\d+)", plan)
    assert len(task_counts) == 2 and max(map(int, task_counts)) <= max_task_count
