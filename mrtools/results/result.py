"""The object that Python callers get for a job's output."""

from collections.abc import Iterator
from typing import Any, Unpack

from mrtools.formats.batches import Pair
from mrtools.options import expand_keyword_arguments
from mrtools.results.reader import ResultReader
from mrtools.results.selection import Selection, SelectionOptions

# The conversions are imported where they are used: every job loads this module.


class Result(ResultReader):
    """A job's output. It iterates as (key, value) pairs, and can be used wherever a path can."""

    def __repr__(self) -> str:
        return f"<{self.metadata.job} result in {self.location}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.location, self.record)  # a copy does not own the directory

    def __iter__(self) -> Iterator[Pair]:
        for keys, values in self.read_batches():
            yield from zip(keys, values, strict=True)

    def __len__(self) -> int:
        return self.count_records()

    def __bool__(self) -> bool:
        """A result is true even if it is empty, as a path is."""
        return True

    @property
    def counters(self) -> dict[str, dict[str, int]]:
        """The job's counters, by group and name."""
        return self.metadata.counters

    @expand_keyword_arguments
    def to_arrow(self, **options: Unpack[SelectionOptions]) -> Any:
        """Return a `pyarrow.Table` with the columns of `mrtools export`."""
        from mrtools.results.arrow import convert_to_arrow

        return convert_to_arrow(self, Selection.from_options(self.metadata, options))

    @expand_keyword_arguments
    def to_pandas(self, **options: Unpack[SelectionOptions]) -> Any:
        """Return a `pandas.DataFrame` with the columns of `mrtools export`."""
        from mrtools.results.arrow import convert_to_pandas

        return convert_to_pandas(self, Selection.from_options(self.metadata, options))

    @expand_keyword_arguments
    def to_html(self, **options: Unpack[SelectionOptions]) -> str:
        """Return an HTML table of the top rows. It is a `str` that a notebook renders."""
        from mrtools.results.html import render_html

        return render_html(self, Selection.from_options(self.metadata, options))

    def _repr_html_(self) -> str:
        return str(self.to_html())
