"""The built-in jobs. The CLI's commands and the names that `mrtools` exports come from here."""

from typing import NamedTuple


class JobEntry(NamedTuple):
    module: str  # imported on first use
    class_name: str
    function_name: str


JOBS = {
    "wordcount": JobEntry("mrtools.jobs.counting.wordcount", "WordCount", "wordcount"),
    "topical": JobEntry("mrtools.jobs.counting.topical", "TopicalWordCount", "topical"),
    "bin": JobEntry("mrtools.jobs.binning.job", "BinLines", "bin_lines"),
}
