"""What a step's properties mean for its lines, its sort order and its partitions."""

from array import array
from dataclasses import dataclass
from typing import Any

from mrtools.errors import Refused
from mrtools.execution import properties as names
from mrtools.execution.key_fields import KeyFields, KeySpec
from mrtools.execution.key_values import LineFormat
from mrtools.execution.properties import Properties
from mrtools.execution.records import (
    PackedStrings,
    hash_integers,
    hash_keys,
    pack_keys,
    unpack_keys,
)


def _parse_key_fields(properties: Properties, name: str) -> KeyFields:
    separator = properties.get_separator(names.KEY_FIELD_SEPARATOR)
    try:
        return KeyFields.parse(properties.get(name, ""), separator)
    except ValueError as error:
        raise Refused(f"In {name}, {error}.") from None


def _parse_comparator(properties: Properties) -> KeyFields | None:
    if properties.get_class(names.COMPARATOR) not in names.KEY_FIELD_COMPARATORS:
        return None
    comparator = _parse_key_fields(properties, names.COMPARATOR_OPTIONS)
    return comparator if comparator.specs else None


def _parse_partitioner(properties: Properties) -> KeyFields | None:
    if properties.get_class(names.PARTITIONER) != names.KEY_FIELD_PARTITIONER:
        return None
    if names.PARTITIONER_FIELD_COUNT not in properties:
        return _parse_key_fields(properties, names.PARTITIONER_OPTIONS)
    field_count = properties.get_integer(names.PARTITIONER_FIELD_COUNT, 0)
    specs = (KeySpec(end_field=field_count),) if field_count else ()
    return KeyFields(specs, properties.get_separator(names.KEY_FIELD_SEPARATOR))


def _parse_line_format(properties: Properties, stage: str) -> LineFormat:
    return LineFormat(
        properties.get_separator(f"stream.{stage}.output.field.separator"),
        max(1, properties.get_integer(f"stream.num.{stage}.output.key.fields", 1)),
    )


@dataclass(frozen=True)
class StepConfig:
    properties: Properties
    reducer_count: int  # 0 if the step is map-only
    has_combiner: bool
    map_output: LineFormat
    reduce_input_separator: bytes
    reduce_output: LineFormat
    output_separator: bytes
    comparator: KeyFields | None  # None for byte order
    partitioner: KeyFields | None  # None to hash the whole key
    is_range_partitioned: bool = False

    @classmethod
    def from_properties(
        cls, properties: Properties, reducer_count: int, has_combiner: bool
    ) -> "StepConfig":
        return cls(
            Properties(properties | {names.REDUCER_COUNT: str(reducer_count)}),
            reducer_count,
            has_combiner,
            _parse_line_format(properties, "map"),
            properties.get_separator("stream.reduce.input.field.separator", allow_empty=True),
            _parse_line_format(properties, "reduce"),
            properties.get_separator(names.OUTPUT_SEPARATOR, allow_empty=True),
            _parse_comparator(properties),
            _parse_partitioner(properties),
        )

    @property
    def combiner_output(self) -> LineFormat:
        """Hadoop splits it as a reducer's, but leaves each line where the mapper's key put it."""
        has_same_separator = self.map_output.separator == self.reduce_output.separator
        return self.map_output if has_same_separator else self.reduce_output

    def compute_sort_keys(self, keys: PackedStrings) -> PackedStrings:
        """Keys that the comparator ties, which Hadoop leaves in any order, are in byte order."""
        if not self.comparator:
            return keys
        return pack_keys([self.comparator.normalize_key(key) + key for key in unpack_keys(keys)])

    def compute_hashes(self, keys: PackedStrings, is_compiled: bool) -> Any:
        """Return the hash by which Hadoop's partitioner assigns each key to a reducer."""
        if self.reducer_count == 1:
            return array("b", bytes(len(keys.sizes)))
        if not self.partitioner:
            return hash_keys(keys, 1, is_compiled)  # Text.hashCode
        if self.partitioner.specs:
            fields = list(map(self.partitioner.select_fields, unpack_keys(keys)))
            return hash_keys(pack_keys(fields), 0, is_compiled)
        strings = (key.decode(errors="replace").encode("utf-16") for key in unpack_keys(keys))
        return [hash_integers(array("H", string)[1:], 0) for string in strings]  # String.hashCode
