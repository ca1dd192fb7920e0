"""Print one Markdown table row for each benchmark.

    python -m benchmarks local|hadoop|scale [WORD...]
    python -m benchmarks compare PATH_OF_OTHER_CHECKOUT [WORD...]

Each WORD selects the benchmarks whose name contains it. ROUNDS sets the number of timed runs.
"""

import functools
import shutil
import sys
from pathlib import Path

from benchmarks import reports
from benchmarks.benchmark import SCRATCH_DIRECTORY
from benchmarks.suites import SUITE_MODULES, iter_benchmarks


def main() -> None:
    match sys.argv[1:]:
        case ["compare", checkout, *words]:
            base_checkout = Path(checkout).resolve()
            if not (base_checkout / "mrtools/__init__.py").is_file():
                sys.exit(f"{checkout} is not a checkout of mrtools: it has no mrtools/__init__.py")
            suite, header = "local", reports.REVISION_HEADER
            measure_row = functools.partial(reports.compare_with_revision, base_checkout)
        case [suite, *words] if suite in SUITE_MODULES:
            header, measure_row = reports.BASELINE_HEADER, reports.compare_with_baselines
        case _:
            sys.exit(__doc__)
    selected = [
        benchmark
        for benchmark in iter_benchmarks(suite)
        if not words or any(word in benchmark.name for word in words)
    ]
    if not selected:
        sys.exit(f"No {suite} benchmark has any of {words} in its name.")
    print(header, flush=True)
    SCRATCH_DIRECTORY.mkdir(parents=True, exist_ok=True)
    try:
        for benchmark in selected:
            print(measure_row(benchmark), flush=True)
    finally:
        shutil.rmtree(SCRATCH_DIRECTORY)


main()
