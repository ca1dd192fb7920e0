"""The Hadoop properties that determine a Streaming step's records."""

import re
from collections.abc import Mapping
from typing import Any

from mrjob.compat import translate_jobconf, translate_jobconf_for_all_versions

from mrtools.errors import Refused

REDUCER_COUNT = "mapreduce.job.reduces"
COMPARATOR = "mapreduce.job.output.key.comparator.class"
COMPARATOR_OPTIONS = "mapreduce.partition.keycomparator.options"
PARTITIONER = "mapred.partitioner.class"
PARTITIONER_OPTIONS = "mapreduce.partition.keypartitioner.options"
PARTITIONER_FIELD_COUNT = "num.key.fields.for.partition"
KEY_FIELD_SEPARATOR = "mapreduce.map.output.key.field.separator"
MAP_KEY_FIELD_COUNT = "stream.num.map.output.key.fields"
OUTPUT_SEPARATOR = "mapreduce.output.textoutputformat.separator"
COMPRESS = "mapreduce.output.fileoutputformat.compress"
CODEC = f"{COMPRESS}.codec"

_HADOOP = "org.apache.hadoop"
KEY_FIELD_COMPARATORS = (
    f"{_HADOOP}.mapred.lib.KeyFieldBasedComparator",
    f"{_HADOOP}.mapreduce.lib.partition.KeyFieldBasedComparator",
)
KEY_FIELD_PARTITIONER = f"{_HADOOP}.mapred.lib.KeyFieldBasedPartitioner"
DEFAULT_CODEC = f"{_HADOOP}.io.compress.DefaultCodec"
CODEC_SUFFIXES = {
    DEFAULT_CODEC: ".deflate",
    f"{_HADOOP}.io.compress.DeflateCodec": ".deflate",
    f"{_HADOOP}.io.compress.GzipCodec": ".gz",
    f"{_HADOOP}.io.compress.BZip2Codec": ".bz2",
    f"{_HADOOP}.io.compress.SnappyCodec": ".snappy",
    f"{_HADOOP}.io.compress.ZStandardCodec": ".zst",
}
# The values that mrtools implements. Any other value of these properties needs Hadoop itself.
_IMPLEMENTED_VALUES: dict[str, tuple[str, ...]] = {
    COMPARATOR: (*KEY_FIELD_COMPARATORS, f"{_HADOOP}.io.Text$Comparator"),
    PARTITIONER: (KEY_FIELD_PARTITIONER, f"{_HADOOP}.mapred.lib.HashPartitioner"),
    **{
        f"stream.{stage}.{direction}": ("text",)
        for stage in ("map", "reduce")
        for direction in ("input", "output")
    },
    **{
        f"mapreduce.{scope}.output.{item}.class": (f"{_HADOOP}.io.Text",)
        for scope in ("map", "job")
        for item in ("key", "value")
    },
    **{f"mapreduce.{stage}.failures.maxpercent": ("0",) for stage in ("map", "reduce")},
    "mapreduce.map.skip.maxrecords": ("0",),
    "mapreduce.reduce.skip.maxgroups": ("0",),
    **dict.fromkeys(
        [
            *(f"mapred.{role}.class" for role in ("mapper", "combiner", "reducer")),
            *(
                f"mapreduce.job.{role}.class"
                for role in ("map", "combine", "reduce", "partitioner")
            ),
            "mapreduce.job.output.group.comparator.class",
            "mapreduce.job.combiner.group.comparator.class",
            "mapreduce.input.linerecordreader.line.maxlength",
            "mapreduce.input.pathFilter.class",
            "stream.io.identifier.resolver.class",
            "textinputformat.record.delimiter",
        ],
        (),
    ),
}


def is_record_property(name: str) -> bool:
    """Return whether `name` would change how Hadoop itself splits, sorts or writes records."""
    name = translate_jobconf(name, "3")
    return name in (*_IMPLEMENTED_VALUES, REDUCER_COUNT, COMPRESS) or name.startswith("stream.")


class Properties(dict[str, str]):
    """Values by their current names."""

    @classmethod
    def from_jobconf(cls, jobconf: Mapping[str, Any]) -> "Properties":
        return cls(
            (
                translate_jobconf(name, "3"),
                str(value).lower() if type(value) is bool else str(value),
            )
            for name, value in jobconf.items()
            if value is not None
        )

    def get_integer(self, name: str, default: int) -> int:
        value = self.get(name, str(default)).strip()
        if not value.isdecimal():
            raise Refused(f"{name} must be an integer >= 0, got {value!r}.")
        return int(value)

    def get_boolean(self, name: str, default: bool) -> bool:
        value = self.get(name, str(default)).strip().lower()
        if value not in ("true", "false"):
            raise Refused(f"{name} must be true or false, got {self[name]!r}.")
        return value == "true"

    def get_separator(self, name: str, allow_empty: bool = False) -> bytes:
        value = self.get(name, "\t")
        if "\n" in value or "\r" in value or not (value or allow_empty):
            raise Refused(f"{name} cannot be {value!r}. Give one or more characters of a line.")
        return value.encode(errors="surrogateescape")

    def get_class(self, name: str, default: str = "") -> str:
        return self.get(name, default).strip()

    def get_output_codec(self) -> str:
        return self.get_class(CODEC, DEFAULT_CODEC) if self.get_boolean(COMPRESS, False) else ""

    def list_java_features(self) -> list[str]:
        """Return the settings that only Hadoop's own classes implement."""
        names = [
            name
            for name, values in _IMPLEMENTED_VALUES.items()
            if name in self and self.get_class(name) not in values
        ]
        if self.get_output_codec() not in ("", *CODEC_SUFFIXES):
            names.append(CODEC)
        return [f"{name}={self[name]}" for name in names]

    def to_environment(self) -> dict[str, str]:
        """Return the variables that Hadoop Streaming sets, under the deprecated names too."""
        return {
            re.sub("[^0-9A-Za-z]", "_", alias): value
            for name, value in self.items()
            for alias in translate_jobconf_for_all_versions(name)
        }
