"""Fast word counts, keyword binning and your own MapReduce jobs, on a laptop, Hadoop or EMR."""

import importlib
import logging
from typing import TYPE_CHECKING, Any

from mrtools.errors import JobFailed, MrtoolsError, Refused
from mrtools.jobs.registry import JOBS
from mrtools.mrjob_adapter.compat import install_shims
from mrtools.version import __version__

install_shims()
logging.getLogger(__name__).addHandler(logging.NullHandler())

if TYPE_CHECKING:
    from mrtools.jobs.base import Job
    from mrtools.jobs.binning.job import BinLines, bin_lines
    from mrtools.jobs.counting.topical import TopicalWordCount, topical
    from mrtools.jobs.counting.wordcount import WordCount, wordcount
    from mrtools.jobs.functional.api import equijoin, from_dfs, mapreduce, to_dfs
    from mrtools.jobs.functional.pairs import keyval
    from mrtools.jobs.streaming.api import run
    from mrtools.jobs.streaming.command_api import streaming
    from mrtools.results.result import Result

# Each name's module is imported on first use, so that a task or a small job loads little.
_EXPORTS = {
    **{name: job.module for job in JOBS.values() for name in (job.class_name, job.function_name)},
    **dict.fromkeys(["equijoin", "from_dfs", "mapreduce", "to_dfs"], "mrtools.jobs.functional.api"),
    "Job": "mrtools.jobs.base",
    "Result": "mrtools.results.result",
    "keyval": "mrtools.jobs.functional.pairs",
    "run": "mrtools.jobs.streaming.api",
    "streaming": "mrtools.jobs.streaming.command_api",
}
__all__ = ["JobFailed", "MrtoolsError", "Refused", "__version__", *_EXPORTS]


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'mrtools' has no attribute {name!r}")
    return getattr(importlib.import_module(_EXPORTS[name]), name)
