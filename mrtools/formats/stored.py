"""The parts of an earlier result, as a job's input."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from mrtools.errors import BadInput
from mrtools.formats.base import InputFormat, OutputFormat
from mrtools.formats.batches import PairBatch
from mrtools.formats.binned_records import BinnedRecordsOutput, decode_part
from mrtools.formats.compression import strip_codec_suffix
from mrtools.formats.registry import create_input_format, detect_format
from mrtools.formats.stream import InputStream


class StoredFormat(InputFormat):
    separators = b""

    def __init__(
        self,
        output_format: OutputFormat,
        bin_names: Mapping[str, str],
        file_name: str = "",
        record_options: Mapping[str, Any] | None = None,
    ) -> None:
        """`bin_names` maps a directory's URI to the key of its records, if they are a bin's.

        A bin of records also needs its part's `file_name`, and the run record's options.
        """
        super().__init__()
        self._output_format, self._bin_names = output_format, bin_names
        self._part_name = posixpath.basename(strip_codec_suffix(file_name))
        self._record_options = record_options or {}
        if format_name := detect_format(file_name):
            self.requirements = create_input_format(format_name).requirements

    def read_pairs(self, stream: InputStream) -> Iterator[PairBatch]:
        directory = posixpath.dirname(stream.file_range.uri.removeprefix("file://"))
        bin_name = self._bin_names.get(directory)
        if not isinstance(self._output_format, BinnedRecordsOutput):
            for keys, values in self._output_format.decode_pairs(stream.read_bytes()):
                yield keys if bin_name is None else [bin_name] * len(values), values
            return
        try:
            for records in decode_part(self._part_name, stream.read_bytes(), self._record_options):
                yield [bin_name] * len(records), records
        except ValueError as error:
            raise BadInput(f"a record is invalid ({error}). Rerun the bin job.") from None
