"""The options of the `hadoop` runner, and mrjob's quoting of a Streaming command."""

from typing import Any

from mrjob.bin import _hadoop_cmd_line
from mrjob.hadoop import HadoopJobRunner

from mrtools.mrjob_adapter.config import RUNTIME_OPTION_NAMES
from mrtools.mrjob_adapter.setup import JobSetup


def format_streaming_command(arguments: list[str]) -> str:
    """Join `arguments` into the value of Streaming's `-mapper` or `-reducer`."""
    return _hadoop_cmd_line(arguments)


class HadoopSetup(JobSetup, HadoopJobRunner):
    OPT_NAMES = HadoopJobRunner.OPT_NAMES | RUNTIME_OPTION_NAMES

    @classmethod
    def _default_opts(cls) -> dict[str, Any]:
        return super()._default_opts() | {"hadoop_tmp_dir": "tmp/mrtools"}
